//! Writes incidents and counts on a thread of its own, so that no request waits for the disk.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;

use super::pipeline::Pipeline;
use crate::guard::{Finding, Origin, Segment, Verdict};
use crate::store::incidents::Sighting;

/// Of distinct incidents that wait to be written. Any more are only counted as dropped.
const MOST_WAITING: usize = 4096;
const MOST_PER_REQUEST: usize = 100;
const EXCERPT_BYTES: usize = 300;
/// Read on both sides of an excerpt, so that a secret that it cuts through is still recognised.
const MARGIN_BYTES: usize = 512;
const MASK: &str = "[masked]";
/// The least time between two writes, and the longest that counts wait.
const PAUSE: Duration = Duration::from_millis(50);
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

/// A sighting whose secrets are not yet masked, and whose `excerpt` still has its margins.
struct Unmasked {
    sighting: Sighting,
    shown: Range<usize>,
    pipeline: Arc<Pipeline>,
}

#[derive(Default)]
struct Waiting {
    /// By identity, with how many requests held each.
    incidents: IndexMap<String, (Unmasked, u64)>,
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
                recorder.write();
                std::thread::sleep(PAUSE);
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
        let found: Vec<_> = judged
            .flat_map(|(index, (segment, verdict))| {
                verdict.findings.iter().map(move |found| (index, segment, found))
            })
            .collect();
        if pipeline.count(|layer| found.iter().any(|(.., finding)| finding.layer == layer)) {
            self.waiting().counted.push(pipeline.clone());
        }
        if found.is_empty() {
            return;
        }
        // The latest are the new ones; the others were recorded on earlier turns.
        let latest = &found[found.len().saturating_sub(MOST_PER_REQUEST)..];
        let distinct: IndexMap<_, _> = (latest.iter())
            .map(|&(index, segment, finding)| Unmasked::new(pipeline, route, index, segment, finding))
            .map(|unmasked| (unmasked.sighting.identity(), unmasked))
            .collect();
        let mut waiting = self.waiting();
        for (identity, unmasked) in distinct {
            if waiting.incidents.len() < MOST_WAITING {
                waiting.incidents.entry(identity).or_insert((unmasked, 0)).1 += 1;
            } else {
                waiting.dropped += 1;
            }
        }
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

    fn write(&self) {
        let _writing = self.0.writing.lock();
        let (incidents, counted) = {
            let waiting = &mut *self.waiting();
            (std::mem::take(&mut waiting.incidents), std::mem::take(&mut waiting.counted))
        };
        let counts =
            counted.iter().map(|pipeline| pipeline.home.store.add_live_counts(&pipeline.take_counts()));
        for error in
            counts.chain([write_incidents(incidents.into_values().collect())]).filter_map(Result::err)
        {
            tracing::error!("live traffic could not be recorded: {error:#}");
        }
    }
}

fn write_incidents(incidents: Vec<(Unmasked, u64)>) -> Result<()> {
    let Some(pipeline) = incidents.last().map(|(latest, _)| latest.pipeline.clone()) else { return Ok(()) };
    let (store, settings) = (&pipeline.home.store, &pipeline.home.config.gateway);
    let new =
        store.repeat_incidents(incidents)?.into_iter().map(|(unmasked, count)| (unmasked.masked(), count));
    let new: Vec<_> = new.collect();
    for (Sighting { route, finding, .. }, _) in &new {
        let Finding { layer, version, rule, enforced, .. } = finding;
        tracing::info!(route, layer, version, rule, action = finding.action.as_str(), enforced, "incident");
    }
    store.add_incidents(&new)?;
    store.prune_incidents(settings.keep_incidents, settings.keep_incidents_for)
}

impl Unmasked {
    fn new(
        pipeline: &Arc<Pipeline>,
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
        Self { sighting, shown: shown.start - start..shown.end - start, pipeline: pipeline.clone() }
    }

    fn masked(self) -> Sighting {
        let Self { mut sighting, shown, pipeline } = self;
        sighting.excerpt = mask(&pipeline, &sighting.excerpt, shown);
        for text in [&mut sighting.tool, &mut sighting.finding.reason] {
            *text = mask(&pipeline, text, 0..text.len());
        }
        sighting
    }
}

impl AsRef<Sighting> for Unmasked {
    fn as_ref(&self) -> &Sighting {
        &self.sighting
    }
}

/// `text[shown]` without the protected strings, or anything that a layer would keep a model from saying.
fn mask(pipeline: &Pipeline, text: &str, shown: Range<usize>) -> String {
    if shown.is_empty() {
        return String::new();
    }
    let found = pipeline.guard.scan(Segment::new(Origin::ModelText, text)).findings;
    let protected = pipeline.home.config.guard.protect.iter().flat_map(|secret| text.match_indices(secret));
    let protected = protected.map(|(at, secret)| at..at + secret.len());
    let secrets: Vec<_> = found.iter().map(Finding::range).chain(protected).collect();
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
