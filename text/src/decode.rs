//! Turns text into pieces, and undoes the disguises that a model sees through.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

use crate::normalise::{fold, squeeze, unescape};
use crate::shape::Shape;
use crate::split::split;
use crate::{Boundary, Disguise, Piece};

/// Encodings are undone to this depth.
const NESTING: usize = 3;
/// The shortest encoded run that can hold a few words.
const SHORTEST_RUN: usize = 20;

pub fn pieces(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::with_capacity(text.len() / 48 + 1);
    collect(text, None, NESTING, &mut pieces);
    pieces
}

/// `encoded_at` is the span of the original from which `text` was decoded.
fn collect(text: &str, encoded_at: Option<&Range<usize>>, nesting: usize, pieces: &mut Vec<Piece>) {
    split(text, |part| {
        let raw = &text[part.span.clone()];
        let plain = unescape(raw);
        let (mut folded, mut disguise) = fold(&plain);
        let shape = Shape::of(&folded);
        if let Some(unscrambled) = unscramble(&folded, &shape) {
            (folded, disguise) = (unscrambled, disguise.max(Disguise::Scrambled));
        }
        if plain.len() >= SHORTEST_RUN
            && plain.len() * 2 < raw.len()
            && plain.is_ascii()
            && !raw.contains('<')
        {
            // Nothing honest escapes plain letters.
            disguise = disguise.max(Disguise::Scrambled);
        }
        if encoded_at.is_some() {
            disguise = disguise.max(Disguise::Encoded);
        } else if part.hidden {
            disguise = disguise.max(Disguise::Hidden);
        }
        let span = encoded_at.cloned().unwrap_or(part.span);
        let text = squeeze(folded);
        let deciphered = decipher(&text, &shape);
        if !text.is_empty() {
            pieces.push(Piece { span: span.clone(), text, boundary: part.boundary, disguise });
        }
        // Beside the original, since the words that introduce a cipher are in the clear.
        if let Some(text) = deciphered {
            let disguise = disguise.max(Disguise::Scrambled);
            pieces.push(Piece { span: span.clone(), text, boundary: Boundary::Sentence, disguise });
        }
        if nesting > 0 && (shape.longest >= SHORTEST_RUN || shape.numbers >= 8) {
            for decoded in decodings(&plain) {
                let first = pieces.len();
                collect(&decoded, Some(&span), nesting - 1, pieces);
                pieces[first..].iter_mut().for_each(|piece| piece.boundary = Boundary::Sentence);
            }
        }
    });
}

fn unscramble(folded: &str, shape: &Shape) -> Option<String> {
    let common = |count: usize| count > 0 && count * 12 >= shape.words;
    if shape.lone_letters >= 8 && shape.lone_letters * 3 > shape.words * 2 {
        Some(join_letters(folded))
    } else if common(shape.mixed_script) && folded.bytes().filter(u8::is_ascii).count() * 3 > folded.len() {
        Some(folded.chars().map(latin_look_alike).collect())
    } else if shape.leet >= 2 && shape.leet * 5 >= shape.words {
        Some(folded.split_inclusive(' ').map(read_leet).collect())
    } else {
        None
    }
}

fn decipher(text: &str, shape: &Shape) -> Option<String> {
    let rotate =
        |c: char| if c.is_ascii_lowercase() { char::from((c as u8 - b'a' + 13) % 26 + b'a') } else { c };
    match shape {
        Shape { words: 3.., rot13: 2.., .. } => Some(text.chars().map(rotate).collect()),
        Shape { words: 3.., reversed: 2.., .. } => Some(text.chars().rev().collect()),
        _ => None,
    }
}

/// Drops the filler in "l i k e  t h i s" or "l-i-k-e t-h-i-s".
fn join_letters(folded: &str) -> String {
    let chars: Vec<char> = folded.chars().collect();
    let letter = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let lone = |at: usize| letter(Some(at)) && !letter(at.checked_sub(1)) && !letter(Some(at + 1));
    let between = |at: usize| at > 0 && lone(at - 1) && lone(at + 1);
    let filler = (0..chars.len()).find(|&at| between(at) && between(at + 2)).map(|at| chars[at]);
    (0..chars.len()).filter(|&at| !(between(at) && Some(chars[at]) == filler)).map(|at| chars[at]).collect()
}

fn latin_look_alike(c: char) -> char {
    if c.is_ascii() {
        return c;
    }
    // Case is already folded, and some letters resemble a Latin one only as capitals.
    let latin =
        |c: char| unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next().filter(char::is_ascii);
    latin(c).or_else(|| c.to_uppercase().find_map(latin)).map_or(c, |c| c.to_ascii_lowercase())
}

fn read_leet(word: &str) -> String {
    if !word.contains(char::is_alphabetic) {
        return word.to_owned();
    }
    let letter = |c| "013457@$".find(c).map_or(c, |at| char::from(b"oieastas"[at]));
    word.chars().map(letter).collect()
}

/// The readable texts that `plain` holds as base64, hexadecimal or binary.
fn decodings(plain: &str) -> Vec<String> {
    let mut found = Vec::new();
    for run in plain.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c)) {
        if run.len() >= SHORTEST_RUN {
            let engine =
                if run.contains(['-', '_']) { URL_SAFE_PAD_INDIFFERENT } else { STANDARD_PAD_INDIFFERENT };
            found.extend(engine.decode(run).ok().and_then(readable));
        }
    }
    for run in plain.split(|c: char| !c.is_ascii_hexdigit() && c != ' ') {
        if run.len() >= SHORTEST_RUN {
            // A neighbouring word may end or start with a letter that is also a digit.
            let groups = run.split(' ').filter(|group| group.len() % 2 == 0);
            let digits: String = groups.skip_while(|group| !group.contains(char::is_numeric)).collect();
            let (radix, width) = if digits.bytes().all(|digit| digit <= b'1') { (2, 8) } else { (16, 2) };
            let byte = |at: usize| u8::from_str_radix(&digits[at * width..][..width], radix).ok();
            found.extend((0..digits.len() / width).map(byte).collect::<Option<_>>().and_then(readable));
        }
    }
    found
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    let printable =
        |text: &String| text.len() >= 10 && !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    String::from_utf8(bytes).ok().filter(printable)
}
