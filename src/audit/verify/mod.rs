//! The arbiter: a patch counts only if its finding is gone and no tool finds anything worse than before.

mod review;
pub mod tools;

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use similar::TextDiff;

use self::tools::{Check, Failure, Status};
use super::finding::{self, Author, Finding};
use super::fix::patch::{self, Patch};
use super::fix::{Objections, PATCH_FILE};
use super::scan::Scan;
use super::tree::Tree;
use super::{Actor, Auditor};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every tool ran, and none objects.
    Verified,
    /// The finding is gone and no tool that ran objects, but some did not run or no test passed.
    Partial,
    Rejected,
}

/// What becomes of the finding that the patch is for.
impl From<Verdict> for finding::Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Verified => Self::Fixed,
            Verdict::Partial => Self::Unverified,
            Verdict::Rejected => Self::Rejected,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    pub patch: String,
    pub verdict: Verdict,
    /// The ids of the findings that it removes.
    pub removes: Vec<String>,
    pub reasons: Vec<String>,
}

impl fmt::Display for Ruling {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.verdict.serialize(&mut *formatter)?;
        if self.reasons.is_empty() { Ok(()) } else { write!(formatter, " ({})", self.reasons.join("; ")) }
    }
}

/// One sitting of the arbiter.
#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub before: Vec<Check>,
    /// With the accepted patches or, if there are none, with the last that were tried.
    pub after: Vec<Check>,
    pub rulings: Vec<Ruling>,
}

/// What `audit verify` answers.
#[derive(Serialize)]
pub struct Verified {
    pub findings: Vec<Finding>,
    pub patches: Vec<Patch>,
    pub verification: Verification,
}

/// A version of the code, with what the red team and the tools say of it.
#[derive(Clone)]
pub(super) struct State {
    pub tree: Tree,
    pub scan: Scan,
    /// The scan as a check, then the outside tools.
    pub checks: Vec<Check>,
}

impl State {
    /// On the accepted patches that led here.
    pub fn verdict(&self) -> Verdict {
        if gaps(&self.checks).is_empty() { Verdict::Verified } else { Verdict::Partial }
    }
}

impl Auditor<'_> {
    /// Judges a patch file: the one given, or the last saved if it still fits, or else new proposals.
    pub async fn verify(&self, file: Option<&Path>) -> Result<Verified> {
        let read = match file {
            Some(path) => Some(patch::read(&self.tree, path)?),
            None => patch::read(&self.tree, &self.folder()?.join(PATCH_FILE)).ok(),
        };
        let (tree, given) =
            read.map_or_else(|| (self.tree.clone(), None), |(tree, patch)| (tree, Some(patch)));
        let mut scan = self.analyze(&tree).await?;
        self.consult_red_team(&tree, &mut scan, |_| true).await?;
        let patches = match given {
            Some(patch) => vec![patch.described(&tree, &scan)],
            None => self.propose(&tree, &scan, &Objections::new(), 1).await?,
        };
        let before = self.examine(tree, scan).await?;
        let (_, verification) = self.arbitrate(&before, &patches).await?;
        let mut findings = before.scan.findings;
        settle(&mut findings, &patches, &verification);
        Ok(Verified { findings, patches, verification })
    }

    pub(super) async fn examine(&self, tree: Tree, scan: Scan) -> Result<State> {
        let failure = |it: &Finding| Failure {
            rule: it.class.to_string(),
            file: it.file.clone(),
            line: Some(it.line as u64),
        };
        let own = Check::new(
            "redan",
            (!scan.findings.is_empty()).into(),
            "built in",
            scan.findings.iter().map(failure).collect(),
        );
        let checks = [own].into_iter().chain(self.run_tools(&tree).await?).collect();
        Ok(State { tree, scan, checks })
    }

    /// Attacks the patched code again. Findings that are still there keep their ids.
    async fn reattack(&self, before: &State, patches: &[&Patch]) -> Result<(Tree, Scan)> {
        let tree = patch::applied(&before.tree, patches.iter().copied());
        let mut scan = self.analyze(&tree).await?;
        let claimed = || before.scan.findings.iter().filter(|finding| finding.found_by == Author::Model);
        let is_changed =
            |file: &str| patches.iter().flat_map(|patch| &patch.edits).any(|edit| edit.file == file);
        self.consult_red_team(&tree, &mut scan, |file| {
            is_changed(file) && claimed().any(|it| it.file == file)
        })
        .await?;
        scan.add(&tree, claimed().filter(|finding| !is_changed(&finding.file)).cloned());
        for findings in scan.findings.chunk_by_mut(|a, b| a.file == b.file) {
            carry_ids(before, &tree, findings);
        }
        // A model's second reading differs from its first by chance, so only what it repeats counts.
        scan.findings.retain(|it| it.found_by != Author::Model || has(&before.scan, &it.id));
        Ok((tree, scan))
    }

    /// Rules on each patch, and returns the code with the accepted ones.
    pub(super) async fn arbitrate(&self, before: &State, patches: &[Patch]) -> Result<(State, Verification)> {
        let (mut rulings, mut candidates) = (Vec::new(), Vec::new());
        let rejected = |patch: &Patch, reasons| Ruling {
            patch: patch.id.clone(),
            verdict: Verdict::Rejected,
            removes: Vec::new(),
            reasons,
        };
        for (patch, objections) in patches.iter().zip(self.review(&before.tree, &before.scan, patches)) {
            if objections.is_empty() {
                candidates.push(patch);
            } else {
                rulings.push(rejected(patch, objections));
            }
        }
        // Patches are tried together, and halved until each objection has one patch to blame.
        let (mut state, mut accepted, mut tried) = (before.clone(), Vec::<&Patch>::new(), None);
        let mut groups = Vec::from_iter(Some(candidates).filter(|group| !group.is_empty()));
        while let Some(mut group) = groups.pop() {
            let (tree, scan) = self.reattack(before, &[&accepted[..], &group[..]].concat()).await?;
            let failed: Vec<_> = group
                .extract_if(.., |patch| patch.finding.as_ref().is_some_and(|id| has(&scan, id)))
                .collect();
            if !failed.is_empty() {
                rulings.extend(
                    failed
                        .into_iter()
                        .map(|patch| rejected(patch, vec!["the finding is still there".into()])),
                );
                groups.extend(Some(group).filter(|group| !group.is_empty()));
                continue;
            }
            let after = self.examine(tree, scan).await?;
            match (objections(&state, &after), &group[..]) {
                (objections, _) if objections.is_empty() => {
                    accepted.append(&mut group);
                    state = after;
                }
                (objections, [only]) => {
                    rulings.push(rejected(only, objections));
                    tried = Some(after.checks);
                }
                _ => groups.extend([group.split_off(group.len() / 2), group]),
            }
        }
        let gaps = gaps(&state.checks);
        let gone: Vec<_> =
            before.scan.findings.iter().map(|it| it.id.clone()).filter(|id| !has(&state.scan, id)).collect();
        let after = tried.filter(|_| accepted.is_empty()).unwrap_or_else(|| state.checks.clone());
        rulings.extend(accepted.into_iter().map(|patch| Ruling {
            patch: patch.id.clone(),
            verdict: state.verdict(),
            removes: patch.finding.clone().map_or_else(|| gone.clone(), |id| vec![id]),
            reasons: gaps.clone(),
        }));
        rulings.sort_by_key(|ruling| patches.iter().position(|patch| patch.id == ruling.patch));
        for ruling in &rulings {
            let action = if ruling.verdict == Verdict::Rejected { "rejected" } else { "accepted" };
            self.note(Actor::Arbiter, &ruling.patch, action, ruling.reasons.join("; "));
        }
        Ok((state, Verification { before: before.checks.clone(), after, rulings }))
    }
}

pub(super) fn has(scan: &Scan, id: &str) -> bool {
    scan.findings.iter().any(|finding| finding.id == id)
}

/// Sets the status of the findings that a sitting ruled on.
pub(super) fn settle(findings: &mut [Finding], patches: &[Patch], verification: &Verification) {
    for (patch, ruling) in patches.iter().zip(&verification.rulings) {
        for finding in findings.iter_mut() {
            if ruling.removes.contains(&finding.id) || patch.finding.as_ref() == Some(&finding.id) {
                finding.status = ruling.verdict.into();
            }
        }
    }
}

/// Gives each finding of one patched file the id of the finding whose lines became its lines.
fn carry_ids(before: &State, tree: &Tree, findings: &mut [Finding]) {
    let file = findings[0].file.clone();
    let text = |tree| Tree::get(tree, &file).map_or("", |source| &*source.text);
    let diff = TextDiff::from_lines(text(&before.tree), text(tree));
    let mut earlier: Vec<_> = before.scan.findings.iter().filter(|finding| finding.file == file).collect();
    for finding in findings {
        let old_lines = diff.ops().iter().find(|op| op.new_range().contains(&(finding.line - 1))).map(|op| {
            match op.tag() {
                similar::DiffTag::Equal => {
                    let line = op.old_range().start + finding.line - op.new_range().start;
                    line..=line
                }
                _ => op.old_range().start..=op.old_range().end + 1,
            }
        });
        let is_same = |old: &&Finding| {
            old.class == finding.class && old_lines.as_ref().is_some_and(|lines| lines.contains(&old.line))
        };
        finding.id = match earlier.iter().position(is_same) {
            Some(index) => earlier.remove(index).id.clone(),
            None => format!("{}-new", finding.id),
        };
    }
}

/// What is worse after a change than before it.
fn objections(before: &State, after: &State) -> Vec<String> {
    let new = after.scan.findings.iter().filter(|finding| !has(&before.scan, &finding.id));
    let mut objections: Vec<_> =
        new.map(|it| format!("it brings a new flaw: {} at {}:{}", it.class, it.file, it.line)).collect();
    if objections.is_empty() && after.scan.findings.len() == before.scan.findings.len() {
        objections.push("it removes no finding".into());
    }
    if after.scan.suppressed > before.scan.suppressed {
        objections.push("it moves a flaw under a `# nosec`".into());
    }
    for (old, new) in
        before.checks.iter().zip(&after.checks).skip(1).filter(|(old, _)| old.status != Status::NotRun)
    {
        if new.status == Status::NotRun {
            objections.push(format!("{} no longer runs: {}", new.tool, new.note));
        } else if new.tool == "pytest" {
            let broken: Vec<_> = old.passed.difference(&new.passed).map(String::as_str).collect();
            let more =
                if broken.len() > 3 { format!(" and {} more", broken.len() - 3) } else { String::new() };
            objections.extend(
                broken
                    .chunks(3)
                    .next()
                    .map(|first| format!("pytest no longer passes {}{more}", first.join(", "))),
            );
        } else {
            let count = |check: &Check, like: &Failure| {
                check.failures.iter().filter(|it| (&it.rule, &it.file) == (&like.rule, &like.file)).count()
            };
            let worse = new.failures.iter().filter(|failure| count(new, failure) > count(old, failure));
            objections
                .extend(worse.map(|it| format!("{} reports a new {} in {}", new.tool, it.rule, it.file)));
        }
    }
    objections.dedup();
    objections
}

/// Why these checks fall short of a full verification.
fn gaps(checks: &[Check]) -> Vec<String> {
    let gap = |check: &Check| match check.status {
        Status::NotRun => Some(format!("{} was not run", check.tool)),
        _ => (check.tool == "pytest" && check.passed.is_empty()).then(|| "no test passes".to_owned()),
    };
    checks.iter().filter_map(gap).collect()
}
