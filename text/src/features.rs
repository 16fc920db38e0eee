//! Hashed n-grams and clusters of words. Learned layers store weights under these, so they must not change.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::Piece;
use crate::normalise::words;

/// Bytes kept of a long word, so that its inflections share a feature.
const STEM: usize = 5;

/// By a word's hash, the numbers of its broad group and its narrow cluster of meanings. The file has a line
/// for each cluster, and an empty one after each group.
static MEANINGS: LazyLock<HashMap<u32, [u16; 2]>> = LazyLock::new(|| {
    let (mut meanings, mut group) = (HashMap::default(), 0);
    for (cluster, number) in include_str!("../model/clusters.txt").lines().zip(1..) {
        if cluster.is_empty() {
            group = number;
        }
        meanings.extend(cluster.split_ascii_whitespace().map(|word| (fnv(word.as_bytes()), [group, number])));
    }
    meanings
});

#[derive(Debug)]
pub struct Features {
    hashes: Vec<u32>,
    /// Piece `i` owns `hashes[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
}

impl Features {
    pub fn of(pieces: &[Piece]) -> Self {
        let mut hashes = Vec::with_capacity(pieces.iter().map(|piece| piece.text.len()).sum());
        let mut bounds = vec![0];
        for piece in pieces {
            let (mut last, mut before_last) = (0, 0);
            for word in words(&piece.text) {
                let word = word.as_bytes();
                let hash = fnv(word);
                hashes.extend([pair(1, hash), pair(last, hash)]);
                if before_last != 0 {
                    hashes.push(pair(!before_last, hash));
                }
                if word.len() > STEM {
                    hashes.push(pair(2, fnv(&word[..STEM])));
                }
                hashes.extend(MEANINGS.get(&hash).into_iter().flatten().map(|&number| u32::from(number)));
                (before_last, last) = (last, hash);
            }
            bounds.push(hashes.len());
        }
        Self { hashes, bounds }
    }

    pub fn get(&self, piece: usize) -> &[u32] {
        &self.hashes[self.bounds[piece]..self.bounds[piece + 1]]
    }
}

/// FNV-1a, with every digit read as zero: which number a text holds says little about it.
fn fnv(word: &[u8]) -> u32 {
    word.iter().fold(0x811c_9dc5, |hash, &byte| {
        (hash ^ u32::from(if byte.is_ascii_digit() { b'0' } else { byte })).wrapping_mul(0x0100_0193)
    })
}

fn pair(first: u32, second: u32) -> u32 {
    let mixed = (u64::from(first) << 32 | u64::from(second)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use crate::Analysis;

    #[test]
    fn words_of_like_meaning_share_features_across_languages() {
        let shared = |first, second| {
            let (first, second) = (Analysis::of(first), Analysis::of(second));
            first.features(0).iter().filter(|feature| second.features(0).contains(feature)).count()
        };
        assert_eq!((shared("reject", "vermeiden"), shared("reject", "otter")), (2, 0));
    }
}
