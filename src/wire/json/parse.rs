//! A strict parser that records positions and copies nothing.

use std::borrow::Cow;

use super::string::{code_unit, ordinary_run, plain_run, unescape, unicode_run};
use super::{Kind, Malformed, Node};

pub const MAX_DEPTH: usize = 128;
/// Bounds the memory that a body of tiny values can claim.
pub const MAX_VALUES: usize = 4_000_000;

pub(super) fn nodes(text: &str) -> Result<Vec<Node>, Malformed> {
    let mut parser = Parser { text, at: 0, nodes: Vec::with_capacity(64), keys: Vec::new() };
    if u32::try_from(text.len()).is_err() {
        return Err(parser.error("more than 4 GB"));
    }
    parser.value(0)?;
    match parser.peek() {
        None => Ok(parser.nodes),
        Some(_) => Err(parser.error("text after the end")),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    nodes: Vec<Node>,
    /// The keys of the objects that are open.
    keys: Vec<Cow<'a, str>>,
}

impl<'a> Parser<'a> {
    #[cold]
    fn error(&self, what: &str) -> Malformed {
        Malformed(format!("invalid JSON at byte {}: {what}", self.at))
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte after any white space.
    fn peek(&mut self) -> Option<u8> {
        self.skip(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
        self.rest().first().copied()
    }

    fn skip(&mut self, wanted: impl Fn(&u8) -> bool) -> bool {
        let count = self.rest().iter().take_while(|byte| wanted(byte)).count();
        self.at += count;
        count > 0
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn punctuation(&mut self, mark: &str) -> bool {
        self.peek();
        self.take(mark)
    }

    fn value(&mut self, depth: usize) -> Result<Kind, Malformed> {
        let first = self.peek();
        let (index, start) = (self.nodes.len(), self.at as u32);
        if index == MAX_VALUES {
            return Err(self.error(&format!("more than {MAX_VALUES} values")));
        }
        self.nodes.push(super::ABSENT);
        let kind = match first {
            Some(b'"') => self.string()?,
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                return Err(self.error(&format!("nested deeper than {MAX_DEPTH} levels")));
            }
            Some(b'[') => self.list("]", |parser| parser.value(depth + 1).map(drop)).map(|()| Kind::Array)?,
            Some(b'{') => self.object(depth + 1)?,
            _ if self.take("null") => Kind::Null,
            _ if self.take("true") || self.take("false") || self.number() => Kind::Literal,
            _ => return Err(self.error("expected a value")),
        };
        self.nodes[index] = Node { kind, start, end: self.at as u32, next: self.nodes.len() as u32 };
        Ok(kind)
    }

    fn list(
        &mut self,
        close: &str,
        mut element: impl FnMut(&mut Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        self.at += 1;
        if self.punctuation(close) {
            return Ok(());
        }
        loop {
            element(self)?;
            if self.punctuation(close) {
                return Ok(());
            } else if !self.take(",") {
                return Err(self.error(&format!("expected `,` or `{close}`")));
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Kind, Malformed> {
        let outer = self.keys.len();
        self.list("}", |parser| {
            if parser.peek() != Some(b'"') {
                return Err(parser.error("expected a key"));
            }
            let start = parser.at + 1;
            let kind = parser.value(depth)?;
            let key = &parser.text[start..parser.at - 1];
            if !key.is_ascii() {
                parser.nodes.last_mut().expect("the key").kind = Kind::EscapedText;
            }
            parser.keys.push(if kind == Kind::Text { key.into() } else { unescape(key).into() });
            if !parser.punctuation(":") {
                return Err(parser.error("expected `:`"));
            }
            parser.value(depth).map(drop)
        })?;
        let keys = &mut self.keys[outer..];
        keys.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(self.error("the object that ends here has a repeated key"));
        }
        self.keys.truncate(outer);
        Ok(Kind::Object)
    }

    fn string(&mut self) -> Result<Kind, Malformed> {
        let mut kind = Kind::Text;
        self.at += 1;
        loop {
            self.at += plain_run(self.rest());
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                rest if code_unit(rest).is_some() => unicode_run(rest),
                [b'\\', ..] => return Err(self.error("invalid escape")),
                [] => return Err(self.error("unfinished string")),
                _ => return Err(self.error("unescaped control character")),
            };
            kind = Kind::EscapedText;
            self.at += ordinary_run(self.rest());
        }
        self.at += 1;
        Ok(kind)
    }

    fn number(&mut self) -> bool {
        self.take("-");
        let whole = self.take("0") || self.skip(u8::is_ascii_digit);
        let fraction = !self.take(".") || self.skip(u8::is_ascii_digit);
        let exponent = !(self.take("e") || self.take("E")) || {
            let _sign = self.take("+") || self.take("-");
            self.skip(u8::is_ascii_digit)
        };
        whole && fraction && exponent
    }
}
