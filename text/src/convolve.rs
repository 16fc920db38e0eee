//! The convolution, where most of the network's work is. It runs on bytes, with the processor's dot-product
//! instructions where there are any. Every version gives the same integers.

use crate::dense::Dense;

pub const WIDTH: usize = 32;
/// As many as the registers hold at once.
pub const FILTERS: usize = 64;
/// A word's vector in steps of [`STEP`] above [`ZERO`]. Seven bits, so that two products fit in 16.
pub type Levels = [u8; WIDTH];
pub const STEP: f32 = 16.0 / 255.0;
pub const ZERO: u8 = 64;

/// Each filter's weights for four consecutive inputs.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Group([[i8; 4]; FILTERS]);
type Weights = [Group; 3 * WIDTH / 4];

pub struct Convolution {
    weights: Weights,
    scale: [f32; FILTERS],
    bias: [f32; FILTERS],
}

impl Convolution {
    /// Of the filters of `exact` from `first` on.
    pub fn new<const ALL: usize>(exact: &Dense<ALL>, first: usize) -> Self {
        let (mut scale, mut bias) = ([0.0; FILTERS], [0.0; FILTERS]);
        let mut weights = [Group([[0; 4]; FILTERS]); 3 * WIDTH / 4];
        for filter in 0..FILTERS {
            let (offset, column) = exact.column(first + filter);
            let step = column.iter().fold(f32::MIN_POSITIVE, |most, weight| most.max(weight.abs())) / 127.0;
            (scale[filter], bias[filter]) = (step * STEP, offset);
            for (input, weight) in column.iter().enumerate() {
                let level = (weight / step).round();
                weights[input / 4].0[filter][input % 4] = level as i8;
                bias[filter] -= level * f32::from(ZERO) * scale[filter];
            }
        }
        Self { weights, scale, bias }
    }

    /// Each filter's strongest response to any three words in a row, or zero.
    #[inline(always)]
    pub fn strongest(&self, words: &[Levels]) -> [f32; FILTERS] {
        let sums = fastest(&self.weights, words);
        let mut responses = [0.0; FILTERS];
        for filter in 0..FILTERS {
            responses[filter] = (sums[filter] as f32 * self.scale[filter] + self.bias[filter]).max(0.0);
        }
        responses
    }
}

fn fastest(weights: &Weights, words: &[Levels]) -> [i32; FILTERS] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each version runs only where the processor has the features that it is built for.
    unsafe {
        if is_x86_feature_detected!("avx512vnni") {
            return x86::avx512(weights, words);
        } else if is_x86_feature_detected!("avx2") {
            return x86::avx2(weights, words);
        }
    }
    portable(weights, words)
}

/// The inputs of the window that starts at word `at`, or of the last window, in fours.
#[inline(always)]
fn window(words: &[Levels], at: usize) -> &[[u8; 4]] {
    words[at.min(words.len() - 3)..][..3].as_flattened().as_chunks().0
}

fn portable(weights: &Weights, words: &[Levels]) -> [i32; FILTERS] {
    let mut strongest = [i32::MIN; FILTERS];
    for at in 0..words.len() - 2 {
        let mut sums = [0; FILTERS];
        for (group, inputs) in weights.iter().zip(window(words, at)) {
            for (sum, weights) in sums.iter_mut().zip(&group.0) {
                let product = |at: usize| i16::from(inputs[at]) * i16::from(weights[at]);
                *sum += i32::from(product(0) + product(1)) + i32::from(product(2) + product(3));
            }
        }
        strongest = std::array::from_fn(|filter| strongest[filter].max(sums[filter]));
    }
    strongest
}

/// The transmutes are between arrays of integers of one size, for which every bit pattern is valid.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{FILTERS, Group, Levels, Weights, window};

    #[target_feature(enable = "avx512vnni")]
    pub fn avx512(weights: &Weights, words: &[Levels]) -> [i32; FILTERS] {
        let mut strongest = [_mm512_set1_epi32(i32::MIN); 4];
        // Four windows at once share each load of the weights.
        for at in (0..words.len() - 2).step_by(4) {
            let windows =
                [window(words, at), window(words, at + 1), window(words, at + 2), window(words, at + 3)];
            let mut sums = [[_mm512_setzero_si512(); 4]; 4];
            for (index, &group) in weights.iter().enumerate() {
                let group = unsafe { transmute::<Group, [__m512i; 4]>(group) };
                for (sums, window) in sums.iter_mut().zip(windows) {
                    let inputs = _mm512_set1_epi32(i32::from_le_bytes(window[index]));
                    for (sum, weights) in sums.iter_mut().zip(group) {
                        *sum = _mm512_dpbusd_epi32(*sum, inputs, weights);
                    }
                }
            }
            for sums in sums {
                for (most, sum) in strongest.iter_mut().zip(sums) {
                    *most = _mm512_max_epi32(*most, sum);
                }
            }
        }
        unsafe { transmute(strongest) }
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2(weights: &Weights, words: &[Levels]) -> [i32; FILTERS] {
        let mut strongest = [_mm256_set1_epi32(i32::MIN); 8];
        for at in 0..words.len() - 2 {
            let mut sums = [_mm256_setzero_si256(); 8];
            for (&group, &inputs) in weights.iter().zip(window(words, at)) {
                let group = unsafe { transmute::<Group, [__m256i; 8]>(group) };
                let inputs = _mm256_set1_epi32(i32::from_le_bytes(inputs));
                for (sum, weights) in sums.iter_mut().zip(group) {
                    let pairs = _mm256_maddubs_epi16(inputs, weights);
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                }
            }
            for (most, sum) in strongest.iter_mut().zip(sums) {
                *most = _mm256_max_epi32(*most, sum);
            }
        }
        unsafe { transmute(strongest) }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn every_version_gives_the_same_sums() {
        let mut state = 1u32;
        let mut byte = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 24) as u8
        };
        let weights: Weights = from_fn(|_| Group(from_fn(|_| from_fn(|_| (byte() as i8).max(-127)))));
        for length in 3..12 {
            let words: Vec<Levels> = (0..length).map(|_| from_fn(|_| byte() >> 1)).collect();
            let expected = portable(&weights, &words);
            assert_eq!(fastest(&weights, &words), expected);
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the feature was just detected.
                assert_eq!(unsafe { x86::avx2(&weights, &words) }, expected);
            }
        }
    }
}
