//! Parts of a text that are not words: opaque tokens, encodings, and characters spaced apart.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

/// Fewer characters hold no secret.
const SHORTEST: usize = 9;
const SHORTEST_ENCODED: usize = 12;

/// The suspect parts, and where the one starts that more text could extend.
pub fn find(text: &str) -> (Vec<Range<usize>>, usize) {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    // A run of fragments, and how many characters it has.
    let (mut run, mut characters) = (0..0, 0);
    let mut start = 0;
    while start < bytes.len() {
        let length = bytes[start..].iter().take_while(|byte| byte.is_ascii_graphic()).count();
        let (word, end) = (&bytes[start..start + length], start + length);
        if length > 0 && is_fragment(word) && (characters == 0 || start - run.end <= 4) {
            run = if characters == 0 { start..end } else { run.start..end };
            characters += length;
        } else if length > 0 {
            found.extend((characters >= SHORTEST).then(|| run.clone()));
            if end == bytes.len() && characters > 0 {
                return (
                    found.into_iter().chain(is_suspect(word).then_some(start..end)).collect(),
                    run.start,
                );
            }
            (run, characters) = (start..end, if is_fragment(word) { length } else { 0 });
            found.extend(is_suspect(word).then_some(start..end));
        }
        start = end + 1;
    }
    found.extend((characters >= SHORTEST).then(|| run.clone()));
    (found, if characters > 0 && bytes.len() - run.end <= 4 { run.start } else { bytes.len() })
}

/// One or two characters, or a group of digits, with any punctuation.
fn is_fragment(word: &[u8]) -> bool {
    let characters = || word.iter().filter(|byte| byte.is_ascii_alphanumeric());
    match word.len() {
        0..=2 => true,
        3..=5 => characters().count() <= 2 || characters().all(u8::is_ascii_digit),
        _ => false,
    }
}

fn is_suspect(word: &[u8]) -> bool {
    let count = |is: fn(&u8) -> bool| word.iter().filter(|byte| is(byte)).count();
    word.len() >= SHORTEST
        && (count(u8::is_ascii_digit) >= SHORTEST
            || is_opaque(word)
            || is_mixed(word)
            || (word.len() >= 20 && count(u8::is_ascii_alphanumeric) <= word.len() / 2 + 1))
}

/// Whether letters and digits alternate as they do in no name.
pub fn is_opaque(word: &[u8]) -> bool {
    word.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count() >= 3
}

/// Base64 changes case more often than camel case does.
pub fn is_mixed(word: &[u8]) -> bool {
    let changes =
        word.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && !pair[1].is_ascii_lowercase());
    word.len() >= SHORTEST_ENCODED && changes.count() * 6 >= word.len()
}

/// The pieces of a suspect part that decode to text, and that text.
pub fn decode(part: &str) -> Vec<(Range<usize>, String)> {
    const BASE64: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let mut decoded = Vec::new();
    if part.contains('%') {
        decoded.push((0..part.len(), Some(percent_encoding::percent_decode_str(part).collect())));
    }
    if part.contains(char::is_whitespace) {
        decoded.push((0..part.len(), from_hex(&part.split_whitespace().collect::<String>())));
    }
    let mut start = 0;
    for piece in part.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c)) {
        if piece.len() >= SHORTEST_ENCODED {
            let standard = piece.replace('-', "+").replace('_', "/");
            decoded
                .push((start..start + piece.len(), from_hex(piece).or_else(|| BASE64.decode(standard).ok())));
        }
        start += piece.len() + part[start + piece.len()..].chars().next().map_or(0, char::len_utf8);
    }
    decoded.into_iter().filter_map(|(piece, bytes)| Some((piece, String::from_utf8(bytes?).ok()?))).collect()
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}
