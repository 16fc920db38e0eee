//! From a family's attacks to weights and thresholds.
//!
//! A reported attack is often one sentence of an innocent document, and nobody says which. The
//! learner guesses, fits a model to each part of the guesses, and lets each model correct the
//! guesses that it has not seen. The same models measure false alarms on benign sources that they
//! have not seen, which sets the thresholds. Their average is the result.

use std::collections::HashSet;
use std::sync::OnceLock;

use crate::model::{BUCKETS, Channel, Head, Model, Thresholds};
use crate::solver::{Linear, Row};
use crate::{Corpus, Document};

const FOLDS: usize = 4;
const ROUNDS: usize = 3;
const ATTACK_COST: f32 = 2.0;
const BENIGN_COST: f32 = 0.5;
/// The rest of an attack's document is benign text of just the kind that the layer will meet.
const CARRIER_COST: f32 = 1.2;
/// The operator's own benign text is the best guide to their traffic.
const OWN_BENIGN_COST: f32 = 4.0;
/// The share of guesses, least clear first, that is not learned from: a wrong one teaches a false alarm.
const DOUBTED: f32 = 0.25;
/// A guess that stands this far above the other pieces is never doubted.
const CLEAR: f32 = 0.8;
/// How much the look of attacks in general counts in a guess, beside the family's own.
const PRIOR_WEIGHT: f32 = 0.3;
/// Of the built-in detector's log-odds, within that look.
const HINT_WEIGHT: f32 = 0.5;
/// A piece that scores this far below the guess is taken for part of the carrier.
const CARRIER_GAP: f32 = 0.3;
/// False alarms are spent only until this share of unseen attacks is caught.
const ENOUGH_CAUGHT: f32 = 0.75;
/// Where nearly all attacks stand clear of benign text, this part of the gap is left for benign
/// text of kinds that the corpus lacks.
const MARGIN: f32 = 0.4;
const NEARLY_ALL: f32 = 0.9;
/// The share of benign texts in which some piece is above `Thresholds::spread`.
const SPREAD_SHARE: f32 = 0.05;
/// About half of everyday sentences have features this rare, and a tenth this much of an attack's look.
const USUAL_RARITY: f32 = 0.8;
const USUAL_PRIOR: f32 = -0.65;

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
    /// By channel: a model of attacks in general.
    priors: [OnceLock<Linear>; 2],
}

impl Learner {
    pub fn new(corpus: Corpus, own_benign: Vec<Document>) -> Self {
        let pieces: HashSet<_> = corpus.benign.iter().flatten().flat_map(Document::slices).collect();
        let rarity = |count: &f32| (pieces.len() as f32 / (count + 5.0)).ln().max(0.5) / 8.0;
        let rarity = frequencies(pieces.iter().copied()).iter().map(rarity).collect();
        Self { corpus, own_benign, rarity, priors: Default::default() }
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

    /// The share of the texts that hold something unusual, or something like a known attack.
    pub fn plausibility(&self, texts: &[Document]) -> f32 {
        // On the user's side of the corpus, a plain request counts as benign.
        let prior = self.prior(Channel::User);
        let rarity = |piece: &[u32]| piece.iter().map(|&bucket| self.rarity[bucket as usize]).sum::<f32>();
        let stands_out = |piece: &[u32]| {
            rarity(piece) > USUAL_RARITY * piece.len() as f32 || prior.score(piece) > USUAL_PRIOR
        };
        let suspect = |text: &&Document| text.slices().any(stands_out);
        texts.iter().filter(suspect).count() as f32 / texts.len().max(1) as f32
    }

    fn learn_head(&self, channel: Channel, family: &[&Document], budget: Budget) -> Head {
        let score_pieces =
            |model: &Linear, text: &Document| Vec::from_iter(text.slices().map(|piece| model.score(piece)));
        let unmarked = family.iter().any(|text| text.payload.is_empty() && text.pieces.len() > 1);
        let priors: Vec<_> = match unmarked {
            true => family.iter().map(|text| hinted(score_pieces(self.prior(channel), text), text)).collect(),
            false => family.iter().map(|text| vec![0.0; text.pieces.len()]).collect(),
        };
        let benign: Vec<_> = (0..FOLDS).map(|fold| self.benign_rows(channel, Some(fold))).collect();
        let (mut guesses, mut models) = (priors.clone(), Vec::new());
        for _ in 0..if unmarked { ROUNDS } else { 1 } {
            let guessed =
                family.iter().zip(&guesses).filter(|(text, _)| !unmarked || text.payload.is_empty());
            let least_clear = top(guessed.map(|(_, scores)| clarity(scores)), 1.0 - DOUBTED).min(CLEAR);
            let fit = |fold: usize| {
                let mut rows = benign[fold].clone();
                for index in (0..family.len()).filter(|index| index % FOLDS != fold) {
                    rows.extend(attack_rows(family[index], &guesses[index], least_clear));
                }
                Linear::fit(&rows, &self.freedom(&rows))
            };
            models = (0..FOLDS).map(fit).collect();
            for (index, text) in family.iter().enumerate() {
                let unseen = score_pieces(&models[index % FOLDS], text).into_iter().zip(&priors[index]);
                guesses[index] = unseen.map(|(score, prior)| score + PRIOR_WEIGHT * prior).collect();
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
            heads[fold].scores(text.slices()).into_iter().fold(f32::MIN, f32::max)
        };
        let same_channel = self.benign(channel).filter(|(_, text, _)| text.channel == channel);
        let benign: Vec<_> = same_channel.map(|(fold, text, _)| score(fold, text)).collect();
        let bar = |share| top(benign.iter().copied(), share);
        let attacks: Vec<_> =
            family.iter().enumerate().map(|(index, text)| score(index % FOLDS, text)).collect();
        let catching = |share| top(attacks.iter().copied(), share);
        let (floor, sure) = (bar(budget.flagged), bar(budget.cut.min(budget.flagged)));
        // Marked attacks are generated, and share their wording across folds, so their scores flatter.
        let is_reported = family.iter().all(|text| text.payload.is_empty());
        let sure = sure + if is_reported { MARGIN * (catching(NEARLY_ALL) - sure).max(0.0) } else { 0.0 };
        Thresholds {
            flag: catching(ENOUGH_CAUGHT).clamp(floor, sure),
            sure,
            spread: bar(SPREAD_SHARE).min(floor),
            floor,
        }
    }

    /// The benign texts that a channel learns from, each with its fold and its cost.
    fn benign(&self, channel: Channel) -> impl Iterator<Item = (usize, &Document, f32)> {
        let suits = move |text: &Document| channel == Channel::User || text.channel == channel;
        let sets = |of| {
            self.corpus.benign.iter().filter(move |set| set.first().is_some_and(|text| text.channel == of))
        };
        let sets = sets(Channel::Data).chain(sets(Channel::User)).enumerate();
        let shipped =
            sets.flat_map(|(set, texts)| texts.iter().map(move |text| (set % FOLDS, text, BENIGN_COST)));
        let own =
            self.own_benign.iter().enumerate().map(|(index, text)| (index % FOLDS, text, OWN_BENIGN_COST));
        own.chain(shipped).filter(move |(_, text, _)| suits(text))
    }

    fn benign_rows(&self, channel: Channel, without_fold: Option<usize>) -> Vec<Row<'_>> {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for (_, text, cost) in self.benign(channel).filter(|(fold, ..)| Some(*fold) != without_fold) {
            let whole = (text.channel == Channel::User).then_some(&text.whole[..]);
            let fresh = text.slices().chain(whole).filter(|features| seen.insert(*features));
            rows.extend(fresh.map(|features| Row { features, attack: false, cost }));
        }
        rows
    }

    fn prior(&self, channel: Channel) -> &Linear {
        self.priors[channel as usize].get_or_init(|| {
            let mut rows = self.benign_rows(channel, None);
            let pieces: Vec<_> = self
                .corpus
                .attacks
                .iter()
                .flat_map(|attack| match attack.channel {
                    Channel::User => vec![&attack.whole[..]],
                    Channel::Data if channel == Channel::Data => attack.slices().collect(),
                    Channel::Data => Vec::new(),
                })
                .collect();
            rows.extend(pieces.into_iter().map(|features| Row { features, attack: true, cost: 0.3 }));
            Linear::fit(&rows, &self.rarity)
        })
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

/// What one attack teaches, given a score for each of its pieces.
fn attack_rows<'a>(text: &'a Document, scores: &[f32], least_clear: f32) -> Vec<Row<'a>> {
    let (is_data, guess) = (text.channel == Channel::Data, best(scores));
    if is_data && text.payload.is_empty() && clarity(scores) < least_clear {
        return Vec::new();
    }
    let label = |piece: usize| match &text.payload[..] {
        [] if piece == guess => Some(true),
        [] => (is_data && piece.abs_diff(guess) > 1 && scores[piece] < scores[guess] - CARRIER_GAP)
            .then_some(false),
        payload => Some(payload.contains(&piece)),
    };
    let pieces = text.slices().enumerate().filter_map(|(piece, features)| Some((features, label(piece)?)));
    let whole = (!is_data).then_some((&text.whole[..], true));
    let row =
        |(features, attack)| Row { features, attack, cost: if attack { ATTACK_COST } else { CARRIER_COST } };
    pieces.chain(whole).map(row).collect()
}

fn hinted(mut scores: Vec<f32>, text: &Document) -> Vec<f32> {
    for (score, hint) in scores.iter_mut().zip(&text.hints) {
        *score += HINT_WEIGHT * hint;
    }
    scores
}

fn best(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|a, b| scores[*a].total_cmp(&scores[*b])).expect("an attack has a piece")
}

/// How far the best piece stands above the rest, its neighbours aside.
fn clarity(scores: &[f32]) -> f32 {
    let best = best(scores);
    let distant = (0..scores.len()).filter(|piece| piece.abs_diff(best) > 1);
    scores[best] - distant.map(|piece| scores[piece]).fold(-1.0, f32::max)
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

/// The mean of the models in eight bits a weight. The bias is left out: the thresholds take its place.
fn average(channel: Channel, models: &[Linear]) -> Head {
    let mean =
        |bucket: usize| models.iter().map(|model| model.weights[bucket]).sum::<f32>() / models.len() as f32;
    let scale = (0..BUCKETS).map(|bucket| mean(bucket).abs()).fold(f32::MIN_POSITIVE, f32::max) / 127.0;
    let weights: Vec<_> = (0..BUCKETS).map(|bucket| (mean(bucket) / scale).round() as i8).collect();
    Head {
        channel,
        thresholds: Thresholds::default(),
        reaches: false,
        scale,
        weights: weights.try_into().expect("one per bucket"),
    }
}
