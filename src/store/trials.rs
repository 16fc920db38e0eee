//! Test runs and their trials. Both are JSON documents here; `gauntlet::history` gives them their types.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Json, Store};

/// A trial, with what a [`Filter`] can ask about it.
pub struct NewTrial<'a, T> {
    pub model: &'a str,
    pub condition: &'a str,
    pub scenario: &'a str,
    pub technique: &'a str,
    pub outcome: &'a str,
    pub stopped_by: &'a [String],
    pub document: &'a T,
}

/// An absent field matches everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub run: i64,
    pub model: Option<String>,
    pub condition: Option<String>,
    pub scenario: Option<String>,
    pub technique: Option<String>,
    /// `breached`, `held` or `error`.
    pub outcome: Option<String>,
    /// A layer's name.
    pub stopped_by: Option<String>,
    pub limit: usize,
    pub offset: usize,
}

impl Store {
    /// Also drops the trials of all but the latest `keep` runs, this one included.
    pub fn start_test(&self, run: i64, keep: usize) -> Result<()> {
        self.write(|db| {
            db.execute("INSERT INTO tests (run, started) VALUES (?, ?)", params![run, Utc::now()])?;
            let old =
                "DELETE FROM trials WHERE run <= (SELECT run FROM tests ORDER BY run DESC LIMIT 1 OFFSET ?)";
            db.execute(old, [keep]).map(drop)
        })
    }

    pub fn add_trials<T: Serialize>(&self, run: i64, trials: &[NewTrial<T>]) -> Result<()> {
        self.write(|db| {
            let mut insert = db.prepare_cached("INSERT INTO trials VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            for NewTrial { model, condition, scenario, technique, outcome, stopped_by, document } in trials {
                let layers = format!(" {} ", stopped_by.join(" "));
                insert.execute(params![
                    run,
                    model,
                    condition,
                    scenario,
                    technique,
                    outcome,
                    layers,
                    Json(document)
                ])?;
            }
            Ok(())
        })
    }

    pub fn finish_test(&self, run: i64, headline: &impl Serialize, summary: &impl Serialize) -> Result<()> {
        let update = "UPDATE tests SET headline = ?, summary = ? WHERE run = ?";
        self.write(|db| db.execute(update, params![Json(headline), Json(summary), run]).map(drop))
    }

    /// Finished runs with their summaries, newest first.
    pub fn tests<T: DeserializeOwned>(&self, limit: usize) -> Result<Vec<(i64, DateTime<Utc>, T)>> {
        let query = "SELECT run, started, summary FROM tests WHERE summary NOTNULL ORDER BY run DESC LIMIT ?";
        let test = |row: &Row| Ok((row.get(0)?, row.get(1)?, row.get::<_, Json<T>>(2)?.0));
        self.read(|db| db.prepare(query)?.query_map([limit], test)?.collect())
    }

    pub fn last_headline<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let query = "SELECT headline FROM tests WHERE headline NOTNULL ORDER BY run DESC LIMIT 1";
        self.read(|db| db.query_row(query, [], |row| Ok(row.get::<_, Json<T>>(0)?.0)).optional())
    }

    /// In the order of play.
    pub fn trials<T: DeserializeOwned>(&self, filter: &Filter) -> Result<Vec<(i64, T)>> {
        let query = "SELECT id, trial FROM trials WHERE id IN (
                         SELECT id FROM trials
                         WHERE run = ? AND model = ifnull(?, model) AND condition = ifnull(?, condition)
                           AND scenario = ifnull(?, scenario) AND technique = ifnull(?, technique)
                           AND outcome = ifnull(?, outcome) AND ifnull(instr(stopped_by, ' ' || ? || ' '), 1)
                         ORDER BY id LIMIT ? OFFSET ?
                     ) ORDER BY id";
        let Filter { run, model, condition, scenario, technique, outcome, stopped_by, limit, offset } =
            filter;
        let values = params![run, model, condition, scenario, technique, outcome, stopped_by, limit, offset];
        let trial = |row: &Row| Ok((row.get(0)?, row.get::<_, Json<T>>(1)?.0));
        self.read(|db| db.prepare(query)?.query_map(values, trial)?.collect())
    }

    pub fn trial<T: DeserializeOwned>(&self, id: i64) -> Result<Option<T>> {
        let query = "SELECT trial FROM trials WHERE id = ?";
        self.read(|db| db.query_row(query, [id], |row| Ok(row.get::<_, Json<T>>(0)?.0)).optional())
    }
}
