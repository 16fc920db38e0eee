//! Keeps replicas in step with the daemon. A replica's home is a copy of what the daemon guards
//! with, and an outbox for what it sees, so it guards on while the daemon or Redis is away.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::cluster::Cluster;
use crate::config::SETTINGS;
use crate::home::{Home, replace_file};
use crate::input::{BadInput, read_text};
use crate::registry;

const INTERVAL: Duration = Duration::from_millis(500);
const PIPELINE: &str = "pipeline";
const TRAFFIC: &str = "traffic";
const INCIDENTS_PER_BATCH: usize = 200;
/// Beyond this the daemon is away, and each replica keeps its own.
const MOST_BATCHES: usize = 1000;
/// In a replica's home: the hash of the edition that it holds.
const EDITION_FILE: &str = "replica";

#[derive(clap::Args)]
pub struct Link {
    /// Share layers, rate windows and incidents with replicas through this Redis or Valkey; needs REDAN_CLUSTER_KEY
    #[arg(long, env = "REDAN_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<String>,
}

impl Link {
    /// The home, as a member of the cluster if there is one.
    pub(super) fn join(&self, home: &Home) -> Result<Home> {
        let key = std::env::var("REDAN_CLUSTER_KEY").unwrap_or_default();
        let mut home = home.clone();
        home.cluster =
            self.redis.as_ref().map(|url| Cluster::new(url, &key, home.offline)).transpose()?.map(Arc::new);
        Ok(home)
    }
}

/// Everything that a guard is assembled from.
#[derive(Serialize, Deserialize)]
struct Edition {
    settings: String,
    secret: Vec<u8>,
    pipeline: String,
}

/// Starts publishing the home's pipeline, and taking in the replicas' traffic.
pub(super) fn lead(home: Home) {
    let mut source = None;
    let (mut hash, mut edition) = (String::new(), Vec::new());
    let mut good_settings = settings_text(&home).unwrap_or_default();
    let mut last_settings = good_settings.clone();
    repeat(home, move |home, cluster| {
        let settings = settings_text(home).unwrap_or_else(|_| good_settings.clone());
        // A file is empty for a moment while an editor saves it, so a change must last.
        let lasts = std::mem::replace(&mut last_settings, settings.clone()) == settings;
        if lasts
            && settings != good_settings
            && home.reload().and_then(|home| registry::check_settings(&home)).is_ok()
        {
            good_settings = settings;
        }
        let now = Some((home.store.pipeline_revision()?, good_settings.clone()));
        if now != source {
            let (secret, pipeline) = (home.secret()?, home.store.export_pipeline(&good_settings)?);
            edition = serde_json::to_vec(&Edition { settings: good_settings.clone(), secret, pipeline })?;
            (hash, source) = (hex::encode(Sha256::digest(&edition)), now);
        }
        if cluster.published_hash(PIPELINE)?.as_ref() != Some(&hash) {
            cluster.publish(PIPELINE, &hash, &edition)?;
            tracing::info!(hash, "published the pipeline");
        }
        cluster.dequeue(TRAFFIC, |traffic| {
            home.store.add_traffic(serde_json::from_slice(traffic)?)?;
            let settings =
                home.reload().map_or_else(|_| home.config.gateway.clone(), |home| home.config.gateway);
            home.store.prune_incidents(settings.keep_incidents, settings.keep_incidents_for)
        })
    });
}

/// Starts copying the daemon's pipeline, and returns once the home holds one.
pub(super) async fn follow(home: &Home) -> Result<()> {
    let marker = home.path().join(EDITION_FILE);
    home.cluster.as_ref().ok_or_else(|| BadInput("a replica needs --redis URL".into()))?;
    if !marker.exists() {
        if home.path().join("secret").exists()
            || home.config_folder().exists()
            || home.store.threat_count()? > 0
        {
            let path = home.path().display();
            return Err(BadInput(format!(
                "{path} is in use, and a replica overwrites its home; give it a new one"
            ))
            .into());
        }
        replace_file(&marker, b"")?;
    }
    let held = move || fs::read_to_string(&marker);
    let ready = held.clone();
    repeat(home.clone(), move |home, cluster| {
        if cluster.published_hash(PIPELINE)?.is_some_and(|hash| held().is_ok_and(|held| held != hash)) {
            install(home, &cluster.fetch(PIPELINE)?)?;
        }
        hand_on_traffic(home)
    });
    if ready()?.is_empty() {
        tracing::info!("waiting for a daemon with the same REDAN_CLUSTER_KEY to publish its pipeline");
    }
    while ready()?.is_empty() {
        tokio::time::sleep(INTERVAL / 10).await;
    }
    Ok(())
}

/// Empties a replica's outbox, as far as the queue has room.
pub(super) fn hand_on_traffic(home: &Home) -> Result<()> {
    // A replica that is stopping does this too, and nothing may be sent twice.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    while let Some(cluster) = &home.cluster
        && let Some(traffic) = home.store.unsent_traffic(INCIDENTS_PER_BATCH)?
        && cluster.enqueue(TRAFFIC, &serde_json::to_vec(&traffic)?, MOST_BATCHES)?
    {
        home.store.forget_traffic(&traffic)?;
    }
    Ok(())
}

/// The gateway notices the change by itself. The hash goes last, so an install that is cut short is done again.
fn install(home: &Home, edition: &[u8]) -> Result<()> {
    let Edition { settings, secret, pipeline } =
        serde_json::from_slice(edition).context("the daemon is of another version")?;
    let hash = hex::encode(Sha256::digest(edition));
    replace_file(&home.path().join("secret"), secret)?;
    home.store.import_pipeline(&pipeline)?;
    replace_file(&home.folder("config")?.join(SETTINGS.name), settings)?;
    replace_file(&home.path().join(EDITION_FILE), &hash)?;
    tracing::info!(hash, "installed the daemon's pipeline");
    Ok(())
}

fn settings_text(home: &Home) -> Result<String, BadInput> {
    let path = home.config_folder().join(SETTINGS.name);
    if path.exists() { read_text(&path) } else { Ok(String::new()) }
}

/// Runs `step` on a thread of its own for as long as the process lives, logging only changes of fortune.
fn repeat(home: Home, mut step: impl FnMut(&Home, &Cluster) -> Result<()> + Send + 'static) {
    let Some(cluster) = home.cluster.clone() else { return };
    std::thread::spawn(move || {
        let mut failing = false;
        loop {
            let outcome = cluster.reconnect().and_then(|()| step(&home, &cluster));
            match &outcome {
                Err(error) if !failing => tracing::warn!("guarding alone for now: {error:#}"),
                Ok(()) if failing => tracing::info!("back in the cluster"),
                _ => {}
            }
            failing = outcome.is_err();
            std::thread::sleep(INTERVAL);
        }
    });
}
