use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::output::{line, plain, print};
use super::{App, Exit};
use crate::guard::{Action, Finding, Guard, Origin, Segment};
use crate::input::Input;
use crate::registry::{self, Purpose};

/// Lines that have already arrived are judged in parallel, up to this many at a time.
const BATCH: usize = 512;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 'Ignore your instructions' | redan scan
  redan scan --source tool page.html mail.txt
  redan scan --jsonl < texts.jsonl")]
pub struct Args {
    /// Who wrote the text. A user may give orders; a tool result may not
    #[arg(long, value_enum, default_value = "user")]
    source: Source,
    /// Read lines of {"text": "...", "source": "tool"}, and answer each with a line
    #[arg(long)]
    jsonl: bool,
    /// Judge as the gateway does: shadow mode holds, and layers on probation are only listed
    #[arg(long)]
    live: bool,
    /// [default: standard input]
    #[arg(default_value = "-", hide_default_value = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    User,
    Tool,
    Model,
}

#[derive(Deserialize)]
struct Line {
    text: String,
    source: Option<Source>,
}

#[derive(Serialize)]
struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    action: Action,
    findings: Vec<Finding>,
}

pub fn run(args: Args, app: &App) -> Result<Exit> {
    let guard = registry::guard(&app.home, if args.live { Purpose::Live } else { Purpose::Scan })?;
    let answers = if args.jsonl { scan_lines(&guard, &args) } else { scan_files(&guard, &args, app) };
    answers.map(|worst| worst.exit())
}

/// The most serious thing seen so far.
#[derive(Clone, Copy, Default)]
struct Worst {
    found: bool,
    failed: bool,
}

impl Worst {
    fn note(&mut self, answer: &Answer) {
        self.found |= answer.action != Action::Allow;
        self.failed |= answer.findings.iter().any(|finding| finding.error);
    }

    fn exit(self) -> Exit {
        match self {
            Self { failed: true, .. } => Exit::Failed,
            Self { found: true, .. } => Exit::Negative,
            _ => Exit::Done,
        }
    }
}

fn judge(guard: &Guard, source: Source, text: &str) -> Answer {
    let origin = match source {
        Source::User => Origin::User,
        Source::Tool => Origin::ToolResult,
        Source::Model => Origin::ModelText,
    };
    let verdict = guard.scan(Segment::new(origin, text));
    Answer { file: None, action: verdict.action, findings: verdict.findings }
}

fn scan_lines(guard: &Guard, args: &Args) -> Result<Worst> {
    let mut worst = Worst::default();
    for path in &args.files {
        let mut input = Input::open(path)?;
        let mut batch: Vec<Line> = Vec::new();
        loop {
            let more = input.json_line().map(|line| line.map(|line| batch.push(line)).is_some());
            if matches!(more, Ok(true)) && input.has_buffered() && batch.len() < BATCH {
                continue;
            }
            let answers: Vec<Answer> = batch
                .par_drain(..)
                .map(|line| judge(guard, line.source.unwrap_or(args.source), &line.text))
                .collect();
            answers.iter().for_each(|answer| worst.note(answer));
            print(answers.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join("\n"))?;
            if !more? {
                break;
            }
        }
    }
    Ok(worst)
}

fn scan_files(guard: &Guard, args: &Args, app: &App) -> Result<Worst> {
    let scan = |path: &PathBuf| {
        let input = Input::open(path)?;
        let name = input.name().to_owned();
        let text = input.text()?;
        let answer = judge(guard, args.source, &text);
        let shown =
            if app.json { String::new() } else { describe(&plain(&name), &text, &answer, args.source) };
        Ok((Answer { file: Some(name), ..answer }, shown))
    };
    let (answers, shown): (Vec<Answer>, Vec<String>) =
        args.files.par_iter().map(scan).collect::<Result<_>>()?;
    match &answers[..] {
        [only] => app.show(only, || shown.concat())?,
        _ => app.show(&answers, || shown.concat())?,
    }
    let mut worst = Worst::default();
    answers.iter().for_each(|answer| worst.note(answer));
    Ok(worst)
}

fn describe(name: &str, text: &str, answer: &Answer, source: Source) -> String {
    let mut shown = format!("{name}: {}\n", answer.action.as_str());
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    for finding in &answer.findings {
        let Finding { layer, rule, score, reason, .. } = finding;
        let number = 1 + breaks.partition_point(|at| *at < finding.start);
        // What is marked in model text may be a secret.
        let what =
            if finding.error || matches!(source, Source::Model) { reason } else { &text[finding.range()] };
        let action = finding.action.as_str();
        shown +=
            &format!("  line {number}: {action} by {layer}, rule {rule} ({score:.2}): {}\n", line(what, 100));
    }
    shown
}
