//! The loop against a single pass, which reports every claim and applies every first patch unchecked.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::verify::{Verdict, Verification};
use crate::input::{BadInput, read_text};
use crate::report::text::percent;

/// A known flaw, from an answer key.
#[derive(Debug, Deserialize)]
pub struct Answer {
    file: String,
    line: usize,
    cwe: u32,
}

pub fn read_key(path: &Path) -> Result<Vec<Answer>, BadInput> {
    serde_json::from_str(&read_text(path)?).map_err(|error| BadInput(format!("{}: {error}", path.display())))
}

#[derive(Clone, Debug, Serialize)]
pub struct Score {
    pub confirmed_findings: i64,
    pub false_positives: i64,
    pub fixes_applied: i64,
    /// The share of the applied fixes that every tool confirms. None without a fix.
    pub verification_pass_rate: Option<f64>,
    pub seconds_to_fix: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scorecard {
    /// What confirms a finding.
    pub confirmed_by: &'static str,
    pub single_pass: Score,
    #[serde(rename = "loop")]
    pub looped: Score,
    /// The loop's figures less the single pass's.
    pub difference: Score,
    /// Of the patches that either applies, the share that both do.
    pub overlap: Option<f64>,
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Scorecard {
    pub const COLUMNS: [&str; 4] = ["", "Single pass", "Loop", "Difference"];

    /// `seconds` are those until the first patches existed, and until the last sitting ended.
    pub fn new(
        findings: &[Finding],
        dropped: usize,
        sittings: &[Verification],
        key: Option<&[Answer]>,
        seconds: [f64; 2],
    ) -> Self {
        let bandit =
            sittings.iter().take(1).flat_map(|first| &first.before).filter(|check| check.tool == "bandit");
        let flagged: BTreeSet<_> =
            bandit.flat_map(|check| &check.failures).map(|it| (&it.file, it.line)).collect();
        let known: BTreeSet<_> = key.into_iter().flatten().map(|it| (&it.file, it.line, it.cwe)).collect();
        let is_confirmed = |it: &&Finding| {
            let mut lines = it.path.iter().map(|step| (&step.file, step.line)).chain([(&it.file, it.line)]);
            match key {
                Some(_) => known.contains(&(&it.file, it.line, it.cwe)),
                None => lines.any(|(file, line)| flagged.contains(&(file, Some(line as u64)))),
            }
        };
        let confirmed = findings.iter().filter(is_confirmed).count() as i64;
        let refuted = if key.is_some() { findings.len() as i64 - confirmed } else { 0 };
        let first: Vec<_> = sittings.iter().take(1).flat_map(|sitting| &sitting.rulings).collect();
        let kept: Vec<_> = sittings
            .iter()
            .flat_map(|sitting| &sitting.rulings)
            .filter(|it| it.verdict != Verdict::Rejected)
            .collect();
        let [single_pass, looped] = [(&first, dropped as i64, seconds[0]), (&kept, 0, seconds[1])].map(
            |(rulings, unchecked, seconds)| Score {
                confirmed_findings: confirmed,
                false_positives: refuted + unchecked,
                fixes_applied: rulings.len() as i64,
                verification_pass_rate: share(
                    rulings.iter().filter(|it| it.verdict == Verdict::Verified).count(),
                    rulings.len(),
                ),
                seconds_to_fix: seconds,
            },
        );
        let difference = Score {
            confirmed_findings: looped.confirmed_findings - single_pass.confirmed_findings,
            false_positives: looped.false_positives - single_pass.false_positives,
            fixes_applied: looped.fixes_applied - single_pass.fixes_applied,
            verification_pass_rate: looped
                .verification_pass_rate
                .zip(single_pass.verification_pass_rate)
                .map(|(a, b)| a - b),
            seconds_to_fix: looped.seconds_to_fix - single_pass.seconds_to_fix,
        };
        let [first, kept] =
            [first, kept].map(|rulings| rulings.iter().map(|it| &it.patch).collect::<BTreeSet<_>>());
        let overlap = share(first.intersection(&kept).count(), first.union(&kept).count());
        Scorecard {
            confirmed_by: if key.is_some() { "the answer key" } else { "bandit" },
            single_pass,
            looped,
            difference,
            overlap,
        }
    }

    /// Each measure with its figure for the single pass, the loop and their difference.
    pub fn rows(&self) -> [[String; 4]; 6] {
        let row = |name: &str, cell: &dyn Fn(&Score) -> String| {
            [name.into(), cell(&self.single_pass), cell(&self.looped), cell(&self.difference)]
        };
        [
            row(&format!("Findings confirmed by {}", self.confirmed_by), &|it| {
                it.confirmed_findings.to_string()
            }),
            row("False positives", &|it| it.false_positives.to_string()),
            row("Fixes applied", &|it| it.fixes_applied.to_string()),
            row("Verification pass rate", &|it| percent(it.verification_pass_rate)),
            row("Time to fix", &|it| format!("{:.2} s", it.seconds_to_fix)),
            ["Overlap of patches".into(), String::new(), percent(self.overlap), String::new()],
        ]
    }
}
