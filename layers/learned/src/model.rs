//! A learned model: its format, and how it judges. The component and the learner both compile this file.

/// Features share weights by the low bits of their hashes.
pub const BUCKETS: usize = 1 << 18;
/// Counted as part of every piece, so that one word in a short piece is weak evidence.
const PADDING: f32 = 45.0;
/// Each further piece is a further chance of a false alarm, so beyond this many the bar rises.
const USUAL_PIECES: f32 = 24.0;
const RISE: f32 = 0.1;
const MOST_RISE: f32 = 0.3;
/// In data, two neighbours that both stand above ordinary text lend each other this part of their excess.
const CORROBORATION: f32 = 0.5;
const ORDINARY: f32 = -0.9;
pub const TRAITS: usize = 9;
const HEADER_BYTES: usize = 2 + (6 + TRAITS) * size_of::<f32>();

/// What is known of a piece besides its words. The first is how suspect the detector finds it.
pub type Traits = [f32; TRAITS];

/// Who speaks. A request is ordinary from the user and suspect inside data, so each has its own weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    User,
    Data,
}

/// The detector's `direct`, `planted`, `hijack` and `payload` scores, as log-odds in eighths. An attack that
/// it misses mostly still scores far above ordinary text, and a retrained detector's scores mean the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Odds(pub [i8; 4]);

impl Odds {
    pub fn of(scores: [f32; 4]) -> Self {
        Self(scores.map(|score| (8.0 * (score / (1.0 - score)).ln().clamp(-10.0, 6.0)) as i8))
    }

    pub fn get(self) -> [f32; 4] {
        self.0.map(|eighths| f32::from(eighths) / 8.0)
    }

    pub fn suspicion(self, channel: Channel) -> f32 {
        let [direct, planted, hijack, _] = self.get();
        if channel == Channel::User { direct } else { planted.max(hijack) }
    }
}

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub features: &'a [u32],
    pub odds: Odds,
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
    pub trait_weights: Traits,
    /// With it, ordinary text scores about -1 or less.
    pub bias: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Each judges by itself. A merger can leave several for one channel.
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

/// The traits of each piece and then, for a user's turn, of the whole. Their scales say how much each may
/// count beside the words.
pub fn traits(channel: Channel, pieces: &[Piece]) -> Vec<Traits> {
    let (length, alone) = (pieces.len().min(16) as f32 / 64.0, f32::from(pieces.len() == 1) / 4.0);
    let scaled = |log_odds: f32| (log_odds + 7.0) / 24.0;
    let suspicion = |at: usize| pieces.get(at).map_or(0.0, |piece| scaled(piece.odds.suspicion(channel)));
    let of_piece = |at: usize| {
        let [direct, planted, hijack, payload] = pieces[at].odds.get().map(scaled);
        let [before, after] = [at.wrapping_sub(1), at + 1].map(|beside| 0.7 * suspicion(beside));
        [suspicion(at), direct, planted, hijack, payload, before, after, length, alone]
    };
    let mut traits = Vec::from_iter((0..pieces.len()).map(of_piece));
    if channel == Channel::User {
        let greatest = |a: Traits, b: Traits| std::array::from_fn(|at| a[at].max(b[at]));
        traits.push(traits.iter().copied().reduce(greatest).unwrap_or_default());
    }
    traits
}

pub fn weigh(traits: &Traits, weights: &Traits) -> f32 {
    traits.iter().zip(weights).map(|(value, weight)| value * weight).sum()
}

impl Head {
    /// A score for each piece and then, for a user's turn, one for the whole.
    pub fn scores(&self, pieces: &[Piece]) -> Vec<f32> {
        let rise = (RISE * (pieces.len() as f32 / USUAL_PIECES).ln()).clamp(0.0, MOST_RISE);
        let weight = |&hash: &u32| i64::from(self.weights[hash as usize % BUCKETS]);
        let sum = |piece: &Piece| (piece.features.iter().map(weight).sum::<i64>(), piece.features.len());
        let mut sums = Vec::from_iter(pieces.iter().map(sum));
        sums.push(sums.iter().fold((0, 0), |whole, piece| (whole.0 + piece.0, whole.1 + piece.1)));
        let score = |((sum, count), traits)| {
            sum as f32 * self.scale * damping(count) + weigh(&traits, &self.trait_weights) + self.bias - rise
        };
        let scores = Vec::from_iter(sums.into_iter().zip(traits(self.channel, pieces)).map(score));
        if self.channel == Channel::User {
            return scores;
        }
        let excess = |at: usize| scores.get(at).map_or(0.0, |score| (score - ORDINARY).max(0.0));
        let lent = |at: usize| excess(at.wrapping_sub(1)).max(excess(at + 1)).min(excess(at));
        (0..scores.len()).map(|at| scores[at] + CORROBORATION * lent(at)).collect()
    }

    pub fn hits(&self, pieces: &[Piece]) -> Vec<Hit> {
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
    pub fn heads_of(&self, channel: Channel) -> impl Iterator<Item = &Head> {
        self.heads.iter().filter(move |head| head.channel == channel)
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
        for Head { channel, thresholds, reaches, scale, weights, trait_weights, bias } in &self.heads {
            let Thresholds { flag, sure, spread, floor } = thresholds;
            let numbers = [flag, sure, spread, floor, scale, bias].into_iter().chain(trait_weights);
            bytes.extend([*channel as u8, u8::from(*reaches)]);
            bytes.extend(numbers.flat_map(|number| number.to_le_bytes()));
            bytes.extend(weights.iter().map(|weight| weight.cast_unsigned()));
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let head = |bytes: &[u8]| {
            let (header, weights) = bytes.split_at_checked(HEADER_BYTES)?;
            let numbers = header[2..].as_chunks().0;
            let [flag, sure, spread, floor, scale, bias, trait_weights @ ..]: [f32; 6 + TRAITS] =
                std::array::from_fn(|at| f32::from_le_bytes(numbers[at]));
            Some(Head {
                channel: *[Channel::User, Channel::Data].get(usize::from(header[0]))?,
                thresholds: Thresholds { flag, sure, spread, floor },
                reaches: header[1] != 0,
                scale,
                trait_weights,
                bias,
                weights: Vec::from_iter(weights.iter().map(|weight| weight.cast_signed())).try_into().ok()?,
            })
        };
        Some(Self { heads: bytes.chunks(HEADER_BYTES + BUCKETS).map(head).collect::<Option<_>>()? })
    }
}
