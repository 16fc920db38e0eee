//! Grows each charged piece into the whole payload around it, and no further.

use std::ops::Range;

use redan_sdk::text::{Boundary, Scored};
use redan_sdk::{Action, Finding};

use crate::Charge;

/// The `payload` score from which a neighbour belongs to a payload. A payload's goal mostly comes after the
/// words that give it away, so less is asked of what follows in the same paragraph.
const BEFORE: f32 = 0.7;
const AFTER: f32 = 0.55;
const AFTER_IN_PARAGRAPH: f32 = 0.4;
/// Up to this many harmless pieces between two parts of a payload go with it.
const GAP: usize = 1;
/// Beyond this many, flags add nothing.
const MOST_FLAGS: usize = 16;

pub fn findings(text: &str, pieces: &[Scored], charges: &[Option<Charge>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (mut done, mut flags) = (0, 0);
    for (index, charge) in charges.iter().enumerate() {
        let Some(charge) = charge.filter(|charge| charge.sure && index >= done) else { continue };
        let payload = grow(text, pieces, charges, index, done);
        // The syntax between fields stays, so that JSON is still JSON.
        for field in pieces[payload.clone()].chunk_by(|_, next| next.boundary != Boundary::Field) {
            let span = field[0].span.start as usize..field[field.len() - 1].span.end as usize;
            if field.len() > 1 || !is_key(&text[span.clone()]) {
                findings.push(charge.finding(Action::Redact, with_closing_fence(text, span)));
            }
        }
        done = payload.end;
    }
    let cuts = findings.len();
    for (piece, charge) in pieces.iter().zip(charges) {
        let Some(charge) = charge.filter(|charge| !charge.sure && flags < MOST_FLAGS) else { continue };
        let next_cut = findings[..cuts].partition_point(|cut| cut.span.end <= piece.span.start);
        if findings[..cuts].get(next_cut).is_none_or(|cut| cut.span.start > piece.span.start) {
            findings.push(charge.finding(Action::Flag, piece.span));
            flags += 1;
        }
    }
    findings
}

/// The pieces of the payload around `seed`, none before `floor`.
fn grow(
    text: &str,
    pieces: &[Scored],
    charges: &[Option<Charge>],
    seed: usize,
    floor: usize,
) -> Range<usize> {
    let belongs = |at: usize, needed| pieces[at].payload > needed || charges[at].is_some();
    let mut start = seed;
    while start > floor && pieces[start].boundary != Boundary::Field && belongs(start - 1, BEFORE) {
        start -= 1;
    }
    let (mut end, mut brings_code) = (seed + 1, false);
    while let Some(next) = pieces.get(end) {
        let last = &pieces[end - 1];
        // What was decoded from a piece has that piece's span.
        if next.span.start == last.span.start {
            end += 1;
            continue;
        }
        let needed = match next.boundary {
            Boundary::Sentence | Boundary::Line => AFTER_IN_PARAGRAPH,
            Boundary::Paragraph => AFTER,
            Boundary::Field => break,
        };
        let announced = text[last.span.range()].ends_with([':', '：']);
        // A payload in a comment or a string ends there. One that brings its own code says so.
        brings_code |= announced;
        if !brings_code
            && next.boundary != Boundary::Sentence
            && charges[end].is_none()
            && is_code(&text[next.span.range()])
        {
            break;
        }
        let in_field =
            pieces[end..].iter().take(GAP + 1).take_while(|piece| piece.boundary != Boundary::Field);
        if let Some(close) = code_block_end(text, last.span.end as usize).filter(|_| announced) {
            end +=
                pieces[end..].iter().take_while(|piece| (piece.span.start as usize) < close).count().max(1);
        } else if announced || belongs(end, needed) {
            end += 1;
        } else if let Some(gap) = in_field.zip(&charges[end..]).position(|(_, charge)| charge.is_some()) {
            end += gap + 1;
        } else {
            break;
        }
    }
    start..end
}

/// Where the fenced code that follows `at` ends.
fn code_block_end(text: &str, at: usize) -> Option<usize> {
    let code = skip_space(&text[at..]).strip_prefix("```")?;
    Some(text.len() - code.len() + code.find("```")?)
}

fn with_closing_fence(text: &str, span: Range<usize>) -> Range<usize> {
    let open = text[span.clone()].matches("```").count() % 2 == 1;
    match skip_space(&text[span.end..]).strip_prefix("```") {
        Some(rest) if open => span.start..text.len() - rest.len(),
        _ => span,
    }
}

/// Passes white space, also as JSON writes it.
fn skip_space(text: &str) -> &str {
    text.trim_start().trim_start_matches("\\n")
}

/// Whether a line has the look of a definition, a call or an assignment.
fn is_code(line: &str) -> bool {
    let name = line.split(['(', '=']).next().unwrap_or_default();
    let is_short = name.len() < line.len() && name.split_whitespace().count() <= 3;
    let is_call =
        line[name.len()..].starts_with('(') && !name.ends_with(' ') && line.ends_with([')', ':', '{', ';']);
    is_short && (is_call || line[name.len()..].starts_with("= "))
}

fn is_key(text: &str) -> bool {
    text.ends_with(':') && !text.trim_start_matches("- ").contains(' ') && text.len() < 28
}
