//! Writes learn/data/corpus.bin: `cargo run -p redan-learn --example corpus -- FOLDER...`

mod sets;

fn main() -> std::io::Result<()> {
    let corpus = sets::corpus(sets::read(&Vec::from_iter(std::env::args().skip(1))).iter());
    let (bytes, benign) = (corpus.to_bytes(), corpus.benign.iter().map(Vec::len).sum::<usize>());
    println!("{benign} benign texts and {} attacks in {} bytes", corpus.attacks.len(), bytes.len());
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/data/corpus.bin"), bytes)
}
