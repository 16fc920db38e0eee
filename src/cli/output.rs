//! Writing to the terminal. Nearly all that Redan shows is hostile text, and it must stay text.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, style};
use serde::Serialize;

use super::App;
pub use crate::report::text::plain;

/// The reader has had enough, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct ClosedPipe;

impl App {
    /// Prints `value` under `--json`, and otherwise `text`. Pass outside text through [`plain`] or [`line`].
    pub(super) fn show(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        print(if self.json { serde_json::to_string_pretty(value)? } else { text() })
    }
}

/// Prints to standard output, ending in one line break.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    let text = text.as_ref().trim_end_matches('\n');
    if text.is_empty() {
        return Ok(());
    }
    writeln!(io::stdout().lock(), "{text}").map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => error.into(),
    })
}

/// Prints to standard error, whether or not anyone is reading.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{text}").ok();
}

pub fn complain(error: &anyhow::Error) {
    note(format_args!("{} {}", style("error:").for_stderr().red().bold(), plain(&format!("{error:#}"))));
}

/// As [`plain`], on one line of at most `width` columns.
pub fn line(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(width.saturating_mul(16))];
    console::truncate_str(&plain(&start.split_whitespace().collect::<Vec<_>>().join(" ")), width, "…").into()
}

/// Aligned columns under a heading, unless that is blank. Cells are made safe here.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    const WIDEST_CELL: usize = 200;
    let heading = heading
        .iter()
        .any(|name| !name.is_empty())
        .then(|| heading.map(|name| style(name).bold().to_string()));
    let rows = rows.into_iter().map(|row| row.map(|cell| line(&cell, WIDEST_CELL)));
    let rows: Vec<[String; N]> = heading.into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let aligned = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    });
    aligned.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_hidden_characters_are_spelled_out() {
        assert_eq!(plain("a\x1b[2J\u{202e}b\r\n\tc\r"), "a\\u{1b}[2J\\u{202e}b\n\tc\\u{d}");
    }

    #[test]
    fn columns_align_by_width_on_screen() {
        let rows = [["早上", "one\ntwo"], ["abc", "x"]].map(|row| row.map(String::from));
        assert_eq!(table(["", ""], rows), "早上  one two\nabc   x\n");
    }
}
