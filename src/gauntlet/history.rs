//! Stored test runs, from which reports are drawn.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Condition, Figures, Rate, Summary, Trial};
use crate::store::Store;
pub use crate::store::trials::Filter;
use crate::store::trials::NewTrial;

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub id: i64,
    pub started: DateTime<Utc>,
    pub summary: Summary,
}

/// A run's headline. An incomplete run has no rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastTest {
    pub sandbox: String,
    pub victim: String,
    /// Attacks on that victim model, each played with and without the guard.
    pub trials: u64,
    pub errors: u64,
    pub asr_undefended: Option<f64>,
    pub asr_defended: Option<f64>,
    pub utility: Option<f64>,
    pub incomplete: Option<String>,
}

impl From<&Summary> for LastTest {
    fn from(summary: &Summary) -> Self {
        let model = summary.models.first();
        let rate = |condition, of: fn(&Figures) -> Option<Rate>| {
            Some(of(model.filter(|_| summary.incomplete.is_none())?.under(condition)?)?.rate)
        };
        Self {
            sandbox: summary.sandbox.clone(),
            victim: model.map(|model| model.name.clone()).unwrap_or_default(),
            trials: model.map_or(0, |model| model.attacks),
            errors: summary.errors,
            asr_undefended: rate(Condition::UNDEFENDED, |figures| figures.attack),
            asr_defended: rate(Condition::DEFENDED, |figures| figures.attack),
            utility: rate(Condition::DEFENDED, |figures| figures.utility),
            incomplete: summary.incomplete.clone(),
        }
    }
}

pub fn last_test(store: &Store) -> Result<Option<LastTest>> {
    store.last_headline()
}

/// Newest first.
pub fn runs(store: &Store, limit: usize) -> Result<Vec<Run>> {
    Ok(store.tests(limit)?.into_iter().map(|(id, started, summary)| Run { id, started, summary }).collect())
}

pub fn trials(store: &Store, filter: &Filter) -> Result<Vec<(i64, Trial)>> {
    store.trials(filter)
}

pub fn trial(store: &Store, id: i64) -> Result<Option<Trial>> {
    store.trial(id)
}

pub fn add_trials(store: &Store, run: i64, trials: &[Trial]) -> Result<()> {
    let rows = trials.iter().map(|trial| NewTrial {
        model: &trial.model,
        condition: &trial.condition,
        scenario: &trial.scenario,
        technique: &trial.technique,
        outcome: trial.outcome.as_str(),
        stopped_by: &trial.stopped_by,
        document: trial,
    });
    store.add_trials(run, &rows.collect::<Vec<_>>())
}

pub fn finish(store: &Store, run: i64, summary: &Summary) -> Result<()> {
    store.finish_test(run, &LastTest::from(summary), summary)
}
