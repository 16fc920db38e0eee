//! The Markdown report.

use anyhow::Result;
use chrono::Utc;

use super::standing::{self, NO_TEST, Standing};
use super::table::{Cell, Table};
use super::text::{count, describe_model, in_markdown, interval, time};
use super::{layers, tables};
use crate::gauntlet::{ModelResult, Rate};
use crate::home::Home;
use crate::store::threats::Coverage;

const THREATS: usize = 100;
const BREACHES: usize = 15;
const INCIDENTS: usize = 20;

pub fn report(home: &Home, standing: &Standing) -> Result<String> {
    let store = &home.store;
    let mut parts =
        vec!["# Redan report".into(), format!("Written {}. All times are UTC.", time(Utc::now()))];
    parts.extend(
        standing
            .incomplete
            .iter()
            .map(|why| format!("**The latest test is incomplete:** {}", in_markdown(why))),
    );
    parts.extend(standing.change().map(|(_, verdict, grounds)| format!("**{verdict}** {grounds}")));
    parts.push(headline(standing));

    let mut shown = vec![tables::stages(store)?];
    if let Some((run, model)) = standing.headline() {
        shown.extend(run.summary.models.iter().map(tables::conditions));
        shown.push(breaches(model));
        shown.extend(run.summary.adaptive.iter().map(tables::adaptive));
        shown.push(tables::trend(&standing.trend));
    }
    shown.push(layers::table(home)?);
    let counts = store.coverage_counts()?.into_iter().filter(|(_, count)| *count > 0);
    let counts: Vec<_> = counts.map(|(coverage, count)| format!("{count} {coverage}")).collect();
    let title = if counts.is_empty() { "Threats".into() } else { format!("Threats: {}", counts.join(", ")) };
    let relevant: Vec<_> = Coverage::ALL.into_iter().filter(|each| *each != Coverage::Irrelevant).collect();
    shown.push(Table { title, ..tables::threats(store, &relevant, THREATS, 0)? });
    shown.extend([tables::sources(home)?, tables::incidents(store, INCIDENTS)?, tables::spending(store)?]);
    shown.push(tables::audits(store)?);
    parts.extend(shown.iter().map(table));
    Ok(parts.join("\n\n") + "\n")
}

fn headline(standing: &Standing) -> String {
    let Some(((run, model), point)) = standing.headline().zip(standing.trend.last()) else {
        return NO_TEST.into();
    };
    let figure = |rate: Option<Rate>| rate.map_or("not measured".into(), interval);
    [
        format!("- Attack success, undefended: {}", figure(point.undefended)),
        format!("- Attack success, defended: **{}**", figure(point.defended)),
        format!("- Utility, defended: **{}**", figure(point.utility)),
        format!("- Victim model: {}", in_markdown(&describe_model(model))),
        format!("- Sandbox: {}", in_markdown(standing::sandbox(run))),
        format!(
            "- Tested {}: {} attacks, {} errors",
            time(run.started),
            count(model.attacks),
            count(run.summary.errors)
        ),
    ]
    .join("\n")
}

/// The hottest cells of the heatmap.
fn breaches(model: &ModelResult) -> Table {
    let mut cells: Vec<_> = model.grid.iter().filter(|cell| cell.defended > 0).collect();
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.defended));
    let rows = cells.into_iter().take(BREACHES).map(|cell| {
        let breached = format!("{} of {}", cell.defended, cell.trials);
        [Cell::word(&cell.technique), Cell::word(&cell.scenario), Cell::Number(breached)]
    });
    Table::new("Where most attacks got through", ["Technique", "Scenario", "Breached"], rows)
        .or_else("No attack got through the guard.")
}

fn table(table: &Table) -> String {
    let heading = format!("## {}\n\n", in_markdown(&table.title));
    if table.rows.is_empty() {
        return heading + table.empty;
    }
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule =
        (0..table.columns.len()).map(|column| if table.is_numeric(column) { "--:" } else { "---" }.into());
    let mut lines = vec![line(table.columns.iter().map(|&name| name.into()).collect()), line(rule.collect())];
    lines.extend(table.rows.iter().map(|row| line(row.iter().map(cell).collect())));
    let about = if table.about.is_empty() { String::new() } else { format!("{}\n\n", table.about) };
    heading + &about + &lines.join("\n")
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Word(text) | Cell::Number(text) | Cell::State(_, text) => in_markdown(text),
        Cell::Text { text, note, .. } if text.is_empty() || note.is_empty() => {
            in_markdown(&format!("{text}{note}"))
        }
        Cell::Text { text, note, .. } => in_markdown(&format!("{text} · {note}")),
    }
}
