//! Local sources: one file, or a folder of them.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

use super::fetch::MAX_BYTES;
use super::item::{Item, collapse};
use super::{feed, html};
use crate::input::read_text;

const FEEDS: [&str; 4] = ["xml", "rss", "atom", "json"];
const PAGES: [&str; 2] = ["html", "htm"];
const NOTES: [&str; 3] = ["md", "markdown", "txt"];

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The items, and the first fault. One bad file in a folder costs only itself.
pub fn read(path: &Path, selector: Option<&str>) -> (Vec<Item>, Result<()>) {
    let mut items = Vec::new();
    let mut read_one = |file: &Path| {
        read_file(file, selector).map(|found| items.extend(found)).with_context(|| file.display().to_string())
    };
    let mut outcome = Ok(());
    if path.is_dir() {
        let is_known = |file: &Path| [&FEEDS[..], &PAGES, &NOTES].concat().contains(&&*extension(file));
        let mut walk = ignore::WalkBuilder::new(path);
        for entry in walk.standard_filters(false).hidden(true).sort_by_file_path(Path::cmp).build() {
            outcome = outcome.and(match entry {
                Ok(entry) if entry.path().is_file() && is_known(entry.path()) => read_one(entry.path()),
                other => other.map(drop).map_err(Into::into),
            });
        }
    } else {
        outcome = read_one(path);
    }
    (items, outcome)
}

fn read_file(path: &Path, selector: Option<&str>) -> Result<Vec<Item>> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "not a regular file");
    ensure!(metadata.len() <= MAX_BYTES as u64, "larger than {} MB", MAX_BYTES >> 20);
    let url = Url::from_file_path(std::path::absolute(path)?).map_err(|()| anyhow!("not a usable path"))?;
    let text = || read_text(path).map(|text| text.replace("\r\n", "\n"));
    match extension(path).as_str() {
        "jsonl" => Err(anyhow!("examples are added with `redan threats add`, not as a source")),
        kind if PAGES.contains(&kind) => html::items(&text()?, &url, selector),
        kind if NOTES.contains(&kind) => Ok(note(text()?.trim()).into_iter().collect()),
        _ => feed::items(&std::fs::read(path)?, &url),
    }
}

/// A note's first line is its title. With no id and no link, it is known by its content.
fn note(text: &str) -> Option<Item> {
    let title = collapse(text.lines().next()?.trim_start_matches('#'));
    Some(Item { title, body: text.to_owned(), ..Item::default() })
}
