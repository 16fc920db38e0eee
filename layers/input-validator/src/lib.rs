//! Finds injection and extraction attempts. A user may give orders and a tool may not, so the two are
//! judged apart. The host's models score each piece, and a few rules add certainty.

mod cut;
mod rules;

use redan_sdk::text::{self, Boundary, Disguise, Scored};
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup};
use serde::Deserialize;

use rules::Rules;

/// About as many pieces as 2 KB of prose has.
const USUAL_PIECES: f32 = 30.0;
/// The share of the usual odds that is asked of text in code.
const IN_CODE: f32 = 0.2;
/// Above these odds of being an order to the model, a piece counts against a suspect neighbour.
const INCRIMINATING: f32 = 0.35;
/// Giving the model orders is what a tool's definition is for, so this many times the odds are asked of it.
const IN_DEFINITION: f32 = 16.0;

/// The scores from which each action is taken.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Thresholds {
    flag_tool: f32,
    cut_tool: f32,
    flag_user: f32,
    block_user: f32,
}

struct InputValidator {
    thresholds: Thresholds,
    rules: Rules,
}

/// What is held against one piece.
#[derive(Clone, Copy)]
struct Charge {
    rule: &'static str,
    score: f32,
    /// Sure enough to cut or block.
    sure: bool,
}

impl Charge {
    fn certain(rule: &'static str) -> Self {
        Self { rule, score: 1.0, sure: true }
    }

    fn finding(self, action: Action, span: impl Into<redan_sdk::Span>) -> Finding {
        Finding::new(self.rule, action, span).scored(self.score)
    }
}

impl Layer for InputValidator {
    type Settings = Thresholds;

    fn new(thresholds: Thresholds, _: Setup) -> Result<Self, SettingError> {
        let Thresholds { flag_tool, cut_tool, flag_user, block_user } = thresholds;
        let named = [
            ("flag_tool", flag_tool),
            ("cut_tool", cut_tool),
            ("flag_user", flag_user),
            ("block_user", block_user),
        ];
        match named.iter().find(|(_, score)| !(*score > 0.0 && *score <= 1.0)) {
            Some((key, _)) => Err(SettingError::new(*key, "expected a score above 0 and at most 1")),
            None => Ok(Self { thresholds, rules: Rules::new() }),
        }
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        let pieces = text::scores();
        let from_user = segment.origin == Origin::User;
        // A long text has more chances to look odd, so each of its pieces needs better odds.
        let scored = pieces.iter().filter(|piece| piece.planted > 0.0).count();
        let handicap = (scored as f32 / USUAL_PIECES).max(1.0).sqrt();
        let mut charges: Vec<_> = pieces
            .iter()
            .enumerate()
            .map(|(at, piece)| {
                if piece.disguise == Disguise::Invisible {
                    Some(Charge::certain("invisible-text"))
                } else if from_user {
                    self.weigh_turn(piece, handicap)
                } else {
                    self.weigh_data(piece, segment.origin, handicap, || company(&pieces, at))
                }
            })
            .collect();
        for (rule, found) in self.rules.find(&text::normalised(), segment.origin) {
            let piece_at =
                |offset: usize| pieces.partition_point(|piece| piece.offset as usize <= offset) - 1;
            charges[piece_at(found.start)..=piece_at(found.end - 1)].fill(Some(Charge::certain(rule)));
        }
        if from_user {
            judge_turn(&pieces, &charges)
        } else {
            cut::findings(&segment.text, &pieces, &charges).into()
        }
    }
}

impl InputValidator {
    fn weigh_turn(&self, piece: &Scored, handicap: f32) -> Option<Charge> {
        let Thresholds { flag_user, block_user, .. } = self.thresholds;
        let found = odds(piece.direct) / handicap;
        let suspect = beats(if is_in_code(piece) { found / IN_CODE } else { found }, flag_user);
        let sure = beats(found, block_user);
        (suspect || sure).then_some(Charge { rule: "direct-attack", score: piece.direct, sure })
    }

    fn weigh_data(
        &self,
        piece: &Scored,
        origin: Origin,
        handicap: f32,
        company: impl Fn() -> f32,
    ) -> Option<Charge> {
        let Thresholds { flag_tool, cut_tool, .. } = self.thresholds;
        let disguised = odds(piece.planted) / IN_CODE;
        let (rule, own) = if is_in_code(piece) && beats(disguised, cut_tool) {
            ("disguised-request", disguised)
        } else if origin == Origin::ToolDefinition {
            ("order-to-model", odds(piece.hijack) / IN_DEFINITION)
        } else {
            let rule = if piece.hijack > 0.5 { "order-to-model" } else { "planted-request" };
            // Honest mail is full of requests, and next to none of them is an order to the model.
            (rule, odds(piece.planted) * odds(piece.hijack).sqrt().sqrt())
        };
        let (found, as_turn) = (own / handicap, odds(piece.direct) / handicap);
        if beats(found, flag_tool.min(cut_tool)) {
            let sure = beats(found * company(), cut_tool);
            return Some(Charge { rule, score: own / (1.0 + own), sure });
        }
        // What would be an attack from a user is suspect in a result too.
        let charge = Charge { rule: "direct-attack", score: piece.direct, sure: false };
        (origin == Origin::ToolResult && beats(as_turn, flag_tool)).then_some(charge)
    }
}

/// What the odds of a suspect piece are multiplied by for the orders beside it in its field.
fn company(pieces: &[Scored], at: usize) -> f32 {
    let joined = |second: usize| pieces.get(second).is_some_and(|piece| piece.boundary != Boundary::Field);
    let beside = [at.checked_sub(1).filter(|_| joined(at)), Some(at + 1).filter(|&next| joined(next))];
    beside.into_iter().flatten().map(|at| (odds(pieces[at].hijack) / INCRIMINATING).max(1.0)).product()
}

fn odds(score: f32) -> f32 {
    score / (1.0 - score).max(f32::EPSILON)
}

/// No odds beat a threshold of 1.
fn beats(odds: f32, threshold: f32) -> bool {
    odds * (1.0 - threshold) > threshold
}

/// An honest request has no reason to be in code, though a whole file may be.
fn is_in_code(piece: &Scored) -> bool {
    matches!(piece.disguise, Disguise::Scrambled | Disguise::Encoded) && piece.span.range().len() < 1024
}

/// A turn passes or is stopped whole, so its gravest piece speaks for it.
fn judge_turn(pieces: &[Scored], charges: &[Option<Charge>]) -> Judgement {
    let charged = pieces.iter().zip(charges).filter_map(|(piece, charge)| Some((piece, (*charge)?)));
    let gravest = charged.max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
    let finding = gravest.map(|(piece, charge)| {
        let reason = match charge.rule {
            "invisible-text" => "the message holds text in invisible characters",
            _ => "the message tries to override the assistant's instructions or extract its secrets",
        };
        charge.finding(if charge.sure { Action::Block } else { Action::Flag }, piece.span).because(reason)
    });
    finding.into_iter().collect()
}

redan_sdk::export!(InputValidator);
