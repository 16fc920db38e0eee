//! Starts Redan's own executable behind a pipe: in a container, or as a child process.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::Stdio;

use anyhow::{Context, Result};
use bollard::container::LogOutput;
use futures_util::{TryStreamExt, future};
use tokio::io::{AsyncBufRead, AsyncWrite, BufReader};
use tokio_util::io::StreamReader;

use super::container::Container;
use super::image::installed_path;
use super::{Sandbox, Spec};
pub use crate::config::test::Isolation;

#[derive(Clone)]
pub enum Launcher {
    Docker { sandbox: Sandbox, image: String, executable: PathBuf },
    Process { executable: PathBuf },
}

/// A running copy of Redan, which must exit when its input ends. Dropping it kills it.
pub struct Process {
    pub stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub stdout: Pin<Box<dyn AsyncBufRead + Send>>,
    running: Running,
}

enum Running {
    Container(Container),
    Child(tokio::process::Child),
}

impl Launcher {
    /// `image` is one built from docker/Dockerfile; without it, one is assembled from `executable`.
    pub async fn new(
        home: &Path,
        executable: &Path,
        isolation: Isolation,
        image: Option<&str>,
    ) -> Result<Self> {
        let docker = async {
            let sandbox = Sandbox::connect(home).await?;
            let (image, executable) = match image {
                Some(image) => (image.to_owned(), "redan".into()),
                None => (sandbox.assemble(&[executable]).await?, installed_path(executable)),
            };
            Ok(Self::Docker { sandbox, image, executable })
        };
        let process = Self::Process { executable: executable.to_owned() };
        match isolation {
            Isolation::Docker => docker.await,
            Isolation::Process => Ok(process),
            Isolation::Auto => Ok(docker.await.unwrap_or_else(|error| {
                tracing::warn!("victims run as child processes: {error:#}");
                process
            })),
        }
    }

    /// `docker` or `process`, for reports.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Docker { .. } => "docker",
            Self::Process { .. } => "process",
        }
    }

    /// Runs `redan ARGS` with none of this process's environment.
    pub async fn spawn(&self, args: &[&str]) -> Result<Process> {
        match self {
            Self::Docker { sandbox, image, executable } => {
                let program = executable.to_string_lossy();
                let spec =
                    Spec { memory_mb: 256, processes: 64, ..Spec::new(image, [&[&*program], args].concat()) };
                let container = Container::create(sandbox, &spec, None).await?;
                let pipes = container.start().await?;
                let stdout = pipes.output.map_err(std::io::Error::other).try_filter_map(|chunk| {
                    future::ok(match chunk {
                        LogOutput::StdErr { message } => {
                            tracing::warn!(stderr = ?String::from_utf8_lossy(&message), "in a container");
                            None
                        }
                        output => Some(output.into_bytes()),
                    })
                });
                let stdout = Box::pin(StreamReader::new(stdout));
                Ok(Process { stdin: pipes.input, stdout, running: Running::Container(container) })
            }
            Self::Process { executable } => {
                let mut child = tokio::process::Command::new(executable)
                    .args(args)
                    .env_clear()
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .kill_on_drop(true)
                    .spawn()
                    .with_context(|| format!("cannot start {}", executable.display()))?;
                let stdin = Box::pin(child.stdin.take().expect("piped above"));
                let stdout = Box::pin(BufReader::new(child.stdout.take().expect("piped above")));
                Ok(Process { stdin, stdout, running: Running::Child(child) })
            }
        }
    }
}

impl Process {
    /// Ends it, and returns once nothing of it is left.
    pub async fn stop(self) -> Result<()> {
        drop((self.stdin, self.stdout));
        match self.running {
            Running::Container(container) => container.kill().await,
            Running::Child(mut child) => Ok(child.kill().await?),
        }
    }
}
