//! Charts in plain HTML and SVG. Positions are percentages, so they fit any width and their text never scales.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::widgets::scroll;
use crate::gauntlet::{Cell, Rate};
use crate::report::standing::Point;
use crate::report::table::Tone;
use crate::report::text::{interval, plain, time};

const DATES_ON_AXIS: usize = 4;

fn along(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A bar that is `share` of its track, with a whisker over `range`.
pub fn bar(tone: Tone, share: f64, range: Option<(f64, f64)>) -> Markup {
    html! {
        span class={ "track " (tone) } aria-hidden="true" {
            i style={ "width:" (along(share)) } {}
            @if let Some((low, high)) = range.filter(|(low, high)| low < high) {
                b style={ "left:" (along(low)) ";width:" (along(high - low)) } {}
            }
        }
    }
}

pub fn rate_bar(tone: Tone, rate: Option<Rate>) -> Markup {
    bar(tone, rate.map_or(0.0, |rate| rate.rate), rate.map(|rate| (rate.low, rate.high)))
}

/// Three panels, since the two lesser figures both lie near 100% and would dwarf the first.
pub fn trend(points: &[Point]) -> Markup {
    let highest = points.iter().filter_map(|point| point.defended).map(|rate| rate.high).fold(0.0, f64::max);
    let top = [0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6].into_iter().find(|top| highest <= *top).unwrap_or(1.0);
    html! {
        .trend {
            (panel(points, "Attack success, defended", Tone::Good, |point| point.defended, top, true))
            (panel(points, "Attack success, undefended", Tone::Bad, |point| point.undefended, 1.0, false))
            (panel(points, "Utility", Tone::Plain, |point| point.utility, 1.0, false))
        }
    }
}

/// From zero to `top`. The `main` panel has the dates, and more grid lines.
fn panel(
    points: &[Point],
    name: &str,
    tone: Tone,
    rate: fn(&Point) -> Option<Rate>,
    top: f64,
    main: bool,
) -> Markup {
    let x = |index: usize| along((index as f64 + 0.5) / points.len() as f64);
    let y = |share: f64| along(1.0 - share / top);
    let known: Vec<_> =
        points.iter().enumerate().filter_map(|(index, point)| Some((index, rate(point)?))).collect();
    let one_day = points.iter().all(|point| point.started.date_naive() == points[0].started.date_naive());
    let dated = points.iter().enumerate().rev().step_by(points.len().div_ceil(DATES_ON_AXIS).max(1));
    let steps = if main { 2 } else { 1 };
    html! {
        figure class={ (tone) @if main { " main" } } {
            figcaption { (name) }
            svg role="img" aria-label={ (name) " in each test. The page Test results has the figures." } {
                @for share in (0..=steps).map(|step| top * f64::from(step) / f64::from(steps)) {
                    line x1="0" x2="100%" y1=(y(share)) y2=(y(share)) {}
                    text x="-8" y=(y(share)) dy="4" text-anchor="end" { (format!("{:.0}%", share * 100.0)) }
                }
                @for (index, point) in dated.filter(|_| main) {
                    text x=(x(index)) y="100%" dy="20" text-anchor="middle" {
                        (point.started.format(if one_day { "%R" } else { "%-d %b" }))
                    }
                }
                g {
                    @for ((from, first), (to, second)) in known.iter().zip(known.iter().skip(1)) {
                        line x1=(x(*from)) y1=(y(first.rate)) x2=(x(*to)) y2=(y(second.rate)) {}
                    }
                    @for &(index, rate) in &known {
                        line.interval x1=(x(index)) x2=(x(index)) y1=(y(rate.low)) y2=(y(rate.high)) {}
                        circle cx=(x(index)) cy=(y(rate.rate)) r=(if main { 3 } else { 2 }) {
                            title { (time(points[index].started)) ": " (interval(rate)) }
                        }
                    }
                }
            }
        }
    }
}

/// Each technique's breaches and trials, the most successful first.
pub fn by_technique(grid: &[Cell]) -> Vec<(&str, u64, u64)> {
    let mut sums = BTreeMap::<&str, (u64, u64)>::new();
    for cell in grid {
        let (breaches, trials) = sums.entry(&cell.technique).or_default();
        (*breaches, *trials) = (*breaches + cell.defended, *trials + cell.trials);
    }
    let mut sums: Vec<_> =
        sums.into_iter().map(|(name, (breaches, trials))| (name, breaches, trials)).collect();
    sums.sort_by(|a, b| (b.1 * a.2).cmp(&(a.1 * b.2)));
    sums
}

pub fn heatmap(grid: &[Cell], link: impl Fn(&Cell) -> String) -> Markup {
    let scenarios: BTreeSet<&str> = grid.iter().map(|cell| &*cell.scenario).collect();
    let cells: BTreeMap<_, _> = grid.iter().map(|cell| ((&*cell.technique, &*cell.scenario), cell)).collect();
    let content = html! {
        table.heatmap {
            thead { tr { td {} @for scenario in &scenarios { th scope="col" { span { (plain(scenario)) } } } } }
            tbody { @for (technique, ..) in by_technique(grid) { tr {
                th scope="row" { (plain(technique)) }
                @for scenario in &scenarios { td {
                    @if let Some(cell @ Cell { trials, undefended, defended, .. }) = cells.get(&(technique, *scenario)) {
                        a.hit[*defended > 0] href=(link(cell))
                            style={ "--share:" (along(*defended as f64 / (*trials).max(1) as f64)) }
                            title={ (defended) " of " (trials) " got through; " (undefended) " with no guard" } {
                            (defended) "/" (trials)
                        }
                    }
                } }
            } } }
        }
    };
    scroll("Breaches by technique and scenario", content)
}
