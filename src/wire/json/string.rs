//! JSON strings, many bytes at a time: they are nearly all of a request's bytes.

use std::fmt::Write;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;

/// How many bytes come before the first quote, backslash or control character.
pub(super) fn plain_run(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let special = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

/// How many bytes of a string need no closer look: all before a closing quote, a control character or an escape
/// other than `\n`, `\t` and `\"`, but for the last block.
pub(super) fn ordinary_run(bytes: &[u8]) -> usize {
    dispatch!(Level::new(), simd => {
        // Whether the last block ended in a backslash.
        let (mut at, mut carry) = (0, 0);
        while let Some(block) = bytes.get(at..at + BLOCK) {
            let block = u8x64::from_slice(simd, block);
            let (backslashes, quotes) = (block.simd_eq(b'\\').to_bitmask(), block.simd_eq(b'"').to_bitmask());
            let ordinary = quotes | (block.simd_eq(b'n') | block.simd_eq(b't')).to_bitmask();
            let escaped = backslashes << 1 | carry;
            let unusual = block.simd_lt(b' ').to_bitmask() | quotes & !escaped | escaped & !ordinary;
            if unusual != 0 {
                let first = unusual.trailing_zeros();
                return at + first as usize - (escaped >> first & 1) as usize;
            }
            (at, carry) = (at + BLOCK, backslashes >> (BLOCK - 1));
        }
        at - carry as usize
    })
}

/// Decodes the inside of a valid string.
pub(super) fn unescape(inside: &str) -> String {
    let mut text = vec![0; inside.len() + BLOCK];
    let length = dispatch!(Level::new(), simd => unescape_into(simd, inside.as_bytes(), &mut text));
    encoding_rs::UTF_8.decode_without_bom_handling(&text[..length]).0.into_owned()
}

/// What each letter after a backslash stands for.
const ESCAPED: [u8; 256] = {
    let mut table = [0; 256];
    let (letters, meanings, mut at) = (br#"ntrbf"\/"#, b"\n\t\r\x08\x0c\"\\/", 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};

/// Each copy is of a whole block, which the next partly overwrites. One of just the right length would cost a
/// wrong guess of the processor's on every line.
#[inline(always)]
fn unescape_into<S: Simd>(simd: S, inside: &[u8], text: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    for start in (0..inside.len()).step_by(BLOCK) {
        let mut backslashes = block_at(simd, inside, start).simd_eq(b'\\').to_bitmask();
        loop {
            let plain_end = inside.len().min(start + backslashes.trailing_zeros() as usize);
            block_at(simd, inside, read).store_slice(&mut text[written..][..BLOCK]);
            if backslashes == 0 {
                (read, written) = (read.max(plain_end), written + plain_end.saturating_sub(read));
                break;
            }
            backslashes &= backslashes - 1;
            // Otherwise the backslash is part of the escape before.
            if let Some(plain) = plain_end.checked_sub(read) {
                let (length, escape) = resolve(&inside[plain_end..], &mut text[written + plain..]);
                (read, written) = (plain_end + escape, written + plain + length);
            }
        }
    }
    written
}

/// With zeros past the end.
#[inline(always)]
fn block_at<S: Simd>(simd: S, bytes: &[u8], start: usize) -> u8x64<S> {
    if let Some(block) = bytes.get(start..start + BLOCK) {
        return u8x64::from_slice(simd, block);
    }
    let mut padded = [0; BLOCK];
    padded[..bytes.len() - start].copy_from_slice(&bytes[start..]);
    u8x64::from_slice(simd, &padded)
}

/// Writes what an escape stands for, and returns the lengths of both.
#[inline(always)]
fn resolve(escape: &[u8], text: &mut [u8]) -> (usize, usize) {
    if escape[1] == b'u' {
        let (character, length) = unicode_escape(escape);
        return (character.encode_utf8(text).len(), length);
    }
    text[0] = ESCAPED[usize::from(escape[1])];
    (1, 2)
}

/// The character, and the length of its one or two escapes. Half a surrogate pair, as JavaScript leaves when
/// it truncates, becomes U+FFFD.
fn unicode_escape(text: &[u8]) -> (char, usize) {
    let unit = |n: usize| {
        let digits = text.get(n * 6..n * 6 + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    match char::decode_utf16((0..2).map_while(unit)).next() {
        Some(Ok(character)) => (character, character.len_utf16() * 6),
        _ => (char::REPLACEMENT_CHARACTER, 6),
    }
}

/// Appends `rest` as the inside of a JSON string.
pub(super) fn escape(json: &mut String, mut rest: &str) {
    loop {
        let (plain, special) = rest.split_at(plain_run(rest.as_bytes()));
        json.push_str(plain);
        match special.as_bytes().first() {
            None => return,
            Some(b'"') => json.push_str("\\\""),
            Some(b'\\') => json.push_str("\\\\"),
            Some(b'\n') => json.push_str("\\n"),
            Some(b'\t') => json.push_str("\\t"),
            Some(b'\r') => json.push_str("\\r"),
            Some(0x08) => json.push_str("\\b"),
            Some(0x0c) => json.push_str("\\f"),
            Some(control) => write!(json, "\\u{control:04x}").expect("a string accepts every write"),
        }
        rest = &special[1..];
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    let mut json = String::with_capacity(text.len() + text.len() / 8 + 2);
    json.push('"');
    escape(&mut json, text);
    json.push('"');
    json
}
