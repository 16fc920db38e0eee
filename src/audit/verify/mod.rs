//! The arbiter: a patch counts only if its finding is gone and no tool finds anything worse than before.

mod rescan;
mod review;
pub mod tools;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use self::tools::{Check, Failure, Status};
use super::finding::{self, Finding};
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

impl Verification {
    pub const COLUMNS: [&str; 4] = ["Tool", "Before", "After", "Note"];

    /// What each tool said before the first of some sittings, and after the last.
    pub fn rows(sittings: &[Self]) -> impl Iterator<Item = [String; 4]> {
        let ends = sittings.first().zip(sittings.last());
        let checks = ends.into_iter().flat_map(|(first, last)| first.before.iter().zip(&last.after));
        checks.map(|(old, new)| [old.tool.into(), old.to_string(), new.to_string(), new.note.clone()])
    }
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
        self.require_code(&scan)?;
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
            let together = [&accepted[..], &group[..]].concat();
            let (tree, scan) = self.rescan(&before.tree, &before.scan, &together).await?;
            let remaining = scan.ids();
            let failed: Vec<_> = group.extract_if(.., |patch| patch.misses(&remaining)).collect();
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
        let remaining = state.scan.ids();
        let gone = before.scan.findings.iter().filter(|it| !remaining.contains(&*it.id));
        let gone: Vec<_> = gone.map(|it| it.id.clone()).collect();
        let after = tried.filter(|_| accepted.is_empty()).unwrap_or_else(|| state.checks.clone());
        rulings.extend(accepted.into_iter().map(|patch| Ruling {
            patch: patch.id.clone(),
            verdict: state.verdict(),
            removes: patch.finding.clone().map_or_else(|| gone.clone(), |id| vec![id]),
            reasons: gaps.clone(),
        }));
        let order: HashMap<_, _> = patches.iter().map(|patch| &patch.id).zip(0..).collect();
        rulings.sort_by_key(|ruling| order[&ruling.patch]);
        for ruling in &rulings {
            let action = if ruling.verdict == Verdict::Rejected { "rejected" } else { "accepted" };
            self.note(Actor::Arbiter, &ruling.patch, action, ruling.reasons.join("; "));
        }
        Ok((state, Verification { before: before.checks.clone(), after, rulings }))
    }
}

/// Sets the status of the findings that a sitting ruled on.
pub(super) fn settle(findings: &mut [Finding], patches: &[Patch], verification: &Verification) {
    let mut verdicts = HashMap::default();
    for (patch, ruling) in patches.iter().zip(&verification.rulings) {
        verdicts.extend(ruling.removes.iter().chain(&patch.finding).map(|id| (id, ruling.verdict)));
    }
    for finding in findings {
        if let Some(&verdict) = verdicts.get(&finding.id) {
            finding.status = verdict.into();
        }
    }
}

/// What is worse after a change than before it.
fn objections(before: &State, after: &State) -> Vec<String> {
    let known = before.scan.ids();
    let new = after.scan.findings.iter().filter(|finding| !known.contains(&*finding.id));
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
            let mut growth = BTreeMap::<_, i64>::new();
            for (check, step) in [(old, -1), (new, 1)] {
                check.failures.iter().for_each(|it| *growth.entry((&it.file, &it.rule)).or_default() += step);
            }
            growth.retain(|_, count| *count > 0);
            objections.extend(
                growth.keys().map(|(file, rule)| format!("{} reports a new {rule} in {file}", new.tool)),
            );
        }
    }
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
