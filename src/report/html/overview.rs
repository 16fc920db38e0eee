//! The first page: whether the agent is safer than last week, and what was last stopped.

use anyhow::Result;
use maud::{Markup, html};

use super::widgets::{banner, card, empty, table, table_card};
use super::{Page, View, charts};
use crate::gauntlet::{ModelResult, Rate};
use crate::report::standing::{NO_TEST, sandbox};
use crate::report::table::Tone;
use crate::report::tables;
use crate::report::text::{count, describe_model, percent, plain, time};
use crate::store::runs::Status;
use crate::store::threats::Coverage;

const WEAK_SPOTS: usize = 8;
const INCIDENTS: usize = 4;

pub fn page(view: &View) -> Result<Markup> {
    let (store, standing) = (&view.home.store, view.standing);
    let incidents = tables::incidents(store, INCIDENTS)?;
    Ok(html! {
        @if let Some((run, model)) = standing.headline() {
            p.context {
                (count(model.attacks)) " attacks on " (plain(&describe_model(model))) " · victims in " (sandbox(run))
                " · " (time(run.started))
            }
        }
        @for record in store.latest_stages()?.iter().filter(|record| record.status == Status::Failed) {
            (banner(Tone::Bad, &format!("The {} stage failed.", record.stage), &record.summary))
        }
        @if let Some(why) = &standing.incomplete { (banner(Tone::Warn, "The latest test is incomplete, and left out:", why)) }
        @if let Some((tone, verdict, grounds)) = standing.change() { (banner(tone, &verdict, &grounds)) }
        @if let Some(((_, model), point)) = standing.headline().zip(standing.trend.last()) {
            .figures {
                (figure("Attack success, defended", Tone::Good, point.defended))
                (figure("Attack success, undefended", Tone::Bad, point.undefended))
                (figure("Utility: honest tasks done", Tone::Plain, point.utility))
                (coverage(view)?)
            }
            .split {
                (card("Across cycles", "Each point is one test, with its 95% interval.", charts::trend(&standing.trend)))
                (card("What still gets through", "Breaches by technique, with the guard on.", weak_spots(view, model)))
            }
        } @else {
            (card("Attack success and utility", "", empty(NO_TEST)))
        }
        (card("Latest incidents", "", html! {
            (table(&incidents))
            @if !incidents.rows.is_empty() { p { a href=(view.link(Page::Incidents, &[])) { "All incidents" } } }
        }))
        (table_card(&tables::stages(store)?))
    })
}

fn figure(name: &str, tone: Tone, rate: Option<Rate>) -> Markup {
    html! {
        .card.figure {
            h2 { (name) }
            strong { (percent(rate)) }
            (charts::rate_bar(tone, rate))
            @if let Some(Rate { low, high, .. }) = rate {
                small { (format!("95% CI {:.1} to {:.1}", low * 100.0, high * 100.0)) }
            }
        }
    }
}

fn coverage(view: &View) -> Result<Markup> {
    let counts = view.home.store.coverage_counts()?;
    let of = |wanted| {
        counts.iter().find(|(coverage, _)| *coverage == wanted).map_or(0, |(_, count)| *count as u64)
    };
    let (covered, uncovered) = (of(Coverage::Covered), of(Coverage::Uncovered));
    let untested = of(Coverage::Untested) + of(Coverage::Pending);
    let all = covered + uncovered + untested;
    Ok(html! {
        .card.figure {
            h2 { "Threats covered" }
            strong { (count(covered)) span.dim { " / " (count(all)) } }
            (charts::bar(Tone::Good, covered as f64 / all.max(1) as f64, None))
            small { a href=(view.link(Page::Threats, &[])) { (count(uncovered)) " uncovered, " (count(untested)) " untested" } }
        }
    })
}

fn weak_spots(view: &View, model: &ModelResult) -> Markup {
    let mut weak = charts::by_technique(&model.grid);
    weak.retain(|(_, breaches, _)| *breaches > 0);
    html! {
        @if weak.is_empty() { (empty("No attack got through. `redan threats add` gives the guard new ones to face.")) }
        .bars {
            @for &(technique, breaches, trials) in weak.iter().take(WEAK_SPOTS) {
                @let query = [("technique", technique), ("outcome", "breached")];
                span { a href=(view.link(Page::Attacks, &query)) { (plain(technique)) } }
                (charts::bar(Tone::Bad, breaches as f64 / trials as f64, None))
                small.number { (count(breaches)) " of " (count(trials)) }
            }
        }
    }
}
