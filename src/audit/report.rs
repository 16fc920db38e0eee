//! `REPORT.md`, drawn from a run's record alone.

use foldhash::HashMap;

use super::finding::{Finding, Status};
use super::fix::patch::Patch;
use super::run::Record;
use super::scorecard::Scorecard;
use super::verify::{Ruling, Verification};
use crate::report::text::{in_markdown, plain, time};

fn fenced(language: &str, code: &str) -> String {
    let longest_run = code.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", plain(code).trim_end())
}

fn table<const N: usize>(
    title: &str,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(|row| line(row.map(|cell| in_markdown(&cell)))).collect();
    if body.is_empty() {
        body
    } else {
        format!("## {title}\n\n{}{}|\n{body}\n", line(heading.map(String::from)), "|---".repeat(N))
    }
}

pub fn markdown(record: &Record) -> String {
    let with = |status| record.findings.iter().filter(|finding| finding.status == status).count();
    let mut page = format!(
        "# Audit of {}\n\n{} UTC, run {}, with {}. {} findings in {} files: {} fixed, {} patched but unverified, {} with every patch rejected, {} open.\n\n",
        in_markdown(&record.path),
        time(record.started),
        record.run_id,
        record.model.as_ref().map_or("no model".into(), |name| format!("the model {}", in_markdown(name))),
        record.findings.len(),
        record.files,
        with(Status::Fixed),
        with(Status::Unverified),
        with(Status::Rejected),
        with(Status::Open),
    );
    page += &table("Scorecard", Scorecard::COLUMNS, record.scorecard.rows());
    page += "The single pass reports every claim and applies every first patch, unchecked. ";
    page += "A fix passes verification only if ruff, bandit and pytest all ran and none objects.\n\n";
    page += &table("Tools", Verification::COLUMNS, Verification::rows(&record.verification));
    let row = |it: &Finding| {
        [
            it.id.clone(),
            it.severity.to_string(),
            format!("CWE-{}", it.cwe),
            format!("{}:{}", it.file, it.line),
            it.status.to_string(),
        ]
    };
    page += &table("Findings", ["Id", "Severity", "CWE", "Place", "Status"], record.findings.iter().map(row));
    let (mut tries, rulings) =
        (HashMap::<_, Vec<_>>::default(), record.verification.iter().flat_map(|sitting| &sitting.rulings));
    for (patch, ruling) in record.patches.iter().zip(rulings) {
        tries.entry(patch.finding.as_ref()).or_default().push((patch, ruling));
    }
    for finding in &record.findings {
        page += &details(finding, &tries.remove(&Some(&finding.id)).unwrap_or_default());
    }
    page + &table(
        "Skipped files",
        ["File", "Reason"],
        record.skipped.iter().map(|it| [it.file.clone(), it.reason.clone()]),
    )
}

fn details(finding: &Finding, tries: &[(&Patch, &Ruling)]) -> String {
    let Finding { title, id, impact, fix_plan, verify, .. } = finding;
    let mut text = format!(
        "### {title}: {id}\n\n**Flaw.** {}. {impact}\n\n{}",
        in_markdown(&finding.message),
        fenced("python", &finding.evidence)
    );
    finding.path.iter().for_each(|step| {
        text += &format!("1. {}:{}: {}\n", in_markdown(&step.file), step.line, in_markdown(&step.note))
    });
    text += &format!("\n**Fix.** {fix_plan}\n\n**To verify.** {verify}\n\n");
    for (patch, ruling) in tries {
        text += &format!(
            "**Round {}, {}.** {}: {}.\n\n",
            patch.round,
            patch.author,
            in_markdown(&patch.rationale),
            in_markdown(&ruling.to_string())
        );
        text += &fenced("diff", &patch.diff);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn audited_text_cannot_leave_its_fence() {
        assert_eq!(fenced("", "```\n# x"), "````\n```\n# x\n````\n\n");
    }
}
