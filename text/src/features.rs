//! Hashed n-grams. Learned layers store weights under these hashes, so they must not change.

use crate::Piece;
use crate::normalise::words;

/// Bytes kept of a long word, so that its inflections share a feature.
const STEM: usize = 5;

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
