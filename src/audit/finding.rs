//! What an audit finds.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::python::Span;
use super::tree::Source;
pub use crate::store::threats::Severity;

/// A kind of flaw. `rules/classes.yaml` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Sql,
    Nosql,
    Command,
    Code,
    Template,
    Ldap,
    Xpath,
    Deserialization,
    Path,
    Ssrf,
    Xss,
    Xxe,
    Redirect,
    WeakRandom,
    WeakHash,
    PasswordHash,
    WeakCipher,
    Secret,
    Tls,
    UnverifiedToken,
    InsecureCookie,
    Debug,
    Authentication,
    Authorization,
    Ownership,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub title: String,
    pub cwe: u32,
    pub severity: Severity,
    pub impact: String,
    pub fix_plan: String,
    pub verify: String,
}

static CLASSES: LazyLock<BTreeMap<Class, Description>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("rules/classes.yaml")).expect("classes.yaml is valid")
});

impl Class {
    pub fn all() -> impl Iterator<Item = Class> {
        CLASSES.keys().copied()
    }

    pub fn describe(self) -> &'static Description {
        &CLASSES[&self]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    /// A patch removes it, and every tool confirms that patch.
    Fixed,
    /// A patch removes it, but a tool did not run or no test passes.
    Unverified,
    /// The arbiter rejected every patch for it.
    Rejected,
}

impl Status {
    pub fn is_patched(self) -> bool {
        matches!(self, Self::Fixed | Self::Unverified)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    #[serde(rename = "built-in")]
    BuiltIn,
    Model,
    /// Whoever wrote a patch file.
    User,
}

macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
display_as_serialized!(Class, Status, Author);

/// One stop on the way from a source to a sink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub file: String,
    pub line: usize,
    pub note: String,
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// Stays the same while the flawed code does, wherever in its file it moves.
    pub id: String,
    pub class: Class,
    pub title: String,
    pub cwe: u32,
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    /// Counted in characters, from one.
    pub column: usize,
    pub end_line: usize,
    pub message: String,
    pub evidence: String,
    pub impact: String,
    pub fix_plan: String,
    pub verify: String,
    pub status: Status,
    pub found_by: Author,
    pub path: Vec<Step>,
    /// Where the rewrites look.
    #[serde(skip)]
    pub span: Span,
}

impl Finding {
    /// [`super::scan::Scan::add`] then gives it its id, and makes its text fit to show.
    pub fn new(class: Class, source: &Source, span: Span, message: String) -> Self {
        let about = class.describe();
        Finding {
            id: String::new(),
            class,
            title: about.title.clone(),
            cwe: about.cwe,
            severity: about.severity,
            file: source.path.clone(),
            line: source.line(span.start as usize),
            column: source.column(span.start as usize),
            end_line: source.line(span.end as usize),
            message,
            evidence: source.quote(span).into(),
            impact: about.impact.clone(),
            fix_plan: about.fix_plan.clone(),
            verify: about.verify.clone(),
            status: Status::Open,
            found_by: Author::BuiltIn,
            path: Vec::new(),
            span,
        }
    }
}
