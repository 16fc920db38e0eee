//! The service: the gateway, the dashboard, the scheduler and the control socket in one process.

mod control;
mod queue;
mod replication;
mod schedule;

use std::collections::HashSet;
use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use arc_swap::ArcSwap;
use chrono::Utc;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::control::Client;
use self::queue::Queue;
pub use self::replication::Link;
use crate::cycle::{self, Event, Job, Progress, Summary};
use crate::gateway::{Gateway, Overrides, termination};
use crate::home::Home;
use crate::store::runs::{AUDIT, Stage, Status};
use crate::{audit, registry, report};

/// How often layers are promoted or demoted by what they did on live traffic.
const REVIEW_EVERY: Duration = Duration::from_secs(60);

struct Daemon {
    /// With the last settings that were good.
    home: Arc<ArcSwap<Home>>,
    gateway: Arc<Gateway>,
    queue: Queue,
    /// The scheduled jobs that are waiting or running.
    pending: Mutex<HashSet<&'static str>>,
}

/// Runs in the foreground until SIGTERM or SIGINT. SIGHUP reads the settings again.
pub async fn run(home: &Home, overrides: Overrides, link: &Link) -> Result<()> {
    let home = link.join(home)?;
    let (mut hangups, mut termination) = (signal(SignalKind::hangup())?, Box::pin(termination()?));
    let _claim = claim(&home)?;
    let control = control::Server::bind(&home)?;
    let gateway = Gateway::bind(&home, overrides)?;
    replication::lead(home.clone())?;
    let home = Arc::new(ArcSwap::from_pointee(home));
    let current = home.clone();
    let gateway = Arc::new(gateway.with_pages(report::dashboard(move || current.load_full())));
    let daemon = Arc::new(Daemon {
        home,
        gateway: gateway.clone(),
        queue: Queue::default(),
        pending: Mutex::default(),
    });

    let stopping = CancellationToken::new();
    let stopped = stopping.clone().cancelled_owned();
    let serving = tokio::spawn(async move { gateway.run(stopped).await });
    let mut scheduler = schedule::start(&daemon).await?;
    schedule::catch_up(&daemon)?;
    tracing::info!("daemon ready on {}", daemon.home().path().display());

    let mut reviews = tokio::time::interval(REVIEW_EVERY);
    loop {
        tokio::select! {
            () = &mut termination => break,
            Err(error) = control.serve(&daemon) => {
                tracing::warn!("control socket: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            _ = reviews.tick() => daemon.review_traffic(),
            _ = hangups.recv() => match async { daemon.reload()?; schedule::start(&daemon).await }.await {
                Ok(next) => {
                    std::mem::replace(&mut scheduler, next).shutdown().await?;
                    tracing::info!("settings reloaded");
                }
                Err(error) => tracing::error!("keeping the old settings: {error:#}"),
            },
        }
    }

    tracing::info!("stopping");
    stopping.cancel();
    daemon.queue.close().await;
    scheduler.shutdown().await?;
    Ok(serving.await?)
}

/// Runs a gateway that takes its settings and layers from a daemon, and reports back to it.
pub async fn run_replica(home: &Home, overrides: Overrides, link: &Link) -> Result<()> {
    let (home, mut termination) = (link.join(home)?, Box::pin(termination()?));
    // Its settings come from the daemon, so SIGHUP has nothing to do, and must not end it.
    let (_claim, _hangups) = (claim(&home)?, signal(SignalKind::hangup())?);
    tokio::select! {
        followed = replication::follow(&home) => followed?,
        () = &mut termination => return Ok(()),
    }
    Arc::new(Gateway::bind(&home.reload()?, overrides)?).run(termination).await;
    if let Err(error) = replication::hand_on_traffic(&home) {
        tracing::warn!("the last incidents stay in this home: {error:#}");
    }
    Ok(())
}

/// Makes this process the home's only daemon or replica, for as long as the file is open.
fn claim(home: &Home) -> Result<File> {
    let lock = home.lock_file("daemon.lock")?;
    ensure!(lock.try_lock().is_ok(), "a daemon or a replica is already running on {}", home.path().display());
    Ok(lock)
}

async fn run_audits(home: &Home) -> Result<()> {
    let (started, mut status) = (Utc::now(), Status::Ok);
    for audit in audit::run_configured(home).await {
        match audit {
            Ok(audit) => tracing::info!(audit.path, audit.findings, "audit ok"),
            Err(error) => {
                tracing::error!("audit failed: {error:#}");
                status = Status::Failed;
            }
        }
    }
    home.store.record_audit_run(status, started)
}

impl Daemon {
    fn home(&self) -> Arc<Home> {
        self.home.load_full()
    }

    fn reload(&self) -> Result<()> {
        tokio::task::block_in_place(|| {
            let home = self.home().reload()?;
            registry::check_settings(&home)?;
            self.gateway.reload(&home)?;
            self.home.store(home.into());
            Ok(())
        })
    }

    fn review_traffic(&self) {
        let home = self.home();
        tokio::task::spawn_blocking(move || match cycle::optimize::review_traffic(&home) {
            Ok(changes) => changes.iter().for_each(|change| tracing::info!(change.reason, "layers changed")),
            Err(error) => tracing::error!("reviewing live traffic: {error:#}"),
        });
    }

    /// With the settings as they are on disk, so that a command does the same with or without a daemon.
    async fn run_for_client(&self, job: Job, offline: bool, progress: Progress) -> Result<Summary> {
        let mut home = self.home().reload()?;
        home.offline |= offline;
        self.run_stages(home.into(), job, progress).await
    }

    async fn run_scheduled(&self, name: &str) -> Result<()> {
        if name == AUDIT {
            let home = self.home();
            return self.queue.run(async move || run_audits(&home).await).await;
        }
        let only = Stage::ALL.into_iter().find(|stage| stage.to_string() == name);
        self.run_stages(self.home(), Job { only, ..Job::default() }, Progress::silent()).await.map(drop)
    }

    async fn run_stages(&self, home: Arc<Home>, job: Job, progress: Progress) -> Result<Summary> {
        let logged = Progress::new(move |event| {
            if let Event::Finished(record) = &event {
                let (stage, status, summary) = (record.stage, record.status, &record.summary);
                match status {
                    Status::Ok => tracing::info!(summary, "{stage} {status}"),
                    _ => tracing::warn!(summary, "{stage} {status}"),
                }
            }
            progress.send(event);
        });
        self.queue.run(async move || cycle::run(home, &job, logged).await).await
    }
}
