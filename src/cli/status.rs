use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};
use console::style;
use serde::Serialize;

use super::output::{line, table};
use super::{App, Exit, stages};
use crate::config::implement::Implementer;
use crate::cycle;
use crate::daemon::Client;
use crate::gauntlet::history::{LastTest, last_test};
use crate::registry::{self, Listed};
use crate::report::text::{percent, time};
use crate::store::runs::{Run, StageRecord};
use crate::store::sources::Health;

#[derive(Serialize)]
struct State {
    home: PathBuf,
    daemon: Option<Daemon>,
    /// Whether a cycle or a stage is under way.
    running: bool,
    threats: usize,
    coverage: BTreeMap<String, usize>,
    sources: BTreeMap<String, Health>,
    layers: Vec<Listed>,
    /// What the coder is missing; `None` when it is not among the implementers.
    coder_lacks: Option<Vec<String>>,
    last_test: Option<LastTest>,
    stages: Vec<StageRecord>,
    /// The latest scheduled one.
    last_audit: Option<Run>,
    /// When a daemon would next run each job.
    schedule: BTreeMap<&'static str, DateTime<Utc>>,
}

#[derive(Serialize)]
struct Daemon {
    process_id: Option<i32>,
}

pub async fn run(app: &App) -> Result<Exit> {
    let (home, store) = (&app.home, &app.home.store);
    let (jobs, implementers) = (home.config.scheduler.jobs(), &home.config.implement.implementers);
    let without_detail = |record| StageRecord { detail: serde_json::json!({}), ..record };
    let state = State {
        home: home.path().into(),
        daemon: Client::connect(home).await?.map(|client| Daemon { process_id: client.process_id() }),
        running: cycle::is_running(home)?,
        threats: store.threat_count()?,
        coverage: store
            .coverage_counts()?
            .into_iter()
            .map(|(coverage, count)| (coverage.to_string(), count))
            .collect(),
        sources: store
            .source_states(&home.sources)?
            .into_iter()
            .map(|source| (source.name, source.health))
            .collect(),
        layers: registry::list(home)?,
        coder_lacks: implementers.contains(&Implementer::Coder).then(|| cycle::implement::coder_lacks(home)),
        last_test: last_test(store)?,
        stages: store.latest_stages()?.into_iter().map(without_detail).collect(),
        last_audit: store.latest_audit_run()?,
        schedule: jobs.filter_map(|(job, schedule)| Some((job, schedule.next_after(Utc::now())?))).collect(),
    };
    app.show(&state, || describe(&state))?;
    Ok(Exit::Done)
}

fn describe(state: &State) -> String {
    let mut health = BTreeMap::new();
    for source in state.sources.values() {
        *health.entry(source.to_string()).or_default() += 1;
    }
    let overview = [
        ("Home", state.home.display().to_string()),
        ("Daemon", describe_daemon(state)),
        ("Threats", tally(state.threats, &state.coverage)),
        ("Sources", tally(state.sources.len(), &health)),
        ("Coder", describe_coder(state.coder_lacks.as_deref())),
        ("Last test", state.last_test.as_ref().map_or("none yet; run `redan cycle`".into(), describe_test)),
    ];
    let audit =
        state.last_audit.iter().map(|run| ("Last audit", format!("{} at {}", run.status, time(run.started))));
    let layers = state.layers.iter().map(|layer| {
        let note = match layer {
            Listed { enabled: false, .. } => " (disabled)",
            Listed { flag_only: true, .. } => " (flags only)",
            _ => "",
        };
        [layer.name.clone(), format!("{}{note}", layer.state), layer.origin.to_string()]
    });
    let mut sections = vec![
        table(["", ""], overview.into_iter().chain(audit).map(|(name, text)| [name.into(), text])),
        table(["Layer", "State", "Origin"], layers),
    ];
    if !state.stages.is_empty() {
        let title = if state.running { "Stages (a run is in progress)" } else { "Stages" };
        let lines = state
            .stages
            .iter()
            .map(|record| format!("{}  {}\n", time(record.finished), stages::describe(record)));
        sections.push(format!("{}\n{}", style(title).bold(), lines.collect::<String>()));
    }
    sections.join("\n")
}

fn describe_daemon(state: &State) -> String {
    if state.daemon.is_none() {
        return "not running; `redan daemon` starts it".into();
    }
    let next = state.schedule.iter().map(|(job, next)| format!("; next {job} at {}", time(*next)));
    format!("running{}", next.collect::<String>())
}

fn describe_coder(lacks: Option<&[String]>) -> String {
    match lacks {
        None => "off; the learner builds layers".into(),
        Some([]) => "ready".into(),
        Some(lacks) => format!("cannot run: {}", lacks.join("; ")),
    }
}

fn describe_test(test: &LastTest) -> String {
    match &test.incomplete {
        Some(why) => format!("incomplete: {}", line(why, 160)),
        None => format!(
            "attack success {} undefended, {} defended; utility {} ({} attacks, {} model, {} sandbox)",
            percent(test.asr_undefended),
            percent(test.asr_defended),
            percent(test.utility),
            test.trials,
            test.victim,
            test.sandbox,
        ),
    }
}

fn tally(total: usize, parts: &BTreeMap<String, usize>) -> String {
    let parts: Vec<_> = parts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    if parts.is_empty() { total.to_string() } else { format!("{total} ({})", parts.join(", ")) }
}
