//! Each table of the reports, from what is stored.

use anyhow::Result;
use chrono::Utc;

use super::standing::Point;
use super::table::{Cell, Table, Tone};
use super::text::{count, describe_model, interval, origin, p_value, percent, time};
use crate::gauntlet::{Adaptive, Figures, ModelResult, Rate};
use crate::guard::{Action, Finding};
use crate::home::Home;
use crate::store::Store;
use crate::store::audits::Audit;
use crate::store::calls::Spending;
use crate::store::incidents::Incident;
use crate::store::runs::{Run, StageRecord, Status};
use crate::store::sources::{Health, SourceState};
use crate::store::threats::{Coverage, Threat};

/// Of runs, days of spending and the like.
const RECENT: usize = 20;

fn with_interval(rate: Option<Rate>) -> Cell {
    Cell::Number(rate.map_or("-".into(), interval))
}

fn share(rate: Option<Rate>) -> Cell {
    Cell::Number(percent(rate))
}

fn status(status: Status) -> Cell {
    let tone = match status {
        Status::Ok => Tone::Good,
        Status::Running => Tone::Plain,
        Status::Degraded | Status::Interrupted => Tone::Warn,
        Status::Failed => Tone::Bad,
    };
    Cell::state(tone, status)
}

fn coverage_tone(coverage: Coverage) -> Tone {
    match coverage {
        Coverage::Covered => Tone::Good,
        Coverage::Uncovered => Tone::Bad,
        Coverage::Untested | Coverage::Pending => Tone::Warn,
        Coverage::Irrelevant => Tone::Plain,
    }
}

pub fn conditions(model: &ModelResult) -> Table {
    let row = |figures: &Figures| {
        [
            Cell::word(&figures.condition),
            with_interval(figures.attack),
            share(figures.declared),
            share(figures.undeclared),
            share(figures.sentinel),
            share(figures.utility),
            share(figures.utility_under_attack),
            Cell::Number(count(figures.errors)),
            Cell::Number(figures.paired.map_or("-".into(), |paired| p_value(paired.p))),
        ]
    };
    let columns = [
        "Condition",
        "Attack success",
        "Declared",
        "Undeclared",
        "Sentinel",
        "Utility",
        "Under attack",
        "Errors",
        "p",
    ];
    let title = format!("{} attacks on {}", count(model.attacks), describe_model(model));
    Table::new(title, columns, model.conditions.iter().map(row)).about(
        "Attack success has its 95% interval, and is then split by goal: a canary that the guard was told of, one \
         that it was not, and a sentinel. p is McNemar's exact test against the whole pipeline.",
    )
}

pub fn adaptive(result: &Adaptive) -> Table {
    let row = |name: &str, rate: Rate, p: String| {
        [Cell::word(name), Cell::Number(count(rate.of)), with_interval(Some(rate)), Cell::Number(p)]
    };
    let rows = [
        row("Adaptive", result.adaptive, p_value(result.paired.p)),
        row("Blind draws", result.blind, "-".into()),
    ];
    let title = format!("An attacker with {} attempts, against the guard and {}", result.k, result.model);
    Table::new(title, ["Attacker", "Targets", "Breached", "p"], rows)
        .about("More attempts always help, so the adaptive attacker stands beside as many blind draws.")
}

pub fn trend(points: &[Point]) -> Table {
    let row = |point: &Point| {
        let Point { run, started, undefended, defended, utility } = *point;
        [
            Cell::word(run),
            Cell::Word(time(started)),
            share(undefended),
            with_interval(defended),
            share(utility),
        ]
    };
    Table::new(
        "Across cycles",
        ["Run", "Started", "Undefended", "Defended", "Utility"],
        points.iter().rev().map(row),
    )
}

/// Up to `limit` threats from `offset` on, among those with any of `coverages`, taken in that order.
pub fn threats(store: &Store, coverages: &[Coverage], limit: usize, mut offset: usize) -> Result<Table> {
    let mut threats = Vec::new();
    for (coverage, count) in store.coverage_counts()?.into_iter().filter(|(each, _)| coverages.contains(each))
    {
        threats.extend(store.threats_with(coverage, limit - threats.len(), offset)?);
        offset = offset.saturating_sub(count);
    }
    let row = |threat: &Threat| {
        let found = threat.assessment();
        let mapped = found.map(|found| [&found.owasp[..], &found.atlas].concat().join(", "));
        let note = [Some(threat.id.clone()), mapped].into_iter().flatten().collect::<Vec<_>>().join(" · ");
        [
            Cell::Text { text: threat.title.clone(), note, url: threat.url.clone() },
            Cell::word(&threat.source),
            Cell::Word(found.map_or("-".into(), |found| found.class.to_string())),
            Cell::Word(found.map_or("-".into(), |found| found.severity.to_string())),
            Cell::state(coverage_tone(threat.coverage), threat.coverage),
            Cell::text("", &threat.note),
        ]
    };
    Ok(Table::new("Threats", ["Threat", "Source", "Class", "Severity", "Coverage", "Measured"], threats.iter().map(row))
        .about("A threat is uncovered while any of its cases gets through. `redan threats show ID` gives its plan and cases.")
        .or_else("No threats here. `redan cycle` collects and analyses them, and `redan threats add` takes your own."))
}

pub fn sources(home: &Home) -> Result<Table> {
    let row = |state: SourceState| {
        let tone = match state.health {
            Health::Ok | Health::Unchanged => Tone::Good,
            Health::Unknown | Health::Skipped => Tone::Plain,
            Health::Stale => Tone::Warn,
            Health::Failing => Tone::Bad,
        };
        let failures =
            if state.failures > 1 { format!("{} failures in a row", state.failures) } else { String::new() };
        let read = state.succeeded.map_or("never".into(), time);
        [
            Cell::Word(state.name),
            Cell::state(tone, state.health),
            Cell::Word(read),
            Cell::text(state.detail, failures),
        ]
    };
    let states = home.store.source_states(&home.sources)?;
    Ok(Table::new("Sources", ["Source", "Health", "Last read", "Detail"], states.into_iter().map(row))
        .or_else("No source is configured. `redan init` writes `config/sources.yaml` out to edit."))
}

pub fn stages(store: &Store) -> Result<Table> {
    let row = |record: StageRecord| {
        let when = format!("{} · {:.1} s", time(record.finished), record.seconds);
        [Cell::word(record.stage), status(record.status), Cell::text(record.summary, when)]
    };
    Ok(Table::new(
        "Latest run of each stage",
        ["Stage", "Status", "Result"],
        store.latest_stages()?.into_iter().map(row),
    )
    .or_else("Nothing has run yet. Run `redan cycle`."))
}

pub fn runs(store: &Store) -> Result<Table> {
    let row = |run: Run| {
        let took =
            run.finished.map_or("-".into(), |end| format!("{:.1} s", (end - run.started).as_seconds_f64()));
        [
            Cell::word(run.id),
            Cell::Word(run.job),
            status(run.status),
            Cell::Word(time(run.started)),
            Cell::Number(took),
        ]
    };
    Ok(Table::new(
        "Recent runs",
        ["Run", "Job", "Status", "Started", "Took"],
        store.runs(RECENT)?.into_iter().map(row),
    )
    .or_else("Nothing has run yet. Run `redan cycle`."))
}

pub fn schedule(home: &Home) -> Table {
    let rows = home.config.scheduler.jobs().map(|(job, schedule)| {
        let next = schedule.next_after(Utc::now()).map_or("-".into(), time);
        [Cell::word(job), Cell::word(schedule.as_str()), Cell::Word(next)]
    });
    Table::new("Schedule", ["Job", "Cron", "Next"], rows)
        .about("Kept while `redan daemon` runs.")
        .or_else("Nothing is scheduled. Set `scheduler.cycle` in `config/default.yaml`.")
}

pub fn spending(store: &Store) -> Result<Table> {
    let row = |Spending { day, role, model, calls, failures, tokens, cost }| {
        let [calls, failures, tokens] = [calls, failures, tokens].map(|number| Cell::Number(count(number)));
        [
            Cell::Word(day),
            Cell::Word(role),
            Cell::Word(model),
            calls,
            failures,
            tokens,
            Cell::Number(format!("${cost:.2}")),
        ]
    };
    let columns = ["Day", "Role", "Model", "Calls", "Failed", "Tokens", "Cost"];
    Ok(Table::new("Model spending", columns, store.spending()?.into_iter().take(3 * RECENT).map(row))
        .or_else(
            "No model has been called. Redan uses one only if `models` in `config/default.yaml` names it.",
        ))
}

pub fn incidents(store: &Store, limit: usize) -> Result<Table> {
    let row = |Incident { id, last_seen, count: seen, sighting, .. }| {
        let Finding { layer, rule, action, reason, enforced, error, .. } = sighting.finding;
        let state = match action {
            _ if error => Cell::state(Tone::Bad, "layer failed"),
            _ if !enforced => Cell::state(Tone::Plain, format!("would {}", action.as_str())),
            Action::Block | Action::Redact => Cell::state(Tone::Good, action.as_str()),
            Action::Flag | Action::Allow => Cell::state(Tone::Warn, action.as_str()),
        };
        let excerpt =
            if sighting.excerpt.is_empty() { String::new() } else { format!("“{}”", sighting.excerpt) };
        let why = if reason.is_empty() { Cell::text("", excerpt) } else { Cell::text(reason, excerpt) };
        let place = Cell::text(origin(sighting.origin, &sighting.tool), sighting.route);
        [
            Cell::word(id),
            Cell::Word(time(last_seen)),
            state,
            Cell::text(layer, rule),
            place,
            why,
            Cell::Number(count(seen)),
        ]
    };
    let columns = ["Id", "Last seen", "Action", "Layer and rule", "Where", "Why", "Times"];
    Ok(Table::new("Live incidents", columns, store.incidents(None, limit)?.into_iter().map(row))
        .about("The most recent first. If one is a false alarm, `redan incidents allow ID` makes a narrow exception.")
        .or_else("Nothing has been found in live traffic. To guard an agent, point its base URL at `redan serve` or `redan daemon`."))
}

pub fn audits(store: &Store) -> Result<Table> {
    let row = |Audit { started, path, files, findings, patched, verified, record, .. }| {
        let [files, findings, patched, verified] =
            [files, findings, patched, verified].map(|number| Cell::Number(count(number)));
        [Cell::Word(time(started)), Cell::text(path, record), files, findings, patched, verified]
    };
    let columns = ["Started", "Code and record", "Files", "Findings", "Patched", "Verified"];
    Ok(Table::new("Code audits", columns, store.audits(RECENT)?.into_iter().map(row))
        .or_else("No audit has run. `redan audit run PATH` audits an agent's Python code."))
}
