//! The whole loop: scan, fix, attack again, verify, and back to the blue team with the arbiter's reasons.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::finding::{Finding, Status};
use super::fix::Objections;
use super::fix::patch::Patch;
use super::scorecard::{self, Scorecard};
use super::tree::{Skipped, Tree};
use super::verify::{self, Verdict, Verification};
use super::{Actor, Auditor, Decision, report};
use crate::retention;
use crate::store::audits::Audit;

/// The first try, and two more.
const ROUNDS: usize = 3;

/// What `runs/<run_id>.json` holds.
#[derive(Serialize)]
pub struct Record {
    pub run_id: String,
    pub started: DateTime<Utc>,
    pub path: String,
    pub model: Option<String>,
    pub files: usize,
    pub skipped: Vec<Skipped>,
    /// Their lines are those of the code before any patch.
    pub findings: Vec<Finding>,
    pub patches: Vec<Patch>,
    /// One for each round.
    pub verification: Vec<Verification>,
    pub decision_log: Vec<Decision>,
    pub scorecard: Scorecard,
    /// The accepted patches as one unified diff, unless there are none.
    pub patch_file: Option<PathBuf>,
}

pub struct Run {
    pub record: Record,
    pub summary: Audit,
    pub report: PathBuf,
    /// The code with the accepted patches.
    pub fixed: Tree,
}

impl Auditor<'_> {
    pub async fn run(&self, answer_key: Option<&Path>) -> Result<Run> {
        let key = answer_key.map(scorecard::read_key).transpose()?;
        retention::sweep(self.home)?;
        let (started, clock) = (Utc::now(), Instant::now());
        let scan = self.attack().await?;
        scan.findings.iter().for_each(|it| self.note(Actor::Red, &it.id, "reported", &it.message));
        let (mut findings, mut objections) = (scan.findings.clone(), Objections::new());
        let mut proposed = self.propose(&self.tree, &scan, &objections, 1).await?;
        let single_pass = clock.elapsed().as_secs_f64();
        let mut state = self.examine(self.tree.clone(), scan.clone()).await?;
        let (mut patches, mut verification) = (Vec::new(), Vec::new());
        for round in 1..=ROUNDS {
            let sitting;
            (state, sitting) = self.arbitrate(&state, &proposed).await?;
            verify::settle(&mut findings, &proposed, &sitting);
            for (patch, ruling) in
                proposed.iter().zip(&sitting.rulings).filter(|(_, it)| it.verdict == Verdict::Rejected)
            {
                let earlier = objections.entry(patch.finding.clone().unwrap_or_default()).or_default();
                earlier.push(format!("{}\n{}", ruling.reasons.join("; "), patch.diff));
            }
            patches.append(&mut proposed);
            verification.push(sitting);
            if round < ROUNDS {
                proposed = self.propose(&state.tree, &state.scan, &objections, round + 1).await?;
            }
            if proposed.is_empty() {
                break;
            }
        }
        let remaining = state.scan.ids();
        for finding in findings.iter_mut().filter(|finding| !finding.status.is_patched()) {
            if !remaining.contains(&*finding.id) {
                finding.status = state.verdict().into();
                self.note(Actor::Arbiter, &finding.id, "closed", "the patch for another finding removes it");
            } else if finding.status == Status::Open {
                self.note(
                    Actor::Blue,
                    &finding.id,
                    "left open",
                    "no built-in rewrite is safe here, and no model gave a patch",
                );
            }
        }
        let seconds = [single_pass, clock.elapsed().as_secs_f64()];
        let record = Record {
            run_id: started.format("%Y%m%dT%H%M%S%6fZ").to_string(),
            path: self.tree.target.display().to_string(),
            model: self.model.as_ref().map(|model| model.name().to_owned()),
            scorecard: Scorecard::new(&findings, scan.dropped, &verification, key.as_deref(), seconds),
            patch_file: self.save_patch(&state.tree)?,
            decision_log: self.decisions(),
            files: scan.files,
            skipped: scan.skipped,
            started,
            findings,
            patches,
            verification,
        };
        self.publish(record, state.tree)
    }

    fn publish(&self, record: Record, fixed: Tree) -> Result<Run> {
        let file =
            self.save(&format!("runs/{}.json", record.run_id), &serde_json::to_string_pretty(&record)?)?;
        let report = self.save("REPORT.md", &report::markdown(&record))?;
        let statuses = || record.findings.iter().map(|finding| finding.status);
        let summary = Audit {
            id: record.run_id.clone(),
            started: record.started,
            path: record.path.clone(),
            files: record.files as u64,
            findings: record.findings.len() as u64,
            patched: statuses().filter(|status| status.is_patched()).count() as u64,
            verified: statuses().filter(|status| *status == Status::Fixed).count() as u64,
            record: file.display().to_string(),
        };
        self.home.store.add_audit(&summary)?;
        Ok(Run { record, summary, report, fixed })
    }
}
