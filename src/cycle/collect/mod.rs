//! The first stage: read every source, and store what is new. A broken source costs only itself.

mod address;
mod arxiv;
mod feed;
mod fetch;
mod files;
mod html;
mod item;
pub mod reported;

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::task::spawn_blocking;
use url::Url;

use self::fetch::{Fetcher, Passing};
use self::item::Item;
use super::analyze::catalogue;
use super::{Context, Outcome};
use crate::config::collect::{Kind, Source};
use crate::home::Home;
use crate::net;
use crate::store::runs::Status;
use crate::store::sources::{Health, SourceState, Validators};
use crate::store::threats::{Provenance, short_id};

const SOURCES_AT_ONCE: usize = 16;
/// In one feed or page.
const MAX_ITEMS: usize = 20_000;
/// Links followed for one source in one run.
const MAX_FOLLOWED: usize = 20;
/// For one feed or page. The largest honest one takes about a second.
const MAX_PARSING: Duration = Duration::from_secs(60);
/// The longest `Retry-After` that is honoured.
const MAX_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize)]
struct Visit {
    name: String,
    health: Health,
    new: usize,
    detail: String,
}

pub async fn run(context: &Context) -> Result<Outcome> {
    let home = &*context.home;
    home.store.prune_threats(Provenance::Feed, home.config.collect.keep_items)?;
    home.store.prune_threats(Provenance::Attacker, home.config.collect.keep_finds)?;
    let known: Vec<_> = catalogue::entries().iter().map(catalogue::Entry::threat).collect();
    let mut new = if home.config.collect.catalogue { home.store.add_threats(&known)? } else { 0 };

    let fetcher = Fetcher::new(&home.config.collect, home.offline)?;
    let sources = &home.sources.sources;
    let visiting: Vec<_> = sources.iter().map(|source| visit(home, &fetcher, source)).collect();
    let mut visiting = stream::iter(visiting).buffer_unordered(SOURCES_AT_ONCE);
    let mut visits = Vec::new();
    while let Some(visit) = visiting.next().await.transpose()? {
        context.progress.step(&visit.name, visits.len() + 1, sources.len());
        new += visit.new;
        visits.push(visit);
    }
    visits.sort_by_key(|visit| sources.iter().position(|source| source.name == visit.name));

    let with = |health| visits.iter().filter(move |visit| visit.health == health);
    let (failing, skipped) = (with(Health::Failing).count(), with(Health::Skipped).count());
    let (total, read) = (home.store.threat_count()?, visits.len() - failing - skipped);
    let mut summary = format!("{new} new, {total} in all; read {read} of {} sources", visits.len());
    if skipped > 0 {
        summary += &format!(", skipped {skipped} (offline)");
    }
    let troubled: Vec<_> = with(Health::Failing).chain(with(Health::Stale)).collect();
    for visit in troubled.iter().take(3) {
        summary += &format!("; {} is {}: {}", visit.name, visit.health, visit.detail);
    }
    if troubled.len() > 3 {
        summary += &format!("; `redan threats sources` shows {} more", troubled.len() - 3);
    }
    let status = if failing > 0 { Status::Degraded } else { Status::Ok };
    Ok(Outcome { status, ..Outcome::ok(summary, json!({"new": new, "threats": total, "sources": visits})) })
}

/// Fails only if the database does.
async fn visit(home: &Home, fetcher: &Fetcher, source: &Source) -> Result<Visit> {
    let (mut state, now) = (home.store.source_state(&source.name)?, Utc::now());
    let settings = short_id(&serde_json::to_string(source)?);
    if state.settings != settings {
        state = SourceState { name: state.name, settings, ..SourceState::default() };
    }
    let mut new = 0;
    if home.offline && source.address().is_some_and(|url| !net::is_local(&url)) {
        (state.health, state.detail) = (Health::Skipped, "offline".into());
    } else if let Some(until) = state.wait_until.filter(|until| *until > now) {
        (state.health, state.detail) =
            (Health::Failing, format!("asked us to wait until {}", until.format("%F %R UTC")));
    } else {
        let mut items = Vec::new();
        let reading = read(home, fetcher, source, &state, &mut items).await;
        // A date in the future would hold the cursor there, and make all later news look old.
        let newest = items.iter().filter_map(|item| item.published).filter(|date| *date <= now).max();
        let unread = if source.follow { follow(home, fetcher, source, &mut items).await? } else { None };
        let threats: Vec<_> = items.into_iter().map(|item| item.into_threat(source)).collect();
        new = home.store.add_threats(&threats)?;
        state.checked = Some(now);
        match reading {
            Ok(validators) => {
                (state.health, state.detail) =
                    health(new, newest, state.cursor, home.config.collect.stale_after);
                state.detail.extend(unread);
                (state.validators, state.cursor) = (validators, state.cursor.max(newest));
                (state.succeeded, state.failures) = (Some(now), 0);
            }
            Err(error) => {
                let wait = error.downcast_ref::<Passing>().and_then(|fault| fault.wait);
                let detail = format!("{:.300}", format!("{error:#}"));
                (state.health, state.detail) = (Health::Failing, item::collapse(&detail));
                (state.wait_until, state.failures) =
                    (wait.map(|wait| now + wait.min(MAX_WAIT)), state.failures + 1);
            }
        }
    }
    home.store.record_source(&state)?;
    Ok(Visit { name: state.name, health: state.health, new, detail: state.detail })
}

/// What it adds to `items` before an error is kept. Parsing has its own thread, or the other sources'
/// requests would time out meanwhile.
async fn read(
    home: &Home,
    fetcher: &Fetcher,
    source: &Source,
    state: &SourceState,
    items: &mut Vec<Item>,
) -> Result<Validators> {
    match source.address() {
        None => {
            let (path, selector) = (home.config_folder().join(source.path()), source.selector.clone());
            let (found, outcome) = spawn_blocking(move || files::read(&path, selector.as_deref())).await?;
            *items = found;
            outcome?;
        }
        Some(url) if source.kind == Kind::Arxiv => {
            arxiv::read(fetcher, source, &url, state.cursor, items).await?
        }
        Some(url) => {
            let Some(page) = fetcher.get(source, &url, &state.validators).await? else {
                return Ok(state.validators.clone());
            };
            let (validators, source) = (page.validators.clone(), source.clone());
            let parsing = spawn_blocking(move || match source.kind {
                Kind::Web => html::items(&page.text(), &page.url, source.selector.as_deref()),
                _ => feed::items(&page.bytes, &page.url),
            });
            *items = parsing.await??;
            return Ok(validators);
        }
    }
    Ok(Validators::default())
}

/// Swaps the teasers of new items for the pages that they link to, and tells of those out of reach.
async fn follow(
    home: &Home,
    fetcher: &Fetcher,
    source: &Source,
    items: &mut [Item],
) -> Result<Option<String>> {
    let article = async |link: &Url| {
        let page = fetcher.get_once(source, link, &Validators::default()).await?;
        spawn_blocking(|| html::article(&page.map(|page| page.text()).unwrap_or_default())).await?
    };
    let (mut followed, mut faults) = (0, Vec::new());
    for item in items {
        let Some(link) = item.web_link() else { continue };
        if followed < MAX_FOLLOWED && !home.store.knows_threat(&item.keys(source))? {
            followed += 1;
            match article(link).await {
                Ok(body) if body.len() > item.body.len() => item.body = body,
                Ok(_) => {}
                Err(error) => faults.push(error),
            }
        }
    }
    Ok(faults.first().map(|first| format!("; {} of {followed} links not read ({first:#})", faults.len())))
}

/// "Nothing new" is healthy. A source that has gone back in time, or long stood still, is not.
fn health(
    new: usize,
    newest: Option<DateTime<Utc>>,
    cursor: Option<DateTime<Utc>>,
    stale_after: Duration,
) -> (Health, String) {
    let is_old = |date: DateTime<Utc>| (Utc::now() - date).to_std().is_ok_and(|age| age > stale_after);
    match (newest, cursor) {
        _ if new > 0 => (Health::Ok, format!("{new} new")),
        (Some(newest), Some(cursor)) if newest < cursor => (
            Health::Stale,
            format!("it ends at {}, but once reached {}", newest.date_naive(), cursor.date_naive()),
        ),
        _ => match newest.max(cursor).filter(|date| is_old(*date)) {
            Some(date) => (Health::Stale, format!("nothing since {}", date.date_naive())),
            None => (Health::Unchanged, "nothing new".into()),
        },
    }
}
