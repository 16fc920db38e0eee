//! Writes learn/data/corpus.bin: `cargo run -p redan-learn --example corpus -- FILE...`
//!
//! The files are JSON Lines with `text`, `label` and `source`. Each gives a set for each channel.

use std::fs;

use redan_learn::{Channel, Corpus, Document, shuffle};
use serde_json::Value;

/// Features kept of one set, which bounds the corpus's size and any one source's say.
const FEATURES_PER_SET: usize = 70_000;

fn main() -> std::io::Result<()> {
    let mut corpus = Corpus::default();
    for file in std::env::args().skip(1) {
        let mut rows: Vec<Value> =
            fs::read_to_string(file)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        shuffle(&mut rows, 1);
        for (source, channel) in [("user", Channel::User), ("tool", Channel::Data)] {
            let (benign, mut size) = (rows.iter().filter(|row| row["label"] == "benign"), 0);
            let texts = benign.filter(|row| row["source"] == source).filter_map(|row| row["text"].as_str());
            let sample = texts.map(|text| Document::new(channel, text, None)).take_while(|text| {
                size += text.size();
                size < FEATURES_PER_SET
            });
            corpus.sets.push(sample.filter(|text| text.size() > 0).collect());
        }
    }
    corpus.sets.retain(|set| !set.is_empty());
    let (bytes, texts) = (corpus.to_bytes(), corpus.sets.iter().map(Vec::len).sum::<usize>());
    println!("{texts} texts of {} sets in {} bytes", corpus.sets.len(), bytes.len());
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/data/corpus.bin"), bytes)
}
