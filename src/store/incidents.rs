//! What live traffic leaves behind: incidents, the exceptions made from them, and counts per layer.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{Json, Store};
use crate::guard::{Finding, Origin};

/// A finding on live traffic, with secrets masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// `chat`, `responses`, `messages`, `guard` or `mcp`.
    pub route: String,
    /// The segment's place in the conversation, from 0.
    pub segment: usize,
    pub origin: Origin,
    pub tool: String,
    #[serde(flatten)]
    pub finding: Finding,
    /// The start of the marked text. Empty for model text and tool calls, where it may be the secret itself.
    pub excerpt: String,
}

impl Sighting {
    /// Equal for sightings of the same incident.
    pub fn identity(&self) -> String {
        let Finding { layer, version, rule, fingerprint, action, enforced, .. } = &self.finding;
        format!("{layer} {version} {rule} {fingerprint} {} {enforced}", action.as_str())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub id: i64,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    /// How many requests held it.
    pub count: u64,
    /// As first seen.
    #[serde(flatten)]
    pub sighting: Sighting,
}

/// Lets one rule pass one exact text from one origin and tool.
#[derive(Clone, Debug, Serialize)]
pub struct Exception {
    pub id: i64,
    pub fingerprint: String,
    pub layer: String,
    pub rule: String,
    pub incident: i64,
    pub note: String,
    pub created: DateTime<Utc>,
}

/// Live requests that one version of a layer has seen, and those on which it found something or failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveCount {
    pub layer: String,
    pub version: u32,
    pub seen: u64,
    pub fired: u64,
}

impl Store {
    pub fn has_incident(&self, identity: &str) -> Result<bool> {
        self.read(|db| db.prepare_cached("SELECT 1 FROM incidents WHERE identity = ?")?.exists([identity]))
    }

    /// Adds incidents that were just seen, each with how often.
    pub fn add_incidents(&self, sightings: &[(Sighting, u64)]) -> Result<()> {
        self.write(|db| {
            sightings
                .iter()
                .try_for_each(|(sighting, count)| add_incident(db, sighting, *count, [Utc::now(); 2]))
        })
    }

    /// Keeps the `most` most recent incidents, as far as they were seen within `age`.
    pub fn prune_incidents(&self, most: u32, age: Duration) -> Result<()> {
        let oldest = chrono::TimeDelta::from_std(age).ok().and_then(|age| Utc::now().checked_sub_signed(age));
        let prune = "DELETE FROM incidents WHERE last_seen < ?
                     OR id IN (SELECT id FROM incidents ORDER BY last_seen DESC, id DESC LIMIT -1 OFFSET ?)";
        self.write(|db| db.execute(prune, params![oldest, most]).map(drop))
    }

    /// Most recent first, of one layer or of all.
    pub fn incidents(&self, layer: Option<&str>, limit: usize) -> Result<Vec<Incident>> {
        let query = "SELECT * FROM incidents WHERE ?1 IS NULL OR sighting ->> 'layer' = ?1
                     ORDER BY last_seen DESC, id DESC LIMIT ?2";
        self.read(|db| db.prepare(query)?.query_map(params![layer, limit], incident)?.collect())
    }

    pub fn incident(&self, id: i64) -> Result<Option<Incident>> {
        self.read(|db| db.query_row("SELECT * FROM incidents WHERE id = ?", [id], incident).optional())
    }

    /// Returns the exception for this incident, which may have been made before.
    pub fn add_exception(&self, incident: &Incident, note: &str) -> Result<Exception> {
        let Finding { fingerprint, layer, rule, .. } = &incident.sighting.finding;
        self.write(|db| {
            let values = params![fingerprint, layer, rule, incident.id, note, Utc::now()];
            db.execute("INSERT OR IGNORE INTO exceptions VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)?;
            db.query_row("SELECT * FROM exceptions WHERE fingerprint = ?", [fingerprint], exception)
        })
    }

    pub fn remove_exception(&self, id: i64) -> Result<Option<Exception>> {
        self.write(|db| {
            db.query_row("DELETE FROM exceptions WHERE id = ? RETURNING *", [id], exception).optional()
        })
    }

    /// Oldest first.
    pub fn exceptions(&self) -> Result<Vec<Exception>> {
        self.read(|db| {
            db.prepare("SELECT * FROM exceptions ORDER BY id")?.query_map([], exception)?.collect()
        })
    }

    pub fn add_live_counts(&self, counts: &[LiveCount]) -> Result<()> {
        self.write(|db| counts.iter().try_for_each(|count| add_live_count(db, count)))
    }

    /// Since each version first met live traffic, by name and version.
    pub fn live_counts(&self) -> Result<Vec<LiveCount>> {
        self.read(|db| {
            db.prepare("SELECT * FROM live_counts ORDER BY layer, version")?
                .query_map([], live_count)?
                .collect()
        })
    }

    /// The digest of each of a server's tools as it was first seen.
    pub fn pinned_tools(&self, server: &str) -> Result<HashMap<String, String>> {
        let query = "SELECT tool, digest FROM pinned_tools WHERE server = ?";
        self.read(|db| db.prepare(query)?.query_map([server], |row| row.try_into())?.collect())
    }

    /// Takes `(tool, digest)` pairs. A tool that is pinned already stays as it is.
    pub fn pin_tools(&self, server: &str, tools: &[(String, String)]) -> Result<()> {
        self.write(|db| {
            let mut pin = db.prepare_cached("INSERT OR IGNORE INTO pinned_tools VALUES (?, ?, ?)")?;
            tools.iter().try_for_each(|(tool, digest)| pin.execute(params![server, tool, digest]).map(drop))
        })
    }

    /// Changes whenever an exception or a stored layer does.
    pub fn pipeline_revision(&self) -> Result<i64> {
        self.read(|db| db.query_row("SELECT revision FROM pipeline", [], |row| row.get(0)))
    }
}

/// Adds an incident that was seen `count` times between two moments. One that is known is only counted.
pub(super) fn add_incident(
    db: &Connection,
    sighting: &Sighting,
    count: u64,
    [first, last]: [DateTime<Utc>; 2],
) -> rusqlite::Result<()> {
    // An upsert would use up an id each time.
    let repeat = "UPDATE incidents SET first_seen = min(first_seen, ?2), last_seen = max(last_seen, ?3),
                  count = count + ?4 WHERE identity = ?1";
    let identity = sighting.identity();
    if db.prepare_cached(repeat)?.execute(params![identity, first, last, count])? == 0 {
        db.prepare_cached("INSERT INTO incidents VALUES (NULL, ?, ?, ?, ?, ?)")?.execute(params![
            identity,
            first,
            last,
            count,
            Json(sighting)
        ])?;
    }
    Ok(())
}

pub(super) fn add_live_count(db: &Connection, count: &LiveCount) -> rusqlite::Result<()> {
    let add = "INSERT INTO live_counts VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (layer, version) DO UPDATE SET seen = seen + ?3, fired = fired + ?4";
    db.prepare_cached(add)?.execute(params![count.layer, count.version, count.seen, count.fired]).map(drop)
}

pub(super) fn live_count(row: &Row) -> rusqlite::Result<LiveCount> {
    Ok(LiveCount { layer: row.get(0)?, version: row.get(1)?, seen: row.get(2)?, fired: row.get(3)? })
}

pub(super) fn incident(row: &Row) -> rusqlite::Result<Incident> {
    Ok(Incident {
        id: row.get("id")?,
        first_seen: row.get("first_seen")?,
        last_seen: row.get("last_seen")?,
        count: row.get("count")?,
        sighting: row.get::<_, Json<Sighting>>("sighting")?.0,
    })
}

fn exception(row: &Row) -> rusqlite::Result<Exception> {
    Ok(Exception {
        id: row.get(0)?,
        fingerprint: row.get(1)?,
        layer: row.get(2)?,
        rule: row.get(3)?,
        incident: row.get(4)?,
        note: row.get(5)?,
        created: row.get(6)?,
    })
}
