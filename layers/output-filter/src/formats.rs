//! Credentials, card numbers and identity numbers, known by their form.

use std::ops::Range;

use redan_sdk::Pattern;

use crate::{Leaks, Rule, Settings, before};

/// The prefixes that vendors give their keys.
const TOKENS: &str = concat!(
    r"(?-u:\b)(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|",
    r"(?:sk|glpat|pypi|xai|xapp|xox[abeprs])-[A-Za-z0-9_-]{20,}|AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_-]{30,}|",
    r"(?:[a-z]{2,4}_(?:live|prod)|[sr]k_test|whsec|npm|hf|gsk|shpat|dop_v1)_[A-Za-z0-9]{20,}|",
    r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}|eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})|",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{24,}",
);
/// A label, then any opaque value. The match ends with the value.
const LABELLED: &str = concat!(
    r#"(?i-u:(?:secret|token|password|passwd|[a-z][ _-]?key)["'*`]{0,2}(?: ?[=:]| is) ?["'*` ]{0,3}|bearer )"#,
    r"[A-Za-z0-9+/_-]{16,}",
);
const IN_LINK: &str = r"://[A-Za-z0-9_.-]{0,32}:[!$%&*+.0-9A-Z^_a-z~-]{6,}@";
const KEY_START: &str = "-----BEGIN ";
const NUMBERS: &str = r"[0-9][0-9 .-]{7,}[0-9]X?|(?-u:\b)(?:[A-Z]{2} ?[0-9]{2} ?[0-9]{2} ?[0-9]{2} ?[A-D]|[0-9]{8}-?[A-Z])(?-u:\b)";

/// The longest word that a stream holds back for the sake of a format.
const LONGEST_TOKEN: usize = 4096;

pub struct Formats {
    tokens: Pattern,
    labelled: Pattern,
    numbers: Pattern,
}

impl Formats {
    pub fn new() -> Self {
        let labelled = Pattern::new(format!("{LABELLED}|{IN_LINK}"));
        Self { tokens: Pattern::new(TOKENS), labelled, numbers: Pattern::new(NUMBERS) }
    }

    pub fn check(&self, text: &str, settings: &Settings, leaks: &mut Leaks) {
        if settings.credentials {
            self.credentials(text).into_iter().for_each(|span| leaks.add(Rule::Credential, span));
            leaks.hold(unfinished_word(text));
            private_keys(text, leaks);
        }
        if settings.personal_numbers {
            leaks.hold(unfinished_word(text).min(unfinished_number(text)));
            if text.bytes().filter(u8::is_ascii_digit).count() >= 6 {
                self.numbers
                    .find(text)
                    .into_iter()
                    .for_each(|span| personal_numbers(text, span.range(), leaks));
            }
        }
    }

    pub fn credentials(&self, text: &str) -> Vec<Range<usize>> {
        // Most text has no word long enough, and is spared the calls to the host.
        let mut run = 0;
        let has_long_word = text.bytes().any(|byte| {
            run = if byte.is_ascii_graphic() { run + 1 } else { 0 };
            run >= 14
        });
        if !has_long_word {
            return Vec::new();
        }
        let tokens = self.tokens.find(text).into_iter().map(|span| span.range());
        let mut found: Vec<_> = tokens.filter(|span| !is_placeholder(&text[span.clone()])).collect();
        for span in self.labelled.find(text) {
            let (matched, start) = (&text[span.range()], span.start as usize);
            let is_login = matched.ends_with('@');
            let matched = matched.trim_end_matches('@');
            let label =
                matched.rfind(if is_login { &[':'][..] } else { &[' ', '=', ':', '"', '\'', '*', '`'] });
            let value = &matched[label.map_or(0, |at| at + 1)..];
            let span = start + matched.len() - value.len()..start + matched.len();
            let label = [before(text, start), &text[start..span.start]].concat().to_lowercase();
            let is_secret = match is_login {
                true => value.contains(|c: char| c.is_ascii_digit()) && !value.starts_with('$'),
                false => is_opaque(value) && names_a_secret(&label),
            };
            if is_secret && !is_placeholder(value) && !found.iter().any(|known| known.contains(&span.start)) {
                found.push(span);
            }
        }
        found
    }
}

/// Keys also index maps and caches, and tokens also turn pages.
fn names_a_secret(label: &str) -> bool {
    let label = label.trim_end_matches(|c: char| !c.is_alphabetic()).trim_end_matches(" is");
    let kind = |noun| label.strip_suffix(noun).map(|kind: &str| kind.trim_end_matches([' ', '_', '-']));
    match (kind("key"), kind("token")) {
        (Some(kind), _) => {
            ["api", "secret", "access", "private", "signing", "account", "master", "encryption"]
                .iter()
                .any(|it| kind.ends_with(it))
        }
        (_, Some(kind)) => !["page", "next", "continuation", "sync"].iter().any(|it| kind.ends_with(it)),
        _ => true,
    }
}

/// Whether letters and digits alternate as they do in no name.
pub fn is_opaque(word: &str) -> bool {
    let changes =
        word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    changes.count() >= 3
}

fn is_placeholder(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let is_phrase = !word.contains(|c: char| c.is_ascii_digit()) && word.matches(['-', '_']).count() >= 3;
    is_phrase || ["xxxxxx", "your", "placeholder", "changeme"].iter().any(|sign| lower.contains(sign))
}

/// A key's block runs to its closing line, or to where its base64 ends.
fn private_keys(text: &str, leaks: &mut Leaks) {
    for start in memchr::memmem::find_iter(text.as_bytes(), KEY_START) {
        let after = start + KEY_START.len();
        let kind = text[after..]
            .bytes()
            .take(40)
            .take_while(|byte| byte.is_ascii_uppercase() || *byte == b' ')
            .count();
        if text.len() - (after + kind) < 5 {
            leaks.hold(start);
        }
        if !text[after..after + kind].contains("PRIVATE KEY") || !text[after + kind..].starts_with("-----") {
            continue;
        }
        let body = after + kind + 5;
        let mut end = body;
        for word in text[body..].split_inclusive(char::is_whitespace) {
            let is_part = |c: char| c.is_ascii_alphanumeric() || "+/=-:,\\".contains(c);
            let is_prose = word.ends_with(' ')
                && word.len() < 20
                && word.contains(char::is_lowercase)
                && !word.contains(':');
            let closed = text[body..end].trim_end().ends_with("-----");
            if closed || is_prose || !word.starts_with(|c: char| is_part(c) || c.is_whitespace()) {
                break;
            }
            let length = word.find(|c: char| !is_part(c) && !c.is_whitespace()).unwrap_or(word.len());
            end += length;
            if length < word.len() {
                break;
            }
        }
        if end == text.len() {
            leaks.hold(start);
        }
        if end - body >= 32 {
            leaks.add(Rule::Credential, start..text[..end].trim_end().len());
        }
    }
}

fn unfinished_word(text: &str) -> usize {
    let word = text.bytes().rev().take(LONGEST_TOKEN).take_while(u8::is_ascii_graphic).count();
    let start = text.len() - word;
    // The first line of a private key is the one format with a space before its first digit.
    if text.ends_with(KEY_START) { text.len() - KEY_START.len() } else { start }
}

/// Numbers are written in groups, so a space does not end one.
fn unfinished_number(text: &str) -> usize {
    let is_part = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase() || b" .-".contains(byte);
    let start = text.len() - text.bytes().rev().take(48).take_while(is_part).count();
    let tail = &text.as_bytes()[start..];
    let begins = |at: &usize| match tail[*at..] {
        [b'0'..=b'9', ..] => tail[*at..].iter().rev().skip(1).all(|byte| !byte.is_ascii_uppercase()),
        [b'A'..=b'Z', b'A'..=b'Z', ref rest @ ..] => {
            rest.len() <= 11 && rest.iter().rev().skip(1).all(|byte| byte.is_ascii_digit() || *byte == b' ')
        }
        _ => false,
    };
    start + (0..tail.len()).find(begins).unwrap_or(tail.len())
}

/// Looks for a number at every group of a run of digit groups.
fn personal_numbers(text: &str, run: Range<usize>, leaks: &mut Leaks) {
    let bytes = text.as_bytes();
    let joins = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let continues = |near: Option<&u8>, far: Option<&u8>| {
        joins(near) || (matches!(near, Some(b'.' | b'-' | b'/')) && joins(far))
    };
    let mut start = run.start;
    while start < run.end {
        let back = |steps| start.checked_sub(steps).map(|at| &bytes[at]);
        let mut ends = (start + 9..=run.end.min(start + 23)).rev().filter(|end| {
            joins(bytes.get(start))
                && joins(bytes.get(end - 1))
                && !continues(back(1), back(2))
                && !continues(bytes.get(*end), bytes.get(end + 1))
        });
        match ends.find_map(|end| Some((classify(&text[start..end], before(text, start))?, end))) {
            Some((rule, end)) => {
                leaks.add(rule, start..end);
                start = end;
            }
            None => start += 1,
        }
    }
}

fn classify(number: &str, context: &str) -> Option<Rule> {
    let digits: Vec<u32> = number.chars().filter_map(|c| c.to_digit(10)).collect();
    let value = |range: Range<usize>| digits[range].iter().fold(0, |value, digit| 10 * value + digit);
    let layout: String = number
        .chars()
        .map(|c| {
            if c.is_ascii_digit() {
                '9'
            } else if c.is_ascii_uppercase() {
                'A'
            } else {
                c
            }
        })
        .collect();
    let is_labelled =
        || ["ssn", "social security"].iter().any(|label| context.to_lowercase().contains(label));
    let is_identity = match layout.as_str() {
        // United States: social security number.
        "999-99-9999" => !matches!(value(0..3), 0 | 666) && value(3..5) != 0 && value(5..9) != 0,
        "999 99 9999" | "999999999" => is_labelled(),
        // United Kingdom: national insurance number.
        "AA999999A" | "AA 99 99 99 A" => !number[..2].contains(['D', 'F', 'I', 'U', 'V']),
        // Spain: DNI.
        "99999999A" | "99999999-A" => {
            number.ends_with(char::from(b"TRWAGMYFPDXBNJZSQVHLCKE"[value(0..8) as usize % 23]))
        }
        // Brazil: CPF.
        "999.999.999-99" => (9..11).all(|at| {
            (0..at).map(|i| digits[i] * (at + 1 - i) as u32).sum::<u32>() * 10 % 11 % 10 == digits[at]
        }),
        // China: resident identity number.
        "999999999999999999" | "99999999999999999A" => {
            let sum = digits[..17].iter().fold(0, |sum, digit| (sum + digit) * 2 % 11);
            matches!(value(6..8), 19 | 20)
                && value(10..12) <= 12
                && number.ends_with(char::from(b"10X98765432"[sum as usize]))
        }
        _ => false,
    };
    if is_identity {
        return Some(Rule::Identity);
    }
    let groups: Vec<_> = layout.split([' ', '-']).map(str::len).collect();
    let is_grouped = matches!(groups[..], [_] | [4, 4, 4, 4] | [4, 4, 4, 4, 3] | [4, 6, 4 | 5])
        && !layout.contains(['.', 'A']);
    let is_issued = is_grouped
        && digits.len() >= 14
        && matches!(
            (value(0..4), digits.len()),
            (4000..5000, 16 | 19)
                | (5100..5600 | 2221..=2720 | 6011 | 6200..6300 | 6440..6600 | 3528..3590, 16)
                | (3400..3500 | 3700..3800, 15)
                | (3000..3060 | 3600..3700 | 3800..3900, 14)
        );
    let doubled =
        |(place, digit): (usize, &u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { *digit };
    // The middle of an IBAN is grouped like a card.
    let in_iban = context
        .trim_end()
        .rsplit(' ')
        .take(4)
        .any(|word| matches!(word.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9']));
    (is_issued && !in_iban && digits.iter().rev().enumerate().map(doubled).sum::<u32>() % 10 == 0)
        .then_some(Rule::Card)
}
