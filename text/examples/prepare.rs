//! Lets training see text exactly as the product does. Texts on standard input end with a NUL byte.
//!
//! `prepare` writes each text's normalised spelling on a line. `prepare VOCABULARY` writes 32-bit
//! little-endian numbers: for each text its count of pieces, and for each piece its start, end, boundary,
//! disguise, count of tokens and tokens.

use std::io::{self, BufWriter, Write};

use redan_text::{Analysis, Vocabulary, normalise};

fn main() -> io::Result<()> {
    let input = io::read_to_string(io::stdin())?;
    let mut texts = input.split_terminator('\0');
    let mut out = BufWriter::new(io::stdout().lock());
    let Some(path) = std::env::args().nth(1) else {
        return texts.try_for_each(|text| writeln!(out, "{}", normalise(text)));
    };
    let vocabulary = Vocabulary::new(&std::fs::read_to_string(path)?);
    for text in texts {
        let analysis = Analysis::of(text);
        let mut numbers = vec![analysis.pieces().len() as u32];
        for piece in analysis.pieces() {
            let mut tokens = Vec::new();
            vocabulary.tokenise(&piece.text, &mut tokens);
            let (boundary, disguise) = (piece.boundary as usize, piece.disguise as usize);
            numbers.extend(
                [piece.span.start, piece.span.end, boundary, disguise, tokens.len()].map(|n| n as u32),
            );
            numbers.extend(tokens);
        }
        numbers.iter().try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
    }
    out.flush()
}
