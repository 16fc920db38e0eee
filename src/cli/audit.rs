use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use console::style;
use serde::Serialize;

use super::output::{self, line, table};
use super::{App, Exit};
use crate::audit::finding::{Finding, Severity, Status};
use crate::audit::fix::patch;
use crate::audit::scan::Scan;
use crate::audit::scorecard::Scorecard;
use crate::audit::tree::{Skipped, Tree};
use crate::audit::verify::{Verdict, Verification};
use crate::audit::{Auditor, Options, sarif};
use crate::report::text::plain;

const EXAMPLES: &str = "\
Examples:
  redan audit scan src/                       Findings, each with its path from source to sink
  redan audit scan src/ --format sarif        For code scanning in CI
  redan audit fix .                           Write a patch file
  redan audit verify . --patch fix.patch      Judge a patch with ruff, bandit and pytest
  redan audit run . --on-host --autofix       The whole loop, and apply what was accepted";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find flaws. Exits 1 if there are any
    Scan {
        #[command(flatten)]
        code: Code,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Write a patch file. Exits 1 if a finding has no patch
    Fix {
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        writing: Writing,
    },
    /// Judge a patch on a copy of the code. Exits 1 if it is rejected
    Verify {
        #[command(flatten)]
        code: Code,
        /// A unified diff [default: the last that `fix` or `run` wrote, or else new fixes]
        #[arg(long, value_name = "FILE")]
        patch: Option<PathBuf>,
        #[command(flatten)]
        testing: Testing,
    },
    /// Scan, fix and verify in a loop, and write a report. Exits 1 if a finding has no verified fix
    Run {
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        writing: Writing,
        #[command(flatten)]
        testing: Testing,
        /// A JSON list of the known flaws, each with file, line and cwe, for the scorecard
        #[arg(long, value_name = "FILE")]
        answer_key: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Code {
    /// A folder of Python code, or one file
    path: PathBuf,
    /// A file of further sources, sinks and sanitisers
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct Writing {
    /// Change the audited files too
    #[arg(long)]
    autofix: bool,
    /// Where to write the patch, the record and the report [default: a folder in the home]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Testing {
    /// Run the audited code's tests on this machine, with no container around them
    #[arg(long)]
    on_host: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

/// A command's answer, with the files that `--autofix` changed.
#[derive(Serialize)]
struct Applied<'a, T> {
    #[serde(flatten)]
    answer: &'a T,
    changed_files: Vec<String>,
}

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    let open = |code: Code, on_host, out| {
        Auditor::new(&app.home, &code.path, Options { rules: code.rules, on_host, out })
    };
    let is_clear = match args.command {
        Command::Scan { code, format } => {
            let auditor = open(code, false, None)?;
            let scan = auditor.attack().await?;
            match format {
                Format::Text => app.show(&scan, || scan_text(&scan, &auditor.tree))?,
                Format::Json => output::print(serde_json::to_string_pretty(&scan)?)?,
                Format::Sarif => {
                    output::print(serde_json::to_string_pretty(&sarif::document(&scan, &auditor.tree))?)?
                }
            }
            scan.findings.is_empty()
        }
        Command::Fix { code, writing } => {
            let auditor = open(code, false, writing.out)?;
            let fixes = auditor.fix().await?;
            let applied = apply(&fixes, writing.autofix, &auditor.tree, &fixes.fixed)?;
            let patches: HashMap<_, _> =
                fixes.patches.iter().filter_map(|it| Some((it.finding.as_ref()?, it))).collect();
            let patch_of = |finding: &Finding| patches.get(&finding.id);
            app.show(&applied, || {
                let diffs: String = fixes.patches.iter().map(|patch| plain(&patch.diff)).collect();
                let outcome = |it: &Finding| {
                    patch_of(it).map_or(format!("No patch. {}", it.fix_plan), |patch| patch.rationale.clone())
                };
                let total = format!(
                    "{} of {} findings have a patch, not yet verified.\n",
                    fixes.patches.len(),
                    fixes.findings.len()
                );
                sections([
                    diffs,
                    findings_table(&fixes.findings, outcome),
                    skipped_text(&fixes.skipped),
                    total + &patch_text(fixes.patch_file.as_deref(), &applied.changed_files),
                ])
            })?;
            fixes.findings.iter().all(|finding| patch_of(finding).is_some())
        }
        Command::Verify { code, patch, testing } => {
            let verified = open(code, testing.on_host, None)?.verify(patch.as_deref()).await?;
            let sitting = &verified.verification;
            app.show(&verified, || {
                let rulings =
                    table(["", ""], sitting.rulings.iter().map(|it| [it.patch.clone(), it.to_string()]));
                let rulings =
                    if rulings.is_empty() { "There is no patch to verify.\n".into() } else { rulings };
                sections([
                    table(Verification::COLUMNS, Verification::rows(std::slice::from_ref(sitting))),
                    findings_table(&verified.findings, |it| it.status.to_string()),
                    rulings,
                ])
            })?;
            sitting.rulings.iter().all(|ruling| ruling.verdict != Verdict::Rejected)
        }
        Command::Run { code, writing, testing, answer_key } => {
            let auditor = open(code, testing.on_host, writing.out)?;
            let run = auditor.run(answer_key.as_deref()).await?;
            let (record, summary) = (&run.record, &run.summary);
            let applied = apply(record, writing.autofix, &auditor.tree, &run.fixed)?;
            app.show(&applied, || {
                let total = format!(
                    "{} of {} findings fixed; {} more have a patch that not every tool has checked.\n",
                    summary.verified,
                    summary.findings,
                    summary.patched - summary.verified
                );
                let files = plain(&format!("Report: {}\nRecord: {}\n", run.report.display(), summary.record));
                sections([
                    findings_table(&record.findings, |it| it.status.to_string()),
                    skipped_text(&record.skipped),
                    table(Verification::COLUMNS, Verification::rows(&record.verification)),
                    table(Scorecard::COLUMNS, record.scorecard.rows()),
                    total + &files + &patch_text(record.patch_file.as_deref(), &applied.changed_files),
                ])
            })?;
            record.findings.iter().all(|finding| finding.status == Status::Fixed)
        }
    };
    Ok(if is_clear { Exit::Done } else { Exit::Negative })
}

fn apply<'a, T>(answer: &'a T, autofix: bool, before: &Tree, after: &Tree) -> Result<Applied<'a, T>> {
    Ok(Applied {
        answer,
        changed_files: if autofix { patch::write_back(before, after)? } else { Vec::new() },
    })
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn patch_text(file: Option<&Path>, changed: &[String]) -> String {
    plain(&match (file, changed) {
        (None, _) => String::new(),
        (Some(file), []) => {
            format!("Patch:  {}\nThe code is unchanged: apply the patch, or pass --autofix.", file.display())
        }
        (Some(file), _) => format!("Patch:  {}\nChanged {}.", file.display(), changed.join(", ")),
    })
}

fn findings_table(findings: &[Finding], outcome: impl Fn(&Finding) -> String) -> String {
    table(
        [""; 3],
        findings.iter().map(|it| [format!("{}:{}", it.file, it.line), it.title.clone(), outcome(it)]),
    )
}

fn skipped_text(skipped: &[Skipped]) -> String {
    skipped.iter().map(|it| format!("Skipped {}: {}\n", line(&it.file, 200), line(&it.reason, 200))).collect()
}

fn scan_text(scan: &Scan, tree: &Tree) -> String {
    let mut total = format!("{} in {}", counted(scan.findings.len(), "finding"), counted(scan.files, "file"));
    if scan.suppressed > 0 {
        total += &format!("; {} more under # nosec", scan.suppressed);
    }
    sections(
        scan.findings
            .iter()
            .map(|finding| frame(scan, tree, finding))
            .chain([skipped_text(&scan.skipped), total + "."]),
    )
}

/// A finding with its code, in the manner of a compiler's message.
fn frame(scan: &Scan, tree: &Tree, finding: &Finding) -> String {
    const WIDEST_LINE: usize = 160;
    let Finding { severity, title, cwe, id, column, impact, fix_plan, verify, .. } = finding;
    let colour = if *severity >= Severity::High { style(severity).red() } else { style(severity).yellow() };
    let mut text = format!("{} {} (CWE-{cwe})  {id}\n", colour.bold(), style(title).bold());
    text += &format!("    --> {}:{}:{column}\n", line(&finding.file, 200), finding.line);
    let (first, last) = (finding.line.saturating_sub(1).max(1), finding.end_line.min(finding.line + 4));
    let code = tree.get(&finding.file).map_or("", |source| &source.text[source.lines(first, last + 1)]);
    for (code, number) in scan.masked(&finding.file, code.trim_start_matches('\u{feff}')).lines().zip(first..)
    {
        let marker = if (finding.line..=last).contains(&number) { ">" } else { " " };
        let code = plain(&code[..code.floor_char_boundary(WIDEST_LINE)]).replace('\t', "    ");
        text += format!("{}{number:>4} | {code}", style(marker).red()).trim_end();
        text += "\n";
    }
    text += &format!("  {}. {impact}\n", line(&finding.message, 400));
    for step in &finding.path {
        text +=
            &format!("    {}:{}  {}\n", line(&step.file, 200), step.line, style(line(&step.note, 200)).dim());
    }
    text + &format!("  Fix: {fix_plan}\n  Verify: {verify}\n")
}
