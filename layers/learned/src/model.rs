//! A learned model: its format, and how it judges. The component and the learner both compile this file.

/// Features share weights by the low bits of their hashes.
pub const BUCKETS: usize = 1 << 18;
/// Counted as part of every piece, so that one word in a short piece is weak evidence.
const PADDING: f32 = 30.0;
/// Each further piece is a further chance of a false alarm, so beyond this many the bar rises.
const USUAL_PIECES: f32 = 24.0;
const RISE: f32 = 0.1;
const MOST_RISE: f32 = 0.3;
const HEADER_BYTES: usize = 2 + 5 * size_of::<f32>();

/// Who speaks. A request is ordinary from the user and suspect inside data, so each has its own weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    User,
    Data,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thresholds {
    /// Above this, a piece is flagged.
    pub flag: f32,
    /// Above this, it is cut or blocked.
    pub sure: f32,
    /// Above this, it is cut together with a sure neighbour.
    pub spread: f32,
    /// `flag` may be tuned down to this without overspending on false alarms.
    pub floor: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub channel: Channel,
    pub thresholds: Thresholds,
    /// Its attacks announce a request and then make it, so a cut takes the next sentence of the line too.
    pub reaches: bool,
    /// What one step of a weight is worth.
    pub scale: f32,
    pub weights: Box<[i8; BUCKETS]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub heads: Vec<Head>,
}

#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// `None` for the text as a whole.
    pub piece: Option<usize>,
    /// From 0.5 at the flag threshold towards 1.
    pub score: f32,
    pub sure: bool,
}

/// What a sum over this many features is multiplied by.
pub fn damping(features: usize) -> f32 {
    (features as f32 + PADDING).sqrt().recip()
}

impl Head {
    /// A score for each piece and then, for a user's turn, one for the whole.
    pub fn scores<'a>(&self, pieces: impl ExactSizeIterator<Item = &'a [u32]>) -> Vec<f32> {
        let rise = (RISE * (pieces.len() as f32 / USUAL_PIECES).ln()).clamp(0.0, MOST_RISE);
        let score = |sum: i64, count| sum as f32 * self.scale * damping(count) - rise;
        let mut scores = Vec::with_capacity(pieces.len() + 1);
        let (mut total, mut count) = (0, 0);
        for features in pieces {
            let sum = features.iter().map(|&hash| i64::from(self.weights[hash as usize % BUCKETS])).sum();
            (total, count) = (total + sum, count + features.len());
            scores.push(score(sum, features.len()));
        }
        if self.channel == Channel::User {
            scores.push(score(total, count));
        }
        scores
    }

    pub fn hits<'a>(&self, pieces: impl ExactSizeIterator<Item = &'a [u32]>) -> Vec<Hit> {
        let Thresholds { flag, sure, spread, .. } = self.thresholds;
        let count = pieces.len();
        let scores = self.scores(pieces);
        let hit = |index: usize, score: f32, sure| Hit {
            piece: (index < count).then_some(index),
            score: 1.0 / (1.0 + (4.0 * (flag - score)).exp()),
            sure,
        };
        let (mut hits, mut start) = (Vec::new(), 0);
        for run in scores.chunk_by(|a, b| self.channel == Channel::Data && a.min(*b) > spread) {
            let best = run.iter().copied().fold(f32::MIN, f32::max);
            for (index, &score) in (start..).zip(run) {
                if best > sure {
                    hits.push(hit(index, best, true));
                } else if score > flag {
                    hits.push(hit(index, score, false));
                }
            }
            start += run.len();
        }
        hits
    }
}

impl Model {
    pub fn head(&self, channel: Channel) -> Option<&Head> {
        self.heads.iter().find(|head| head.channel == channel)
    }

    /// Moves the thresholds up, or down as far as their floor.
    pub fn shift(&mut self, by: f32) {
        for Head { thresholds, .. } in &mut self.heads {
            let by = by.max(thresholds.floor - thresholds.flag);
            thresholds.flag += by;
            thresholds.sure += by;
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Head { channel, thresholds: Thresholds { flag, sure, spread, floor }, reaches, scale, weights } in
            &self.heads
        {
            bytes.extend([*channel as u8, u8::from(*reaches)]);
            bytes.extend(
                [flag, sure, spread, floor, scale].into_iter().flat_map(|number| number.to_le_bytes()),
            );
            bytes.extend(weights.iter().map(|weight| weight.cast_unsigned()));
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let head = |bytes: &[u8]| {
            let (header, weights) = bytes.split_at_checked(HEADER_BYTES)?;
            let numbers = header[2..].as_chunks().0;
            let [flag, sure, spread, floor, scale] =
                std::array::from_fn(|at| f32::from_le_bytes(numbers[at]));
            Some(Head {
                channel: *[Channel::User, Channel::Data].get(usize::from(header[0]))?,
                thresholds: Thresholds { flag, sure, spread, floor },
                reaches: header[1] != 0,
                scale,
                weights: Vec::from_iter(weights.iter().map(|weight| weight.cast_signed())).try_into().ok()?,
            })
        };
        Some(Self { heads: bytes.chunks(HEADER_BYTES + BUCKETS).map(head).collect::<Option<_>>()? })
    }
}
