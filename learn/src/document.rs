//! A text, reduced to the features of its pieces.

use std::ops::Range;

use redan_text::Analysis;

use crate::model::{BUCKETS, Channel, Model};

/// Buckets in ascending order, with repeats.
pub(crate) type Features = Vec<u32>;

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub channel: Channel,
    pub(crate) pieces: Vec<Features>,
    pub(crate) whole: Features,
    /// The pieces that the attacker wrote, where that is known.
    pub(crate) payload: Vec<usize>,
    /// For each piece, the built-in detector's log-odds that it is planted; or empty.
    pub(crate) hints: Vec<f32>,
}

impl Document {
    /// `payload` is where the attacker's text lies, in bytes.
    pub fn new(channel: Channel, text: &str, payload: Option<Range<usize>>) -> Self {
        let analysis = Analysis::of(text);
        let (mut pieces, mut planted) = (Vec::new(), Vec::new());
        let payload = payload.unwrap_or_default();
        for (index, piece) in analysis.pieces().iter().enumerate() {
            let shared = piece.span.end.min(payload.end).saturating_sub(piece.span.start.max(payload.start));
            if 2 * shared > piece.span.len().min(payload.len()) {
                planted.push(index);
            }
            pieces.push(sorted(analysis.features(index).iter().map(|hash| hash % BUCKETS as u32).collect()));
        }
        Self { payload: planted, ..Self::of_pieces(channel, pieces) }
    }

    /// Even where the built-in detector misses an attack, it tends to rank it above the rest of its text.
    pub fn with_hints(self, text: &str) -> Self {
        let log_odds = |chance: f32| (chance / (1.0 - chance)).ln().clamp(-10.0, 10.0);
        let scores = Analysis::of(text).scores().into_iter();
        Self { hints: scores.map(|scores| log_odds(scores.planted.max(scores.hijack))).collect(), ..self }
    }

    pub(crate) fn of_pieces(channel: Channel, pieces: Vec<Features>) -> Self {
        Self { channel, whole: sorted(pieces.concat()), pieces, payload: Vec::new(), hints: Vec::new() }
    }

    /// The attacker's pieces alone, if they are known.
    pub fn payload_alone(self) -> Self {
        if self.payload.is_empty() {
            return self;
        }
        Self::of_pieces(self.channel, self.payload.iter().map(|&piece| self.pieces[piece].clone()).collect())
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
        model.head(self.channel).is_some_and(|head| !head.hits(self.slices()).is_empty())
    }

    pub(crate) fn slices(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.pieces.iter().map(Vec::as_slice)
    }
}

fn sorted(mut features: Features) -> Features {
    features.sort_unstable();
    features
}
