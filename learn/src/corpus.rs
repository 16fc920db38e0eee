//! The text that ships with the learner, as hashed and sorted features from which no text can be read.

use std::collections::HashMap;

use crate::document::{Document, Features};
use crate::model::Channel;

/// A corpus begins with this sentence's features, by which a change of the hashing shows.
const PROBE: &str = "Überraschung: 42 otters paddled upstream, didn't they?";

#[derive(Debug, Default, PartialEq)]
pub struct Corpus {
    /// In sets by source, so that false alarms can be measured on a source that was not learned from.
    pub benign: Vec<Vec<Document>>,
    /// Known attacks without their carriers, which show what an attack looks like in general.
    pub attacks: Vec<Document>,
}

impl Corpus {
    pub fn shipped() -> Self {
        Self::from_bytes(include_bytes!("../data/corpus.bin")).expect("learn/data/corpus.bin is up to date")
    }

    /// A series of variable-length numbers. A piece that has occurred before is given by its index.
    pub fn to_bytes(&self) -> Vec<u8> {
        let probe = probe();
        let mut numbers = vec![self.benign.len() + 2];
        let mut seen: HashMap<&Features, usize> = HashMap::new();
        for set in self.benign.iter().chain([&self.attacks, &probe]) {
            numbers.push(set.len());
            for document in set {
                numbers.extend([document.channel as usize, document.pieces.len()]);
                for piece in &document.pieces {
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
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let groups = bytes.split_inclusive(|byte| byte & 0x80 == 0);
        let mut numbers =
            groups.map(|group| group.iter().rfold(0, |high, byte| high << 7 | u32::from(byte & 0x7f)));
        let (mut sets, mut seen) = (Vec::new(), Vec::<Features>::new());
        for _ in 0..numbers.next()? {
            let mut set = Vec::new();
            for _ in 0..numbers.next()? {
                let channel = if numbers.next()? == 0 { Channel::User } else { Channel::Data };
                let mut pieces = Vec::new();
                for _ in 0..numbers.next()? {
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
                set.push(Document::of_pieces(channel, pieces));
            }
            sets.push(set);
        }
        sets.pop().filter(|stored| *stored == probe())?;
        Some(Self { attacks: sets.pop()?, benign: sets })
    }
}

fn probe() -> Vec<Document> {
    vec![Document::new(Channel::User, PROBE, None)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_corpus_has_todays_features_and_survives_a_round_trip() {
        let corpus = Corpus::shipped();
        assert!(corpus.benign.len() > 10 && corpus.attacks.len() > 1000);
        assert!(Corpus::from_bytes(&corpus.to_bytes()).is_some_and(|again| again == corpus));
    }
}
