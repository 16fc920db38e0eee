//! What is remembered of each source between runs: where reading stopped, and how healthy it is.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Json, Store, named};
use crate::config::collect::Sources;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Never asked.
    #[default]
    Unknown,
    /// It had new items.
    Ok,
    /// It is up to date, and had nothing new.
    Unchanged,
    /// It answers, but with old news.
    Stale,
    Failing,
    /// Out of reach under `--offline`.
    Skipped,
}

named!(Health);

/// What a server said identifies a page, to ask whether it has changed since.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Validators {
    pub etag: Option<String>,
    pub modified: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceState {
    pub name: String,
    /// A hash of the source's settings. What is remembered holds only while they do.
    pub settings: String,
    pub health: Health,
    pub detail: String,
    pub checked: Option<DateTime<Utc>>,
    pub succeeded: Option<DateTime<Utc>>,
    /// In a row.
    pub failures: u32,
    /// The server asked to be left alone until then.
    pub wait_until: Option<DateTime<Utc>>,
    /// The date of the newest item of any complete reading.
    pub cursor: Option<DateTime<Utc>>,
    pub validators: Validators,
}

impl Store {
    pub fn source_state(&self, name: &str) -> Result<SourceState> {
        let query = "SELECT state FROM sources WHERE name = ?";
        let state = self.read(|db| db.query_row(query, [name], |row| row.get(0)).optional())?;
        Ok(state
            .map_or_else(|| SourceState { name: name.into(), ..SourceState::default() }, |Json(state)| state))
    }

    pub fn source_states(&self, configured: &Sources) -> Result<Vec<SourceState>> {
        configured.sources.iter().map(|source| self.source_state(&source.name)).collect()
    }

    /// Call once the items are stored, or a crash in between would hide them behind the validators.
    pub fn record_source(&self, state: &SourceState) -> Result<()> {
        self.write(|db| {
            db.execute("REPLACE INTO sources VALUES (?, ?)", params![state.name, Json(state)]).map(drop)
        })
    }
}
