//! The layers: their state, what each costs and adds, and where it came from.

use anyhow::Result;

use super::table::{Cell, Table, Tone};
use super::text::{count, time};
use crate::home::Home;
use crate::registry::{self, Listed};
use crate::store::layers::{Change, Kind, State, StoredLayer};

const CHANGES: usize = 100;

pub fn table(home: &Home) -> Result<Table> {
    let (stored, live) = (home.store.layers()?, home.store.live_counts()?);
    let mut rows = Vec::new();
    for layer in registry::list(home)? {
        let own = stored.iter().find(|stored| stored.name == layer.name);
        let worth = home.store.worth(&layer.name)?;
        let live = live.iter().find(|live| live.layer == layer.name && live.version == layer.version);
        let or_dash = |figure: Option<String>| Cell::Number(figure.unwrap_or_else(|| "-".into()));
        rows.push([
            Cell::text(format!("{} v{}", layer.name, layer.version), &layer.description),
            state(&layer),
            or_dash(worth.map(|worth| format!("{} of {}", count(worth.benefit), count(worth.cases)))),
            or_dash(worth.map(|worth| format!("{:.0} µs", worth.micros_per_kb))),
            or_dash(live.map(|live| format!("{} of {}", count(live.fired), count(live.seen)))),
            own.map_or_else(|| Cell::text(layer.origin.to_string(), ""), lineage),
        ]);
    }
    Ok(Table::new("Pipeline", ["Layer", "State", "Benefit", "Cost", "Fired live", "Lineage"], rows).about(
        "Benefit is the cases that would go worse without the layer, and cost its time for a KB of text, both as \
         `redan optimize` last measured them. `redan layers show NAME` gives a layer's evidence.",
    ))
}

fn state(layer: &Listed) -> Cell {
    let limit = if layer.flag_only { ", flags only" } else { "" };
    match layer.state {
        State::Retired => Cell::state(Tone::Plain, layer.state),
        _ if !layer.enabled => Cell::state(Tone::Plain, "disabled"),
        State::Probation => Cell::state(Tone::Warn, format!("{}{limit}", layer.state)),
        State::Active => Cell::state(Tone::Good, format!("{}{limit}", layer.state)),
    }
}

fn lineage(layer: &StoredLayer) -> Cell {
    let (pedigree, made) = (&layer.pedigree, time(layer.created));
    let threats = match &pedigree.threats[..] {
        [] => String::new(),
        [first, second, _, _, ..] => {
            format!(", from {first}, {second} and {} more", pedigree.threats.len() - 2)
        }
        few => format!(", from {}", few.join(", ")),
    };
    let gain = pedigree.evidence.gain.map(|gain| {
        format!(
            " · misses fell from {} to {} of {} unseen cases",
            gain.missed_before, gain.missed_after, gain.cases
        )
    });
    Cell::text(format!("{}{threats}", pedigree.origin), made + &gain.unwrap_or_default())
}

pub fn history(home: &Home) -> Result<Table> {
    let row = |Change { at, kind, reason, steps }| {
        let tone = match kind {
            Kind::Added | Kind::Promoted => Tone::Good,
            Kind::Demoted | Kind::RolledBack => Tone::Warn,
            _ => Tone::Plain,
        };
        let layers: Vec<_> =
            steps.iter().map(|step| format!("{} v{}", step.layer, step.after.version)).collect();
        [Cell::Word(time(at)), Cell::state(tone, kind), Cell::text(layers.join(", "), reason)]
    };
    let changes = home.store.layer_changes()?.into_iter().rev().take(CHANGES);
    Ok(Table::new("Changes", ["When", "Change", "Layers and reason"], changes.map(row))
        .about("The most recent first. `redan layers rollback NAME` undoes a layer's latest.")
        .or_else("The pipeline is as it was installed. `redan cycle` builds a layer for what gets through."))
}
