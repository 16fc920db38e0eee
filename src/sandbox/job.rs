//! A command that runs to its end over a copy of a folder.

use std::io::{self, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::container::LogOutput;
use bollard::query_parameters::UploadToContainerOptions;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use super::container::{Container, NOBODY};
use super::{Sandbox, Spec};

/// Where a job finds its copy of the folder, which is also its working directory.
pub const TREE: &str = "/work/tree";
const VOLUME: &str = "/work";
/// Bytes kept from the end of each stream.
const OUTPUT_LIMIT: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// `None` when the time limit stopped the command.
    pub status: Option<i64>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }
}

impl Sandbox {
    /// Runs the command in a writable copy of `tree`. Links are copied as links, never followed.
    pub async fn run(&self, spec: &Spec, tree: &Path, limit: Duration) -> Result<Outcome> {
        let root = tree.to_owned();
        let archive = archive(move |tar| append_tree(tar, &root))
            .await
            .with_context(|| format!("cannot copy {}", tree.display()))?;
        let container = Container::create(self, spec, Some((VOLUME, TREE))).await?;
        let destination = UploadToContainerOptions { path: VOLUME.into(), ..Default::default() };
        self.docker
            .upload_to_container(&container.id, Some(destination), bollard::body_try_stream(archive))
            .await?;
        let mut pipes = container.start().await?;
        // A command that reads its input must see the end of it; one that has exited has no input.
        pipes.input.shutdown().await.ok();

        let mut outcome = Outcome::default();
        let drain = async {
            while let Some(chunk) = pipes.output.try_next().await? {
                let is_error = matches!(chunk, LogOutput::StdErr { .. });
                let stream = if is_error { &mut outcome.stderr } else { &mut outcome.stdout };
                keep_tail(stream, chunk.as_ref(), OUTPUT_LIMIT);
            }
            anyhow::Ok(())
        };
        match tokio::time::timeout(limit, drain).await {
            Ok(drained) => {
                drained?;
                outcome.status = Some(container.wait().await?);
            }
            Err(_) => {
                drop(pipes);
                container.kill().await?;
            }
        }
        Ok(outcome)
    }
}

/// Appends `chunk`, and keeps between one and two times `limit` bytes of the end.
fn keep_tail(stream: &mut Vec<u8>, chunk: &[u8], limit: usize) {
    stream.extend_from_slice(chunk);
    if stream.len() > 2 * limit {
        stream.drain(..stream.len() - limit);
    }
}

pub(super) type Tar = tar::Builder<std::fs::File>;

/// A tar archive, spooled to disk so that a large one costs no memory.
pub(super) async fn archive(
    fill: impl FnOnce(&mut Tar) -> Result<()> + Send + 'static,
) -> Result<ReaderStream<tokio::fs::File>> {
    let file = tokio::task::spawn_blocking(|| {
        let mut tar = Tar::new(tempfile::tempfile()?);
        // The engine refuses sparse entries.
        tar.sparse(false);
        fill(&mut tar)?;
        let mut file = tar.into_inner()?;
        file.rewind()?;
        anyhow::Ok(file)
    });
    Ok(ReaderStream::with_capacity(file.await??.into(), 1 << 18))
}

fn append_tree(tar: &mut Tar, root: &Path) -> Result<()> {
    let root = root.canonicalize()?;
    for entry in ignore::WalkBuilder::new(&root).standard_filters(false).build() {
        let entry = entry?;
        let name = Path::new(TREE).strip_prefix(VOLUME)?.join(entry.path().strip_prefix(&root)?);
        let metadata = entry.metadata()?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&metadata);
        header.set_mode(header.mode()? | 0o200);
        header.set_uid(NOBODY);
        header.set_gid(NOBODY);
        if metadata.is_symlink() {
            tar.append_link(&mut header, name, std::fs::read_link(entry.path())?)?;
        } else if metadata.is_dir() {
            tar.append_data(&mut header, name, io::empty())?;
        } else if metadata.is_file() {
            tar.append_data(&mut header, name, std::fs::File::open(entry.path())?)?;
        }
    }
    Ok(())
}
