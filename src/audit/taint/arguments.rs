//! The evaluated arguments of a call.

use super::value::{Str, Value};
use crate::audit::python::{Expr, Span};
use crate::audit::rules::Position;

#[derive(Clone, Debug, Default)]
pub struct Call<'a> {
    pub span: Span,
    /// The code before the method's name.
    pub receiver: Option<&'a Expr<'a>>,
    pub positional: Vec<Value<'a>>,
    pub keywords: Vec<(Str<'a>, Value<'a>)>,
    /// Any one of the arguments that came from `*` or `**` and whose place is not known.
    pub spread: Option<Value<'a>>,
}

impl<'a> Call<'a> {
    pub fn new(span: Span, positional: impl IntoIterator<Item = Value<'a>>) -> Self {
        Call { span, positional: positional.into_iter().collect(), ..Call::default() }
    }

    /// A call of which nothing is known, so that no default value is taken for granted.
    pub fn unknown(span: Span) -> Self {
        Call { span, spread: Some(Value::default()), ..Call::default() }
    }

    pub fn at(&self, index: usize) -> Value<'a> {
        self.positional.get(index).or(self.spread.as_ref()).cloned().unwrap_or_default()
    }

    pub fn keyword(&self, name: &str) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(key, _)| &**key == name).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value<'a>> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value)).chain(&self.spread)
    }

    /// The arguments that a rule means.
    pub fn select<'c>(&'c self, positions: &[Position], receiver: &'c Value<'a>) -> Vec<&'c Value<'a>> {
        let pick = |position: &Position| match position {
            Position::Index(index) => Vec::from_iter(self.positional.get(*index)),
            Position::Keyword(name) if name == "*" => self.values().collect(),
            Position::Keyword(name) if name == "self" => vec![receiver],
            Position::Keyword(name) => Vec::from_iter(self.keyword(name)),
        };
        positions.iter().flat_map(pick).collect()
    }
}
