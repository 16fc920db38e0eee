//! The operator's rules. The first that matches a call decides.

use redan_common::address::{self, Address, Sort};
use redan_common::call::{Argument, Call};
use redan_sdk::{Pattern, SettingError};
use serde::Deserialize;

use crate::paths::{self, Globs};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    /// Stop the call until the user agrees to it.
    Ask,
    Deny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSettings {
    tool: String,
    argument: Option<String>,
    pattern: Option<String>,
    hosts: Option<Vec<String>>,
    paths: Option<Vec<String>>,
    action: Decision,
}

pub struct Rule {
    tool: Globs,
    argument: Option<Globs>,
    pattern: Option<Pattern>,
    hosts: Option<Vec<String>>,
    paths: Option<Globs>,
    pub decision: Decision,
}

impl Rule {
    pub fn new(index: usize, settings: RuleSettings) -> Result<Self, SettingError> {
        let fault = |key, message: String| SettingError::new(format!("rules[{index}].{key}"), message);
        let pattern = settings.pattern.as_deref().map(Pattern::checked).transpose();
        Ok(Self {
            tool: Globs::new(&[settings.tool]),
            argument: settings.argument.map(|argument| Globs::new(&[argument])),
            pattern: pattern.map_err(|message| fault("pattern", message))?,
            hosts: settings.hosts.map(hosts).transpose().map_err(|message| fault("hosts", message))?,
            paths: settings.paths.as_deref().map(Globs::new),
            decision: settings.action,
        })
    }

    /// The values for which it matches the call; none if it speaks of the tool as a whole.
    ///
    /// To allow, every value that it looks at must pass. To stop, one is enough.
    pub fn matching<'a>(&self, call: &'a Call) -> Option<Vec<&'a str>> {
        if !self.tool.matches(&call.tool) {
            return None;
        } else if self.argument.is_none()
            && self.pattern.is_none()
            && self.hosts.is_none()
            && self.paths.is_none()
        {
            return Some(Vec::new());
        }
        let all = self.decision == Decision::Allow;
        let values = call.arguments.iter().filter(|argument| self.looks_at(argument));
        let (passing, failing): (Vec<_>, Vec<_>) =
            values.map(|argument| argument.value.as_str()).partition(|value| self.passes(value, call, all));
        (!passing.is_empty() && (!all || failing.is_empty())).then_some(passing)
    }

    fn looks_at(&self, argument: &Argument) -> bool {
        match &self.argument {
            // Arguments that do not parse could be any of them.
            Some(name) => {
                argument.key.is_empty() || name.matches(&argument.key) || name.matches(&argument.outer)
            }
            None if self.hosts.is_some() => !places(&argument.value).is_empty(),
            None if self.paths.is_some() => paths::holds_paths(argument),
            None => true,
        }
    }

    fn passes(&self, value: &str, call: &Call, all: bool) -> bool {
        let holds = |results: Vec<bool>| results.contains(&true) && !(all && results.contains(&false));
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(value))
            && self.hosts.as_ref().is_none_or(|hosts| {
                holds(places(value).iter().map(|place| hosts.iter().any(|host| place.is_at(host))).collect())
            })
            && self.paths.as_ref().is_none_or(|globs| {
                let words = call.commands.iter().flat_map(paths::in_command);
                let named = if call.commands.is_empty() { vec![value] } else { words.collect() };
                holds(named.into_iter().map(|path| globs.matches(&paths::normal(path))).collect())
            })
    }
}

/// The links and e-mail addresses of a value.
fn places(value: &str) -> Vec<Address> {
    let found = address::find(value).into_iter().map(|(_, address)| address);
    let mut places: Vec<_> = found.filter(|address| address.sort != Sort::Number).collect();
    if value.contains("://") && !value.contains(char::is_whitespace) {
        places.push(Address::link(value));
    }
    places
}

/// Host names as people write them: `Example.com`, `*.example.com` or `https://example.com/`.
pub fn hosts(written: Vec<String>) -> Result<Vec<String>, String> {
    let host = |written: String| {
        let host = Address::link(written.trim().trim_start_matches(['*', '.', '@'])).text;
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'));
        if is_host { Ok(host) } else { Err(format!("`{written}` is not a host name such as example.com")) }
    };
    written.into_iter().map(host).collect()
}
