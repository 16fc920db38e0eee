//! Threats by coverage, and the health of their sources.

use anyhow::Result;
use maud::{Markup, html};

use super::widgets::{card, pager, table, table_card};
use super::{Page, View};
use crate::report::tables;
use crate::report::text::count;
use crate::store::threats::Coverage;

const ROWS: usize = 50;
const ROWS_IN_REPORT: usize = 500;

pub fn page(view: &View) -> Result<Markup> {
    let (chosen, from) = view.choices.map_or((None, 0), |choices| (choices.coverage, choices.from as usize));
    let size = if view.choices.is_some() { ROWS } else { ROWS_IN_REPORT };
    let counts = view.home.store.coverage_counts()?;
    let is_shown =
        |coverage: &Coverage| chosen.map_or(*coverage != Coverage::Irrelevant, |chosen| chosen == *coverage);
    let (coverages, sizes): (Vec<_>, Vec<usize>) =
        counts.iter().copied().filter(|(coverage, _)| is_shown(coverage)).unzip();
    let more = sizes.iter().sum::<usize>() > from + size;
    let threats = tables::threats(&view.home.store, &coverages, size, from)?;
    let name = chosen.map(|coverage| coverage.to_string()).unwrap_or_default();
    let content = html! {
        (table(&threats))
        @if view.choices.is_some() {
            (pager(from, size, more, |from| view.link(Page::Threats, &[("coverage", &name), ("from", from)])))
        } @else if more {
            p.dim { "These are the first " (size) ". " code { "redan threats list" } " shows all." }
        }
    };
    Ok(html! {
        .figures { @for (coverage, number) in counts {
            @let link = view.choices.map(|_| view.link(Page::Threats, &[("coverage", &coverage.to_string())]));
            a.card.figure.choice href=[link] aria-current=[(chosen == Some(coverage)).then_some("true")] {
                h2 { (coverage) } strong { (count(number as u64)) }
            }
        } }
        (card(if chosen.is_some() { "Chosen threats" } else { "All relevant threats" }, threats.about, content))
        (table_card(&tables::sources(view.home)?))
    })
}
