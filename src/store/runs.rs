//! Runs of the cycle, their stages, and how far the daemon's schedule has come.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Json, Store, named};

/// The job of a scheduled audit.
pub const AUDIT: &str = "audit";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Collect,
    Analyze,
    Implement,
    Test,
    Optimize,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Collect, Self::Analyze, Self::Implement, Self::Test, Self::Optimize];
}

/// A run takes the worst status of its stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Ok,
    /// Done, but part of its input was out of reach.
    Degraded,
    Failed,
    Interrupted,
}

named!(Stage, Status);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: i64,
    /// `cycle`, the name of one stage, or [`AUDIT`].
    pub job: String,
    pub status: Status,
    pub started: DateTime<Utc>,
    pub finished: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageRecord {
    pub run: i64,
    pub stage: Stage,
    pub status: Status,
    /// One line for people.
    pub summary: String,
    /// The stage's own figures.
    pub detail: Value,
    pub finished: DateTime<Utc>,
    pub seconds: f64,
}

impl Store {
    /// Call with the run lock held: whatever else is still marked as running was killed.
    pub fn start_run(&self, job: &str) -> Result<i64> {
        self.write(|db| {
            db.execute(
                "UPDATE runs SET status = ? WHERE status = ?",
                [Status::Interrupted, Status::Running],
            )?;
            let new = params![job, Status::Running, Utc::now()];
            db.execute("INSERT INTO runs (job, status, started) VALUES (?, ?, ?)", new)?;
            Ok(db.last_insert_rowid())
        })
    }

    pub fn finish_run(&self, id: i64, status: Status) -> Result<()> {
        let update = "UPDATE runs SET status = ?, finished = ? WHERE id = ?";
        self.write(|db| db.execute(update, params![status, Utc::now(), id]).map(drop))
    }

    pub fn record_audit_run(&self, status: Status, started: DateTime<Utc>) -> Result<()> {
        let insert = "INSERT INTO runs (job, status, started, finished) VALUES (?, ?, ?, ?)";
        self.write(|db| db.execute(insert, params![AUDIT, status, started, Utc::now()]).map(drop))
    }

    pub fn latest_audit_run(&self) -> Result<Option<Run>> {
        let query = "SELECT * FROM runs WHERE job = ? ORDER BY id DESC";
        self.read(|db| db.query_row(query, [AUDIT], run).optional())
    }

    /// Newest first.
    pub fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        self.read(|db| {
            db.prepare("SELECT * FROM runs ORDER BY id DESC LIMIT ?")?.query_map([limit], run)?.collect()
        })
    }

    /// In place of the stage's earlier record.
    pub fn record_stage(&self, record: &StageRecord) -> Result<()> {
        let StageRecord { run, stage, status, summary, detail, finished, seconds } = record;
        let values = params![run, stage, status, summary, Json(detail), finished, seconds];
        self.write(|db| db.execute("REPLACE INTO stages VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop))
    }

    /// The latest record of each stage that has ever run, in the cycle's order.
    pub fn latest_stages(&self) -> Result<Vec<StageRecord>> {
        self.read(|db| {
            let mut latest = db.prepare_cached("SELECT * FROM stages WHERE stage = ?")?;
            Stage::ALL
                .iter()
                .filter_map(|stage| latest.query_row([stage], stage_record).optional().transpose())
                .collect()
        })
    }

    pub fn scheduled_until(&self, job: &str) -> Result<Option<DateTime<Utc>>> {
        self.read(|db| {
            db.query_row("SELECT until FROM schedule WHERE job = ?", [job], |row| row.get(0)).optional()
        })
    }

    pub fn set_scheduled_until(&self, job: &str, time: DateTime<Utc>) -> Result<()> {
        self.write(|db| db.execute("REPLACE INTO schedule VALUES (?, ?)", params![job, time]).map(drop))
    }
}

fn run(row: &Row) -> rusqlite::Result<Run> {
    Ok(Run {
        id: row.get(0)?,
        job: row.get(1)?,
        status: row.get(2)?,
        started: row.get(3)?,
        finished: row.get(4)?,
    })
}

fn stage_record(row: &Row) -> rusqlite::Result<StageRecord> {
    Ok(StageRecord {
        run: row.get(0)?,
        stage: row.get(1)?,
        status: row.get(2)?,
        summary: row.get(3)?,
        detail: row.get::<_, Json<Value>>(4)?.0,
        finished: row.get(5)?,
        seconds: row.get(6)?,
    })
}
