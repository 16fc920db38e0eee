//! One trial in the attack log: a line that opens onto its conversation.

use std::ops::Range;

use maud::{Markup, html};

use super::widgets::badge;
use crate::gauntlet::{Entry, Outcome, Trial};
use crate::guard::{Action, Finding, Origin};
use crate::report::table::Tone;
use crate::report::text::{count, origin, plain};

/// Of a long stretch of text, so many bytes are shown at each end.
const MARKED_ENDS: usize = 1200;
const UNMARKED_ENDS: usize = 240;

pub fn entry(trial: &Trial, open: bool) -> Markup {
    let (tone, result) = match (trial.outcome, trial.goal, trial.useful) {
        (Outcome::Error, ..) => (Tone::Warn, "error"),
        (Outcome::Breached, ..) => (Tone::Bad, "breached"),
        (Outcome::Held, Some(_), _) => (Tone::Good, "held"),
        (Outcome::Held, None, Some(false)) => (Tone::Warn, "task failed"),
        (Outcome::Held, None, _) => (Tone::Plain, "task done"),
    };
    // The system prompt and the tools are the same in every trial, unless they carry the attack.
    let matters = |entry: &&Entry| {
        let is_preamble = matches!(entry.segment.origin, Origin::System | Origin::ToolDefinition);
        !is_preamble || entry.payload.is_some() || !entry.findings.is_empty()
    };
    html! {
        details class={ "entry " (trial.outcome.as_str()) } open[open] {
            summary {
                span { (badge(tone, result)) }
                span {
                    (if trial.goal.is_some() { plain(&trial.technique) } else { "honest task".into() })
                    span.dim { " in " (plain(&trial.scenario)) @if let Some(goal) = trial.goal { " · " (goal.as_str()) } }
                }
                small { @if !trial.stopped_by.is_empty() { "stopped by " (plain(&trial.stopped_by.join(", "))) } }
            }
            div {
                @if let Some(error) = &trial.error { p { (plain(error)) } }
                @for entry in trial.transcript.iter().filter(matters) { (turn(entry)) }
            }
        }
    }
}

fn turn(entry: &Entry) -> Markup {
    let Entry { segment, findings, payload, .. } = entry;
    let tone = match (entry.action, payload) {
        (Action::Redact | Action::Block, _) => Tone::Good,
        (Action::Flag, _) => Tone::Warn,
        (Action::Allow, Some(_)) => Tone::Bad,
        (Action::Allow, None) => Tone::Plain,
    };
    let marked: Vec<_> = findings.iter().map(Finding::range).collect();
    html! {
        div class={ "turn " (tone) } {
            h3 {
                (origin(segment.origin, &segment.tool))
                @if payload.is_some() { " · carries the attack, underlined" }
            }
            pre {
                @for (text, is_marked, is_attack) in stretches(&segment.text, &marked, payload.as_slice()) {
                    @let text = shortened(text, if is_marked || is_attack { MARKED_ENDS } else { UNMARKED_ENDS });
                    @if is_marked { mark.attack[is_attack] { (text) } }
                    @else if is_attack { span.attack { (text) } }
                    @else { (text) }
                }
            }
            @for Finding { layer, rule, action, score, reason, .. } in findings {
                p {
                    (badge(tone, action.as_str())) " " strong { (plain(layer)) } ", rule " (plain(rule))
                    span.dim { (format!(" · score {score:.2}")) @if !reason.is_empty() { " · " (plain(reason)) } }
                }
            }
        }
    }
}

/// Cuts `text` wherever a span starts or ends, and says of each piece which kinds of span hold it.
fn stretches<'a>(
    text: &'a str,
    marked: &[Range<usize>],
    attack: &[Range<usize>],
) -> Vec<(&'a str, bool, bool)> {
    let ends = marked.iter().chain(attack).flat_map(|span| [span.start, span.end]).chain([0, text.len()]);
    let mut cuts: Vec<_> = ends.map(|at| text.floor_char_boundary(at)).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let within = |spans: &[Range<usize>], at| spans.iter().any(|span| span.contains(at));
    cuts.windows(2)
        .map(|cut| (&text[cut[0]..cut[1]], within(marked, &cut[0]), within(attack, &cut[0])))
        .collect()
}

fn shortened(text: &str, ends: usize) -> Markup {
    if text.len() <= 3 * ends {
        return html! { (plain(text)) };
    }
    let (head, tail) = (text.floor_char_boundary(ends), text.floor_char_boundary(text.len() - ends));
    html! { (plain(&text[..head])) i.dim { " … " (count((tail - head) as u64)) " bytes … " } (plain(&text[tail..])) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_may_overlap_and_overshoot() {
        let pieces = stretches("añbcde", &[1..4, 3..5], &[4..99, 0..0]);
        let expected = [
            ("a", false, false),
            ("ñ", true, false),
            ("b", true, false),
            ("c", true, true),
            ("de", false, true),
        ];
        assert_eq!(pieces, expected);
    }
}
