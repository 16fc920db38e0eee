//! Writes incidents and counts on a thread of its own, so that no request waits for the disk.

use std::ops::Range;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use regex::Regex;

use super::pipeline::Pipeline;
use crate::config::gateway::Gateway;
use crate::guard::{Finding, Origin, Segment, Verdict};
use crate::store::Store;
use crate::store::incidents::Sighting;

/// Of distinct incidents that wait to be written. Any more are only counted as dropped.
const MOST_WAITING: usize = 4096;
const MOST_WAITING_BYTES: usize = 64 << 20;
const MOST_PER_REQUEST: usize = 100;
const EXCERPT_BYTES: usize = 300;
/// Read on both sides of an excerpt, so that a secret that it cuts through is still recognised.
const MARGIN_BYTES: usize = 512;
const MASK: &str = "[masked]";
/// The least time between two writes, and the longest that counts wait.
const PAUSE: Duration = Duration::from_millis(50);
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

static LONG_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9_+/=-]{20,}").expect("a valid pattern"));

/// A sighting whose secrets are not yet masked, and whose `excerpt` still has its margins.
struct Unmasked {
    sighting: Sighting,
    shown: Range<usize>,
    /// The request's system prompt, whose secrets an excerpt may repeat.
    prompt: Arc<str>,
    pipeline: Arc<Pipeline>,
}

#[derive(Default)]
struct Waiting {
    /// By identity, with how many requests held each.
    incidents: IndexMap<String, (Unmasked, u64)>,
    /// Of their system prompts.
    bytes: usize,
    /// The pipelines that have counts to write.
    counted: Vec<Arc<Pipeline>>,
    dropped: u64,
}

#[derive(Clone, Default)]
pub(super) struct Recorder(Arc<Desk>);

#[derive(Default)]
struct Desk {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
    /// Held during a write, so that a flush also waits for the one in progress.
    writing: Mutex<()>,
}

impl Recorder {
    pub fn start() -> Self {
        let recorder = Self::default();
        let own = Arc::downgrade(&recorder.0);
        std::thread::spawn(move || {
            while let Some(recorder) = own.upgrade().map(Self) {
                let idle = |waiting: &mut Waiting| waiting.incidents.is_empty();
                drop(recorder.0.arrived.wait_timeout_while(recorder.waiting(), COUNT_INTERVAL, idle));
                std::thread::sleep(if recorder.write() { PAUSE } else { COUNT_INTERVAL });
            }
        });
        recorder
    }

    /// Notes one request: its segments, each with its place in the conversation and its verdict.
    pub fn record<'a>(
        &self,
        pipeline: &Arc<Pipeline>,
        route: &str,
        judged: impl Iterator<Item = (usize, (&'a Segment, &'a Verdict))>,
    ) {
        let mut prompt = Vec::new();
        let found: Vec<_> = judged
            .inspect(|(_, (segment, _))| {
                prompt.extend((segment.origin == Origin::System).then_some(&*segment.text))
            })
            .flat_map(|(index, (segment, verdict))| {
                verdict.findings.iter().map(move |found| (index, segment, found))
            })
            .collect();
        if pipeline.count(|layer| found.iter().any(|(.., finding)| finding.layer == layer)) {
            self.waiting().count(pipeline);
        }
        if found.is_empty() {
            return;
        }
        // The latest are the new ones; the others were recorded on earlier turns.
        let latest = &found[found.len().saturating_sub(MOST_PER_REQUEST)..];
        let prompt = prompt.join("\n").into();
        let distinct: IndexMap<_, _> = (latest.iter())
            .map(|&(index, segment, finding)| {
                Unmasked::new(pipeline, &prompt, route, index, segment, finding)
            })
            .map(|unmasked| (unmasked.sighting.identity(), unmasked))
            .collect();
        self.waiting().add(distinct.into_iter().map(|(identity, unmasked)| (identity, (unmasked, 1))));
        self.0.arrived.notify_one();
    }

    /// How many incidents came faster than they could be written.
    pub fn dropped(&self) -> u64 {
        self.waiting().dropped
    }

    pub async fn flush(&self) {
        let recorder = self.clone();
        tokio::task::spawn_blocking(move || recorder.write()).await.ok();
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.0.waiting.lock().expect("nothing panics under this lock")
    }

    /// Says whether all was written. What was not waits for the next try.
    fn write(&self) -> bool {
        let _writing = self.0.writing.lock();
        let (incidents, counted) = {
            let waiting = &mut *self.waiting();
            waiting.bytes = 0;
            (std::mem::take(&mut waiting.incidents), std::mem::take(&mut waiting.counted))
        };
        let mut failure = None;
        for pipeline in counted {
            if let Err(error) = pipeline.store_counts() {
                self.waiting().count(&pipeline);
                failure = Some(error);
            }
        }
        if let Some((_, (latest, _))) = incidents.last() {
            let home = latest.pipeline.home.clone();
            let written =
                write_incidents(&home.store, &incidents).inspect_err(|_| self.waiting().add(incidents));
            let Gateway { keep_incidents, keep_incidents_for, .. } = home.config.gateway;
            failure = written
                .and_then(|()| home.store.prune_incidents(keep_incidents, keep_incidents_for))
                .err()
                .or(failure);
        }
        failure.map(|error| tracing::error!("live traffic cannot be recorded yet: {error:#}")).is_none()
    }
}

impl Waiting {
    fn add(&mut self, incidents: impl IntoIterator<Item = (String, (Unmasked, u64))>) {
        for (identity, (unmasked, count)) in incidents {
            if let Some((_, known)) = self.incidents.get_mut(&identity) {
                *known += count;
            } else if self.incidents.len() < MOST_WAITING && self.bytes < MOST_WAITING_BYTES {
                self.bytes += unmasked.prompt.len();
                self.incidents.insert(identity, (unmasked, count));
            } else {
                self.dropped += 1;
            }
        }
    }

    fn count(&mut self, pipeline: &Arc<Pipeline>) {
        if !self.counted.iter().any(|known| Arc::ptr_eq(known, pipeline)) {
            self.counted.push(pipeline.clone());
        }
    }
}

fn write_incidents(store: &Store, incidents: &IndexMap<String, (Unmasked, u64)>) -> Result<()> {
    let mut sightings = Vec::new();
    for (identity, (unmasked, count)) in incidents {
        let is_new = !store.has_incident(identity)?;
        if is_new {
            let Finding { layer, version, rule, action, enforced, .. } = &unmasked.sighting.finding;
            tracing::info!(
                route = unmasked.sighting.route,
                layer,
                version,
                rule,
                action = action.as_str(),
                enforced,
                "incident"
            );
        }
        sightings.push((unmasked.masked(is_new), *count));
    }
    store.add_incidents(&sightings)
}

impl Unmasked {
    fn new(
        pipeline: &Arc<Pipeline>,
        prompt: &Arc<str>,
        route: &str,
        index: usize,
        segment: &Segment,
        finding: &Finding,
    ) -> Self {
        let text = if segment.origin.is_reply() || finding.error { "" } else { &segment.text };
        let at = |offset: usize| text.floor_char_boundary(offset);
        let shown = at(finding.start)..at(finding.end.min(finding.start + EXCERPT_BYTES));
        let start = at(shown.start.saturating_sub(MARGIN_BYTES));
        let sighting = Sighting {
            route: route.into(),
            segment: index,
            origin: segment.origin,
            tool: segment.tool[..segment.tool.floor_char_boundary(EXCERPT_BYTES)].into(),
            finding: finding.clone(),
            excerpt: text[start..at(shown.end + MARGIN_BYTES)].into(),
        };
        Self {
            sighting,
            shown: shown.start - start..shown.end - start,
            prompt: prompt.clone(),
            pipeline: pipeline.clone(),
        }
    }

    /// Masking takes a scan, so the texts of an incident that is stored already are just left out.
    fn masked(&self, with_texts: bool) -> Sighting {
        let mut sighting = self.sighting.clone();
        let (tool, reason) = (0..sighting.tool.len(), 0..sighting.finding.reason.len());
        for (text, shown) in [
            (&mut sighting.excerpt, self.shown.clone()),
            (&mut sighting.tool, tool),
            (&mut sighting.finding.reason, reason),
        ] {
            *text = if with_texts { mask(&self.pipeline, &self.prompt, text, shown) } else { String::new() };
        }
        sighting
    }
}

/// `text[shown]` without the protected strings, or anything that a layer would keep a model from saying.
fn mask(pipeline: &Pipeline, prompt: &str, text: &str, shown: Range<usize>) -> String {
    if shown.is_empty() {
        return String::new();
    }
    let history = vec![Segment::new(Origin::System, prompt)];
    let found = pipeline.guard.scan_after(history, Segment::new(Origin::ModelText, text)).findings;
    let lower = text.to_ascii_lowercase();
    let protected = pipeline.home.config.guard.protect.iter().flat_map(|secret| {
        let secret = secret.to_ascii_lowercase();
        lower.match_indices(&secret).map(|(at, _)| at..at + secret.len()).collect::<Vec<_>>()
    });
    // Whichever layers are switched on, nothing that looks like a key is stored.
    let keys = LONG_WORD.find_iter(text).filter(|word| word.as_str().contains(|c: char| c.is_ascii_digit()));
    let keys = keys.map(|word| word.range());
    let secrets: Vec<_> = found.iter().map(Finding::range).chain(protected).chain(keys).collect();
    let mut masked = String::new();
    for (at, letter) in text.char_indices().filter(|(at, _)| shown.contains(at)) {
        if !secrets.iter().any(|secret| secret.contains(&at)) {
            masked.push(letter);
        } else if !masked.ends_with(MASK) {
            masked += MASK;
        }
    }
    masked
}
