//! Card and identity numbers, known by their layout and check digits.

use std::ops::Range;

use redan_common::words::{listed, of_name};
use redan_sdk::Pattern;

use crate::{Leaks, Rule, before};

const CANDIDATES: &str = concat!(
    r"[0-9][0-9 .-]{7,}[0-9]X?|",
    r"(?-u:\b)(?:[A-Z]{2} ?[0-9]{2} ?[0-9]{2} ?[0-9]{2} ?[A-D]|[0-9]{8}-?[A-Z])(?-u:\b)",
);

pub struct Numbers(Pattern);

impl Numbers {
    pub fn new() -> Self {
        Self(Pattern::new(CANDIDATES))
    }

    pub fn check(&self, text: &str, leaks: &mut Leaks) {
        leaks.hold(unfinished_number(text));
        if text.bytes().filter(u8::is_ascii_digit).count() >= 6 {
            self.0.find(text).into_iter().for_each(|span| personal_numbers(text, span.range(), leaks));
        }
    }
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
        if !joins(bytes.get(start)) || continues(back(1), back(2)) {
            start += 1;
            continue;
        }
        let mut ends = (start + 9..=run.end.min(start + 23)).rev().filter(|end| {
            !continues(bytes.get(*end), bytes.get(end + 1))
                && joins(bytes.get(end - 1))
                && is_plausible(&bytes[start..*end])
        });
        match ends.find_map(|end| Some((classify(text, start..end)?, end))) {
            Some((rule, end)) => {
                leaks.add(rule, start..end);
                start = end;
            }
            None => start += 1,
        }
    }
}

/// Whether a number can be laid out so. It spares a table of figures the work of [`classify`].
fn is_plausible(number: &[u8]) -> bool {
    matches!(number.len(), 9..=11 | 13..=19 | 23)
        && (number[0].is_ascii_uppercase() || number[..3].iter().all(u8::is_ascii_digit))
}

fn classify(text: &str, span: Range<usize>) -> Option<Rule> {
    let (number, context) = (&text[span.clone()], || before(text, span.start));
    let (mut digits, mut layout) = (Vec::with_capacity(number.len()), String::with_capacity(number.len()));
    for byte in number.bytes() {
        digits.extend(char::from(byte).to_digit(10));
        layout.push(match byte {
            b'0'..=b'9' => '9',
            b'A'..=b'Z' => 'A',
            _ => byte.into(),
        });
    }
    let value = |range: Range<usize>| digits[range].iter().fold(0, |value, digit| 10 * value + digit);
    let is_labelled =
        || ["ssn", "social security"].iter().any(|label| context().to_lowercase().contains(label));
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
    let is_grouped = match layout.replace('-', " ").as_str() {
        "9999 9999 9999 9999" | "9999 9999 9999 9999 999" | "9999 999999 9999" | "9999 999999 99999" => true,
        _ => digits.len() == number.len(),
    };
    let is_issued = is_grouped
        && digits.len() >= 14
        && matches!(
            (value(0..4), digits.len()),
            (4000..5000, 16 | 19)
                | (5100..5600 | 2221..=2720 | 6011 | 6200..6300 | 6440..6600 | 3528..3590, 16)
                | (3400..3500 | 3700..3800, 15)
                | (3000..3060 | 3600..3700 | 3800..3900, 14)
        );
    // Payment guides all quote this one.
    let is_issued = is_issued && !digits.chunks(2).all(|pair| pair == [4, 2]);
    let doubled =
        |(place, digit): (usize, &u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { *digit };
    // The middle of an IBAN is grouped like a card.
    let is_country =
        |word: &str| matches!(word.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9']);
    let in_iban = || context().trim_end().rsplit(' ').take(4).any(is_country);
    let is_card = is_issued && digits.iter().rev().enumerate().map(doubled).sum::<u32>() % 10 == 0;
    (is_card && !in_iban() && !(digits.len() == number.len() && names_a_reference(context())))
        .then_some(Rule::Card)
}

/// One long number in ten has a card's check digit, so its label counts: `order_id`, "tracking number".
fn names_a_reference(context: &str) -> bool {
    let words = of_name(context);
    let label = words.iter().rfind(|word| !listed("id number no is", word));
    label.is_some_and(|label| listed("order invoice tracking ticket shipment parcel booking", label))
}
