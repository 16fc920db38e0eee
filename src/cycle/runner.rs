//! Runs stages in order, one run at a time in each home, and records how each ended.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Event, Outcome, Progress, analyze, collect, implement, optimize, test};
use crate::home::Home;
use crate::input::BadInput;
use crate::store::runs::{Stage, StageRecord, Status};
use crate::{report, retention};

const LOCK: &str = "run.lock";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// One stage, or else the whole cycle and its report.
    pub only: Option<Stage>,
    pub test: test::Options,
}

impl Job {
    pub fn stage(stage: Stage) -> Self {
        Self { only: Some(stage), ..Self::default() }
    }

    pub fn name(&self) -> String {
        self.only.map_or("cycle".into(), |stage| stage.to_string())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub run: i64,
    pub status: Status,
    pub stages: Vec<StageRecord>,
    /// The Markdown report of a whole cycle.
    pub report: Option<PathBuf>,
}

/// A failed stage does not stop the later ones, which work on what is stored. Bad input does.
pub async fn run(home: Arc<Home>, job: &Job, progress: Progress) -> Result<Summary> {
    let mut run = Running::start(&home, job)?;
    retention::sweep(&home)?;
    let context = Context { home: home.clone(), run: run.id, progress };
    let mut stages = Vec::new();
    for stage in Stage::ALL.into_iter().filter(|stage| job.only.is_none_or(|only| only == *stage)) {
        context.progress.send(Event::Started(stage));
        let started = Instant::now();
        let outcome = match stage {
            Stage::Collect => collect::run(&context).await,
            Stage::Analyze => analyze::run(&context).await,
            Stage::Implement => implement::run(&context).await,
            Stage::Test => test::run(&context, &job.test).await,
            Stage::Optimize => optimize::run(&context).await,
        };
        let Outcome { status, summary, detail } = match outcome {
            Ok(outcome) => outcome,
            Err(error) if BadInput::is_cause_of(&error) => {
                run.status = Status::Failed;
                return Err(error);
            }
            Err(error) => {
                Outcome { status: Status::Failed, summary: format!("{error:#}"), detail: json!({}) }
            }
        };
        let seconds = started.elapsed().as_secs_f64();
        let record =
            StageRecord { run: run.id, stage, status, summary, detail, finished: Utc::now(), seconds };
        home.store.record_stage(&record)?;
        context.progress.send(Event::Finished(record.clone()));
        stages.push(record);
    }
    let status = stages.iter().map(|record| record.status).max().unwrap_or(Status::Ok);
    run.status = status;
    drop(run);
    let report = job.only.is_none().then(|| report::write(&home)).transpose()?;
    Ok(Summary { run: context.run, status, stages, report })
}

/// Whether some process is running a job on this home.
pub fn is_running(home: &Home) -> Result<bool> {
    Ok(matches!(home.lock_file(LOCK)?.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Holds the home's run lock, and closes the run's record however it ends.
struct Running<'a> {
    home: &'a Home,
    id: i64,
    status: Status,
    _lock: File,
}

impl<'a> Running<'a> {
    fn start(home: &'a Home, job: &Job) -> Result<Self> {
        if is_running(home)? {
            bail!("another run is in progress in {}; try again when it has ended", home.path().display());
        }
        let lock = home.lock_file(LOCK)?;
        lock.lock()?;
        Ok(Self { home, id: home.store.start_run(&job.name())?, status: Status::Interrupted, _lock: lock })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.home.store.finish_run(self.id, self.status) {
            tracing::error!("the end of run {} was not recorded: {error:#}", self.id);
        }
    }
}
