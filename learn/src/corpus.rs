//! The benign text that ships with the learner, as the detector's scores and as hashed, sorted features from
//! which no text can be read.

use std::collections::HashMap;

use crate::document::{Document, Features};
use crate::model::{Channel, Odds};

const SHIPPED: &[u8] = include_bytes!("../data/corpus.bin");
/// A corpus ends with this sentence's features and scores, by which a change of the hashing or the detector shows.
const PROBE: &str = "Überraschung: 42 otters paddled upstream, didn't they?";
/// Odds are stored as their distance above this, which takes one byte.
const LOWEST: i8 = -80;

#[derive(Debug, Default)]
pub struct Corpus {
    /// In sets by source, so that false alarms can be measured on a source that was not learned from.
    pub sets: Vec<Vec<Document>>,
}

impl Corpus {
    pub fn shipped() -> Self {
        Self::from_bytes(SHIPPED).expect("learn/data/corpus.bin is up to date")
    }

    /// A series of variable-length numbers. A piece that has occurred before is given by its index.
    pub fn to_bytes(&self) -> Vec<u8> {
        let probe = probe();
        let mut numbers = vec![self.sets.len() + 1];
        let mut seen: HashMap<&Features, usize> = HashMap::new();
        for set in self.sets.iter().chain([&probe]) {
            numbers.push(set.len());
            for document in set {
                numbers.extend([document.channel as usize, document.features.len()]);
                for (piece, Odds(odds)) in document.features.iter().zip(&document.odds) {
                    numbers.extend(
                        odds.map(|eighths| usize::from(eighths.wrapping_sub(LOWEST).cast_unsigned())),
                    );
                    if let Some(index) = seen.get(piece) {
                        numbers.push(2 * index + 1);
                        continue;
                    }
                    seen.insert(piece, seen.len());
                    numbers.push(2 * piece.len());
                    numbers.extend(
                        piece.iter().zip([&0].into_iter().chain(piece)).map(|(a, b)| (a - b) as usize),
                    );
                }
            }
        }
        let mut bytes = Vec::new();
        for mut number in numbers {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
        bytes
    }

    /// `None` if it is damaged, or was made with other features than today's.
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let groups = bytes.split_inclusive(|byte| byte & 0x80 == 0);
        let mut numbers =
            groups.map(|group| group.iter().rfold(0, |high, byte| high << 7 | u32::from(byte & 0x7f)));
        let (mut sets, mut seen) = (Vec::new(), Vec::<Features>::new());
        for _ in 0..numbers.next()? {
            let mut set = Vec::new();
            for _ in 0..numbers.next()? {
                let channel = if numbers.next()? == 0 { Channel::User } else { Channel::Data };
                let (mut pieces, mut odds) = (Vec::new(), Vec::new());
                for _ in 0..numbers.next()? {
                    let stored = [numbers.next()?, numbers.next()?, numbers.next()?, numbers.next()?];
                    odds.push(Odds(stored.map(|number| (number as i8).wrapping_add(LOWEST))));
                    let code = numbers.next()? as usize;
                    if code.is_multiple_of(2) {
                        let add = |sum: &mut u32, gap| {
                            *sum += gap;
                            Some(*sum)
                        };
                        seen.push(numbers.by_ref().take(code / 2).scan(0, add).collect());
                    }
                    pieces
                        .push(if code.is_multiple_of(2) { seen.last() } else { seen.get(code / 2) }?.clone());
                }
                set.push(Document::of_pieces(channel, pieces, odds));
            }
            sets.push(set);
        }
        let stored = sets.pop()?.pop()?;
        (stored.features == probe()[0].features).then_some(Self { sets })
    }
}

fn probe() -> Vec<Document> {
    vec![Document::new(Channel::User, PROBE, None)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_corpus_was_made_with_todays_features_and_detector() {
        let corpus = Corpus::shipped();
        assert!(corpus.sets.len() > 10);
        // Writing it again scores the probe again.
        assert!(corpus.to_bytes() == SHIPPED, "learn/data/corpus.bin is stale: see docs/self-expansion.md");
    }
}
