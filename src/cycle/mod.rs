//! The cycle: collect threats, analyse them, build layers, test them, and optimise the pipeline.

pub mod analyze;
mod cases;
pub mod collect;
pub mod implement;
pub mod optimize;
mod runner;
pub mod test;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::runner::{Job, Summary, is_running, run};
use crate::home::Home;
use crate::store::runs::{Stage, StageRecord, Status};

/// What a stage works with. A run has its own threads, so a stage may block. It is stopped by
/// being dropped, so a long stage should await now and then.
pub struct Context {
    pub home: Arc<Home>,
    pub run: i64,
    pub progress: Progress,
}

/// How a stage ended. One that returns an error is recorded as failed.
pub struct Outcome {
    pub status: Status,
    /// One line for people.
    pub summary: String,
    /// An object, whose keys `--json` prints.
    pub detail: Value,
}

impl Outcome {
    pub fn ok(summary: impl Into<String>, detail: impl Serialize) -> Self {
        let detail = serde_json::to_value(detail).expect("a stage's figures are plain data");
        Self { status: Status::Ok, summary: summary.into(), detail }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Started(Stage),
    Step { what: String, done: u64, total: u64 },
    Finished(StageRecord),
}

/// Tells whoever asked for a run how it is going.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(Event) + Send + Sync>);

impl Progress {
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub fn silent() -> Self {
        Self::new(drop)
    }

    /// A `total` of zero means that it is not known.
    pub fn step(&self, what: impl Into<String>, done: usize, total: usize) {
        self.send(Event::Step { what: what.into(), done: done as u64, total: total as u64 });
    }

    pub fn send(&self, event: Event) {
        self.0(event);
    }
}
