//! Cuts normalised text into the entries of the network's vocabulary, longest match first.

use crate::head::Head;

/// In bytes. No entry is longer.
const LONGEST_ENTRY: usize = 30;
/// The rest of a longer word is noise, such as an identifier.
const TOKENS_PER_WORD: usize = 5;
const ID_BITS: u32 = 17;
const ID_MASK: u32 = (1 << ID_BITS) - 1;
const SLOTS: usize = 2 << ID_BITS;

/// The vocabulary's first lines.
pub const EDGE: u32 = 0;
const UNKNOWN: u32 = 1;
const NUMBER: u32 = 2;
const CODE: u32 = 3;
const LINK: u32 = 4;
const ADDRESS: u32 = 5;
/// A longer link or address has room for a message, so it is read as words.
const LONGEST_LINK: usize = 72;

/// Hash seeds for entries that start a word, and for those, written `##ing`, that go on with one.
const START: u64 = 0x243f_6a88_85a3_08d3;
const INSIDE: u64 = 0x1319_8a2e_0370_7344;

pub struct Vocabulary {
    /// Open addressing. A slot holds a fingerprint above an id, or zero; the entries are not kept.
    slots: Vec<u32>,
}

impl Vocabulary {
    /// `entries` has one per line, commonest first.
    pub fn new(entries: &str) -> Self {
        let mut slots = vec![0; SLOTS];
        for (entry, id) in entries.lines().zip(0..).skip(ADDRESS as usize + 1) {
            assert!(id <= ID_MASK, "the vocabulary has too many entries");
            let (seed, entry) = entry.strip_prefix("##").map_or((START, entry), |entry| (INSIDE, entry));
            let (mut slot, fingerprint) = locate(seed, entry.as_bytes(), Head::of(entry.as_bytes()));
            while slots[slot] != 0 {
                slot = (slot + 1) % SLOTS;
            }
            slots[slot] = fingerprint | id;
        }
        Self { slots }
    }

    /// Appends the tokens of normalised text.
    pub fn tokenise(&self, text: &str, tokens: &mut Vec<u32>) {
        let bytes = text.as_bytes();
        let mut done = 0;
        for sign in memchr::memchr3_iter(b':', b'@', b'.', bytes) {
            if sign >= done
                && let Some((token, span)) = link_around(&bytes[done..], sign - done)
            {
                self.push_words(&text[done..done + span.start], tokens);
                tokens.push(token);
                done += span.end;
            }
        }
        self.push_words(&text[done..], tokens);
    }

    fn push_words(&self, text: &str, tokens: &mut Vec<u32>) {
        let bytes = text.as_bytes();
        let mut at = 0;
        while let Some(&first) = bytes.get(at) {
            let rest = &bytes[at..];
            at += match first {
                b' ' | b'_' => 1,
                _ if first.is_ascii_alphanumeric() || is_spaced(rest) => self.push_word(rest, tokens),
                0..0x80 => {
                    tokens.push(self.get(START, &rest[..1], Head(first.into())).unwrap_or(UNKNOWN));
                    rest.iter().take_while(|&&byte| byte == first).count()
                }
                _ => {
                    // No entry of a script without spaces has more than four or five characters.
                    let (token, length) =
                        self.longest(START, &text.as_bytes()[at..text.floor_char_boundary(at + 18)]);
                    tokens.push(token);
                    length
                }
            };
        }
    }

    /// Tokenises the word with which `text` starts, and returns its length.
    fn push_word(&self, text: &[u8], tokens: &mut Vec<u32>) -> usize {
        let head = Head::of(text);
        let (mut length, mut digits) = (head.letters(), 0);
        while let Some(&byte) = text.get(length) {
            if byte.is_ascii_digit() {
                digits += 1;
            } else if !matches!(byte, b'a'..=b'z' | 0x80..0xc0) && !is_spaced(&text[length..]) {
                break;
            }
            length += 1;
        }
        if digits == length {
            tokens.push(NUMBER);
        } else if let Some(token) = self.get(START, &text[..length], head) {
            tokens.push(token);
        } else if digits > 0 {
            tokens.push(CODE);
        } else {
            let (mut word, mut seed) = (&text[..length], START);
            for _ in 0..TOKENS_PER_WORD {
                let (token, taken) = self.longest(seed, word);
                tokens.push(token);
                (word, seed) = (&word[taken..], INSIDE);
                if word.is_empty() {
                    break;
                }
            }
        }
        length.max(1)
    }

    /// The longest entry with which `text` starts, or else its first character as unknown.
    fn longest(&self, seed: u64, text: &[u8]) -> (u32, usize) {
        let head = Head::of(text);
        let ends_char = |&length: &usize| text.get(length).is_none_or(|byte| byte & 0xc0 != 0x80);
        let mut lengths = (1..=text.len().min(LONGEST_ENTRY)).filter(ends_char);
        let found =
            lengths.clone().rev().find_map(|length| Some((self.get(seed, &text[..length], head)?, length)));
        found.unwrap_or_else(|| (UNKNOWN, lengths.next().unwrap_or(text.len())))
    }

    /// `head` is of a text that starts with `entry`.
    #[inline]
    fn get(&self, seed: u64, entry: &[u8], head: Head) -> Option<u32> {
        let (mut slot, fingerprint) = locate(seed, entry, head);
        loop {
            match self.slots[slot] {
                0 => return None,
                held if held & !ID_MASK == fingerprint => return Some(held & ID_MASK),
                _ => slot = (slot + 1) % SLOTS,
            }
        }
    }
}

/// The link or e-mail address that the byte at `sign` gives away.
fn link_around(text: &[u8], sign: usize) -> Option<(u32, std::ops::Range<usize>)> {
    let (before, after) = text.split_at(sign);
    let (token, in_name): (_, &[u8]) = match after {
        [b':', b'/', b'/', ..] => (LINK, b""),
        [b'.', ..] if before.ends_with(b"www") => (LINK, b""),
        [b'@', ..] if before.last()?.is_ascii_alphanumeric() => (ADDRESS, b"._+-"),
        _ => return None,
    };
    let belongs = |byte: &&u8, marks: &[u8]| byte.is_ascii_alphanumeric() || marks.contains(byte);
    let name = before.iter().rev().take(LONGEST_LINK).take_while(|byte| belongs(byte, in_name)).count();
    let rest = after.iter().take(LONGEST_LINK).take_while(|byte| belongs(byte, b":/.@-_?=&#%~")).count();
    let end = after[..rest].iter().rposition(u8::is_ascii_alphanumeric)? + 1;
    (name + rest < LONGEST_LINK).then_some((token, sign - name..sign + end))
}

/// Whether UTF-8 text starts with a non-ASCII letter of a script that puts spaces between words.
fn is_spaced(text: &[u8]) -> bool {
    // Latin to Arabic except the Arabic comma; the scripts of India; Hangul.
    matches!(text, [0xc3..=0xdf, ..] | [0xe0, ..0xb8, ..] | [0xea..=0xed, ..])
        && !text.starts_with("،".as_bytes())
}

/// An entry's first slot, and its fingerprint.
#[inline]
fn locate(seed: u64, entry: &[u8], head: Head) -> (usize, u32) {
    let mix = |seed: u64, Head(bytes)| {
        let product =
            u128::from(bytes as u64 ^ seed) * u128::from((bytes >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93)
    };
    let rest = entry.chunks(Head::BYTES).skip(1).map(Head::of);
    let hash = rest.fold(mix(seed, head.cut(entry.len())), mix);
    ((hash >> (63 - ID_BITS)) as usize, (hash >> 12) as u32 & !ID_MASK)
}
