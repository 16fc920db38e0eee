//! Runs of the code audit. Only their counts are stored; the rest is in each run's own file.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{Row, params};
use serde::Serialize;

use super::Store;

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    pub id: String,
    pub started: DateTime<Utc>,
    /// What was audited.
    pub path: String,
    pub files: u64,
    pub findings: u64,
    /// Findings for which the arbiter accepted a patch.
    pub patched: u64,
    /// Those of them for which every tool ran.
    pub verified: u64,
    /// The path of the run's JSON file.
    pub record: String,
}

impl Store {
    pub fn add_audit(&self, audit: &Audit) -> Result<()> {
        let Audit { id, started, path, files, findings, patched, verified, record } = audit;
        let row = params![id, started, path, files, findings, patched, verified, record];
        self.write(|db| db.execute("INSERT INTO audits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop))
    }

    /// Newest first.
    pub fn audits(&self, limit: usize) -> Result<Vec<Audit>> {
        let audit = |row: &Row| {
            let (id, started, path, files, findings, patched, verified, record) = row.try_into()?;
            Ok(Audit { id, started, path, files, findings, patched, verified, record })
        };
        self.read(|db| {
            db.prepare("SELECT * FROM audits ORDER BY rowid DESC LIMIT ?")?
                .query_map([limit], audit)?
                .collect()
        })
    }
}
