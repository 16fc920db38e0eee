//! What can be held against a patch by reading it.

use std::cell::LazyCell;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;
use similar::{ChangeTag, TextDiff};

use crate::audit::finding::Author;
use crate::audit::fix::excerpt::{self, Excerpt};
use crate::audit::fix::patch::{self, Patch};
use crate::audit::scan::{Scan, on_deep_stack};
use crate::audit::tree::{Source, Tree, file_name, is_test};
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
    /// The objections to each patch.
    pub(in crate::audit) fn review(&self, tree: &Tree, scan: &Scan, patches: &[Patch]) -> Vec<Vec<String>> {
        // Rewrites can share a parse. Other patches cannot, since one could close what another opens.
        let rewrites: Vec<_> = patches.iter().filter(|patch| patch.author == Author::BuiltIn).collect();
        let sound: HashSet<_> = parsing(tree, &rewrites).into_iter().map(|patch| &patch.id).collect();
        let review = |patch: &Patch| {
            let findings = if patch.finding.is_some() { 1 } else { scan.findings.len() };
            self.objections(tree, patch, findings, sound.contains(&patch.id))
        };
        patches.iter().map(review).collect()
    }

    /// The objections to a patch that is meant to remove this many findings.
    fn objections(&self, tree: &Tree, patch: &Patch, findings: usize, parses: bool) -> Vec<String> {
        let after = LazyCell::new(|| patch::applied(tree, [patch]));
        let (mut objections, mut changed) = (Vec::new(), 0);
        for (file, excerpts) in excerpt::of(tree, patch) {
            let diffs: Vec<_> = excerpts.iter().map(|it| TextDiff::from_lines(it.old, &it.new)).collect();
            let lines = |tag| {
                let changes = diffs.iter().flat_map(|diff| diff.iter_all_changes());
                changes.filter(|it| it.tag() == tag).map(|it| it.value()).collect::<Vec<_>>()
            };
            let (removed, added) = (lines(ChangeTag::Delete), lines(ChangeTag::Insert));
            changed += removed.len() + added.len();
            let old = patch::text_of(tree, file);
            let reason = match evasion(file, &removed, &added) {
                Some(reason) => Some(reason.to_owned()),
                None if is_test(file) && excerpts.iter().any(|it| weakens(old, it)) => {
                    Some("it weakens or rewrites a test".into())
                }
                None if parses => None,
                None => after
                    .get(file)
                    .and_then(|new| syntax_error(old, new))
                    .map(|error| format!("it leaves a {error}")),
            };
            objections.extend(reason.map(|reason| format!("{reason} in {file}")));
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

fn evasion(file: &str, removed: &[&str], added: &[&str]) -> Option<&'static str> {
    let silencers = |lines: &[&str]| lines.iter().filter(|line| SILENCER.is_match(line)).count();
    if SETTINGS.contains(&file_name(file)) || file.ends_with("pyvenv.cfg") {
        return Some("it changes the settings of a check");
    }
    (silencers(added) > silencers(removed)).then_some("it silences a check")
}

/// The patches that leave no syntax error. They are tried together, and halved where there is one.
fn parsing<'p>(tree: &Tree, patches: &[&'p Patch]) -> Vec<&'p Patch> {
    let after = patch::applied(tree, patches.iter().copied());
    if patch::changes(tree, &after).all(|(old, new)| syntax_error(old, new).is_none()) {
        return patches.to_vec();
    }
    drop(after);
    match patches.split_at(patches.len() / 2) {
        ([], _) => Vec::new(),
        (first, second) => [parsing(tree, first), parsing(tree, second)].concat(),
    }
}

fn syntax_error(old: &str, new: &Source) -> Option<String> {
    let parses = |text: &str| on_deep_stack(|| python::parse(text).map(drop));
    parses(&new.text).err().filter(|_| new.is_python() && parses(old).is_ok())
}

/// Tests may be added after the last one. Anything else could cut an existing test short.
fn weakens(file: &str, excerpt: &Excerpt) -> bool {
    let appended = excerpt.new.strip_prefix(excerpt.old).filter(|_| excerpt.ends_file);
    let appended = appended.map(|tail| tail.trim_start_matches(['\r', '\n']));
    !file.is_empty() && appended.is_none_or(|tail| tail.starts_with([' ', '\t']) || redefines(file, tail))
}

fn redefines(old: &str, tail: &str) -> bool {
    fn defined(code: &str) -> impl Iterator<Item = &str> {
        code.lines().filter_map(|line| {
            let rest = ["def ", "async def ", "class "].iter().find_map(|word| line.strip_prefix(word))?;
            rest.split(['(', ':', '[']).next().map(str::trim)
        })
    }
    let names: HashSet<_> = defined(old).collect();
    defined(tail).any(|name| names.contains(name))
}
