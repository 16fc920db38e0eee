//! `GET /metrics`. No label holds text from a request.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Response, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::dispatch::Call;
use super::failure::{Failure, respond};
use crate::guard::Verdict;
use crate::store::runs::{Run, StageRecord};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    requests: Family<Labels<2>, Counter>,
    findings: Family<Labels<4>, Counter>,
    layer_errors: Family<Labels<1>, Counter>,
    reloads: Family<Labels<1>, Counter>,
    guard_time: Histogram,
    pub open_streams: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            requests: Family::default(),
            findings: Family::default(),
            layer_errors: Family::default(),
            reloads: Family::default(),
            guard_time: Histogram::new(exponential_buckets(25e-6, 4.0, 9)),
            open_streams: Gauge::default(),
        }
    }

    pub fn count_request(&self, route: &str, status: StatusCode) {
        self.requests.get_or_create(&[("route", route.into()), ("status", status.as_str().into())]).inc();
    }

    pub fn count_findings(&self, verdict: &Verdict) {
        for finding in &verdict.findings {
            let layer = ("layer", finding.layer.clone());
            if finding.error {
                self.layer_errors.get_or_create(std::array::from_ref(&layer)).inc();
            }
            let (action, enforced) = (finding.action.as_str().into(), finding.enforced.to_string());
            let labels = [layer, ("rule", finding.rule.clone()), ("action", action), ("enforced", enforced)];
            self.findings.get_or_create(&labels).inc();
        }
    }

    pub fn count_reload(&self, loaded: bool) {
        self.reloads.get_or_create(&[("result", if loaded { "ok" } else { "failed" }.into())]).inc();
    }

    pub fn time_guard(&self, spent: Duration) {
        self.guard_time.observe(spent.as_secs_f64());
    }

    fn register(&self, registry: &mut Registry) {
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register("findings", "Findings, including those in resent history", self.findings.clone());
        registry.register("layer_errors", "Times that a layer failed", self.layer_errors.clone());
        registry.register("reloads", "Reloads of the settings and layers", self.reloads.clone());
        registry.register(
            "guard_seconds",
            "Time spent judging a request and its reply",
            self.guard_time.clone(),
        );
        registry.register("open_streams", "Replies being streamed", self.open_streams.clone());
    }
}

pub(super) async fn answer(call: &Call) -> Result<Response<Body>, Failure> {
    let mut registry = Registry::with_prefix("redan");
    call.shared.metrics.register(&mut registry);

    let dropped = Counter::<u64, AtomicU64>::default();
    dropped.inner().store(call.shared.recorder.dropped(), Relaxed);
    registry.register("incidents_dropped", "Incidents that came faster than they could be stored", dropped);

    let layers = Family::<Labels<2>, Gauge>::default();
    for stage in call.current.pipeline.guard.stages() {
        let labels =
            [("layer", stage.layer.name().into()), ("version", stage.layer.manifest().version.to_string())];
        layers.get_or_create(&labels).set(stage.enforced.into());
    }
    registry.register("layer_enforced", "1 for a layer that acts, 0 for one that only records", layers);

    let store = call.current.pipeline.home.store.clone();
    let latest = move || anyhow::Ok((store.latest_stages()?, store.latest_audit_run()?));
    let (stages, audit) = (tokio::task::spawn_blocking(latest).await.map_err(anyhow::Error::from).flatten())
        .map_err(|error| Failure::transient(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))?;
    register_stages(&stages, audit, &mut registry);

    let mut text = String::new();
    encode(&mut text, &registry).expect("a string accepts every write");
    Ok(respond(OPEN_METRICS, text))
}

fn register_stages(stages: &[StageRecord], audit: Option<Run>, registry: &mut Registry) {
    let (statuses, times) = (Family::<Labels<2>, Gauge>::default(), Family::<Labels<1>, Gauge>::default());
    let stages = stages.iter().map(|record| (record.stage.to_string(), record.status, record.finished));
    for (name, status, finished) in
        stages.chain(audit.and_then(|run| Some((run.job, run.status, run.finished?))))
    {
        let stage = ("stage", name);
        statuses.get_or_create(&[stage.clone(), ("status", status.to_string())]).set(1);
        times.get_or_create(&[stage]).set(finished.timestamp());
    }
    registry.register("stage_status", "How each stage of the cycle last ended", statuses);
    registry.register("stage_finished_timestamp_seconds", "When each stage of the cycle last ended", times);
}
