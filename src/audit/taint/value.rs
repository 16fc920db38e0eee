//! What the analysis knows of a Python value.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use super::flow::{Facts, Taint, Test};
use super::heap::Id;
use crate::audit::python::Function;

/// Stands for the unknown stretches of a [`Kind::Text`].
pub const HOLE: &str = "\u{1}";
pub const MAX_CHOICES: usize = 24;

/// A string that is cheap to clone.
#[derive(Clone, Debug, Eq)]
pub enum Str<'a> {
    Source(&'a str),
    Made(Rc<str>),
}

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Str::Source(text) => text,
            Str::Made(text) => text,
        }
    }
}

impl PartialEq for Str<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Hash for Str<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl<'a> From<&'a str> for Str<'a> {
    fn from(text: &'a str) -> Self {
        Str::Source(text)
    }
}

impl From<String> for Str<'_> {
    fn from(text: String) -> Self {
        Str::Made(text.into())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind<'a> {
    #[default]
    Unknown,
    None,
    Bool(bool),
    Test(Rc<Test>),
    Int(i64),
    Number,
    Str(Str<'a>),
    /// A string that is only partly known.
    Text(Str<'a>),
    /// A compiled regular expression.
    Pattern(Str<'a>),
    /// Something outside the code base, by its dotted name. `made` once a call lies on the way to it.
    Library {
        path: Str<'a>,
        made: bool,
    },
    /// A module or package of the code base.
    Package(usize),
    /// A name that a package had not yet defined when it was imported.
    Import(usize, &'a str),
    Function(Rc<Closure<'a>>),
    Object(Id),
    Either(Rc<[Kind<'a>]>),
}

#[derive(Clone, Debug)]
pub struct Closure<'a> {
    pub function: &'a Function<'a>,
    pub module: usize,
    pub scope: Id,
    /// The class whose body defined it.
    pub owner: Option<Id>,
    /// Leading arguments: `self`, or those of `functools.partial`.
    pub bound: Vec<Value<'a>>,
    /// The function that this one replaced, as the result of a decorator.
    pub wraps: Option<&'a Function<'a>>,
}

impl PartialEq for Closure<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.function, other.function) && self.scope == other.scope
    }
}

#[derive(Clone, Debug, Default)]
pub struct Value<'a> {
    pub kind: Kind<'a>,
    /// An object's cells have taint of their own besides.
    pub taint: Taint,
}

impl<'a> From<Kind<'a>> for Value<'a> {
    fn from(kind: Kind<'a>) -> Self {
        Value { kind, taint: Taint::default() }
    }
}

impl From<Taint> for Value<'_> {
    fn from(taint: Taint) -> Self {
        Value { kind: Kind::Unknown, taint }
    }
}

impl<'a> From<Closure<'a>> for Value<'a> {
    fn from(closure: Closure<'a>) -> Self {
        Kind::Function(closure.into()).into()
    }
}

impl From<Test> for Value<'_> {
    fn from(test: Test) -> Self {
        match (&test.yes, &test.no) {
            (Some(facts), None) | (None, Some(facts)) if facts.is_empty() => Kind::Bool(test.yes.is_some()),
            _ if test == Test::OPEN => Kind::Number,
            _ => Kind::Test(test.into()),
        }
        .into()
    }
}

impl<'a> Value<'a> {
    pub fn text(taint: Taint) -> Self {
        Value { kind: Kind::Text(HOLE.into()), taint }
    }

    pub fn string(text: impl Into<Str<'a>>) -> Self {
        Kind::Str(text.into()).into()
    }

    pub fn library(path: impl Into<Str<'a>>, made: bool) -> Self {
        Kind::Library { path: path.into(), made }.into()
    }

    pub fn with(mut self, taint: &Taint) -> Self {
        self.taint.add(taint);
        self
    }

    pub fn as_str(&self) -> Option<&Str<'a>> {
        if let Kind::Str(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Kind::Int(number) = self.kind { Some(number) } else { None }
    }

    pub fn path(&self) -> Option<&str> {
        if let Kind::Library { path, .. } = &self.kind { Some(path) } else { None }
    }

    /// The value that is one of the two.
    pub fn join(self, other: Value<'a>) -> Self {
        Value { kind: self.kind.join(other.kind), taint: self.taint }.with(&other.taint)
    }

    pub fn any(values: impl IntoIterator<Item = Value<'a>>) -> Self {
        values.into_iter().reduce(Value::join).unwrap_or_default()
    }

    /// Each thing that this value may be.
    pub fn choices(&self) -> impl Iterator<Item = Value<'a>> {
        self.kind.choices().iter().map(|kind| Value { kind: kind.clone(), taint: self.taint.clone() })
    }
}

impl<'a> Kind<'a> {
    pub fn choices(&self) -> &[Kind<'a>] {
        if let Kind::Either(choices) = self { choices } else { std::slice::from_ref(self) }
    }

    /// The text, with holes, if this is a string.
    pub fn outline(&self) -> Option<Str<'a>> {
        match self {
            Kind::Str(text) | Kind::Text(text) => Some(text.clone()),
            Kind::Either(choices) if matches!(choices[0], Kind::Str(_)) => {
                choices.iter().filter_map(Kind::outline).reduce(|a, b| common_start(&a, &b))
            }
            _ => None,
        }
    }

    pub fn is_reference(&self) -> bool {
        use Kind::*;
        matches!(
            self.choices()[0],
            Library { .. } | Package(_) | Import(..) | Function(_) | Object(_) | Pattern(_)
        )
    }

    pub fn as_test(&self) -> Option<Test> {
        match self {
            Kind::Bool(answer) => Some(Test::certain(*answer, Facts::default())),
            Kind::None => Some(Test::certain(false, Facts::default())),
            Kind::Test(test) => Some((**test).clone()),
            _ => None,
        }
    }

    fn join(self, other: Kind<'a>) -> Self {
        let is_literal = |kind: &Kind| matches!(kind.choices()[0], Kind::Str(_));
        if self == other {
            self
        } else if self.is_reference() != other.is_reference() {
            // No test of a reference is ever decided, so nothing is lost by dropping `None`.
            if self.is_reference() { self } else { other }
        } else if self.is_reference() || is_literal(&self) && is_literal(&other) {
            let mut choices = self.choices().to_vec();
            choices.extend(other.choices().iter().filter(|kind| !self.choices().contains(kind)).cloned());
            match choices.len() > MAX_CHOICES {
                true if is_literal(&self) => Kind::Text(HOLE.into()),
                true => Kind::Either(choices.split_off(choices.len() - MAX_CHOICES).into()),
                false => Kind::Either(choices.into()),
            }
        } else if let (Some(a), Some(b)) = (self.as_test(), other.as_test()) {
            Value::from(a.join(&b)).kind
        } else {
            match (self.outline(), other.outline()) {
                (Some(a), Some(b)) => Kind::Text(common_start(&a, &b)),
                (Some(text), None) | (None, Some(text)) if text.contains(HOLE) => Kind::Text(text),
                _ if [self, other].iter().all(|kind| matches!(kind, Kind::Int(_) | Kind::Number)) => {
                    Kind::Number
                }
                _ => Kind::Unknown,
            }
        }
    }
}

fn common_start<'a>(a: &str, b: &str) -> Str<'a> {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    format!("{}{HOLE}", a[..a.floor_char_boundary(shared)].trim_end_matches(HOLE)).into()
}
