//! JSON strings, many bytes at a time: they are nearly all of a request's bytes.

use std::fmt::Write;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;
const UNICODE_ESCAPE: usize = 6;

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
            backslashes &= u64::MAX.unbounded_shl((read - start) as u32);
            let plain_end = inside.len().min(start + backslashes.trailing_zeros() as usize);
            block_at(simd, inside, read).store_slice(&mut text[written..][..BLOCK]);
            if backslashes == 0 {
                (read, written) = (read.max(plain_end), written + plain_end.saturating_sub(read));
                break;
            }
            written += plain_end - read;
            let (length, escape) = resolve(&inside[plain_end..], &mut text[written..]);
            (read, written) = (plain_end + escape, written + length);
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

/// Writes what an escape stands for, or a whole run of `\u` escapes, and returns the lengths of both.
#[inline(always)]
fn resolve(escape: &[u8], text: &mut [u8]) -> (usize, usize) {
    if escape[1] != b'u' {
        text[0] = ESCAPED[usize::from(escape[1])];
        return (1, 2);
    }
    let (mut written, mut read) = (0, 0);
    while let Some(unit) = code_unit(&escape[read..]) {
        // Half a surrogate pair, as JavaScript leaves when it truncates, becomes U+FFFD.
        let character = char::from_u32(unit.into()).unwrap_or_else(|| {
            let pair = [unit].into_iter().chain(code_unit(&escape[read + UNICODE_ESCAPE..]));
            char::decode_utf16(pair).next().and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER)
        });
        written += character.encode_utf8(&mut text[written..]).len();
        read += character.len_utf16() * UNICODE_ESCAPE;
    }
    (written, read)
}

/// The length of the `\u` escapes with which `bytes` starts. Python writes whole words of them.
pub(super) fn unicode_run(bytes: &[u8]) -> usize {
    let escapes = bytes.as_chunks::<UNICODE_ESCAPE>().0.iter();
    escapes.take_while(|escape| code_unit(*escape).is_some()).count() * UNICODE_ESCAPE
}

/// The value of the `\u` escape with which `bytes` starts.
#[inline(always)]
pub(super) fn code_unit(bytes: &[u8]) -> Option<u16> {
    // What is no digit spills out of the sixteen bits.
    const DIGITS: [u32; 256] = {
        let (mut table, mut byte) = ([1 << 16; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit;
            }
            byte += 1;
        }
        table
    };
    let [b'\\', b'u', digits @ ..] = bytes.first_chunk::<UNICODE_ESCAPE>()? else { return None };
    digits.iter().fold(0, |unit, &digit| unit << 4 | DIGITS[usize::from(digit)]).try_into().ok()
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
