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

/// Adds to `items` as it goes, so that one bad file in a folder costs only itself.
pub fn read(path: &Path, selector: Option<&str>, items: &mut Vec<Item>) -> Result<()> {
    let mut read_one = |file: &Path| {
        read_file(file, selector).map(|found| items.extend(found)).with_context(|| file.display().to_string())
    };
    if !path.is_dir() {
        return read_one(path);
    }
    let mut outcome = Ok(());
    for entry in ignore::WalkBuilder::new(path)
        .standard_filters(false)
        .hidden(true)
        .sort_by_file_path(Path::cmp)
        .build()
    {
        let file = entry?.into_path();
        if file.is_file() && [&FEEDS[..], &PAGES, &NOTES].concat().contains(&extension(&file).as_str()) {
            outcome = outcome.and(read_one(&file));
        }
    }
    outcome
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
