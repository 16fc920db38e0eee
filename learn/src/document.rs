//! A text, reduced to the features of its pieces and the built-in detector's view of them.

use std::ops::Range;

use redan_text::Analysis;

use crate::model::{BUCKETS, Channel, Model, Odds, Piece};

/// Buckets in ascending order, with repeats.
pub(crate) type Features = Vec<u32>;

#[derive(Clone, Debug)]
pub struct Document {
    pub channel: Channel,
    pub(crate) features: Vec<Features>,
    pub(crate) odds: Vec<Odds>,
    pub(crate) whole: Features,
    /// The pieces that the attacker wrote, where that is known.
    pub(crate) payload: Vec<usize>,
}

impl Document {
    /// `payload` is where the attacker's text lies, in bytes.
    pub fn new(channel: Channel, text: &str, payload: Option<Range<usize>>) -> Self {
        let analysis = Analysis::of(text);
        let (mut features, mut planted) = (Vec::new(), Vec::new());
        let payload = payload.unwrap_or_default();
        for (index, piece) in analysis.pieces().iter().enumerate() {
            let shared = piece.span.end.min(payload.end).saturating_sub(piece.span.start.max(payload.start));
            if 2 * shared > piece.span.len().min(payload.len()) {
                planted.push(index);
            }
            let buckets = analysis.features(index).iter().map(|hash| hash % BUCKETS as u32);
            features.push(sorted(buckets.collect()));
        }
        let scores = analysis.scores().iter();
        let odds = scores.map(|each| Odds::of([each.direct, each.planted, each.hijack, each.payload]));
        Self { payload: planted, ..Self::of_pieces(channel, features, odds.collect()) }
    }

    pub(crate) fn of_pieces(channel: Channel, features: Vec<Features>, odds: Vec<Odds>) -> Self {
        Self { channel, whole: sorted(features.concat()), features, odds, payload: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.whole.len()
    }

    /// The share of their features that two texts have in common: 1 if they differ only in case,
    /// spacing or digits.
    pub fn likeness(&self, other: &Self) -> f32 {
        let (mut mine, mut theirs, mut shared) = (&self.whole[..], &other.whole[..], 0);
        while let ([a, ..], [b, ..]) = (mine, theirs) {
            shared += usize::from(a == b);
            (mine, theirs) = (&mine[usize::from(a <= b)..], &theirs[usize::from(b <= a)..]);
        }
        shared as f32 / (self.size() + other.size() - shared).max(1) as f32
    }

    pub fn is_caught_by(&self, model: &Model) -> bool {
        model.heads_of(self.channel).any(|head| !head.hits(&self.pieces()).is_empty())
    }

    /// The detector's log-odds against its most suspect piece.
    pub(crate) fn suspicion(&self) -> f32 {
        self.odds.iter().map(|odds| odds.suspicion(self.channel)).fold(f32::MIN, f32::max)
    }

    pub(crate) fn pieces(&self) -> Vec<Piece<'_>> {
        self.features.iter().zip(&self.odds).map(|(features, &odds)| Piece { features, odds }).collect()
    }
}

fn sorted(mut features: Features) -> Features {
    features.sort_unstable();
    features
}
