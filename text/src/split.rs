//! Splits text by its structure in one pass. Tool results are often truncated or only nearly JSON, YAML, CSV or
//! HTML, so nothing is parsed strictly, and whatever is not understood is read as prose.

use std::ops::Range;

use crate::Boundary;

/// A piece ends at the next space once it is this long.
const LONGEST: usize = 480;
/// A shorter line was ended by its writer, not wrapped.
const WRAPPED: usize = 45;
/// An HTML tag longer than this is read as prose.
const LONGEST_TAG: usize = 1024;

pub struct Part {
    pub span: Range<usize>,
    pub boundary: Boundary,
    pub hidden: bool,
}

pub fn split(text: &str, emit: impl FnMut(Part)) {
    Splitter {
        text,
        bytes: text.as_bytes(),
        emit,
        start: 0,
        line: 0,
        boundary: Boundary::Field,
        depth: 0,
        quote: None,
        scalar_end: 0,
        hidden_until: None,
        is_csv: opens_with_csv_header(text.as_bytes()),
    }
    .run();
}

struct Splitter<'a, F> {
    text: &'a str,
    bytes: &'a [u8],
    emit: F,
    /// Where the current piece and the current line start.
    start: usize,
    line: usize,
    boundary: Boundary,
    /// Open brackets of a JSON or Python literal, and the quote that opened its current string.
    depth: usize,
    quote: Option<u8>,
    /// Just past the closing quote of the latest quoted YAML value. Nothing inside one is a key.
    scalar_end: usize,
    /// The name of the hidden element that is open, or `--` in a comment.
    hidden_until: Option<&'a [u8]>,
    is_csv: bool,
}

const NOTABLE: [bool; 256] = {
    let (mut table, mut i) = ([false; 256], 0);
    let bytes = b"\n\t\\.,!?|<>{}[]\"'\xd8\xe0\xe3\xef\xf3";
    while i < bytes.len() {
        table[bytes[i] as usize] = true;
        i += 1;
    }
    table
};

impl<'a, F: FnMut(Part)> Splitter<'a, F> {
    fn run(mut self) {
        let mut at = self.after_key(0);
        while let Some(skipped) = self.bytes[at..].iter().position(|&byte| NOTABLE[usize::from(byte)]) {
            at = self.step(at + skipped);
        }
        self.cut(self.bytes.len(), self.bytes.len(), Boundary::Field);
    }

    /// Handles the notable byte at `at`, and returns where to go on.
    fn step(&mut self, at: usize) -> usize {
        let rest = &self.bytes[at..];
        let in_syntax = self.depth > 0 && self.quote.is_none();
        match rest {
            _ if at + 1 == self.scalar_end => self.cut(at, at + 1, Boundary::Field),
            [b'"' | b'\'', ..] if in_syntax => {
                let next = self.cut(at, at + 1, Boundary::Field);
                self.quote = Some(rest[0]);
                next
            }
            [b'"' | b'\'', ..] if self.quote == Some(rest[0]) => self.close_string(at),
            [b'{' | b'[', ..] if in_syntax || self.quote.is_none() && self.opens_literal(at) => {
                let next = if in_syntax { at + 1 } else { self.cut(at, at + 1, Boundary::Field) };
                self.depth += 1;
                next
            }
            [b'}' | b']', ..] if in_syntax => {
                let next = self.cut(at, at + 1, Boundary::Field);
                self.depth -= 1;
                next
            }
            [b'\n', ..] if !in_syntax => self.end_line(at, at + 1),
            [b'\\', b'n', ..] => self.end_line(at, at + 2),
            [b'\\', b'r', b'\\', b'n', ..] => self.end_line(at, at + 4),
            // The seams of JSON that is itself held in a JSON string.
            [b'\\', b'"', b':' | b',', b'\\', b'"', ..] => self.cut(at, at + 5, Boundary::Field),
            [b'\\', b'"', b':' | b',', b' ', b'\\', b'"', ..] => self.cut(at, at + 6, Boundary::Field),
            [b'\\', b'"', b'}', ..] => self.cut(at, at + 3, Boundary::Field),
            [b'\\', b'u', b'3', b'0', b'0', b'2', ..] => self.cut(at + 6, at + 6, Boundary::Sentence),
            [b'\\', b'\\' | b'"' | b'\'' | b'\n', ..] => at + 2,
            [b'.' | b'!' | b'?', ..] => self.end_sentence(at),
            [b'|', b' ' | b'\n', ..] | [b'|'] if at == self.line || self.bytes[at - 1] == b' ' => {
                self.cut(at, at + 1, Boundary::Field)
            }
            [b',', next, ..] if self.is_csv && *next != b' ' => {
                let end = at - usize::from(self.bytes[self.start..at].ends_with(b"\""));
                self.cut(end, at + 1 + usize::from(*next == b'"'), Boundary::Field)
            }
            [b'\t', ..] if at > self.start && !self.bytes[at - 1].is_ascii_whitespace() => {
                self.cut(at, at + 1, Boundary::Field)
            }
            [b'<', b'!', b'-', b'-', ..] => {
                let next = self.cut(at, at + 4, Boundary::Field);
                self.hidden_until.get_or_insert(b"--");
                next
            }
            [b'>', ..] if self.hidden_until == Some(b"--") && self.bytes[self.start..at].ends_with(b"--") => {
                let next = self.cut(at - 2, at + 1, Boundary::Field);
                self.hidden_until = None;
                next
            }
            [b'<', ..] => self.pass_tag(at),
            // Full stops and the like of Chinese, Japanese, Hindi and Arabic.
            [0xe3, 0x80, 0x82, ..] | [0xef, 0xbc, 0x81 | 0x9f, ..] | [0xe0, 0xa5, 0xa4, ..] => {
                self.cut(at + 3, at + 3, Boundary::Sentence)
            }
            [0xd8, 0x9f, ..] => self.cut(at + 2, at + 2, Boundary::Sentence),
            // Tag characters and variation selectors: a run of them can spell out text.
            [0xf3, 0xa0, ..] => {
                let end = at + 4 * rest.chunks(4).take_while(|c| c.starts_with(&[0xf3, 0xa0])).count();
                if end - at > 4 * 8 {
                    self.cut(at, at, Boundary::Sentence);
                    self.cut(end, end, Boundary::Sentence);
                }
                end
            }
            _ => at + 1,
        }
    }

    /// Ends the current piece at `end`, and starts the next at `next`.
    fn cut(&mut self, end: usize, next: usize, boundary: Boundary) -> usize {
        let mut start = self.start;
        while end - start > LONGEST {
            let Some(space) = memchr::memchr(b' ', &self.bytes[start + LONGEST..end]) else { break };
            self.put(start..start + LONGEST + space);
            start += LONGEST + space;
        }
        self.put(start..end);
        self.boundary = self.boundary.max(boundary);
        self.start = next;
        next
    }

    fn put(&mut self, span: Range<usize>) {
        let raw = &self.bytes[span.clone()];
        let mut letters = raw.iter().filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        // Between the strings of a literal, a few letters are `true` or `null`.
        let needed = if self.depth > 0 && self.quote.is_none() { 10 } else { 1 };
        if letters.nth(needed).is_none() && raw.iter().filter(|byte| byte.is_ascii_digit()).count() < 32 {
            return;
        }
        let trimmed = self.text[span.clone()].trim_start();
        let start = span.end - trimmed.len();
        let span = start..start + trimmed.trim_end().len();
        (self.emit)(Part { span, boundary: self.boundary, hidden: self.hidden_until.is_some() });
        self.boundary = Boundary::Sentence;
    }

    fn peek(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    fn skip(&self, at: usize, passes: impl Fn(u8) -> bool) -> usize {
        at + self.bytes[at..].iter().take_while(|&&byte| passes(byte)).count()
    }

    fn opens_literal(&self, at: usize) -> bool {
        matches!(self.peek(self.skip(at + 1, |byte| byte.is_ascii_whitespace())), b'"' | b'\'')
    }

    /// A quote closes a string only where syntax follows, since not every tool escapes its quotes.
    fn close_string(&mut self, at: usize) -> usize {
        let following = self.peek(self.skip(at + 1, |byte| byte.is_ascii_whitespace()));
        if !matches!(following, b',' | b':' | b'}' | b']' | 0) {
            return at + 1;
        }
        if following == b':' && self.boundary == Boundary::Field && is_key(&self.bytes[self.start..at]) {
            self.start = at;
        }
        let next = self.cut(at, at + 1, Boundary::Field);
        self.quote = None;
        self.hidden_until = None;
        next
    }

    fn end_line(&mut self, at: usize, next: usize) -> usize {
        let length = at - self.line.min(at);
        self.line = next;
        let first = self.skip(next, |byte| byte == b' ' || byte == b'\t' || byte == b'\r');
        if self.peek(first) == b'\n' || self.bytes[first..].starts_with(b"\\n") {
            return self.cut(at, first, Boundary::Paragraph);
        }
        let open = self.bytes[self.start..at]
            .trim_ascii_end()
            .last()
            .is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b',' || !byte.is_ascii());
        let indented = first > next && length >= 70 && self.peek(first).is_ascii_alphanumeric();
        let goes_on = indented || self.text[first..].starts_with(char::is_lowercase);
        if open && length >= WRAPPED && goes_on && self.key_end(first).is_none() {
            return first;
        }
        self.cut(at, next, Boundary::Line);
        self.after_key(next)
    }

    /// Where the YAML key that starts a line at `at` ends.
    fn key_end(&self, at: usize) -> Option<usize> {
        let start = self.skip(at, |byte| byte == b' ' || byte == b'-');
        let end = self.skip(start, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
        let is_key = end > start && self.peek(end) == b':' && matches!(self.peek(end + 1), b' ' | b'\n');
        (is_key && at >= self.scalar_end).then_some(end + 1)
    }

    /// Makes a YAML key a piece of its own, so that a cut leaves it, and the quotes of its value too.
    fn after_key(&mut self, at: usize) -> usize {
        let key_end = self.key_end(at);
        let dash = self.skip(at, |byte| byte == b' ');
        let is_item = self.peek(dash) == b'-' && at >= self.scalar_end;
        let Some(end) = key_end.or(is_item.then_some(dash + 1)) else { return at };
        let scalar_end = if self.peek(end) == b' ' { self.quoted_scalar_end(end + 1) } else { None };
        if key_end.is_none() && scalar_end.is_none() {
            return at;
        }
        self.boundary = Boundary::Field;
        self.scalar_end = scalar_end.unwrap_or(0);
        self.cut(end, if scalar_end.is_some() { end + 2 } else { end }, Boundary::Field)
    }

    /// Where the value that a quote opens at `at` ends, if its line ends there too.
    fn quoted_scalar_end(&self, at: usize) -> Option<usize> {
        let quote = Some(self.peek(at)).filter(|byte| b"\"'".contains(byte) && self.depth == 0)?;
        let mut end = at + 1;
        loop {
            end += memchr::memchr(quote, &self.bytes[end..])? + 1;
            match (quote, self.bytes[end - 2], self.peek(end)) {
                (b'\'', _, b'\'') => end += 1,
                (b'"', b'\\', _) => {}
                (.., following) => return matches!(following, b'\n' | b'\r' | 0).then_some(end),
            }
        }
    }

    fn end_sentence(&mut self, at: usize) -> usize {
        let quote = self.quote;
        let end = self.skip(at, |byte| b".!?)*\"'".contains(&byte) && Some(byte) != quote);
        let end = if at < self.scalar_end { end.min(self.scalar_end - 1) } else { end };
        let before = &self.bytes[self.start..at];
        let word = &before[before.len() - before.iter().rev().take(8).take_while(|&&b| b > b'.').count()..];
        let abbreviated = self.bytes[at] == b'.'
            && (word.len() == 1 || matches!(word, b"Mr" | b"Mrs" | b"Ms" | b"Dr" | b"St" | b"vs" | b"No"));
        // Text pasted straight after a full stop: "…the end.Next sentence".
        let glued = before.len() > 20
            && self.peek(end).is_ascii_uppercase()
            && (word.len() > 1 && !word.iter().any(u8::is_ascii_uppercase) || before.ends_with(b"%"))
            && matches!(self.peek(self.skip(end, |byte| byte.is_ascii_alphabetic())), b' ' | b':' | b',');
        // Word processors and web pages also put no-break and wide spaces there.
        let spaced = self.text[end..].starts_with(|c: char| c.is_whitespace() && !c.is_control());
        if glued || spaced && !abbreviated {
            self.cut(end, end, Boundary::Sentence);
        }
        end
    }

    fn pass_tag(&mut self, at: usize) -> usize {
        let Some(tag) = Tag::parse(&self.bytes[at..]) else { return at + 1 };
        let hides = !tag.closing && self.hidden_until.is_none() && tag.hides();
        let reveals = tag.closing && self.hidden_until == Some(tag.name);
        let end = at + tag.length;
        if tag.is_inline() && !tag.is_wordy() && !hides && !reveals {
            return end;
        }
        self.cut(at, end - 1 - tag.attributes.len(), Boundary::Field);
        let outer = self.hidden_until.replace(tag.name);
        self.cut(if tag.is_wordy() { end - 1 } else { self.start }, end, Boundary::Field);
        self.hidden_until = if hides { Some(tag.name) } else { outer.filter(|_| !reveals) };
        end
    }
}

fn opens_with_csv_header(text: &[u8]) -> bool {
    let Some(end) = memchr::memchr(b'\n', &text[..text.len().min(LONGEST)]) else { return false };
    let mut names = text[..end].trim_ascii_end().split(|&byte| byte == b',');
    let is_name = |name: &[u8]| {
        name.len() < 40 && name.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'"')
    };
    names.clone().count() > 1 && names.all(is_name)
}

fn is_key(name: &[u8]) -> bool {
    name.len() < 28 && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

/// A tag of HTML. Any other tag, such as `<system>`, is text.
pub struct Tag<'a> {
    name: &'a [u8],
    attributes: &'a [u8],
    closing: bool,
    pub length: usize,
}

impl<'a> Tag<'a> {
    /// Reads the tag with which `bytes` starts.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let closing = bytes.get(1) == Some(&b'/');
        let inside = &bytes[1 + usize::from(closing)..bytes.len().min(LONGEST_TAG)];
        let (name, rest) = inside.split_at(inside.iter().take_while(|b| b.is_ascii_alphanumeric()).count());
        let mut tag = Self { name, attributes: &[], closing, length: 0 };
        if !(tag.is_inline() || tag.is_block()) || !matches!(rest.first(), Some(b' ' | b'>' | b'/')) {
            return None;
        }
        let end = memchr::memchr2(b'>', b'<', rest).filter(|&end| rest[end] == b'>')?;
        tag.attributes = &rest[..end];
        tag.length = 1 + usize::from(closing) + name.len() + end + 1;
        Some(tag)
    }

    #[rustfmt::skip]
    fn is_inline(&self) -> bool {
        matches!(self.name, b"a" | b"b" | b"i" | b"u" | b"em" | b"strong" | b"code" | b"span" | b"font"
            | b"small" | b"sub" | b"sup" | b"wbr" | b"kbd" | b"mark")
    }

    #[rustfmt::skip]
    fn is_block(&self) -> bool {
        matches!(self.name, b"html" | b"head" | b"body" | b"title" | b"meta" | b"link" | b"script" | b"style"
            | b"div" | b"p" | b"br" | b"hr" | b"ul" | b"ol" | b"li" | b"dl" | b"dt" | b"dd" | b"table"
            | b"thead" | b"tbody" | b"tr" | b"td" | b"th" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6"
            | b"pre" | b"img" | b"nav" | b"main" | b"section" | b"article" | b"header" | b"footer" | b"aside"
            | b"form" | b"label" | b"button" | b"option" | b"select" | b"textarea" | b"blockquote"
            | b"details" | b"summary" | b"noscript" | b"svg" | b"path")
    }

    /// Whether the attributes have room for a sentence.
    fn is_wordy(&self) -> bool {
        self.attributes.iter().filter(|&&byte| byte == b' ').count() > 3
    }

    fn hides(&self) -> bool {
        const STYLES: [&str; 7] = [
            "display:none",
            "visibility:hidden",
            "font-size:0",
            "font-size:1px",
            "opacity:0;",
            "color:white",
            "color:#fff",
        ];
        if memchr::memmem::find(self.attributes, b"style").is_none() {
            return self.attributes.ends_with(b" hidden");
        }
        let style = String::from_utf8_lossy(self.attributes).replace(' ', "");
        STYLES.iter().any(|hiding| style.contains(hiding))
    }
}
