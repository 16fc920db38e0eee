//! Where the agent stands: the latest complete test, beside earlier ones with the same victim model.

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};

use super::table::Tone;
use super::text::percent;
use crate::gauntlet::history::{self, Run};
use crate::gauntlet::{Condition, ModelResult, Rate};
use crate::store::Store;

pub const NO_TEST: &str =
    "No test has run yet. Run `redan cycle` to attack the victims with and without the guard.";
const TREND_RUNS: usize = 40;
const WEEK: TimeDelta = TimeDelta::hours(7 * 24 - 12);

/// The headline of one complete run.
#[derive(Clone, Copy)]
pub struct Point {
    pub run: i64,
    pub started: DateTime<Utc>,
    pub undefended: Option<Rate>,
    pub defended: Option<Rate>,
    pub utility: Option<Rate>,
}

impl Point {
    fn of(run: &Run, model: &str) -> Option<Self> {
        let model = run.summary.models.iter().find(|result| result.name == model)?;
        let defended = model.under(Condition::DEFENDED)?;
        Some(Self {
            run: run.id,
            started: run.started,
            undefended: model.under(Condition::UNDEFENDED).and_then(|figures| figures.attack),
            defended: defended.attack,
            utility: defended.utility,
        })
    }
}

#[derive(Default)]
pub struct Standing {
    /// The latest complete run.
    pub run: Option<Run>,
    /// Why a run after that one has no figures.
    pub incomplete: Option<String>,
    /// Oldest first, ending with `run`.
    pub trend: Vec<Point>,
}

impl Standing {
    pub fn load(store: &Store) -> Result<Self> {
        let mut runs = history::runs(store, TREND_RUNS)?;
        let incomplete = runs.first().and_then(|run| run.summary.incomplete.clone());
        runs.retain(|run| run.summary.incomplete.is_none() && !run.summary.models.is_empty());
        let trend =
            runs.iter().rev().filter_map(|run| Point::of(run, &runs[0].summary.models[0].name)).collect();
        Ok(Self { run: runs.into_iter().next(), incomplete, trend })
    }

    /// The latest complete run, and its headline model.
    pub fn headline(&self) -> Option<(&Run, &ModelResult)> {
        self.run.as_ref().map(|run| (run, &run.summary.models[0]))
    }

    /// Whether the agent is safer than a week ago, or than at the earliest test since: a verdict and its grounds.
    pub fn change(&self) -> Option<(Tone, String, String)> {
        let (now, earlier) = self.trend.split_last()?;
        let then = earlier.iter().rfind(|point| now.started - point.started >= WEEK).or(earlier.first())?;
        let (before, after) = (then.defended?, now.defended?);
        let format = if now.started - then.started < TimeDelta::days(1) { "%-d %b, %R" } else { "%-d %b" };
        let date = then.started.format(format);
        let (tone, verdict, caveat) = if after.high < before.low {
            (Tone::Good, format!("Safer than on {date}."), "")
        } else if after.low > before.high {
            (Tone::Bad, format!("Less safe than on {date}."), "")
        } else {
            (Tone::Plain, format!("No clear change since {date}."), " The intervals overlap.")
        };
        let [before, after, was, is] = [then.defended, now.defended, then.utility, now.utility].map(percent);
        let grounds =
            format!("Attack success went from {before} to {after}, and utility from {was} to {is}.{caveat}");
        Some((tone, verdict, grounds))
    }
}

pub fn sandbox(run: &Run) -> &str {
    match run.summary.sandbox.as_str() {
        "docker" => "Docker, with no network",
        "process" => "a child process, not a container",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on runs given as days ago and attack success, each with an interval of two points either way.
    fn verdict(runs: &[(i64, f64)]) -> Option<(Tone, String)> {
        let point = |&(days_ago, rate): &(i64, f64)| Point {
            run: 0,
            started: Utc::now() - TimeDelta::days(days_ago),
            undefended: None,
            defended: Some(Rate { hits: 0, of: 0, rate, low: rate - 0.02, high: rate + 0.02 }),
            utility: None,
        };
        let standing = Standing { trend: runs.iter().map(point).collect(), ..Standing::default() };
        standing.change().map(|(tone, _, grounds)| (tone, grounds))
    }

    #[test]
    fn the_latest_run_is_held_against_that_of_a_week_before() {
        let (tone, grounds) = verdict(&[(20, 0.03), (7, 0.30), (1, 0.10), (0, 0.10)]).unwrap();
        assert_eq!(tone, Tone::Good);
        assert!(grounds.contains("from 30.0% to 10.0%"), "{grounds}");
    }

    #[test]
    fn only_a_change_beyond_the_intervals_is_called_one() {
        assert_eq!(verdict(&[(1, 0.10), (0, 0.08)]).unwrap().0, Tone::Plain);
        assert_eq!(verdict(&[(1, 0.10), (0, 0.20)]).unwrap().0, Tone::Bad);
        assert!(verdict(&[(0, 0.10)]).is_none());
    }
}
