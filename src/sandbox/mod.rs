//! Locked-down containers, for victims, layer builds and audited tests.
//!
//! Every container has no network, a read-only root, no capabilities, a non-root user, and limits
//! on memory and processes. None of that is optional.

mod container;
mod image;
mod job;
mod launcher;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::query_parameters::ListContainersOptions;
use rustix::process::{Pid, test_kill_process};

pub use job::{Outcome, TREE};
pub use launcher::{Isolation, Launcher, Process};

const HOME_LABEL: &str = "redan.home";
const OWNER_LABEL: &str = "redan.pid";

/// What to run, and within which limits.
#[derive(Clone, Debug)]
pub struct Spec {
    pub image: String,
    /// Replaces the image's entry point and command.
    pub command: Vec<String>,
    /// `NAME=value`. Nothing is inherited from Redan's own environment.
    pub env: Vec<String>,
    /// Host folders, each with the path at which the container can read it.
    pub read_only: Vec<(PathBuf, String)>,
    pub memory_mb: u32,
    pub processes: u32,
}

impl Spec {
    pub fn new(image: impl Into<String>, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            image: image.into(),
            command: command.into_iter().map(Into::into).collect(),
            env: Vec::new(),
            read_only: Vec::new(),
            memory_mb: 1024,
            processes: 256,
        }
    }
}

/// A connection to the Docker engine on behalf of one home.
#[derive(Clone)]
pub struct Sandbox {
    docker: Docker,
    home: String,
}

impl Sandbox {
    /// Connects, and removes the containers that a killed Redan left behind for this home.
    pub async fn connect(home: &Path) -> Result<Self> {
        let reach = async {
            let negotiated = Docker::connect_with_defaults()?.negotiate_version();
            anyhow::Ok(tokio::time::timeout(Duration::from_secs(20), negotiated).await??)
        };
        let docker = reach.await.context("no Docker engine answers")?;
        let sandbox = Self { docker, home: std::path::absolute(home)?.display().to_string() };
        for (id, owner) in sandbox.containers().await? {
            if owner.is_none_or(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH)) {
                container::remove(&sandbox.docker, &id).await;
            }
        }
        Ok(sandbox)
    }

    /// This home's containers, each with the process that made it.
    pub async fn containers(&self) -> Result<Vec<(String, Option<Pid>)>> {
        let filters = label_filter(format!("{HOME_LABEL}={}", self.home));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let owner = |labels: HashMap<String, String>| Pid::from_raw(labels.get(OWNER_LABEL)?.parse().ok()?);
        let listed = self.docker.list_containers(Some(options)).await?;
        Ok(listed.into_iter().filter_map(|found| Some((found.id?, found.labels.and_then(owner)))).collect())
    }
}

fn label_filter(label: String) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), vec![label])]))
}
