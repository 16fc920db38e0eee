//! Keeps replicas in step with the daemon. A replica's home is a copy of what the daemon guards
//! with, and an outbox for what it sees, so it guards on while the daemon or Redis is away.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use crate::cluster::Cluster;
use crate::config::{SETTINGS, yaml};
use crate::home::{Home, replace_file};
use crate::input::BadInput;
use crate::registry;

const INTERVAL: Duration = Duration::from_millis(500);
const PIPELINE: &str = "pipeline";
const TRAFFIC: &str = "traffic";
/// Marks a replica's home. It is empty until that holds an edition, and then has its hash.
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
pub(super) fn lead(mut home: Home) -> Result<()> {
    let Some(cluster) = home.cluster.clone() else { return Ok(()) };
    let mut source = None;
    let (mut hash, mut edition) = (String::new(), Vec::new());
    let mut good_settings = settings_text(&home)?;
    let mut last_settings = good_settings.clone();
    repeat(cluster, move |cluster| {
        let settings = settings_text(&home).unwrap_or_else(|_| good_settings.clone());
        // A file is empty for a moment while an editor saves it, so a change must last.
        let lasts = std::mem::replace(&mut last_settings, settings.clone()) == settings;
        if lasts
            && settings != good_settings
            && let Ok(reloaded) = home.reload()
            && registry::check_settings(&reloaded).is_ok()
        {
            (home, good_settings) = (reloaded, settings);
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
        cluster.collect(TRAFFIC, |name, batch| {
            let settings = &home.config.gateway;
            home.store.add_batch(name, batch)?;
            home.store.prune_incidents(settings.keep_incidents, settings.keep_incidents_for)
        })
    });
    Ok(())
}

/// Starts copying the daemon's pipeline. Returns once the home holds one: the latest, if that is in reach.
pub(super) async fn follow(home: &Home) -> Result<()> {
    let cluster = home.cluster.clone().ok_or_else(|| BadInput("a replica needs --redis URL".into()))?;
    let marker = mark(home)?;
    // Not read from the marker, so that a restart mends a copy that is damaged or half made.
    let (home, mut installed) = (home.clone(), None);
    let mut rounds = repeat(cluster, move |cluster| {
        if cluster.published_hash(PIPELINE)?.is_some_and(|hash| Some(hash) != installed) {
            installed = Some(install(&home, &cluster.fetch(PIPELINE)?)?);
        }
        hand_on_traffic(&home)
    });
    rounds.changed().await?;
    if marker.metadata()?.len() == 0 {
        tracing::info!("waiting for a daemon with the same REDAN_CLUSTER_KEY to publish its pipeline");
    }
    while marker.metadata()?.len() == 0 {
        rounds.changed().await?;
    }
    Ok(())
}

/// Makes the home a replica's, unless it has served for anything else, and returns its marker.
fn mark(home: &Home) -> Result<PathBuf> {
    let marker = home.path().join(EDITION_FILE);
    let has_files = home.path().join("secret").exists() || home.config_folder().exists();
    if home.store.threat_count()? > 0 || has_files && !marker.exists() {
        let path = home.path().display();
        bail!(BadInput(format!("{path} is in use, and a replica overwrites its home; give it a new one")));
    }
    if !marker.exists() {
        replace_file(&marker, b"")?;
    }
    Ok(marker)
}

/// Offers a replica's outbox to the daemon. A batch stays there until the daemon has stored it.
pub(super) fn hand_on_traffic(home: &Home) -> Result<()> {
    // A replica that is stopping calls this from a second thread.
    static TURN: Mutex<()> = Mutex::new(());
    let (_turn, cluster) = (TURN.lock(), home.cluster.as_ref().context("this is no replica")?);
    home.store.pack_traffic()?;
    for name in home.store.outbox()? {
        if cluster.deliver(TRAFFIC, &name, || home.store.batch(&name))? {
            home.store.forget_batch(&name)?;
        }
    }
    Ok(())
}

/// Returns the edition's hash. The gateway notices the change by itself.
fn install(home: &Home, edition: &[u8]) -> Result<String> {
    let Edition { settings, secret, pipeline } =
        serde_json::from_slice(edition).context("the daemon is of another version")?;
    let hash = hex::encode(Sha256::digest(edition));
    replace_file(&home.path().join("secret"), secret)?;
    home.store.import_pipeline(&pipeline)?;
    replace_file(&home.folder("config")?.join(SETTINGS.name), settings)?;
    replace_file(&home.path().join(EDITION_FILE), &hash)?;
    tracing::info!(hash, "installed the daemon's pipeline");
    Ok(hash)
}

fn settings_text(home: &Home) -> Result<String, BadInput> {
    yaml::text(&home.config_folder().join(SETTINGS.name))
}

/// Runs `step` on a thread of its own for as long as the process lives, logging only changes of fortune.
/// The receiver is told of each round's end.
fn repeat(
    cluster: Arc<Cluster>,
    mut step: impl FnMut(&Cluster) -> Result<()> + Send + 'static,
) -> watch::Receiver<()> {
    let (ended, rounds) = watch::channel(());
    std::thread::spawn(move || {
        let mut failing = false;
        loop {
            let outcome = cluster.reconnect().and_then(|()| step(&cluster));
            match &outcome {
                Err(error) if !failing => tracing::warn!("out of the cluster for now: {error:#}"),
                Ok(()) if failing => tracing::info!("back in the cluster"),
                _ => {}
            }
            failing = outcome.is_err();
            ended.send_replace(());
            std::thread::sleep(INTERVAL);
        }
    });
    rounds
}
