//! arXiv's query API: newest first, page by page, back to where the last complete run began.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, Utc};
use regex::bytes::Regex;
use url::Url;

use super::feed;
use super::fetch::{Fetcher, Passing};
use super::item::Item;
use crate::config::collect::Source;
use crate::store::sources::Validators;

const PAGE_SIZE: usize = 100;
/// A first run reads only the recent past. Later ones catch up on a long absence.
const FIRST_PAGES: usize = 2;
const MAX_PAGES: usize = 20;

/// The feed parser does not read OpenSearch's elements.
static TOTAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(?:\w+:)?totalResults[^>]*>\s*([0-9]+)").expect("a valid pattern"));

/// Adds to `items` as it goes, so that the pages before a failure are kept.
pub async fn read(
    fetcher: &Fetcher,
    source: &Source,
    query: &Url,
    cursor: Option<DateTime<Utc>>,
    items: &mut Vec<Item>,
) -> Result<()> {
    for _ in 0..if cursor.is_some() { MAX_PAGES } else { FIRST_PAGES } {
        let (start, url) = (items.len(), page_url(query, items.len()));
        let (page, total) = fetcher.patiently(|| page(fetcher, source, &url, start)).await?;
        let caught_up = page.iter().any(|item| item.published.is_some_and(|date| Some(date) <= cursor));
        items.extend(page);
        if caught_up || items.len() >= total {
            break;
        }
    }
    Ok(())
}

fn page_url(query: &Url, start: usize) -> Url {
    let (start, size) = (start.to_string(), PAGE_SIZE.to_string());
    let ours =
        [("sortBy", "submittedDate"), ("sortOrder", "descending"), ("start", &start), ("max_results", &size)];
    let theirs = query.query_pairs().filter(|(key, _)| !ours.iter().any(|(name, _)| name == key));
    let mut url = query.clone();
    url.query_pairs_mut().clear().extend_pairs(theirs).extend_pairs(ours);
    url
}

async fn page(fetcher: &Fetcher, source: &Source, url: &Url, start: usize) -> Result<(Vec<Item>, usize)> {
    let page = fetcher.get_once(source, url, &Validators::default()).await?.context("HTTP 304, unasked")?;
    let items = feed::items(&page.bytes, &page.url)?;
    if let Some(error) =
        items.iter().find(|item| item.id.as_ref().is_some_and(|id| id.contains("/api/errors")))
    {
        bail!("arXiv refused the query: {}", error.body);
    }
    let total = TOTAL.captures(&page.bytes).and_then(|found| str::from_utf8(&found[1]).ok()?.parse().ok());
    let total = total.unwrap_or(0);
    // A later page was promised by the one before it, whatever total it now claims.
    if items.is_empty() && (start < total || start > 0) {
        bail!(Passing { reason: format!("an empty page at result {start}"), wait: None });
    }
    Ok((items, total))
}
