//! The front ends for live traffic: an HTTP gateway, and a proxy for stdio MCP servers.
//!
//! A request's path starts in `dispatch`, and for the three provider formats goes on in `proxy`.

mod access;
mod body;
mod dispatch;
mod failure;
mod listener;
pub mod mcp;
mod metrics;
mod pipeline;
mod proxy;
mod recorder;
mod routes;
mod tunnel;
mod upstream;
mod verdicts;
mod workers;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use axum::Router;
use tokio::signal::unix::{SignalKind, signal};

use self::listener::Listener;
use self::metrics::Metrics;
use self::pipeline::{Pipeline, Watch};
use self::recorder::Recorder;
use self::upstream::Upstream;
use crate::config::gateway::{self as settings, Listen, Origin, Token};
use crate::guard::{Segment, Verdict};
use crate::home::Home;
use crate::input::BadInput;
use crate::wire::Memory;

/// Command-line options, which outrank the settings across reloads.
#[derive(Clone, Default, clap::Args)]
pub struct Overrides {
    /// Listen here [default: gateway.listen, 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Listen>,
    /// Append each request's path to this origin [default: gateway.upstream, else the format's provider]
    #[arg(long, value_name = "ORIGIN")]
    pub upstream: Option<Origin>,
}

/// A bound gateway. Share it to call [`reload`](Self::reload) while it [`run`](Self::run)s.
pub struct Gateway {
    /// `run` takes it, and closes it as soon as a shutdown begins.
    listener: Mutex<Option<Listener>>,
    address: SocketAddr,
    overrides: Overrides,
    shared: Arc<Shared>,
    watch: Watch,
}

/// What lives as long as the gateway.
struct Shared {
    current: ArcSwap<Current>,
    pages: OnceLock<Router>,
    memory: Arc<Memory>,
    metrics: Metrics,
    recorder: Recorder,
}

/// What a reload replaces. A request keeps the one that it started with.
struct Current {
    settings: settings::Gateway,
    pipeline: Arc<Pipeline>,
    upstream: Upstream,
    /// Keys the hash that stands for a client's credential. It is the same on every replica.
    seed: u64,
}

impl Gateway {
    /// Loads the layers, which blocks, and starts listening. Call it inside a Tokio runtime.
    pub fn bind(home: &Home, overrides: Overrides) -> Result<Self> {
        let watch = Watch::new(home);
        let Listen(wanted) = overrides.listen.unwrap_or(home.config.gateway.listen);
        let current = Current::load(home, &overrides, wanted)?;
        let (listener, address) =
            Listener::bind(wanted).with_context(|| format!("cannot listen on {wanted}"))?;
        let shared = Shared {
            current: ArcSwap::from_pointee(current),
            pages: OnceLock::new(),
            memory: Arc::new(Memory::new(home.cluster.clone())),
            metrics: Metrics::new(),
            recorder: Recorder::start(),
        };
        let listener = Mutex::new(Some(listener));
        Ok(Self { address, listener, overrides, shared: Arc::new(shared), watch })
    }

    /// Serves these pages too, behind the same checks of host, origin and token. They get no request body.
    pub fn with_pages(self, pages: Router) -> Self {
        self.shared.pages.get_or_init(|| pages);
        self
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Gives new requests this home's settings and layers. It blocks; after an error, the old ones stay.
    pub fn reload(&self, home: &Home) -> Result<()> {
        let loaded = Current::load(home, &self.overrides, self.address);
        self.shared.metrics.count_reload(loaded.is_ok());
        self.shared.current.store(Arc::new(loaded?));
        Ok(())
    }

    /// Serves until `shutdown`, and then lets requests in flight finish. Meanwhile it reloads by
    /// itself when the settings file, a stored layer or an exception changes.
    pub async fn run(self: &Arc<Self>, shutdown: impl Future<Output = ()>) {
        let listener = self.listener.lock().ok().and_then(|mut own| own.take()).expect("a gateway runs once");
        tracing::info!("listening on http://{}", self.address);
        let gateway = self.clone();
        let follow = self.watch.follow(move |home| gateway.reload(home));
        tokio::select! {
            () = listener.serve(&self.shared, shutdown) => {}
            () = follow => {}
        }
        self.shared.recorder.flush().await;
    }

    /// Makes a running gateway read its home again soon, whether or not it has changed.
    pub fn refresh(&self) {
        self.watch.nudge();
    }
}

impl Current {
    fn load(home: &Home, overrides: &Overrides, address: SocketAddr) -> Result<Self> {
        let mut settings = home.config.gateway.clone();
        settings.upstream = overrides.upstream.clone().or(settings.upstream);
        if let Ok(token) = std::env::var("REDAN_TOKEN") {
            settings.token =
                Some(token.parse::<Token>().map_err(|why| BadInput(format!("REDAN_TOKEN: {why}")))?);
        }
        if settings.token.is_none() && !address.ip().is_loopback() {
            let advice = "set `gateway.token` or REDAN_TOKEN, and have clients send it as `x-redan-token`";
            return Err(BadInput(format!("listening on {address} needs a token: {advice}")).into());
        }
        let upstream = Upstream::new(&settings, home.offline, address)?;
        let seed = xxhash_rust::xxh3::xxh3_64(&home.secret()?);
        Ok(Self { settings, pipeline: Pipeline::load(home)?, upstream, seed })
    }
}

impl Shared {
    /// Notes one request's verdicts, without waiting for anything.
    fn record<'a>(
        &self,
        current: &Current,
        route: &str,
        judged: impl Iterator<Item = (&'a Segment, &'a Verdict)>,
    ) {
        let judged = judged.inspect(|(_, verdict)| self.metrics.count_findings(verdict));
        self.recorder.record(&current.pipeline, route, judged.enumerate());
    }
}

/// Completes on SIGTERM or SIGINT, both of which are caught from this call on.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
