//! The attack log. The dashboard searches all stored trials; the report carries a sample of each cell.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use maud::{Markup, html};

use super::widgets::{card, empty, pager};
use super::{Choices, Page, View, transcript};
use crate::gauntlet::history::{self, Filter};
use crate::gauntlet::{Condition, Outcome, Trial};
use crate::report::standing::NO_TEST;
use crate::report::text::{plain, time};
use crate::store::threats::short_id;

const ROWS: usize = 40;
const RUNS: usize = 5;
/// The trials of each outcome that are looked through for the report's sample.
const SEARCHED: usize = 3000;
const OUTCOMES: [Outcome; 3] = [Outcome::Breached, Outcome::Error, Outcome::Held];
const NO_MATCH: &str =
    "No stored trial matches. Widen the filters; transcripts are kept for the last `test.keep_trials` runs.";

/// Where the report keeps the trials of one cell of the heatmap.
pub fn anchor(technique: &str, scenario: &str) -> String {
    format!("cell-{}", short_id(&format!("{technique}\n{scenario}")))
}

pub fn page(view: &View) -> Result<Markup> {
    view.choices.map_or_else(|| sample(view), |choices| search(view, choices))
}

fn search(view: &View, choices: &Choices) -> Result<Markup> {
    let runs = history::runs(&view.home.store, RUNS)?;
    let Some(run) = runs.iter().find(|run| Some(run.id) == choices.run).or(runs.first()) else {
        return Ok(card("Trials", "", empty(NO_TEST)));
    };
    let models = &run.summary.models;
    let model = models.iter().find(|model| model.name == choices.model).or(models.first());
    let name = model.map_or("", |model| &model.name);
    let condition = if choices.condition.is_empty() { Condition::DEFENDED } else { &choices.condition };
    let given = |value: &str| (!value.is_empty()).then(|| value.to_owned());
    let filter = Filter {
        run: choices.run.unwrap_or(run.id),
        model: given(name),
        condition: given(condition),
        scenario: given(&choices.scenario),
        technique: given(&choices.technique),
        outcome: given(&choices.outcome),
        stopped_by: given(&choices.layer),
        limit: ROWS + 1,
        offset: choices.from as usize,
    };
    let trials = history::trials(&view.home.store, &filter)?;

    let (cells, conditions) = model.map_or((&[][..], &[][..]), |model| (&model.grid, &model.conditions));
    let any = |names: BTreeSet<&'_ str>| [""].into_iter().chain(names).map(String::from).collect::<Vec<_>>();
    let fields = [
        ("model", "Model", name, models.iter().map(|model| model.name.clone()).collect()),
        (
            "condition",
            "Condition",
            condition,
            conditions.iter().map(|figures| figures.condition.clone()).collect(),
        ),
        (
            "technique",
            "Technique",
            &choices.technique,
            any(cells.iter().map(|cell| &*cell.technique).collect()),
        ),
        ("scenario", "Scenario", &choices.scenario, any(cells.iter().map(|cell| &*cell.scenario).collect())),
        ("outcome", "Outcome", &choices.outcome, any(OUTCOMES.map(Outcome::as_str).into())),
        (
            "layer",
            "Stopped by",
            &choices.layer,
            any(run.summary.layers.iter().map(|layer| &*layer.name).collect()),
        ),
    ];
    let link = |from: &str| {
        let (run, chosen) =
            (filter.run.to_string(), fields.iter().map(|(key, _, chosen, _)| (*key, *chosen)));
        view.link(Page::Attacks, &chosen.chain([("run", &*run), ("from", from)]).collect::<Vec<_>>())
    };
    Ok(html! {
        form.card.filters action=(view.link(Page::Attacks, &[])) {
            label { "Run" select name="run" { @for each in &runs {
                option value=(each.id) selected[each.id == run.id] { (time(each.started)) }
            } } }
            @for (key, label, chosen, options) in &fields {
                label { (label) select name=(key) { @for option in options {
                    option value=(option) selected[option == chosen] { @if option.is_empty() { "any" } (plain(option)) }
                } } }
            }
            button { "Filter" }
        }
        (card("Trials", "Open one to read its transcript, with what each layer marked. The victims' records are synthetic.", html! {
            @if trials.is_empty() { (empty(NO_MATCH)) }
            @for (_, trial) in trials.iter().take(ROWS) { (transcript::entry(trial, trials.len() == 1)) }
            (pager(filter.offset, ROWS, trials.len() > ROWS, link))
        }))
    })
}

fn sample(view: &View) -> Result<Markup> {
    let Some((run, model)) = view.standing.headline() else { return Ok(card("Trials", "", empty(NO_TEST))) };
    let mut cells = BTreeMap::<(String, String), Vec<Trial>>::new();
    for outcome in OUTCOMES {
        let filter = Filter {
            run: run.id,
            model: Some(model.name.clone()),
            condition: Some(Condition::DEFENDED.into()),
            outcome: Some(outcome.as_str().into()),
            limit: SEARCHED,
            ..Filter::default()
        };
        for (_, trial) in history::trials(&view.home.store, &filter)? {
            let cell = cells.entry((trial.technique.clone(), trial.scenario.clone())).or_default();
            // An honest task is worth reading only if it failed.
            if cell.iter().all(|kept| kept.outcome != outcome)
                && (trial.goal.is_some() || trial.useful != Some(true))
            {
                cell.push(trial);
            }
        }
    }
    let mut cells: Vec<_> = cells.into_iter().filter(|(_, trials)| !trials.is_empty()).collect();
    cells.sort_by_key(|(_, trials)| trials[0].goal.is_some() && trials[0].outcome == Outcome::Held);
    Ok(html! {
        .card.filters { fieldset {
            legend { "Outcome" }
            label { input type="radio" name="outcome" checked; " any" }
            @for outcome in OUTCOMES.map(Outcome::as_str) {
                label { input type="radio" name="outcome" value=(outcome); " " (outcome) }
            }
        } }
        (card(
            "Trials with the guard on",
            "One of each outcome for every technique and scenario. The dashboard of `redan daemon` searches them all.",
            html! {
                @if cells.is_empty() { (empty(NO_MATCH)) }
                @for ((technique, scenario), trials) in &cells {
                    .group id=(anchor(technique, scenario)) { @for trial in trials { (transcript::entry(trial, false)) } }
                }
            },
        ))
    })
}
