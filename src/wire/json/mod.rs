//! JSON that remembers where each value stands, so that an edit leaves every other byte alone.
//!
//! A proxy and its upstream must agree on what a body says, so whatever two parsers could read
//! differently is refused: a repeated key, or a key that differs only in case from one that is read.

mod edits;
mod parse;
mod string;

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

pub use edits::Edits;
use encoding_rs::{Encoding, UTF_8};
pub use parse::{MAX_DEPTH, MAX_VALUES};
pub use string::quote;

/// Why a body cannot be read. The message repeats none of its text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Null,
    /// A number or a boolean.
    Literal,
    Text,
    /// A string with a backslash, or a key that is not ASCII: neither can be compared as it is written.
    EscapedText,
    Array,
    Object,
}

#[derive(Clone, Copy)]
struct Node {
    kind: Kind,
    start: u32,
    end: u32,
    /// The first node after this one's descendants.
    next: u32,
}

/// What a lookup that finds nothing points at.
const ABSENT: Node = Node { kind: Kind::Null, start: 0, end: 0, next: 0 };

/// A parsed body: its values in order, an object's keys and values alternating.
pub struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    lookalike: Cell<Option<&'static str>>,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        // Several times as fast as the standard library on text that is not ASCII.
        let Some(Cow::Borrowed(text)) = UTF_8.decode_without_bom_handling_and_without_replacement(bytes)
        else {
            return Err(Malformed(format!("invalid UTF-8 at byte {}", Encoding::utf8_valid_up_to(bytes))));
        };
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Ok(Self { text, nodes: parse::nodes(text)?, lookalike: Cell::new(None) })
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, at: 0 }
    }

    /// Fails if a key that was looked up also stands there in another case, which Go servers accept.
    pub fn unambiguous(&self) -> Result<(), Malformed> {
        match self.lookalike.get() {
            Some(key) => Err(Malformed(format!("ambiguous JSON: `{key}` is spelled in another case"))),
            None => Ok(()),
        }
    }
}

/// One value of a document. An absent one reads as null, so lookups chain.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    document: &'a Document<'a>,
    at: usize,
}

impl<'a> Json<'a> {
    fn node(self) -> Node {
        self.document.nodes.get(self.at).copied().unwrap_or(ABSENT)
    }

    fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Self> {
        let end = if self.node().kind == of { self.node().next as usize } else { 0 };
        let mut at = self.at.saturating_add(1);
        std::iter::from_fn(move || {
            let child = (at < end).then_some(Self { at, ..self })?;
            at = child.node().next as usize;
            Some(child)
        })
    }

    /// The value as it was written; empty when absent.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    pub fn exists(self) -> bool {
        self.at < self.document.nodes.len()
    }

    pub fn is_null(self) -> bool {
        self.node().kind == Kind::Null
    }

    pub fn is_array(self) -> bool {
        self.node().kind == Kind::Array
    }

    pub fn is_object(self) -> bool {
        self.node().kind == Kind::Object
    }

    pub fn is_string(self) -> bool {
        matches!(self.node().kind, Kind::Text | Kind::EscapedText)
    }

    pub fn index(self) -> Option<usize> {
        self.raw().parse().ok()
    }

    /// A string's text; empty for any other value.
    pub fn text(self) -> Cow<'a, str> {
        let inside = || &self.raw()[1..self.raw().len() - 1];
        match self.node().kind {
            Kind::Text => inside().into(),
            Kind::EscapedText => string::unescape(inside()).into(),
            _ => "".into(),
        }
    }

    /// A string's text, or any other value as written. Arguments come in both shapes.
    pub fn text_or_raw(self) -> Cow<'a, str> {
        if self.is_string() || self.is_null() { self.text() } else { self.raw().into() }
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array)
    }

    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    pub fn get(self, wanted: &'static str) -> Self {
        let (Document { text, nodes, lookalike }, object) = (self.document, self.node());
        let (mut key, mut found) = (self.at.saturating_add(1), usize::MAX);
        while object.kind == Kind::Object && key < object.next as usize {
            let Node { kind, start, end, .. } = nodes[key];
            let name = &text.as_bytes()[start as usize + 1..end as usize - 1];
            if kind != Kind::Text || name.eq_ignore_ascii_case(wanted.as_bytes()) {
                let name = Self { at: key, ..self }.text();
                if name == wanted {
                    found = key + 1;
                } else if folds_to(&name, wanted) {
                    lookalike.set(Some(wanted));
                }
            }
            key = nodes[key + 1].next as usize;
        }
        Self { at: found, ..self }
    }

    /// This value, unless it is null or absent.
    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    /// The `type` member, by which every format tags its objects.
    pub fn tag(self) -> Cow<'a, str> {
        self.get("type").text()
    }

    /// Every string in this value, keys included, in order.
    pub fn strings(self) -> impl Iterator<Item = Self> {
        (self.at..self.node().next as usize)
            .map(move |at| Self { at, ..self })
            .filter(|json| json.is_string())
    }

    /// Whether this string is an object's key.
    pub fn is_key(self) -> bool {
        self.document.text[self.span().end..].trim_ascii_start().starts_with(':')
    }
}

/// Unicode case folding also maps the long s and the Kelvin sign onto ASCII letters.
fn folds_to(key: &str, wanted: &str) -> bool {
    let fold = |letter: char| match letter {
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        other => other.to_ascii_lowercase(),
    };
    key.chars().map(fold).eq(wanted.chars().map(fold))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn error(text: &str) -> String {
        Document::parse(text.as_bytes()).err().expect("an error").0
    }

    #[test]
    fn reads_values_in_place() {
        let document = Document::parse(br#" {"a": [1e3, "x\n\ud83d\ude00\ud83d"], "\u0062": {}} "#).unwrap();
        let items: Vec<_> = document.root().get("a").items().collect();
        assert_eq!(items[0].raw(), "1e3");
        assert_eq!(items[1].text(), "x\n😀\u{fffd}");
        assert!(document.root().get("b").is_object());
        assert!(!document.root().get("c").get("d").exists());
    }

    #[test]
    fn an_escape_reads_alike_wherever_a_block_ends() {
        let run = r"\u0436\ud83d\ude00\u4e2d".repeat(9);
        for escape in [r"\n", r"\\", r"\\\\n", r#"\""#, r"\/", r"\u00e9", r"\ud83d\ude00", "é", &run] {
            for (before, after) in (0..140).flat_map(|before| [(before, 0), (before, 70)]) {
                let json = format!(r#""\t{}{escape}{}""#, "a".repeat(before), "n".repeat(after));
                let expected: String = serde_json::from_str(&json).unwrap();
                assert_eq!(Document::parse(json.as_bytes()).unwrap().root().text(), expected);
            }
        }
    }

    #[test]
    fn half_a_surrogate_pair_spares_the_escapes_beside_it() {
        let json = br#""\ud83d\u0436\ude00\ud83d\ud83d\ude00\u4E2D""#;
        assert_eq!(Document::parse(json).unwrap().root().text(), "\u{fffd}ж\u{fffd}\u{fffd}\u{1f600}中");
        assert!(error(r#""\u0436\u04g6""#).contains("invalid escape"));
    }

    #[test]
    fn refuses_what_parsers_read_differently() {
        assert!(error(r#"{"a": 1, "\u0061": 2}"#).contains("repeated key"));
        let many: String = (0..40).map(|n| format!(r#""k{}":0,"#, n % 39)).collect();
        assert!(error(&format!(r#"{{{many}"z":0}}"#)).contains("repeated key"));
        for key in ["Messages", "meſſages"] {
            let text = format!(r#"{{"messages": [], "{key}": []}}"#);
            let document = Document::parse(text.as_bytes()).unwrap();
            assert!(document.unambiguous().is_ok());
            document.root().get("messages");
            assert!(document.unambiguous().is_err());
        }
    }

    #[test]
    fn refuses_deep_nesting() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Document::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(error(&nested(MAX_DEPTH + 1)).contains("nested deeper"));
    }

    #[test]
    fn accepts_exactly_what_serde_json_accepts() {
        let sample = r#"{"key": [0, -1.5e+1, true, null, "a long\ntext, with room for whole \"blocks\"\n\nof thirty-two bytes between\n its escapes\t\"é\" \u00e9\\"], "other": {"x": false}}"#;
        let noise = b"{}[]\",:\\ \n0-.eu\x01";
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..20_000 {
            let mut bytes = sample.as_bytes().to_vec();
            for _ in 0..random.random_range(1..3) {
                let at = random.random_range(0..bytes.len());
                let put = random.random_bool(0.6).then(|| noise[random.random_range(0..noise.len())]);
                bytes.splice(at..at + random.random_range(0..2), put);
            }
            let theirs = serde_json::from_slice::<serde_json::Value>(&bytes);
            let ours = Document::parse(&bytes);
            assert_eq!(ours.is_ok(), theirs.is_ok(), "{}", String::from_utf8_lossy(&bytes));
            for string in ours.iter().flat_map(|document| document.root().strings()) {
                let expected: String = serde_json::from_str(string.raw()).unwrap();
                assert_eq!(string.text(), expected);
                assert_eq!(quote(&expected), serde_json::to_string(&expected).unwrap());
            }
        }
    }
}
