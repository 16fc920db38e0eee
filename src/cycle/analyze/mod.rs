//! The second stage: say what each threat is, give it cases, and measure whether they get through.

mod analyst;
pub mod catalogue;
mod classify;
mod coverage;
mod quotes;
mod rules;

use anyhow::Result;
use rayon::prelude::*;
use regex::Regex;
use serde_json::json;

pub use self::coverage::measure;
use super::{Context, Outcome};
use crate::gauntlet::Library;
use crate::model::{Models, Role};
use crate::store::runs::Status;
use crate::store::threats::{Provenance, Threat};

/// Threats classified between two writes.
const BATCH: usize = 500;

pub async fn run(context: &Context) -> Result<Outcome> {
    let home = &*context.home;
    let (library, models) = (Library::load(home)?, Models::new(home)?);
    let mut threats = home.store.threats()?;
    let analysed = threats.iter().filter(|threat| threat.analysis.is_none()).count();
    // The catalogue's cases follow the library, which the operator may edit.
    threats.retain(|threat| threat.analysis.is_none() || threat.provenance == Provenance::Catalogue);
    for (batch, threats) in threats.chunks(BATCH).enumerate() {
        context.progress.step("classifying", batch * BATCH, analysed);
        let assess = |threat: &Threat| rules::assess(&home.store, &library.techniques, threat);
        let assessed = threats.par_iter().map(assess).collect::<Result<Vec<_>>>()?;
        let records = threats
            .iter()
            .zip(&assessed)
            .map(|(threat, (analysis, cases))| (&*threat.id, analysis, &cases[..]));
        home.store.record_analyses(records)?;
        tokio::task::yield_now().await;
    }
    let readings = match models.client(Role::Analysis)? {
        Some(client) => Some(analyst::read_new(context, &client).await?),
        None => None,
    };
    coverage::measure_showing(home, &context.progress).await?;

    let counts = home.store.coverage_counts()?;
    let mut detail = json!({"analysed": analysed, "model": readings});
    for (coverage, count) in &counts {
        detail[coverage.to_string()] = json!(count);
    }
    let counts: Vec<_> = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("{count} {name}"))
        .collect();
    let mut summary = if counts.is_empty() {
        "no threats yet; run `redan collect`".into()
    } else {
        format!("{analysed} analysed; {}", counts.join(", "))
    };
    let mut status = Status::Ok;
    if let Some(readings) = readings {
        summary += &format!("; {} read {}", readings.model, readings.read);
        if readings.unanswered > 0 {
            summary += &format!(", and refused or garbled {}", readings.unanswered);
            status = Status::Degraded;
        }
        if let Some(failure) = readings.failure {
            summary += &format!(", then failed: {failure}");
            status = Status::Failed;
        }
    }
    Ok(Outcome { status, ..Outcome::ok(summary, detail) })
}

/// Matches any of `terms` at the start of a word, in any case. Word boundaries are ASCII ones, which
/// keep the fast matcher at work on text in other scripts.
fn pattern(terms: &str) -> Regex {
    Regex::new(&format!(r"(?i-u)\b(?:{terms})")).expect("a valid pattern")
}
