use std::borrow::Cow;
use std::cell::OnceCell;

use crate::Span;
use crate::bindings::redan::layer::patterns;

/// A regular expression in the syntax of the `regex` crate, run by the host. Needs the `patterns` grant.
pub struct Pattern {
    source: Cow<'static, str>,
    handle: OnceCell<u32>,
}

impl Pattern {
    /// Compiled on first use, which traps if the pattern is invalid.
    pub fn new(source: impl Into<Cow<'static, str>>) -> Self {
        Self { source: source.into(), handle: OnceCell::new() }
    }

    /// Compiled now: for patterns that users write.
    pub fn checked(source: &str) -> Result<Self, String> {
        Ok(Self { source: source.to_owned().into(), handle: patterns::compile(source)?.into() })
    }

    pub fn find(&self, text: &str) -> Vec<Span> {
        patterns::find(self.handle(), Some(text))
    }

    /// The matches in the segment being judged, without copying its text.
    pub fn find_in_segment(&self) -> Vec<Span> {
        patterns::find(self.handle(), None)
    }

    pub fn is_match(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    fn handle(&self) -> u32 {
        *self.handle.get_or_init(|| patterns::compile(&self.source).expect("a valid pattern"))
    }
}
