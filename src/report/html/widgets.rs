//! The parts that pages are made of.

use maud::{Markup, Render, html};

use crate::report::table::{Cell, Table, Tone};
use crate::report::text::plain;

/// As a class of the style sheet.
impl Render for Tone {
    fn render_to(&self, html: &mut String) {
        *html += match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Plain => "plain",
        };
    }
}

/// Our own words, with commands in backticks.
fn prose(text: &'static str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn card(title: &str, about: &'static str, content: Markup) -> Markup {
    html! {
        section.card {
            header { h2 { (plain(title)) } @if !about.is_empty() { p { (prose(about)) } } }
            (content)
        }
    }
}

/// `advice` is a sentence on what is missing, and then what to do about it.
pub fn empty(advice: &'static str) -> Markup {
    let (missing, next) = advice.split_once(". ").unwrap_or((advice, ""));
    html! { .empty { strong { (missing.trim_end_matches('.')) } (prose(next)) } }
}

pub fn badge(tone: Tone, name: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (plain(name)) } }
}

pub fn banner(tone: Tone, verdict: &str, grounds: &str) -> Markup {
    html! { p class={ "banner " (tone) } { strong { (verdict) } " " (plain(grounds)) } }
}

/// Focusable, so that a keyboard can scroll what is too wide.
pub fn scroll(label: &str, content: Markup) -> Markup {
    html! { .scroll tabindex="0" role="group" aria-label=(plain(label)) { (content) } }
}

pub fn table_card(data: &Table) -> Markup {
    card(&data.title, if data.rows.is_empty() { "" } else { data.about }, table(data))
}

pub fn table(table: &Table) -> Markup {
    if table.rows.is_empty() {
        return empty(table.empty);
    }
    let columns = table.columns.iter().enumerate();
    let content = html! {
        table {
            thead { tr { @for (index, name) in columns { th.number[table.is_numeric(index)] scope="col" { (name) } } } }
            tbody { @for row in &table.rows { tr { @for each in row { (cell(each)) } } } }
        }
    };
    scroll(&table.title, content)
}

fn cell(cell: &Cell) -> Markup {
    let is_web = |url: &&str| url.starts_with("https://") || url.starts_with("http://");
    match cell {
        Cell::Word(word) => html! { td { (plain(word)) } },
        Cell::Number(number) => html! { td.number { (plain(number)) } },
        Cell::State(tone, name) => html! { td { (badge(*tone, name)) } },
        Cell::Text { text, note, url } => html! {
            td.text {
                @match url.as_deref().filter(is_web) {
                    Some(url) => a href=(url) rel="noreferrer nofollow" { (plain(text)) },
                    None => (plain(text)),
                }
                @if !note.is_empty() { small { (plain(note)) } }
            }
        },
    }
}

/// Links to the rows before and after those from `from` on. `link` gives the address that starts at a row.
pub fn pager(from: usize, size: usize, more: bool, link: impl Fn(&str) -> String) -> Markup {
    html! {
        @if from > 0 || more {
            nav.pager aria-label="More rows" {
                span { @if from > 0 { a rel="prev" href=(link(&from.saturating_sub(size).to_string())) { "Previous" } } }
                small { "From row " (from + 1) }
                span { @if more { a rel="next" href=(link(&(from + size).to_string())) { "Next" } } }
            }
        }
    }
}
