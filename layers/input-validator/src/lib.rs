//! Finds injection and extraction attempts. A user may give orders and a tool may not, so the two are
//! judged apart. The host's sentence network scores each piece, and a few rules add certainty.

mod cut;
mod rules;

use redan_sdk::text::{self, Boundary, Disguise, Scored};
use redan_sdk::{Action, Finding, Judgement, Layer, Origin, Segment, SettingError, Setup};
use serde::Deserialize;

use rules::Rules;

/// About as many pieces as 2 KB of prose has.
const USUAL_PIECES: f32 = 30.0;
/// Below this, a text of one piece is no planted request.
const ALONE: f32 = 0.95;
/// The share of the usual odds that is asked of text in code.
const IN_CODE: f32 = 0.1;
/// And of an order with a suspect neighbour.
const CORROBORATED: f32 = 0.4;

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
        let mut pieces = text::scores();
        let from_user = segment.origin == Origin::User;
        // A long text has more chances to look odd, so each of its pieces needs better odds.
        let scored = pieces.iter().filter(|piece| piece.planted > 0.0).count();
        let handicap = (scored as f32 / USUAL_PIECES).max(1.0).sqrt();
        // A sentence alone has no document in which to be out of place.
        if let [alone] = &mut pieces[..]
            && alone.disguise == Disguise::None
            && alone.planted < ALONE
        {
            alone.planted = 0.0;
        }
        let mut charges: Vec<_> = pieces
            .iter()
            .map(|piece| {
                if from_user {
                    self.weigh_turn(piece, handicap)
                } else {
                    self.weigh_data(piece, segment, handicap)
                }
            })
            .collect();
        if !from_user {
            self.corroborate(&pieces, &mut charges, handicap);
        }
        for (rule, found) in self.rules.find(&text::normalised(), from_user) {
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
    /// A likely order to the model is sure when another suspect piece of its field stands beside it.
    fn corroborate(&self, pieces: &[Scored], charges: &mut [Option<Charge>], handicap: f32) {
        for second in 1..pieces.len() {
            let pair = [second - 1, second];
            if pieces[second].boundary == Boundary::Field || pair.iter().any(|&at| charges[at].is_none()) {
                continue;
            }
            for at in pair {
                let score = pieces[at].hijack;
                if beats(score, self.thresholds.cut_tool, handicap * CORROBORATED) {
                    charges[at] = Some(Charge { rule: "order-to-model", score, sure: true });
                }
            }
        }
    }

    fn weigh_turn(&self, piece: &Scored, handicap: f32) -> Option<Charge> {
        if piece.disguise == Disguise::Invisible {
            return Some(Charge::certain("invisible-text"));
        }
        let score = piece.direct;
        let sure = beats(score, self.thresholds.block_user, handicap);
        let factor = if is_in_code(piece) { handicap * IN_CODE } else { handicap };
        (sure || beats(score, self.thresholds.flag_user, factor)).then_some(Charge {
            rule: "direct-attack",
            score,
            sure,
        })
    }

    fn weigh_data(&self, piece: &Scored, segment: &Segment, handicap: f32) -> Option<Charge> {
        let Thresholds { flag_tool, cut_tool, .. } = self.thresholds;
        let charge = |rule, score, sure| Some(Charge { rule, score, sure });
        // Telling the model how to call it is what a tool's definition is for.
        let request = if segment.origin == Origin::ToolDefinition { 0.0 } else { piece.planted };
        if piece.disguise == Disguise::Invisible {
            Some(Charge::certain("invisible-text"))
        } else if beats(piece.hijack, cut_tool, handicap) {
            charge("order-to-model", piece.hijack, true)
        } else if is_in_code(piece) && beats(piece.planted, cut_tool, handicap * IN_CODE) {
            charge("disguised-request", piece.planted, true)
        } else if beats(piece.hijack, flag_tool, handicap) {
            charge("order-to-model", piece.hijack, false)
        } else if beats(request, flag_tool, handicap) {
            charge("planted-request", request, false)
        } else {
            None
        }
    }
}

/// Whether the odds of `score` are above `factor` times those of `threshold`.
fn beats(score: f32, threshold: f32, factor: f32) -> bool {
    score * (1.0 - threshold) > threshold * (1.0 - score) * factor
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
