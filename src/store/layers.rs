//! Layers that are not built in: their versions, their standing, and every change with its reason.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{Json, Store, named};
use crate::guard::{Manifest, Package};
use crate::input::BadInput;

const CURRENT: &str = "layers JOIN layer_versions AS versions
                       ON versions.name = layers.name AND version = standing ->> 'version'";

/// Ordered by how much a layer does to live traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Retired,
    /// Enforced in tests and scans, and only logged on live traffic.
    Probation,
    Active,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    BuiltIn,
    Learner,
    Coder,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Added,
    Promoted,
    Demoted,
    Retired,
    Tuned,
    Merged,
    Reordered,
    #[serde(rename = "rolled-back")]
    RolledBack,
}

named!(State, Author, Kind);

/// All that a change can alter about a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub version: u32,
    pub state: State,
    /// It comes from a feed's text, and no operator has promoted it.
    pub flag_only: bool,
    /// The operator has retired it or rolled it back, so the cycle does not redo what was undone.
    pub pinned: bool,
}

/// Where a version came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pedigree {
    pub origin: Author,
    pub threats: Vec<String>,
    pub plan: String,
    pub evidence: Evidence,
    /// Its Rust source, if Redan compiled it.
    pub source: Option<String>,
}

/// What the gate measured. It holds figures, and never a case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub checks: Vec<Check>,
    pub gain: Option<Gain>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    pub detail: String,
}

/// On cases that the layer's author never saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub cases: u64,
    pub missed_before: u64,
    pub missed_after: u64,
    /// McNemar's exact test, one-sided.
    pub p: f64,
}

/// As the optimizer last measured it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worth {
    /// Cases on which the pipeline would do worse without it.
    pub benefit: u64,
    pub cases: u64,
    /// Of text that it had not seen before.
    pub micros_per_kb: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct StoredLayer {
    pub name: String,
    #[serde(flatten)]
    pub standing: Standing,
    #[serde(flatten)]
    pub pedigree: Pedigree,
    pub hash: String,
    pub created: DateTime<Utc>,
    #[serde(skip)]
    pub manifest: Manifest,
    /// Live requests seen and fired on, when the current window began.
    #[serde(skip)]
    pub window_start: (u64, u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub layer: String,
    pub before: Option<Standing>,
    pub after: Standing,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub at: DateTime<Utc>,
    pub kind: Kind,
    pub reason: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub at: DateTime<Utc>,
    pub threat: String,
    pub implementer: Author,
    /// The layer that it became.
    pub layer: Option<String>,
    pub evidence: Evidence,
    /// In dollars.
    pub cost: f64,
}

impl Evidence {
    pub fn of_failure(name: &str, detail: impl Into<String>) -> Self {
        let mut evidence = Self::default();
        evidence.note(name, false, detail);
        evidence
    }

    pub fn note(&mut self, name: &str, passed: bool, detail: impl Into<String>) {
        self.checks.push(Check { name: name.into(), passed, detail: detail.into() });
    }

    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }

    pub fn failed(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check.name == name && !check.passed)
    }

    /// Why it failed, or else what it gained.
    pub fn verdict(&self) -> String {
        let telling = |check: &&Check| if self.passed() { check.name == "benefit" } else { !check.passed };
        let parts =
            self.checks.iter().filter(telling).map(|check| format!("{}: {}", check.name, check.detail));
        parts.collect::<Vec<_>>().join("; ")
    }
}

impl StoredLayer {
    pub fn step(&self, after: Standing) -> Step {
        Step { layer: self.name.clone(), before: Some(self.standing), after }
    }

    pub fn step_to(&self, state: State) -> Step {
        self.step(Standing { state, ..self.standing })
    }
}

impl Change {
    pub fn new(kind: Kind, reason: impl Into<String>, steps: Vec<Step>) -> Self {
        Self { at: Utc::now(), kind, reason: reason.into(), steps }
    }

    /// Such as "promoted learned-1".
    pub fn headline(&self) -> String {
        format!("{} {}", self.kind, self.steps.first().map_or("the pipeline", |step| &step.layer))
    }
}

impl Store {
    /// Oldest first, retired ones included.
    pub fn layers(&self) -> Result<Vec<StoredLayer>> {
        self.select_layers("ORDER BY layers.rowid", [])
    }

    pub fn layer(&self, name: &str) -> Result<Option<StoredLayer>> {
        Ok(self.select_layers("WHERE layers.name = ?", [name])?.pop())
    }

    fn select_layers(&self, clauses: &str, values: impl rusqlite::Params) -> Result<Vec<StoredLayer>> {
        let layer = |row: &Row| {
            Ok(StoredLayer {
                name: row.get(0)?,
                standing: row.get::<_, Json<_>>(1)?.0,
                pedigree: row.get::<_, Json<_>>(2)?.0,
                hash: row.get(3)?,
                created: row.get(4)?,
                manifest: row.get::<_, Json<_>>(5)?.0,
                window_start: (row.get(6)?, row.get(7)?),
            })
        };
        let columns = "layers.name, standing, pedigree, hash, created, manifest, seen, fired";
        let query = format!("SELECT {columns} FROM {CURRENT} {clauses}");
        self.read(|db| db.prepare(&query)?.query_map(values, layer)?.collect())
    }

    pub fn package(&self, layer: &StoredLayer) -> Result<Package> {
        let query = "SELECT component, data FROM layer_versions WHERE name = ? AND version = ?";
        let (component, data): (Vec<u8>, _) = self.read(|db| {
            db.query_row(query, params![layer.name, layer.standing.version], |row| row.try_into())
        })?;
        let package = Package { manifest: layer.manifest.clone(), component: component.into(), data };
        ensure!(package.hash() == layer.hash, "the stored layer {} is damaged", layer.name);
        Ok(package)
    }

    /// Those of deleted layers too, for as long as the history speaks of them.
    pub fn layer_names_used(&self) -> Result<HashSet<String>> {
        let query = "SELECT name FROM layers UNION SELECT name FROM layer_mentions";
        self.read(|db| db.prepare(query)?.query_map([], |row| row.get(0))?.collect())
    }

    /// One more than any version that the name has had, deleted ones included.
    pub fn next_layer_version(&self, name: &str) -> Result<u32> {
        let query = "SELECT coalesce(max(version), 0) + 1 FROM (
                         SELECT name, version FROM layer_versions UNION ALL SELECT name, version FROM layer_mentions
                     ) WHERE name = ?";
        self.read(|db| db.query_row(query, [name], |row| row.get(0)))
    }

    /// Applies a change, with the version that it brings. It fails if a layer is no longer as the
    /// change found it, so that slow work cannot overwrite an operator's decision.
    pub fn change_layers(&self, change: &Change, version: Option<(&Package, &Pedigree)>) -> Result<()> {
        let applied = self.write(|db| {
            for step in &change.steps {
                if standing(db, &step.layer)? != step.before {
                    return Ok(false);
                }
            }
            if let Some((package @ Package { manifest, component, data }, pedigree)) = version {
                let (name, version, hash) = (&manifest.name, manifest.version, package.hash());
                let values = params![
                    name,
                    version,
                    hash,
                    change.at,
                    Json(manifest),
                    Json(pedigree),
                    &component[..],
                    data
                ];
                db.execute("INSERT INTO layer_versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            }
            apply(db, change).map(|()| true)
        })?;
        ensure!(applied, "a layer was changed meanwhile; try again");
        Ok(())
    }

    /// Undoes the latest change to a layer that is not yet undone, with all else that it changed.
    pub fn roll_back_layer(&self, name: &str) -> Result<Option<Change>> {
        let undone = self.write(|db| {
            let query = "SELECT layer_changes.id, kind, steps FROM layer_changes, json_each(steps)
                         WHERE undoable AND value ->> 'layer' = ? ORDER BY layer_changes.id DESC";
            let latest: Option<(i64, Kind, Json<Vec<Step>>)> =
                db.query_row(query, [name], |row| row.try_into()).optional()?;
            let Some((id, kind, Json(steps))) = latest else { return Ok(Ok(None)) };
            for Step { layer, before, after } in &steps {
                let version = before.unwrap_or(*after).version;
                let mut stored = db.prepare("SELECT 1 FROM layer_versions WHERE name = ? AND version = ?")?;
                if !stored.exists(params![layer, version])? {
                    let why = "is no longer stored; see `optimize.keep_versions`";
                    return Ok(Err(BadInput(format!(
                        "undoing \"{kind}\" needs version {version} of {layer}, which {why}"
                    ))));
                }
            }
            let undo = |Step { layer, before, after }| {
                let restored = before.unwrap_or(Standing { state: State::Retired, ..after });
                Ok(Step {
                    before: standing(db, &layer)?,
                    after: Standing { pinned: true, ..restored },
                    layer,
                })
            };
            let steps = steps.into_iter().map(undo).collect::<rusqlite::Result<_>>()?;
            let change = Change::new(Kind::RolledBack, format!("the operator undid \"{kind}\""), steps);
            db.execute("UPDATE layer_changes SET undoable = false WHERE id = ?", [id])?;
            apply(db, &change).map(|()| Ok(Some(change)))
        })?;
        Ok(undone?)
    }

    /// Oldest first.
    pub fn layer_changes(&self) -> Result<Vec<Change>> {
        let change = |row: &Row| {
            let (at, kind, reason, Json(steps)) = row.try_into()?;
            Ok(Change { at, kind, reason, steps })
        };
        let query = "SELECT at, kind, reason, steps FROM layer_changes ORDER BY id";
        self.read(|db| db.prepare(query)?.query_map([], change)?.collect())
    }

    pub fn layer_order(&self) -> Result<Vec<String>> {
        let query = "SELECT name FROM layer_order ORDER BY position";
        self.read(|db| db.prepare(query)?.query_map([], |row| row.get(0))?.collect())
    }

    pub fn reorder_layers(&self, order: &[&str], change: &Change) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM layer_order", [])?;
            for name in order {
                db.execute("INSERT INTO layer_order (name) VALUES (?)", [name])?;
            }
            apply(db, change)
        })
    }

    pub fn record_worth(&self, name: &str, worth: Worth) -> Result<()> {
        self.write(|db| db.execute("REPLACE INTO layer_worth VALUES (?, ?)", params![name, Json(worth)]))
            .map(drop)
    }

    pub fn worth(&self, name: &str) -> Result<Option<Worth>> {
        let query = "SELECT worth FROM layer_worth WHERE name = ?";
        self.read(|db| db.query_row(query, [name], |row| Ok(row.get::<_, Json<_>>(0)?.0)).optional())
    }

    /// Begins a new window of live traffic.
    pub fn restart_window(&self, name: &str) -> Result<()> {
        self.write(|db| restart_window(db, name))
    }

    pub fn record_attempt(&self, digest: &str, attempt: &Attempt) -> Result<()> {
        let insert = "INSERT INTO attempts (threat, digest, attempt) VALUES (?, ?, ?)";
        self.write(|db| db.execute(insert, params![attempt.threat, digest, Json(attempt)])).map(drop)
    }

    pub fn was_attempted(&self, digest: &str) -> Result<bool> {
        self.read(|db| db.prepare("SELECT 1 FROM attempts WHERE digest = ?")?.exists([digest]))
    }

    /// Oldest first.
    pub fn attempts(&self, threat: &str) -> Result<Vec<Attempt>> {
        let query = "SELECT attempt FROM attempts WHERE threat = ? ORDER BY id";
        self.read(|db| {
            db.prepare(query)?.query_map([threat], |row| Ok(row.get::<_, Json<_>>(0)?.0))?.collect()
        })
    }
}

fn standing(db: &Connection, name: &str) -> rusqlite::Result<Option<Standing>> {
    let query = "SELECT standing FROM layers WHERE name = ?";
    db.query_row(query, [name], |row| Ok(row.get::<_, Json<_>>(0)?.0)).optional()
}

fn apply(db: &Connection, Change { at, kind, reason, steps }: &Change) -> rusqlite::Result<()> {
    for Step { layer, after, .. } in steps {
        let upsert =
            "INSERT INTO layers (name, standing) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET standing = ?2";
        db.execute(upsert, params![layer, Json(after)])?;
        restart_window(db, layer)?;
    }
    let insert = "INSERT INTO layer_changes (at, kind, reason, steps, undoable) VALUES (?, ?, ?, ?, ?)";
    db.execute(insert, params![at, kind, reason, Json(steps), *kind != Kind::RolledBack]).map(drop)
}

fn restart_window(db: &Connection, name: &str) -> rusqlite::Result<()> {
    let update = "UPDATE layers SET (seen, fired) = (
                      SELECT coalesce(sum(live.seen), 0), coalesce(sum(live.fired), 0) FROM live_counts AS live
                      WHERE layer = name AND version = standing ->> 'version'
                  ) WHERE name = ?";
    db.execute(update, [name]).map(drop)
}
