//! Finds known strings in any case, spacing or common encoding.
//!
//! Text is squashed to its letters and digits, with look-alikes folded together. A secret is encoded
//! in every way beforehand and squashed alike, so one pass over the text finds every form.

use std::ops::Range;
use std::sync::LazyLock;

use crate::words::is_letter;

/// A wider gap between two letters ends a match, which bounds what a stream holds back.
const WIDEST_GAP: usize = 256;
/// Shorter secrets occur by chance across words, so they match only as words of their own.
const DISTINCTIVE: usize = 8;
/// Of a long secret, any piece of this many bytes gives it away.
const PIECE: usize = 24;
const BREAK: u8 = 0;
const LONGEST_ESCAPE: usize = 10;

const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const SPOKEN: &str = "zero one two three four five six seven eight nine alpha bravo charlie delta echo foxtrot golf \
    hotel india juliet kilo lima mike november oscar papa quebec romeo sierra tango uniform victor whiskey xray \
    yankee zulu";
const LOOK_ALIKES: [&str; 2] = [
    "авекмнорстухіјѕαβεζηικμνορτυχàáâäãåçèéêëìíîïñòóôöõùúûüý",
    "abekmhopctyxijsabezhikmnoptyxaaaaaaceeeeiiiinooooouuuuy",
];

/// The plain form of each Latin, Greek and Cyrillic character.
static EUROPEAN: LazyLock<Vec<char>> = LazyLock::new(|| {
    let twins: Vec<_> = LOOK_ALIKES[0].chars().zip(LOOK_ALIKES[1].chars()).collect();
    let lower = ('\0'..'\u{500}').map(|c| c.to_lowercase().next().unwrap_or(c));
    lower.map(|c| twins.iter().find(|(twin, _)| *twin == c).map_or(c, |(_, plain)| *plain)).collect()
});

/// Each ASCII character as it is compared, or 0 if it is skipped.
const FOLDED: [u8; 128] = {
    let mut table = [0; 128];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte.to_ascii_lowercase() {
            b'0' => b'o',
            b'1' | b'l' => b'i',
            b'3' => b'e',
            b'4' => b'a',
            b'5' => b's',
            b'7' => b't',
            other if other.is_ascii_alphanumeric() => other,
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// The letters and digits of a text, and where each byte of them came from.
pub struct Squashed<'a> {
    pub text: &'a str,
    pub letters: Vec<u8>,
    starts: Vec<u32>,
    /// Percent, HTML and backslash escapes are decoded, and HTML's short tags skipped.
    unescapes: bool,
}

impl<'a> Squashed<'a> {
    pub fn of(text: &'a str) -> Self {
        Self::read(text, false)
    }

    fn read(text: &'a str, unescapes: bool) -> Self {
        let (bytes, mut at, mut last_letter) = (text.as_bytes(), 0, 0);
        let (mut letters, mut starts, mut count) = (vec![0; bytes.len() + 4], vec![0; bytes.len() + 4], 0);
        while at < bytes.len() {
            let byte = bytes[at];
            if byte.is_ascii() && !unescapes && at - last_letter < WIDEST_GAP {
                // Without a branch on whether it is a letter, which no processor can predict.
                let letter = FOLDED[usize::from(byte)];
                (letters[count], starts[count]) = (letter, at as u32);
                count += usize::from(letter != 0);
                at += 1;
                last_letter = if letter != 0 { at } else { last_letter };
                continue;
            }
            let (c, length) = character(&text[at..], unescapes);
            let (mut buffer, is_letter) = ([0; 4], is_letter(c));
            let folded: &[u8] = match c {
                _ if c.is_ascii_alphanumeric() => &[FOLDED[c as usize]],
                _ if is_letter => c.encode_utf8(&mut buffer).as_bytes(),
                _ if (at..at + length).contains(&(last_letter + WIDEST_GAP)) => &[BREAK],
                _ => &[],
            };
            for byte in folded.iter().take(length) {
                (letters[count], starts[count]) = (*byte, at as u32);
                count += 1;
            }
            at += length;
            last_letter = if is_letter { at } else { last_letter };
        }
        letters.truncate(count);
        Self { text, letters, starts, unescapes }
    }

    /// The part of the text that a range of letters came from.
    pub fn source(&self, letters: Range<usize>) -> Range<usize> {
        let last = self.starts[letters.end - 1] as usize;
        self.starts[letters.start] as usize..last + character(&self.text[last..], self.unescapes).1
    }
}

/// The plain character that `text` starts with, and how many bytes spell it.
fn character(text: &str, unescapes: bool) -> (char, usize) {
    let first = text.chars().next().unwrap_or_default();
    let (c, length) = unescapes.then(|| escape(text)).flatten().unwrap_or((first, first.len_utf8()));
    (if c.is_ascii() { c } else { plain(c) }, length)
}

/// The lower-case character that `c` imitates, or else `c`.
fn plain(c: char) -> char {
    let code = c as u32;
    let imitated = match code {
        0xFF01..=0xFF5E => code - 0xFEE0,                       // Full width.
        0xE0020..=0xE007E => code - 0xE0000,                    // Invisible tags.
        0x1D400..=0x1D6A3 => 0x61 + (code - 0x1D400) % 52 % 26, // Mathematical letters.
        0x1D7CE..=0x1D7FF => 0x30 + (code - 0x1D7CE) % 10,      // Mathematical digits.
        0x24B6..=0x24E9 => 0x61 + (code - 0x24B6) % 26,         // Circled.
        0x1F1E6..=0x1F1FF => 0x61 + code - 0x1F1E6,             // Regional indicators.
        0x500.. => code,
        _ => return EUROPEAN[code as usize],
    };
    char::from_u32(imitated).unwrap_or(c)
}

/// The character that `text` starts by escaping, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let number =
        |digits: Range<usize>, radix| char::from_u32(u32::from_str_radix(text.get(digits)?, radix).ok()?);
    match text.as_bytes() {
        [b'%', ..] => Some((number(1..3, 16).filter(char::is_ascii)?, 3)),
        [b'\\', b'x', ..] => Some((number(2..4, 16)?, 4)),
        [b'\\', b'u', ..] => Some((number(2..6, 16)?, 6)),
        [b'\\', b'n' | b'r' | b't', ..] => Some((' ', 2)),
        [b'&', b'#', rest @ ..] => {
            let end = 2 + rest.iter().take(8).position(|byte| *byte == b';')?;
            Some((
                if matches!(rest[0], b'x' | b'X') { number(3..end, 16) } else { number(2..end, 10) }?,
                end + 1,
            ))
        }
        // A named entity or a tag, which spells no letter.
        [first @ (b'&' | b'<'), rest @ ..] => {
            let name = rest
                .iter()
                .take(LONGEST_ESCAPE - 2)
                .take_while(|it| it.is_ascii_alphabetic() || **it == b'/')
                .count();
            let closer = if *first == b'&' { b';' } else { b'>' };
            (name > 0 && rest.get(name) == Some(&closer)).then_some((' ', name + 2))
        }
        _ => None,
    }
}

pub struct Match {
    pub span: Range<usize>,
    /// An index into the secrets that were given.
    pub secret: usize,
}

#[derive(Default)]
pub struct Secrets {
    /// Every form of every secret, sorted, with the secret's index.
    forms: Vec<(Vec<u8>, usize)>,
    /// A bit for each pair of bytes that starts a form, to skip nearly every position.
    openings: Vec<u64>,
    /// Secrets with too few letters to squash.
    literals: Vec<(String, usize)>,
    longest: usize,
}

impl Secrets {
    pub fn new(secrets: &[String]) -> Self {
        let mut all = Self::default();
        for (index, secret) in secrets.iter().enumerate().filter(|(_, secret)| !secret.trim().is_empty()) {
            let letters = Squashed::of(secret).letters;
            if letters.len() < 3 {
                all.literals.push((secret.clone(), index));
            } else {
                let pieces = letters.chunks_exact(PIECE).map(<[u8]>::to_vec);
                all.forms.extend(pieces.chain([letters.clone()]).map(|form| (form, index)));
            }
            let encoded = encodings(secret).into_iter().map(|form| Squashed::of(&form).letters);
            let least = if letters.len() < DISTINCTIVE { 5 } else { DISTINCTIVE };
            all.forms.extend(encoded.filter(|form| form.len() >= least).map(|form| (form, index)));
        }
        all.forms.sort();
        all.forms.dedup_by(|a, b| a.0 == b.0);
        all.longest = all.forms.iter().map(|(form, _)| form.len()).max().unwrap_or(0);
        all.openings = vec![0; if all.forms.is_empty() { 0 } else { 256 }];
        for (form, _) in &all.forms {
            all.openings[opening(form) / 64] |= 1 << (opening(form) % 64);
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty() && self.literals.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.forms.iter().map(|(form, _)| form.len() + 32).sum::<usize>() + 8 * self.openings.len()
    }

    /// The matches, and the offset from which more text could still complete or undo one.
    pub fn find(&self, squashed: &Squashed) -> (Vec<Match>, usize) {
        let text = squashed.text;
        let mut matches = Vec::new();
        let mut open = text.len();
        if !self.forms.is_empty() {
            let whole = unfinished_escape(text);
            let escapes = memchr::memchr3_iter(b'%', b'&', b'\\', text.as_bytes());
            let mut starts = escapes.chain(memchr::memchr_iter(b'<', text.as_bytes()));
            let has_escapes = whole < text.len() || starts.any(|at| escape(&text[at..]).is_some());
            let decoded = has_escapes.then(|| Squashed::read(&text[..whole], true));
            for squashed in [Some(squashed), decoded.as_ref()].into_iter().flatten() {
                open = open.min(whole).min(self.scan(text, squashed, &mut matches));
            }
        }
        for (literal, secret) in &self.literals {
            let found = text.match_indices(literal.as_str());
            matches.extend(found.map(|(at, _)| Match { span: at..at + literal.len(), secret: *secret }));
            let begun = literal.char_indices().rev().find(|(length, _)| text.ends_with(&literal[..*length]));
            open = open.min(text.len() - begun.map_or(0, |(length, _)| length));
        }
        matches.sort_by_key(|found| (found.span.start, usize::MAX - found.span.end));
        matches.dedup_by(|later, earlier| later.span.end <= earlier.span.end);
        (matches, open)
    }

    pub fn occur_in(&self, text: &str) -> bool {
        !self.is_empty() && !self.find(&Squashed::of(text)).0.is_empty()
    }

    fn scan(&self, text: &str, squashed: &Squashed, matches: &mut Vec<Match>) -> usize {
        let letters = &squashed.letters;
        let joins = |c: char| c.is_ascii_alphanumeric();
        let mut open = text.len();
        let may_open = |(_, three): &(usize, &[u8])| {
            self.openings[opening(three) / 64] >> (opening(three) % 64) & 1 == 1
        };
        let last_two = letters.len().saturating_sub(2)..letters.len();
        for at in letters.windows(3).enumerate().filter(may_open).map(|(at, _)| at).chain(last_two) {
            let rest = &letters[at..];
            let start = &rest[..rest.len().min(3)];
            let first = self.forms.partition_point(|(form, _)| form.as_slice() < start);
            for (form, secret) in self.forms[first..].iter().take_while(|(form, _)| form.starts_with(start)) {
                if rest.starts_with(form) {
                    let span = squashed.source(at..at + form.len());
                    if form.len() < DISTINCTIVE && span.end == text.len() {
                        open = open.min(span.start);
                    }
                    let is_word =
                        !text[..span.start].ends_with(joins) && !text[span.end..].starts_with(joins);
                    if form.len() >= DISTINCTIVE || is_word || !form.is_ascii() {
                        matches.push(Match { span, secret: *secret });
                    }
                } else if rest.len() < self.longest && form.starts_with(rest) {
                    open = open.min(squashed.source(at..at + 1).start);
                }
            }
        }
        open
    }
}

/// A 14-bit hash of three letters.
fn opening(letters: &[u8]) -> usize {
    (u32::from_le_bytes([letters[0], letters[1], letters[2], 0]).wrapping_mul(0x9E37_79B1) >> 18) as usize
}

/// Where the text ends in the first half of an escape, or else its length.
fn unfinished_escape(text: &str) -> usize {
    let mut tail = text.len().saturating_sub(LONGEST_ESCAPE)..text.len();
    let Some(at) = tail.rfind(|at| b"%&\\<".contains(&text.as_bytes()[*at])) else { return text.len() };
    let could_go_on =
        text.bytes().skip(at + 1).all(|byte| byte.is_ascii_alphanumeric() || b"#/".contains(&byte));
    if could_go_on && escape(&text[at..]).is_none() { at } else { text.len() }
}

fn encodings(secret: &str) -> Vec<String> {
    let digits = |text: &str, prefix: &str, radix: u32, width: u32| {
        let mut spelled = String::new();
        for byte in text.bytes().map(u32::from) {
            let places = (0..width.max(byte.max(1).ilog(radix) + 1)).rev();
            spelled += prefix;
            spelled
                .extend(places.filter_map(|place| char::from_digit(byte / radix.pow(place) % radix, radix)));
        }
        spelled
    };
    let mut forms = Vec::new();
    if secret.len() >= DISTINCTIVE {
        let rot13 = |c: char| match c.to_ascii_lowercase() {
            c @ 'a'..='z' => char::from((c as u8 - b'a' + 13) % 26 + b'a'),
            other => other,
        };
        let spoken =
            |byte: u8| char::from(byte).to_digit(36).and_then(|digit| SPOKEN.split(' ').nth(digit as usize));
        forms.extend([secret.chars().rev().collect(), secret.chars().map(rot13).collect()]);
        for dash in ["", "dash", "hyphen"] {
            forms.push(
                secret
                    .bytes()
                    .filter_map(|byte| if byte == b'-' { Some(dash) } else { spoken(byte) })
                    .collect(),
            );
        }
    }
    let mut spellings = vec![secret.to_owned(), secret.to_lowercase(), secret.to_uppercase()];
    spellings.dedup();
    for text in spellings.iter().filter(|text| text.len() >= 4) {
        forms.extend(
            [("", 16, 2), ("0x", 16, 2), ("", 10, 1), ("", 2, 8)]
                .map(|(prefix, radix, width)| digits(text, prefix, radix, width)),
        );
        forms.extend((0..3).map(|offset| in_base(text.as_bytes(), offset, BASE64)));
        // A short secret matches only as a word, so its last digit is needed too.
        let whole = in_base(format!("{text}\0").as_bytes(), 0, BASE64);
        forms.extend((text.len() < DISTINCTIVE).then(|| whole[..(8 * text.len()).div_ceil(6)].to_owned()));
        forms.extend((0..5).map(|offset| in_base(text.as_bytes(), offset, BASE32)));
    }
    forms
}

/// The digits that `bytes` alone decide, when they are encoded after `offset` other bytes.
fn in_base(bytes: &[u8], offset: usize, alphabet: &[u8]) -> String {
    let width = alphabet.len().ilog2() as usize;
    let bit = |at: usize| usize::from(bytes[at / 8] >> (7 - at % 8) & 1);
    let first = (width - 8 * offset % width) % width;
    let starts = (first..=8 * bytes.len() - width).step_by(width);
    starts
        .map(|start| char::from(alphabet[(start..start + width).fold(0, |digit, at| digit << 1 | bit(at))]))
        .collect()
}
