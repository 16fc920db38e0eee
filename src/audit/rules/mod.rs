//! Sources, sinks and sanitisers as data: the built-in model of Python's libraries, and a user's additions.

use std::sync::OnceLock;

use foldhash::HashMap;
use regex::Regex;
use serde::{Deserialize, Deserializer, de};

use super::finding::Class;

const BUILT_IN: [&str; 3] =
    [include_str!("sources.yaml"), include_str!("sinks.yaml"), include_str!("sanitizers.yaml")];

/// One file of rules.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleSet {
    aliases: Vec<Rule<Alias>>,
    sources: Vec<Rule<Source>>,
    entry_points: Vec<Rule<EntryPoint>>,
    sinks: Vec<Rule<Sink>>,
    misuses: Vec<Rule<Misuse>>,
    sanitizers: Vec<Rule<Sanitizer>>,
    validators: Vec<Rule<Validator>>,
    propagators: Vec<Rule<Propagator>>,
}

trait Named {
    fn names(&self) -> &[String];
}

type Rule<T> = std::sync::Arc<T>;

/// Declares a kind of rule. Each lists the dotted `names` that it applies to, where `*` stands for any text.
macro_rules! rule {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            #[serde(deserialize_with = "names")]
            names: Vec<String>,
            $($(#[$attribute])* pub $field: $type,)*
        }

        impl Named for $name {
            fn names(&self) -> &[String] {
                &self.names
            }
        }
    };
}

rule! {
    /// Gives many libraries' names for one thing a single name.
    Alias { means: String, }
}

rule! {
    /// A value, or the result of a call, that an attacker controls.
    Source {
        #[serde(default)] from: Origin,
        /// The classes that it is a source for; all by default.
        #[serde(default)] classes: Vec<Class>,
    }
}

rule! {
    /// Marks functions whose parameters an attacker controls.
    EntryPoint {
        #[serde(default)] from: Origin,
        by: Marker,
        /// With `by: base`, the methods that are entry points.
        methods: Option<Pattern>,
        /// With `by: call`, the arguments that hold the functions; any by default.
        #[serde(default)] arguments: Vec<Position>,
    }
}

rule! {
    /// A call that does harm when an attacker controls one of its `arguments`.
    Sink {
        class: Class,
        arguments: Vec<Position>,
        #[serde(default)] shape: Shape,
        /// Reported only for a known source, and only if the same input reaches no other sink of its class.
        #[serde(default)] minor: bool,
        #[serde(default)] when: Vec<Condition>,
        #[serde(default)] unless: Vec<Condition>,
    }
}

rule! {
    /// A call that is a flaw whatever its input. Giving `NAME` a value counts as the call `<setting>.NAME(value)`.
    Misuse {
        class: Class,
        message: String,
        #[serde(default)] when: Vec<Condition>,
        #[serde(default)] unless: Vec<Condition>,
    }
}

rule! {
    /// A call or attribute whose result is safe for `classes`, or for everything if none is listed.
    Sanitizer { #[serde(default)] classes: Vec<Class>, }
}

rule! {
    /// A call or attribute that proves its input safe for `classes`, or for everything if none is listed.
    Validator {
        #[serde(default)] classes: Vec<Class>,
        /// The answer that is the proof. With none, the call raises on bad input.
        answer: Option<bool>,
    }
}

rule! {
    /// A method whose result holds its arguments. Functions do so unless they are sanitisers.
    Propagator {}
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Request,
    Tool,
    Model,
    #[default]
    Input,
    /// Data that an attacker may have had a hand in: the terminal, or a database row.
    Local,
    /// A predictable number.
    Random,
    /// A parameter of a function that nothing in the code base calls.
    #[serde(skip)]
    Caller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Marker {
    Decorator,
    Call,
    Base,
    /// The rule names the functions themselves, as `module.function`.
    Name,
}

/// An argument by number or keyword. `self` is the receiver, and `*` every argument.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "an argument's number or keyword")]
pub enum Position {
    Index(usize),
    Keyword(String),
}

/// How an argument must hold the attacker's data to be harmful.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// Anywhere in it.
    #[default]
    Any,
    /// As text, not inside a list or mapping.
    Text,
    /// As the program of an argument list, or as the script of a shell in it.
    Argv,
    /// As a query document: an operator's value, or a structure that the attacker shapes.
    Document,
    /// As a variable that the template, named by a neighbouring argument, prints unescaped.
    Context,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    #[serde(default)]
    pub argument: Vec<Position>,
    /// What is tested when no argument is named.
    #[serde(default)]
    pub of: Subject,
    pub matches: Pattern,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// The lines of the call.
    #[default]
    Line,
    /// The code before the method's name.
    Receiver,
    /// The name of the enclosing function.
    Function,
    /// The code of the enclosing function.
    Body,
    File,
}

/// A regular expression, compiled when first needed: most never are.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(String, OnceLock<Result<Regex, regex::Error>>);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Pattern(text, OnceLock::new())
    }
}

impl Pattern {
    fn compiled(&self) -> &Result<Regex, regex::Error> {
        self.1.get_or_init(|| Regex::new(&self.0))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.compiled().as_ref().is_ok_and(|regex| regex.is_match(text))
    }
}

/// Reads names, and expands `os.{system,popen}` to two.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let (mut pending, mut names) = (Vec::<String>::deserialize(deserializer)?, Vec::new());
    while let Some(name) = pending.pop() {
        if let Some((before, rest)) = name.split_once('{')
            && let Some((choices, after)) = rest.split_once('}')
        {
            pending.extend(choices.split(',').map(|choice| format!("{before}{}{after}", choice.trim())));
        } else if name.is_empty() || name.matches('*').count() > 1 || name.contains(['{', '}', '(', ' ']) {
            return Err(de::Error::custom(format!("`{name}` is not a dotted name with at most one `*`")));
        } else {
            names.push(name);
        }
    }
    Ok(names)
}

impl RuleSet {
    /// The first regular expression that does not compile.
    pub fn fault(&self) -> Option<&regex::Error> {
        let sinks = self.sinks.iter().flat_map(|rule| rule.when.iter().chain(&rule.unless));
        let misuses = self.misuses.iter().flat_map(|rule| rule.when.iter().chain(&rule.unless));
        let methods = self.entry_points.iter().filter_map(|rule| rule.methods.as_ref());
        sinks
            .chain(misuses)
            .map(|test| &test.matches)
            .chain(methods)
            .find_map(|it| it.compiled().as_ref().err())
    }
}

/// Rules of one kind, found by the last part of a name.
pub struct Index<T> {
    by_last_part: HashMap<String, Vec<(String, Rule<T>)>>,
    /// Those whose last part holds the `*`.
    open_ended: Vec<(String, Rule<T>)>,
}

impl<T> Index<T> {
    fn new<'r>(rules: impl Iterator<Item = &'r Rule<T>>) -> Self
    where
        T: Named + 'r,
    {
        let mut index = Index { by_last_part: HashMap::default(), open_ended: Vec::new() };
        for (name, rule) in rules.flat_map(|rule| rule.names().iter().map(move |name| (name, rule))) {
            let list = match last_part(name) {
                last if last.contains('*') => &mut index.open_ended,
                last => index.by_last_part.entry(last.to_owned()).or_default(),
            };
            list.push((name.clone(), rule.clone()));
        }
        index
    }

    pub fn matching<'r>(&'r self, path: &str) -> impl Iterator<Item = &'r T> {
        let candidates = self.by_last_part.get(last_part(path)).into_iter().flatten().chain(&self.open_ended);
        candidates.filter(move |(name, _)| fits(name, path)).map(|(_, rule)| &**rule)
    }

    /// Whether a rule's name ends in exactly this part: a quick test before building a whole path.
    pub fn mentions(&self, part: &str) -> bool {
        self.by_last_part.contains_key(part)
    }

    pub fn find(&self, path: &str) -> Option<&T> {
        self.matching(path).next()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.by_last_part.values().flatten().map(|(name, _)| name.as_str())
    }
}

pub fn last_part(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| byte == b'.').map_or(0, |dot| dot + 1)..]
}

/// `a.*.b` fits `a.b` too, and `*.b` needs something before the dot.
fn fits(name: &str, path: &str) -> bool {
    match name.split_once('*') {
        Some((prefix, suffix)) => path.starts_with(prefix) && path.ends_with(suffix),
        None => name == path,
    }
}

pub struct Rules {
    pub aliases: Index<Alias>,
    pub sources: Index<Source>,
    pub entry_points: Index<EntryPoint>,
    pub sinks: Index<Sink>,
    pub misuses: Index<Misuse>,
    pub sanitizers: Index<Sanitizer>,
    pub validators: Index<Validator>,
    pub propagators: Index<Propagator>,
    /// The user's rules alone: only they apply to the audited code's own functions.
    pub own: Option<Box<Rules>>,
}

impl Rules {
    /// The built-in rules, after those given.
    pub fn new(mut sets: Vec<RuleSet>) -> Self {
        let own = (!sets.is_empty()).then(|| Self::index(&sets, None).into());
        sets.extend(built_in());
        Self::index(&sets, own)
    }

    fn index(sets: &[RuleSet], own: Option<Box<Rules>>) -> Self {
        macro_rules! indexed {
            ($($kind:ident),*) => {
                Rules { own, $($kind: Index::new(sets.iter().flat_map(|set| &set.$kind))),* }
            };
        }
        indexed!(aliases, sources, entry_points, sinks, misuses, sanitizers, validators, propagators)
    }

    /// Whether any rule names this path, which tells what `from library import *` brought in.
    pub fn knows(&self, path: &str) -> bool {
        self.aliases.find(path).is_some()
            || self.sources.find(path).is_some()
            || self.sinks.find(path).is_some()
            || self.misuses.find(path).is_some()
            || self.sanitizers.find(path).is_some()
    }

    /// The top-level packages that the rules speak of.
    pub fn libraries(&self) -> impl Iterator<Item = &str> {
        let names = self.sinks.names().chain(self.misuses.names()).chain(self.sources.names());
        names.filter_map(|name| Some(name.split_once('.')?.0))
    }
}

fn built_in() -> impl Iterator<Item = RuleSet> {
    BUILT_IN.iter().map(|text| serde_yaml::from_str(text).expect("the built-in rules are valid"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_patterns_compile() {
        assert!(built_in().all(|set| set.fault().is_none()));
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(fits("ldap3.*.search", "ldap3.Connection.search") && fits("*.execute", "?.execute"));
        assert!(!fits("*.execute", "execute") && !fits("ldap3.*.search", "re.search"));
    }
}
