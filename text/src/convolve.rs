//! The word vectors and the convolution over them, which would be most of the network's work. But what a word
//! adds to a filter's response depends on no other word, so it is worked out once, and kept.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};

use crate::dense::Dense;
use crate::tokens::EDGE;
use crate::vector::WIDTH;

pub const FILTERS: usize = 128;
/// How many words a filter reads at once.
pub const SPAN: usize = 3;
/// A word's vector is rounded to steps of this size, and to at most [`STEPS`] of them either way.
const STEP: f32 = 16.0 / 255.0;
const STEPS: i16 = 64;
/// A word is kept once it has been met so often, while there is room: 7 MB, for the common words of a language or two.
const COMMON: u8 = 4;
const MOST_KEPT: usize = 8192;

/// A byte for each dimension, with the vector's value in the high half and the topic's in the low; then
/// the scale of each.
pub type Packed = [u8; WIDTH + 2];
/// Integers, so that every processor gives the same sums.
type Responses = [i16; FILTERS];

#[derive(Clone)]
#[repr(align(64))]
pub struct Word {
    /// What it adds to each filter, at each place of the span.
    responses: [Responses; SPAN],
    steps: [i16; WIDTH],
    topic: [i16; WIDTH],
}

/// A piece's words taken together.
pub struct Pooled {
    /// Each filter's strongest response to any words in a row, or zero.
    pub strongest: [f32; FILTERS],
    pub mean: [f32; WIDTH],
    /// Of no particular length.
    pub topic: [f32; WIDTH],
}

pub struct Convolution {
    packed: &'static [Packed],
    weights: [[Responses; WIDTH]; SPAN],
    scale: [f32; FILTERS],
    bias: [f32; FILTERS],
    kept: Vec<OnceLock<Box<Word>>>,
    met: Vec<AtomicU8>,
    room: AtomicUsize,
}

impl Convolution {
    pub fn new(filters: &Dense<FILTERS>, packed: &'static [Packed]) -> Self {
        let (mut scale, mut bias) = ([0.0; FILTERS], [0.0; FILTERS]);
        let mut weights = [[[0; FILTERS]; WIDTH]; SPAN];
        for (filter, (offset, column)) in filters.columns::<{ SPAN * WIDTH }>().into_iter().enumerate() {
            // As fine as it can be, while every weight and every possible response fits in 16 bits.
            let sizes = column.iter().map(|weight| weight.abs());
            let greatest = sizes.clone().fold(sizes.sum::<f32>() * f32::from(STEPS) / 128.0, f32::max);
            let unit = greatest.max(f32::MIN_POSITIVE) / 32_000.0;
            for (row, weight) in weights.as_flattened_mut().iter_mut().zip(&column) {
                row[filter] = (weight / unit).round() as i16;
            }
            scale[filter] = unit * 128.0 * STEP;
            // Each product is rounded down, by a half on average.
            bias[filter] = offset + column.len() as f32 / 2.0 * scale[filter];
        }
        let (kept, met) = packed.iter().map(|_| (OnceLock::new(), AtomicU8::new(0))).unzip();
        Self { packed, weights, scale, bias, kept, met, room: MOST_KEPT.into() }
    }

    /// Replaces `words` with those of a piece, between two edges.
    #[inline]
    pub fn look_up<'a>(&'a self, tokens: &[u32], words: &mut Vec<Cow<'a, Box<Word>>>) {
        let word = |token: u32| match self.kept[token as usize].get() {
            Some(word) => Cow::Borrowed(word),
            None => self.meet(token as usize),
        };
        words.clear();
        words.push(word(EDGE));
        words.extend(tokens.iter().map(|&token| word(token)));
        words.push(word(EDGE));
    }

    #[cold]
    fn meet(&self, token: usize) -> Cow<'_, Box<Word>> {
        let word = dispatch!(Level::new(), _ => read(&self.packed[token], self));
        let is_kept = self.room.load(Relaxed) > 0
            && self.met[token].fetch_add(1, Relaxed) == COMMON - 1
            && self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        if is_kept { Cow::Borrowed(self.kept[token].get_or_init(|| word)) } else { Cow::Owned(word) }
    }

    #[inline(always)]
    pub fn pool(&self, words: &[Cow<Box<Word>>]) -> Pooled {
        let mut most = [i16::MIN; FILTERS];
        for [before, word, after] in words.array_windows() {
            let (first, second, third) = (&before.responses[0], &word.responses[1], &after.responses[2]);
            for filter in 0..FILTERS {
                most[filter] = most[filter].max(first[filter] + second[filter] + third[filter]);
            }
        }
        let inside = &words[1..words.len() - 1];
        let (mut steps, mut topic) = ([0i32; WIDTH], [0i32; WIDTH]);
        for word in inside {
            for at in 0..WIDTH {
                steps[at] = steps[at].wrapping_add(word.steps[at].into());
                topic[at] = topic[at].wrapping_add(word.topic[at].into());
            }
        }
        let mut pooled = Pooled { strongest: [0.0; FILTERS], mean: [0.0; WIDTH], topic: [0.0; WIDTH] };
        for (filter, strongest) in pooled.strongest.iter_mut().enumerate() {
            *strongest = (f32::from(most[filter]) * self.scale[filter] + self.bias[filter]).max(0.0);
        }
        for at in 0..WIDTH {
            pooled.mean[at] = steps[at] as f32 * (STEP / inside.len() as f32);
            pooled.topic[at] = topic[at] as f32;
        }
        pooled
    }
}

#[inline(always)]
fn read(packed: &Packed, convolution: &Convolution) -> Box<Word> {
    let mut word = Box::new(Word { responses: [[0; FILTERS]; SPAN], steps: [0; WIDTH], topic: [0; WIDTH] });
    // In 510ths: a half stands for a value from -7.5 to 7.5, and a scale is in 255ths.
    let value = |half: u8, scale: u8| (2 * i16::from(half) - 15) * i16::from(scale);
    for at in 0..WIDTH {
        word.steps[at] = ((value(packed[at] >> 4, packed[WIDTH]) + 16) >> 5).clamp(-STEPS, STEPS - 1);
        word.topic[at] = value(packed[at] & 15, packed[WIDTH + 1]);
    }
    for (responses, weights) in word.responses.iter_mut().zip(&convolution.weights) {
        let mut sums = [0; FILTERS];
        for (&steps, weights) in word.steps.iter().zip(weights) {
            // The high half of a product takes one instruction.
            let input = i32::from(steps << 9);
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                *sum += ((input * i32::from(weight)) >> 16) as i16;
            }
        }
        *responses = sums;
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convolution(weight: impl Fn(usize) -> f32, packed: Vec<Packed>) -> Convolution {
        let floats = [0.0; FILTERS].into_iter().chain((0..SPAN * WIDTH * FILTERS).map(weight));
        let bytes = Vec::from_iter(floats.flat_map(f32::to_le_bytes));
        Convolution::new(&Dense::read(&mut &bytes[..], SPAN * WIDTH), packed.leak())
    }

    fn strongest(convolution: &Convolution, tokens: &[u32]) -> [f32; FILTERS] {
        let mut words = Vec::new();
        convolution.look_up(tokens, &mut words);
        convolution.pool(&words).strongest
    }

    #[test]
    fn the_greatest_possible_response_does_not_overflow() {
        // Every value is the lowest there is, and every weight is negative.
        let mut lowest = [0; WIDTH + 2];
        lowest[WIDTH] = u8::MAX;
        let response = strongest(&convolution(|_| -0.5, vec![lowest]), &[0, 0, 0])[0];
        let exact = (SPAN * WIDTH) as f32 * 0.5 * f32::from(STEPS) * STEP;
        assert!((response / exact - 1.0).abs() < 0.01, "{response} for {exact}");
    }

    #[test]
    fn a_word_reads_the_same_whether_it_is_kept_or_not() {
        let count = MOST_KEPT as u32 + 100;
        let packed = (0..count).map(|word| std::array::from_fn(|at| (word * 31 + at as u32 * 7) as u8));
        let convolution = convolution(|at| (at as f32).sin(), packed.collect());
        let read_all = || Vec::from_iter((0..count).map(|word| strongest(&convolution, &[word])));
        let first = read_all();
        assert!((0..COMMON).all(|_| read_all() == first));
        assert_eq!(convolution.kept.iter().filter_map(OnceLock::get).count(), MOST_KEPT);
    }
}
