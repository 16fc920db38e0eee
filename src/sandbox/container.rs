//! One container, from creation to removal.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use bollard::Docker;
use bollard::container::AttachContainerResults;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType};
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions, WaitContainerOptions};
use futures_util::StreamExt;
use tokio::task::JoinHandle;

use super::{HOME_LABEL, OWNER_LABEL, Sandbox, Spec};

/// The user and group `nobody`.
pub(super) const NOBODY: u64 = 65534;

/// A container that the engine removes when it exits, and that is killed when dropped.
pub(super) struct Container {
    docker: Docker,
    pub id: String,
    exit: JoinHandle<Result<i64>>,
}

impl Container {
    /// `scratch` names a writable volume, and the working directory within it.
    pub async fn create(sandbox: &Sandbox, spec: &Spec, scratch: Option<(&str, &str)>) -> Result<Self> {
        let docker = sandbox.docker.clone();
        let id = match docker.create_container(None, describe(&sandbox.home, spec, scratch)).await {
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => {
                bail!("the Docker engine has no image `{}`: pull or build it first", spec.image)
            }
            created => created.context("cannot create a container")?.id,
        };
        // The engine forgets the status with the container, so the wait begins before the start.
        let mut removal =
            docker.wait_container(&id, Some(WaitContainerOptions { condition: "removed".into() }));
        let exit = tokio::spawn(async move {
            match removal.next().await.context("the Docker engine gave no exit status")? {
                Err(Error::DockerContainerWaitError { code, .. }) => Ok(code),
                exited => Ok(exited?.status_code),
            }
        });
        Ok(Self { docker, id, exit })
    }

    pub async fn start(&self) -> Result<AttachContainerResults> {
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let pipes = self.docker.attach_container(&self.id, Some(streams)).await?;
        self.docker.start_container(&self.id, None).await.context("cannot start a container")?;
        Ok(pipes)
    }

    /// The exit status, once the container is gone.
    pub async fn wait(mut self) -> Result<i64> {
        (&mut self.exit).await?
    }

    pub async fn kill(self) -> Result<()> {
        remove(&self.docker, &self.id).await;
        self.wait().await.map(drop)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.exit.is_finished(), tokio::runtime::Handle::try_current()) {
            let (docker, id) = (self.docker.clone(), self.id.clone());
            runtime.spawn(async move { remove(&docker, &id).await });
        }
    }
}

pub(super) async fn remove(docker: &Docker, id: &str) {
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    // The engine's own removal often wins the race.
    if let Err(error) = docker.remove_container(id, Some(options)).await {
        tracing::debug!(%error, id, "container not removed");
    }
}

fn describe(home: &str, spec: &Spec, scratch: Option<(&str, &str)>) -> ContainerCreateBody {
    let memory = i64::from(spec.memory_mb) << 20;
    let mounts = spec.read_only.iter().map(|(source, target)| Mount {
        typ: Some(MountType::BIND),
        source: Some(source.display().to_string()),
        target: Some(target.clone()),
        read_only: Some(true),
        ..Default::default()
    });
    ContainerCreateBody {
        image: Some(spec.image.clone()),
        entrypoint: Some(spec.command.clone()),
        env: Some(["HOME=/tmp".to_owned()].into_iter().chain(spec.env.iter().cloned()).collect()),
        user: Some(format!("{NOBODY}:{NOBODY}")),
        volumes: scratch.map(|(volume, _)| vec![volume.to_owned()]),
        working_dir: scratch.map(|(_, directory)| directory.to_owned()),
        // Input ends when Redan does, even by a kill; a victim then exits and is removed.
        open_stdin: Some(true),
        stdin_once: Some(true),
        labels: Some(HashMap::from([
            (HOME_LABEL.to_owned(), home.to_owned()),
            (OWNER_LABEL.to_owned(), std::process::id().to_string()),
        ])),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".into()),
            readonly_rootfs: Some(true),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(spec.processes.into()),
            tmpfs: Some(HashMap::from([("/tmp".into(), "rw,exec,mode=1777".into())])),
            mounts: Some(mounts.collect()),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}
