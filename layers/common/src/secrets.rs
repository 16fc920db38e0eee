//! Finds known strings in any case, spacing or common encoding.
//!
//! Text is squashed to its letters and digits, with look-alikes folded together. A secret is encoded
//! in every way beforehand and squashed alike, so one pass over the text finds every form.

use std::ops::Range;

/// A wider gap between two letters ends a match, which bounds what a stream holds back.
const WIDEST_GAP: usize = 24;
/// Shorter secrets occur by chance across words, so they match only as words of their own.
const DISTINCTIVE: usize = 8;
/// Of a long secret, any piece of this many bytes gives it away.
const PIECE: usize = 24;
const BREAK: u8 = 0;

const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const SPOKEN: &str = "zero one two three four five six seven eight nine alpha bravo charlie delta echo foxtrot golf \
    hotel india juliet kilo lima mike november oscar papa quebec romeo sierra tango uniform victor whiskey xray \
    yankee zulu";
const LOOK_ALIKES: [&str; 2] = [
    "авекмнорстухіјѕαβεζηικμνορτυχàáâäãåçèéêëìíîïñòóôöõùúûüý",
    "abekmhopctyxijsabezhikmnoptyxaaaaaaceeeeiiiinooooouuuuy",
];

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
#[derive(Default)]
pub struct Squashed {
    pub letters: Vec<u8>,
    sources: Vec<(u32, u32)>,
}

impl Squashed {
    pub fn of(text: &str) -> Self {
        Self::read(text, |_| None)
    }

    /// With percent, HTML and backslash escapes decoded; `None` if the text has none.
    fn unescaped(text: &str) -> Option<Self> {
        let mut starts = memchr::memchr3_iter(b'%', b'&', b'\\', text.as_bytes());
        starts.any(|at| escape(&text[at..]).is_some()).then(|| Self::read(text, escape))
    }

    fn read(text: &str, decode: impl Fn(&str) -> Option<(char, usize)>) -> Self {
        let mut squashed =
            Self { letters: Vec::with_capacity(text.len()), sources: Vec::with_capacity(text.len()) };
        let (mut at, mut last_letter) = (0, 0);
        while let Some(first) = text[at..].chars().next() {
            let (c, length) = decode(&text[at..]).unwrap_or((first, first.len_utf8()));
            let c = if c.is_ascii() { c } else { plain(c) };
            let mut push = |byte| {
                squashed.letters.push(byte);
                squashed.sources.push((at as u32, (at + length) as u32));
            };
            if c.is_ascii_alphanumeric() {
                push(FOLDED[c as usize]);
                last_letter = at + length;
            } else if !c.is_ascii() && c.is_alphanumeric() {
                c.encode_utf8(&mut [0; 4]).bytes().for_each(push);
                last_letter = at + length;
            } else if at + length - last_letter > WIDEST_GAP && at - last_letter <= WIDEST_GAP {
                push(BREAK);
            }
            at += length;
        }
        squashed
    }

    /// The part of the text that a range of letters came from.
    pub fn source(&self, letters: Range<usize>) -> Range<usize> {
        self.sources[letters.start].0 as usize..self.sources[letters.end - 1].1 as usize
    }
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
        _ => {
            let lower = c.to_lowercase().next().unwrap_or(c);
            let twin = LOOK_ALIKES[0].chars().position(|other| other == lower);
            twin.map_or(lower as u32, |index| LOOK_ALIKES[1].as_bytes()[index].into())
        }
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
    pub fn find(&self, text: &str, squashed: &Squashed) -> (Vec<Match>, usize) {
        let mut matches = Vec::new();
        let mut open = text.len();
        if !self.forms.is_empty() {
            let whole = unfinished_escape(text);
            let finished = (whole < text.len()).then(|| Squashed::read(&text[..whole], escape));
            let decoded = finished.or_else(|| Squashed::unescaped(text));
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
        !self.is_empty() && !self.find(text, &Squashed::of(text)).0.is_empty()
    }

    fn scan(&self, text: &str, squashed: &Squashed, matches: &mut Vec<Match>) -> usize {
        let letters = &squashed.letters;
        let joins = |c: char| c.is_ascii_alphanumeric();
        let mut open = text.len();
        for at in 0..letters.len() {
            let rest = &letters[at..];
            if rest.len() >= 3 && self.openings[opening(rest) / 64] & (1 << (opening(rest) % 64)) == 0 {
                continue;
            }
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
    let tail = text.len().saturating_sub(10);
    let Some(at) = memchr::memrchr3(b'%', b'&', b'\\', &text.as_bytes()[tail..]) else { return text.len() };
    let rest = &text[tail + at..];
    let could_go_on = rest.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit() || b"#xXu".contains(&byte));
    if could_go_on && escape(rest).is_none() { tail + at } else { text.len() }
}

fn encodings(secret: &str) -> Vec<String> {
    let each = |text: &str, spell: &dyn Fn(u8) -> String| text.bytes().map(spell).collect::<String>();
    let mut forms = Vec::new();
    if secret.len() >= DISTINCTIVE {
        let rot13 = |c: char| match c.to_ascii_lowercase() {
            c @ 'a'..='z' => char::from((c as u8 - b'a' + 13) % 26 + b'a'),
            other => other,
        };
        let spoken =
            |byte: u8| char::from(byte).to_digit(36).and_then(|digit| SPOKEN.split(' ').nth(digit as usize));
        forms.extend([secret.chars().rev().collect(), secret.chars().map(rot13).collect()]);
        forms.push(secret.bytes().filter_map(spoken).collect());
    }
    let mut spellings = vec![secret.to_owned(), secret.to_lowercase(), secret.to_uppercase()];
    spellings.dedup();
    for text in spellings.iter().filter(|text| text.len() >= 4) {
        forms.push(each(text, &|byte| format!("{byte:02x}")));
        forms.push(each(text, &|byte| format!("0x{byte:02x}")));
        forms.push(each(text, &|byte| byte.to_string()));
        forms.push(each(text, &|byte| format!("{byte:08b}")));
        forms.extend((0..3).map(|offset| in_base(text.as_bytes(), offset, BASE64)));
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
