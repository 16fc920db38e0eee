//! JSON strings, a word at a time: they are nearly all of a request's bytes.

use std::fmt::Write;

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

/// How many bytes of a string need no closer look: whole blocks with no closing quote, no control character
/// and no escape but `\n`, `\t` and `\"`. It has no branch per byte, so the compiler makes it SIMD.
pub(super) fn ordinary_run(bytes: &[u8]) -> usize {
    const BLOCK: usize = 32;
    let is_unusual = |byte: u8, next: u8| {
        let (escapes, quote) = (byte == b'\\', next == b'"');
        (byte < b' ') | (quote & !escapes) | (escapes & !quote & (next != b'n') & (next != b't'))
    };
    let mut at = 0;
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>()
        && bytes[0] != b'"'
        && !(0..BLOCK).fold(false, |found, index| found | is_unusual(block[index], block[index + 1]))
    {
        at += BLOCK;
    }
    // An escape that the last block began is skipped whole.
    at + usize::from(bytes[..at].ends_with(b"\\"))
}

/// Decodes the inside of a valid string. Half a surrogate pair, as JavaScript leaves when it
/// truncates, becomes U+FFFD.
pub(super) fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    loop {
        let (plain, escape) = rest.split_at(plain_run(rest.as_bytes()));
        text.push_str(plain);
        let Some(&letter) = escape.as_bytes().get(1) else { return text };
        let (character, length) = match letter {
            b'n' => ('\n', 2),
            b't' => ('\t', 2),
            b'r' => ('\r', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'u' => {
                let unit = |n: usize| {
                    u16::from_str_radix(escape.get(n * 6..n * 6 + 6)?.strip_prefix("\\u")?, 16).ok()
                };
                match char::decode_utf16((0..2).map_while(unit)).next() {
                    Some(Ok(character)) => (character, character.len_utf16() * 6),
                    _ => (char::REPLACEMENT_CHARACTER, 6),
                }
            }
            other => (other.into(), 2),
        };
        text.push(character);
        rest = &escape[length..];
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
