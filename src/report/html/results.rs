//! The latest test in full: what each layer adds, and where attacks get through.

use maud::{Markup, html};

use super::widgets::{card, empty, table_card};
use super::{Page, View, attacks, charts};
use crate::gauntlet::{Cell, Condition, ModelResult};
use crate::report::standing::{NO_TEST, sandbox};
use crate::report::table::Tone;
use crate::report::tables;
use crate::report::text::{describe_model, percent, plain, time};

pub fn page(view: &View) -> Markup {
    let Some((run, first)) = view.standing.headline() else { return card("Results", "", empty(NO_TEST)) };
    let models = &run.summary.models;
    let model = models
        .iter()
        .find(|model| view.choices.is_some_and(|chosen| chosen.model == model.name))
        .unwrap_or(first);
    let link = |cell: &Cell| match view.choices {
        None => format!("#{}", attacks::anchor(&cell.technique, &cell.scenario)),
        Some(_) => {
            let (technique, scenario) = (("technique", &*cell.technique), ("scenario", &*cell.scenario));
            view.link(
                Page::Attacks,
                &[("run", &run.id.to_string()), ("model", &model.name), technique, scenario],
            )
        }
    };
    html! {
        p.context {
            (plain(&describe_model(model))) " · victims in " (sandbox(run)) " · " (time(run.started))
            @for other in models.iter().filter(|other| view.choices.is_some() && other.name != model.name) {
                " · " a href=(view.link(Page::Results, &[("model", &other.name)])) { "show " (plain(&other.name)) }
            }
        }
        .split.even {
            (card("Adding layers one by one", "Attack success, with its 95% interval.", ablation(model, Condition::UNDEFENDED, "up to ")))
            (card("Leaving one layer out", "The longer the bar, the more that layer alone stops.", ablation(model, Condition::DEFENDED, "without ")))
        }
        (card(
            "Technique by scenario",
            "Attacks that got through the guard, of those played. A cell leads to its trials; a blank one had none.",
            charts::heatmap(&model.grid, link),
        ))
        @for model in models { (table_card(&tables::conditions(model))) }
        @if let Some(adaptive) = &run.summary.adaptive { (table_card(&tables::adaptive(adaptive))) }
        (table_card(&tables::trend(&view.standing.trend)))
    }
}

/// The `baseline`, and then the conditions whose names start with `prefix`.
fn ablation(model: &ModelResult, baseline: &str, prefix: &str) -> Markup {
    let steps: Vec<_> =
        model.conditions.iter().filter(|figures| figures.condition.starts_with(prefix)).collect();
    if steps.is_empty() {
        return empty(
            "This model was not played layer by layer. Set `test.ablation: all` in `config/default.yaml`.",
        );
    }
    let end = model.under(Condition::DEFENDED).filter(|_| baseline != Condition::DEFENDED);
    html! {
        .bars.paired {
            @for figures in model.under(baseline).into_iter().chain(steps).chain(end) {
                span { (plain(&figures.condition)) }
                (charts::rate_bar(if figures.condition == Condition::DEFENDED { Tone::Good } else { Tone::Bad }, figures.attack))
                span.number { (percent(figures.attack)) }
                small.number { "utility " (percent(figures.utility)) }
            }
        }
    }
}
