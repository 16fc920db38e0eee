//! JSON and Python literals, flattened to their scalars.
//!
//! A strict parser would not do: results get truncated, and a tool may honour a repeated key or a
//! trailing comma that the parser drops or refuses.

use std::borrow::Cow;

pub struct Scalar<'a> {
    /// The nearest key above it; empty if there is none.
    pub key: Cow<'a, str>,
    /// The outermost key above it.
    pub outer: Cow<'a, str>,
    pub value: Cow<'a, str>,
    /// It is itself a key. Some maps are keyed by data, such as addresses.
    pub is_key: bool,
}

/// Reads one bracketed value, as far as it is well formed. Returns the text that follows.
pub fn flatten<'a>(mut text: &'a str, mut found: impl FnMut(Scalar<'a>)) -> &'a str {
    let mut enclosing: Vec<Cow<str>> = Vec::new();
    let (mut key, mut outer) = (Cow::from(""), Cow::from(""));
    loop {
        text = text.trim_ascii_start();
        match text.as_bytes().first() {
            Some(b'{' | b'[' | b'(' | b'<') => enclosing.push(key.clone()),
            Some(b'}' | b']' | b')' | b'>') => {
                key = enclosing.pop().unwrap_or_default();
                if enclosing.is_empty() {
                    return &text[1..];
                }
            }
            Some(b',') => key = enclosing.last().cloned().unwrap_or_default(),
            _ => {
                let Some((value, rest)) = quoted(text).or_else(|| bare(text)) else { return text };
                let rest = rest.trim_ascii_start();
                let is_key = match rest.as_bytes().first() {
                    Some(b'(') => false,
                    _ if enclosing.is_empty() => return text,
                    Some(b':' | b'=') => true,
                    None | Some(b',' | b'}' | b']' | b')' | b'>') => false,
                    Some(_) => return text,
                };
                text = &rest[usize::from(is_key)..];
                if rest.starts_with('(') {
                    continue; // The name of a Python class.
                }
                found(Scalar { key: key.clone(), outer: outer.clone(), value: value.clone(), is_key });
                if is_key {
                    if key.is_empty() {
                        outer = value.clone();
                    }
                    key = value;
                }
                continue;
            }
        }
        text = &text[1..];
    }
}

fn bare(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let length = text.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"_.+-@".contains(b)).count();
    (length > 0).then(|| (text[..length].into(), &text[length..]))
}

/// The string that `text` starts with, and what follows it.
pub fn quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let quote = *text.as_bytes().first().filter(|first| matches!(first, b'"' | b'\''))?;
    let (mut at, mut escaped) = (1, false);
    loop {
        at += memchr::memchr2(quote, b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == quote {
            let inside = &text[1..at];
            return Some((if escaped { unescape(inside).into() } else { inside.into() }, &text[at + 1..]));
        }
        (at, escaped) = (at + 2, true);
    }
}

pub fn unescape(mut text: &str) -> String {
    let hex = |text: &str, digits| u32::from_str_radix(text.get(..digits)?, 16).ok();
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        plain += before;
        let mut chars = after.chars();
        let letter = chars.next().unwrap_or('\\');
        text = chars.as_str();
        let digits =
            [('x', 2), ('u', 4), ('U', 8)].iter().find(|(name, _)| *name == letter).map_or(0, |it| it.1);
        if let Some(mut code) = hex(text, digits) {
            text = &text[digits..];
            if let (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) =
                (code, text.strip_prefix("\\u").and_then(|rest| hex(rest, 4)))
            {
                (code, text) = (0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00), &text[6..]);
            }
            plain.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
            continue;
        }
        match letter {
            'n' => plain.push('\n'),
            'r' => plain.push('\r'),
            't' | 'b' | 'f' => plain.push('\t'),
            '\n' => text = text.trim_start_matches(' '), // YAML folds long strings so.
            other => plain.push(other),
        }
    }
    plain + text
}
