//! `cycle` and the commands for its stages.

use std::time::Duration;

use anyhow::Result;
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::output::{line, note, plain};
use super::{App, Exit, test};
use crate::cycle::{self, Event, Job, Progress, Summary};
use crate::daemon;
use crate::store::runs::{StageRecord, Status};

pub async fn run(app: &App, job: Job) -> Result<Exit> {
    if job.only.is_none() {
        test::announce(app, &job.test)?;
    }
    show(app, &execute(app, job).await?)
}

/// Runs the job with progress on standard error: through the daemon, if one runs on this home.
pub async fn execute(app: &App, job: Job) -> Result<Summary> {
    let bar = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {prefix:<9} {wide_msg}")?);
    bar.enable_steady_tick(Duration::from_millis(100));
    let shown = bar.clone();
    let progress = Progress::new(move |event| display(&shown, event));
    let summary = match daemon::Client::connect(&app.home).await? {
        Some(daemon) => daemon.run(job, progress).await,
        None => cycle::run(app.home.clone(), &job, progress).await,
    };
    bar.finish_and_clear();
    summary
}

pub fn show(app: &App, summary: &Summary) -> Result<Exit> {
    let mut document = json!(summary);
    if let [only] = &summary.stages[..] {
        document =
            json!({"run": only.run, "stage": only.stage, "status": only.status, "summary": only.summary});
        for (key, value) in only.detail.as_object().into_iter().flatten() {
            document[key] = value.clone();
        }
    }
    app.show(&document, || {
        let report = summary.report.iter().map(|path| format!("\nReport: {}", path.display()));
        summary.stages.iter().map(describe).chain(report).collect::<Vec<_>>().join("\n")
    })?;
    Ok(if summary.status == Status::Failed { Exit::Failed } else { Exit::Done })
}

pub fn describe(record: &StageRecord) -> String {
    let status = style(format!("{:<8}", record.status.to_string()));
    let status = match record.status {
        Status::Ok => status.green(),
        Status::Failed => status.red(),
        _ => status.yellow(),
    };
    format!("{:<9}  {status}  {}", record.stage.to_string(), plain(&record.summary))
}

fn display(bar: &ProgressBar, event: Event) {
    match event {
        Event::Started(stage) if bar.is_hidden() => note(format_args!("{stage}...")),
        Event::Started(stage) => {
            bar.set_prefix(stage.to_string());
            bar.set_message("");
        }
        Event::Step { what, total: 0, .. } => bar.set_message(line(&what, 80)),
        Event::Step { what, done, total } => bar.set_message(format!("{done}/{total} {}", line(&what, 80))),
        Event::Finished(record) => {
            bar.println(format!("  {:<9} {:.1} s", record.stage.to_string(), record.seconds))
        }
    }
}
