//! What can be held against a patch by reading it.

use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

use crate::audit::fix::patch::{self, Patch};
use crate::audit::scan::on_deep_stack;
use crate::audit::tree::{Source, Tree, is_test};
use crate::audit::{Auditor, python};

/// Files that decide what the checks look at, or that Python would load in place of a checker.
const SETTINGS: [&str; 12] = [
    ".bandit",
    ".gitignore",
    "ruff.toml",
    ".ruff.toml",
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "conftest.py",
    "pytest.py",
    "sitecustomize.py",
];
static SILENCER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)#.*\b(nosec|noqa|nosemgrep|lgtm|type:\s*ignore|pylint:\s*disable|ruff:)|usedforsecurity\s*=\s*False|\bpytest\.(mark\.)?(skip|xfail|exit)|\b(unittest\.skip|skipTest|expectedFailure|PYTEST_CURRENT_TEST)";
    Regex::new(pattern).expect("a valid pattern")
});

impl Auditor<'_> {
    /// The objections to a patch that is meant to remove this many findings.
    pub(in crate::audit) fn review(&self, tree: &Tree, patch: &Patch, findings: usize) -> Vec<String> {
        let after = patch::applied(tree, [patch]);
        let (mut objections, mut changed) = (Vec::new(), 0);
        for (old, new) in patch::changes(tree, &after) {
            let diff = TextDiff::from_lines(old, &new.text);
            let lines = |tag| {
                diff.iter_all_changes().filter(|it| it.tag() == tag).map(|it| it.value()).collect::<Vec<_>>()
            };
            let (removed, added) = (lines(ChangeTag::Delete), lines(ChangeTag::Insert));
            changed += removed.len() + added.len();
            objections.extend(
                objection(old, new, &removed, &added).map(|reason| format!("{reason} in {}", new.path)),
            );
        }
        let limit = self.home.config.audit.max_changed_lines.saturating_mul(findings.max(1));
        match changed {
            0 => objections.push("it changes nothing".into()),
            _ if changed > limit => {
                objections.push(format!("it is invasive: {changed} changed lines, over the limit of {limit}"))
            }
            _ => {}
        }
        objections
    }
}

fn objection(old: &str, new: &Source, removed: &[&str], added: &[&str]) -> Option<String> {
    let silencers = |lines: &[&str]| lines.iter().filter(|line| SILENCER.is_match(line)).count();
    if SETTINGS.contains(&new.path.rsplit('/').next()?) || new.path.ends_with("pyvenv.cfg") {
        return Some("it changes the settings of a check".into());
    }
    if silencers(added) > silencers(removed) {
        return Some("it silences a check".into());
    }
    // Tests may be added after the last one. Anything else could cut an existing test short.
    let appended = new.text.strip_prefix(old).map(|tail| tail.trim_start_matches(['\r', '\n']));
    if is_test(&new.path)
        && !old.is_empty()
        && appended.is_none_or(|tail| tail.starts_with([' ', '\t']) || redefines(old, tail))
    {
        return Some("it weakens or rewrites a test".into());
    }
    let parses = |text: &str| on_deep_stack(|| python::parse(text).map(drop));
    parses(&new.text)
        .err()
        .filter(|_| new.is_python() && parses(old).is_ok())
        .map(|error| format!("it leaves a {error}"))
}

fn redefines(old: &str, tail: &str) -> bool {
    let mut headers = tail
        .lines()
        .filter(|line| line.starts_with("def "))
        .filter_map(|line| line.split_inclusive('(').next());
    headers.any(|header| old.contains(header))
}
