//! The trace of calls to models, and what they cost.

use anyhow::Result;
use chrono::{Days, Utc};
use rusqlite::{Row, params};
use serde::Serialize;

use super::Store;

const DAYS_KEPT: Days = Days::new(90);
/// Older calls keep their figures, but not their replies.
const REPLIES_KEPT: i64 = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub role: &'static str,
    pub model: String,
    /// The request's hash.
    pub request: String,
    /// `answered`, `refused`, `replayed` or `failed`.
    pub outcome: &'static str,
    /// The reply as JSON, or the error.
    pub reply: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In dollars.
    pub cost: f64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Spending {
    /// As `2027-01-31`, in UTC.
    pub day: String,
    pub role: String,
    pub model: String,
    pub calls: u64,
    pub failures: u64,
    pub tokens: u64,
    pub cost: f64,
}

impl Store {
    pub fn record_call(&self, call: &Call) -> Result<()> {
        let Call { role, model, request, outcome, reply, input_tokens, output_tokens, cost, seconds } = call;
        let now = Utc::now();
        let values =
            params![now, role, model, request, outcome, reply, input_tokens, output_tokens, cost, seconds];
        self.write(|db| {
            db.execute("DELETE FROM calls WHERE time < ?", [now - DAYS_KEPT])?;
            db.execute("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            db.execute("UPDATE calls SET reply = '' WHERE id = ?", [db.last_insert_rowid() - REPLIES_KEPT])
                .map(drop)
        })
    }

    pub fn spent_today(&self) -> Result<f64> {
        self.read(|db| {
            db.query_row("SELECT total(cost) FROM calls WHERE time >= date('now')", [], |row| row.get(0))
        })
    }

    /// Newest day first.
    pub fn spending(&self) -> Result<Vec<Spending>> {
        let query = "SELECT substr(time, 1, 10), role, model, count(*), sum(outcome = 'failed'),
                            sum(input_tokens + output_tokens), total(cost)
                     FROM calls GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3";
        let spending = |row: &Row| {
            Ok(Spending {
                day: row.get(0)?,
                role: row.get(1)?,
                model: row.get(2)?,
                calls: row.get(3)?,
                failures: row.get(4)?,
                tokens: row.get(5)?,
                cost: row.get(6)?,
            })
        };
        self.read(|db| db.prepare(query)?.query_map([], spending)?.collect())
    }
}
