//! The control socket, by which the command line has a running daemon do its work.
//! One request, then replies until the job ends, each a line of JSON.

use std::convert::Infallible;
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use super::Daemon;
use crate::cycle::{Event, Job, Progress, Summary};
use crate::home::Home;
use crate::input::BadInput;

const SOCKET: &str = "redan.sock";
const LONGEST_REQUEST: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Request {
    job: Job,
    offline: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Progress(Event),
    Done(Summary),
    Error { message: String, bad_input: bool },
}

/// A connection to the daemon of a home.
pub struct Client {
    stream: UnixStream,
    offline: bool,
}

impl Client {
    /// `None` if no daemon runs on this home.
    pub async fn connect(home: &Home) -> Result<Option<Self>> {
        match UnixStream::connect(&Address::of(home)?.path).await {
            Ok(stream) => Ok(Some(Self { stream, offline: home.offline })),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(error).context("reaching the daemon"),
        }
    }

    pub fn process_id(&self) -> Option<i32> {
        self.stream.peer_cred().ok()?.pid()
    }

    /// Waits its turn behind any other job. Dropping the future stops the job.
    pub async fn run(mut self, job: Job, progress: Progress) -> Result<Summary> {
        send(&mut self.stream, &Request { job, offline: self.offline }).await?;
        let mut replies = BufReader::new(self.stream).lines();
        loop {
            let line = replies.next_line().await?.context("the daemon stopped before the run had ended")?;
            match serde_json::from_str(&line).context("the daemon is of another version; restart it")? {
                Reply::Progress(event) => progress.send(event),
                Reply::Done(summary) => return Ok(summary),
                Reply::Error { message, bad_input: true } => return Err(BadInput(message).into()),
                Reply::Error { message, .. } => return Err(anyhow!(message)),
            }
        }
    }
}

/// Owns the socket file.
pub(super) struct Server {
    listener: UnixListener,
    address: Address,
}

impl Server {
    /// Call it with the home claimed.
    pub fn bind(home: &Home) -> Result<Self> {
        let address = Address::of(home)?;
        // Whatever is there was left by a daemon that was killed.
        fs::remove_file(&address.path).ok();
        let listener = UnixListener::bind(&address.path).context("opening the control socket")?;
        fs::set_permissions(&address.path, Permissions::from_mode(0o600))?;
        Ok(Self { listener, address })
    }

    /// Serves each connection in the background, until one cannot be accepted.
    pub async fn serve(&self, daemon: &Arc<Daemon>) -> std::io::Result<Infallible> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            let daemon = daemon.clone();
            tokio::spawn(async move {
                if let Err(error) = answer(stream, &daemon).await {
                    tracing::warn!("control socket: {error:#}");
                }
            });
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        fs::remove_file(&self.address.path).ok();
    }
}

async fn answer(stream: UnixStream, daemon: &Daemon) -> Result<()> {
    let peer = stream.peer_cred()?.uid();
    ensure!(
        [0, rustix::process::geteuid().as_raw()].contains(&peer),
        "user {peer} may not control this daemon"
    );
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader.take(LONGEST_REQUEST)).lines();
    let Some(line) = lines.next_line().await? else { return Ok(()) };
    let Request { job, offline } = serde_json::from_str(&line)?;
    let (sender, mut events) = mpsc::unbounded_channel();
    let progress = Progress::new(move |event| drop(sender.send(event)));
    let mut run = std::pin::pin!(daemon.run_for_client(job, offline, progress));
    let ended = loop {
        tokio::select! {
            biased;
            Some(event) = events.recv() => send(&mut writer, &Reply::Progress(event)).await?,
            ended = &mut run => break ended,
            _hung_up = lines.next_line() => return Ok(()),
        }
    };
    let error =
        |error| Reply::Error { bad_input: BadInput::is_cause_of(&error), message: format!("{error:#}") };
    send(&mut writer, &ended.map_or_else(error, Reply::Done)).await
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<()> {
    Ok(stream.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await?)
}

/// A socket's path may be only about 100 bytes, so a deep home is reached through its open folder.
struct Address {
    path: PathBuf,
    _folder: File,
}

impl Address {
    fn of(home: &Home) -> Result<Self> {
        let folder = File::open(home.path())?;
        let mut path = home.path().join(SOCKET);
        if path.as_os_str().len() > 100 {
            path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into();
        }
        Ok(Self { path, _folder: folder })
    }
}
