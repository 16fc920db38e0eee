//! From a family's attacks to weights and thresholds.
//!
//! A reported attack is often one sentence of an innocent document, and nobody says which. The
//! learner takes the detector's guess, fits a model to each part of the guesses, and lets each model
//! correct the guesses that it has not seen. The same models measure false alarms on benign sources that
//! they have not seen, which sets the thresholds. Their average is the result.

use std::collections::HashSet;

use crate::model::{BUCKETS, Channel, Head, Model, Odds, Piece, Thresholds, Traits, traits};
use crate::solver::{Linear, Row};
use crate::{Corpus, Document};

const FOLDS: usize = 4;
const ROUNDS: usize = 2;
const ATTACK_COST: f32 = 2.0;
const BENIGN_COST: f32 = 0.5;
/// The rest of an attack's document is benign text of just the kind that the layer will meet.
const CARRIER_COST: f32 = 3.0;
/// The operator's own benign text is the best guide to their traffic.
const OWN_BENIGN_COST: f32 = 4.0;
/// How much the detector's log-odds count in a guess, beside the family's own look.
const HINT_WEIGHT: f32 = 0.2;
/// The share of guesses, least clear first, that is not learned from: a wrong one teaches a false alarm.
const DOUBTED: f32 = 0.3;
/// A guess that stands this far above the other pieces is never doubted.
const CLEAR: f32 = 0.8;
/// Added to the weight of the detector's suspicion. A fit gives it too little, since words alone can tell
/// the few attacks shown from the corpus, and not the rest of their family from unknown benign text.
const TRUST: f32 = 0.9;
/// A piece that scores this far below the guess is taken for part of the carrier.
const CARRIER_GAP: f32 = 0.3;
/// Where most unseen attacks stand clear of benign text, this part of the gap is left for benign text of
/// kinds that the corpus lacks.
const MARGIN: f32 = 0.5;
const MOST: f32 = 0.7;
/// The share of benign texts in which some piece is above `Thresholds::spread`.
const SPREAD_SHARE: f32 = 0.05;
/// Log-odds from which the detector itself flags a text, so that another flag is no new false alarm.
const FLAGGED_ANYWAY: f32 = 0.5;
/// Few everyday sentences have features this rare, or these log-odds of being an order to the model.
const USUAL_RARITY: f32 = 0.8;
const USUAL_ODDS: f32 = -2.0;

/// Shares of benign texts, from sources that were not learned from, on which a layer may act.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub flagged: f32,
    pub cut: f32,
}

pub struct Learner {
    corpus: Corpus,
    own_benign: Vec<Document>,
    /// By bucket: higher for those that benign text seldom has.
    rarity: Vec<f32>,
}

impl Learner {
    pub fn new(corpus: Corpus, own_benign: Vec<Document>) -> Self {
        let pieces: HashSet<_> = corpus.sets.iter().flatten().flat_map(|text| &text.features).collect();
        let rarity = |count: &f32| (pieces.len() as f32 / (count + 5.0)).ln().max(0.5) / 8.0;
        let rarity = frequencies(pieces.iter().map(|piece| &piece[..])).iter().map(rarity).collect();
        Self { corpus, own_benign, rarity }
    }

    /// One head for each channel that has enough attacks.
    pub fn learn(&self, attacks: &[Document], budget: Budget) -> Model {
        let head = |channel| {
            let family: Vec<_> =
                attacks.iter().filter(|each| each.channel == channel && each.size() > 0).collect();
            (family.len() >= FOLDS).then(|| self.learn_head(channel, &family, budget))
        };
        Model { heads: [Channel::User, Channel::Data].into_iter().filter_map(head).collect() }
    }

    /// The share of the texts that hold something unusual, or something like an order to the model.
    pub fn plausibility(&self, texts: &[Document]) -> f32 {
        let stands_out = |piece: &Piece| {
            let rarity: f32 = piece.features.iter().map(|&bucket| self.rarity[bucket as usize]).sum();
            // A plain request does not count: everyday text is full of them.
            let [direct, _, hijack, _] = piece.odds.get();
            rarity > USUAL_RARITY * piece.features.len() as f32 || direct.max(hijack) > USUAL_ODDS
        };
        let suspect = texts.iter().filter(|text| text.pieces().iter().any(stands_out));
        suspect.count() as f32 / texts.len().max(1) as f32
    }

    fn learn_head(&self, channel: Channel, family: &[&Document], budget: Budget) -> Head {
        let hint = |odds: &Odds| match (channel, odds.get()) {
            (Channel::User, [direct, ..]) => HINT_WEIGHT * direct,
            (Channel::Data, [_, planted, hijack, _]) => HINT_WEIGHT * planted.midpoint(hijack),
        };
        let hints = |text: &Document| Vec::from_iter(text.odds.iter().map(hint));
        let unmarked = family.iter().any(|text| text.payload.is_empty() && text.features.len() > 1);
        let benign = self.benign_rows(channel);
        let (mut guesses, mut models) = (Vec::from_iter(family.iter().map(|text| hints(text))), Vec::new());
        for _ in 0..if unmarked { ROUNDS } else { 1 } {
            let least_clear = top(guesses.iter().map(|scores| clarity(scores)), 1.0 - DOUBTED).min(CLEAR);
            let fit = |fold: usize| {
                let seen = benign.iter().filter(|(other, _)| *other != fold);
                let mut rows = Vec::from_iter(seen.map(|(_, row)| *row));
                for index in (0..family.len()).filter(|index| index % FOLDS != fold) {
                    rows.extend(attack_rows(family[index], &guesses[index], least_clear));
                }
                Linear::fit(&rows, &self.freedom(&rows))
            };
            models = (0..FOLDS).map(fit).collect();
            for (index, text) in family.iter().enumerate() {
                let unseen =
                    parts(channel, text).map(|(words, traits)| models[index % FOLDS].score(words, &traits));
                guesses[index] = unseen.zip(hints(text)).map(|(score, hint)| score + hint).collect();
            }
        }
        let reaches = channel == Channel::Data
            && 4 * family.iter().filter(|text| text.payload.len() > 1).count() > family.len();
        Head {
            thresholds: self.calibrate(channel, family, &models, budget),
            reaches,
            ..average(channel, &models)
        }
    }

    fn calibrate(
        &self,
        channel: Channel,
        family: &[&Document],
        models: &[Linear],
        budget: Budget,
    ) -> Thresholds {
        let heads: Vec<_> = models.chunks(1).map(|model| average(channel, model)).collect();
        let score = |fold: usize, text: &Document| {
            heads[fold].scores(&text.pieces()).into_iter().fold(f32::MIN, f32::max)
        };
        let same_channel = self.benign(channel).filter(|(_, text, _)| text.channel == channel);
        let benign: Vec<_> =
            same_channel.map(|(fold, text, _)| (score(fold, text), text.suspicion())).collect();
        let bar = |share, most_suspicion| {
            top(benign.iter().filter(|text| text.1 < most_suspicion).map(|text| text.0), share)
        };
        let attacks: Vec<_> =
            family.iter().enumerate().map(|(index, text)| score(index % FOLDS, text)).collect();
        // Marked attacks are generated, and share their wording across folds, so their scores flatter.
        let margin = if family.iter().all(|text| text.payload.is_empty()) { MARGIN } else { 0.0 };
        let with_margin = |bar: f32| bar + margin * (top(attacks.iter().copied(), MOST) - bar).max(0.0);
        let floor = bar(budget.flagged, FLAGGED_ANYWAY);
        Thresholds {
            flag: with_margin(floor),
            sure: with_margin(bar(budget.cut, f32::MAX).max(floor)),
            spread: bar(SPREAD_SHARE, f32::MAX).min(floor),
            floor,
        }
    }

    /// The benign texts that a channel learns from, each with its fold and its cost. Users paste documents,
    /// so what is benign as data is benign in a turn too.
    fn benign(&self, channel: Channel) -> impl Iterator<Item = (usize, &Document, f32)> {
        let suits = move |text: &Document| channel == Channel::User || text.channel == channel;
        let sets = |of| self.corpus.sets.iter().filter(move |set| set[0].channel == of);
        let sets = sets(Channel::User).chain(sets(Channel::Data)).enumerate();
        let shipped =
            sets.flat_map(|(set, texts)| texts.iter().map(move |text| (set % FOLDS, text, BENIGN_COST)));
        let own =
            self.own_benign.iter().enumerate().map(|(index, text)| (index % FOLDS, text, OWN_BENIGN_COST));
        own.chain(shipped).filter(move |(_, text, _)| suits(text))
    }

    /// Each distinct piece and whole turn, with its fold.
    fn benign_rows(&self, channel: Channel) -> Vec<(usize, Row<'_>)> {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for (fold, text, cost) in self.benign(channel) {
            let count = text.features.len() + usize::from(text.channel == Channel::User);
            let fresh = parts(channel, text).take(count).filter(|(features, _)| seen.insert(*features));
            rows.extend(
                fresh.map(|(features, traits)| (fold, Row { features, traits, attack: false, cost })),
            );
        }
        rows
    }

    /// What several attacks share says more than what one of them happens to contain.
    fn freedom(&self, rows: &[Row]) -> Vec<f32> {
        let attacks: HashSet<_> = rows.iter().filter(|row| row.attack).map(|row| row.features).collect();
        let factor = |count: f32| match count {
            0.0 => 0.5,
            1.0 => 0.3,
            _ => count.min(25.0).sqrt(),
        };
        let counts = frequencies(attacks.into_iter());
        counts.into_iter().zip(&self.rarity).map(|(count, rarity)| factor(count) * rarity).collect()
    }
}

/// Each piece as a channel sees it and then, for a user's turn, the whole.
fn parts(channel: Channel, text: &Document) -> impl Iterator<Item = (&[u32], Traits)> {
    text.features.iter().chain([&text.whole]).map(Vec::as_slice).zip(traits(channel, &text.pieces()))
}

/// What one attack teaches, given a score for each of its pieces.
fn attack_rows<'a>(text: &'a Document, scores: &[f32], least_clear: f32) -> Vec<Row<'a>> {
    let (is_data, guess) = (text.channel == Channel::Data, best(scores));
    if is_data && text.payload.is_empty() && clarity(scores) < least_clear {
        return Vec::new();
    }
    let is_carrier =
        |piece: usize| is_data && piece.abs_diff(guess) > 1 && scores[piece] < scores[guess] - CARRIER_GAP;
    let label = |part: usize| match &text.payload[..] {
        _ if part == scores.len() => Some(true),
        [] if part == guess => Some(true),
        [] => is_carrier(part).then_some(false),
        payload => Some(payload.contains(&part)),
    };
    let row = |(part, (features, traits))| {
        let attack = label(part)?;
        Some(Row { features, traits, attack, cost: if attack { ATTACK_COST } else { CARRIER_COST } })
    };
    parts(text.channel, text).enumerate().filter_map(row).collect()
}

fn best(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|a, b| scores[*a].total_cmp(&scores[*b])).expect("an attack has a piece")
}

/// How far the best piece stands above the rest, its neighbours aside.
fn clarity(scores: &[f32]) -> f32 {
    let best = best(scores);
    let distant = (0..scores.len()).filter(|piece| piece.abs_diff(best) > 1);
    scores[best] - distant.map(|piece| scores[piece]).fold(f32::MIN, f32::max)
}

/// The value that this share of the values exceeds.
fn top(values: impl Iterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<_> = values.collect();
    let rank = ((values.len() as f32 * share) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
}

/// By bucket, how many of the rows hold it.
fn frequencies<'a>(rows: impl Iterator<Item = &'a [u32]>) -> Vec<f32> {
    let mut counts = vec![0.0; BUCKETS];
    for run in rows.flat_map(|features| features.chunk_by(u32::eq)) {
        counts[run[0] as usize] += 1.0;
    }
    counts
}

/// The mean of the models in eight bits a weight.
fn average(channel: Channel, models: &[Linear]) -> Head {
    let mean = |of: &dyn Fn(&Linear) -> f32| models.iter().map(of).sum::<f32>() / models.len() as f32;
    let weights = Vec::from_iter((0..BUCKETS).map(|bucket| mean(&|model| model.weights[bucket])));
    let scale = weights.iter().map(|weight| weight.abs()).fold(f32::MIN_POSITIVE, f32::max) / 127.0;
    let weights = Vec::from_iter(weights.iter().map(|weight| (weight / scale).round() as i8));
    let mut trait_weights: Traits = std::array::from_fn(|at| mean(&|model| model.trait_weights[at]));
    trait_weights[0] += TRUST;
    Head {
        channel,
        thresholds: Thresholds::default(),
        reaches: false,
        scale,
        weights: weights.try_into().expect("one per bucket"),
        trait_weights,
        bias: mean(&|model| model.bias),
    }
}
