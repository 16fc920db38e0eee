//! A linear model of words and word pairs. training/phrases.py defines it, and writes `model/phrases.bin`.

use crate::tokens::EDGE;

const BITS: u32 = 18;
/// What the hash multiplies a word by, the one before it and the one before that.
const WORD: u32 = 0x9e37_79b1;
const LAST: u32 = 0x85eb_ca77;
const BEFORE_LAST: u32 = 0xc2b2_ae3d;
/// Counted as part of every piece, so that one word of a short piece is weak evidence.
const PADDING: f32 = 6.0;

/// The worth of one step of a weight, three biases, and then three weights for each bucket.
static MODEL: &[u8; 16 + (3 << BITS)] = include_bytes!("../model/phrases.bin");

/// The log-odds of a piece's direct, planted and hijack scores.
pub fn logits(tokens: &[u32]) -> [f32; 3] {
    let (floats, buckets) = (MODEL.as_chunks().0, MODEL[16..].as_chunks::<3>().0);
    let (mut sums, mut last, mut before_last) = ([0; 3], EDGE, EDGE);
    for &token in tokens {
        let pairs = [0, (last + 1).wrapping_mul(LAST), (before_last + 1).wrapping_mul(BEFORE_LAST)];
        for pair in pairs {
            let bucket = token.wrapping_mul(WORD).wrapping_add(pair) >> (32 - BITS);
            for (sum, weight) in sums.iter_mut().zip(buckets[bucket as usize]) {
                *sum += i32::from(weight.cast_signed());
            }
        }
        (before_last, last) = (last, token);
    }
    let scale = f32::from_le_bytes(floats[0]) / (tokens.len() as f32 + PADDING).sqrt();
    std::array::from_fn(|at| sums[at] as f32 * scale + f32::from_le_bytes(floats[1 + at]))
}
