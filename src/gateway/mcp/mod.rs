//! A stdio proxy for an MCP server. This file runs the server; `session` judges the messages.

mod pins;
mod session;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use self::session::Session;
use super::pipeline::{Pipeline, Watch};
use super::recorder::Recorder;
use crate::home::Home;
use crate::input::BadInput;

/// How long the server has to exit after its input closes, and again after SIGTERM. Clients give
/// Redan itself about two seconds.
const GRACE: Duration = Duration::from_millis(800);
/// How long answers are awaited after the client's last line.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct SharedSession(Arc<Mutex<Session>>);

impl SharedSession {
    fn lock(&self) -> MutexGuard<'_, Session> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// Relays between standard input and output and the server that `command` starts, until either
/// side ends or `shutdown` comes. No process of the server's group is left behind.
pub async fn run(home: &Home, command: &[OsString], shutdown: impl Future<Output = ()>) -> Result<()> {
    let (watch, recorder, limit) = (Watch::new(home), Recorder::start(), home.config.gateway.max_body());
    let session = Session::new(Pipeline::load(home)?, recorder.clone(), command);
    let session = SharedSession(Arc::new(Mutex::new(session)));

    let mut server = server(command)?;
    let (group, input, output) = (Pid::from_child(&server), server.stdin.take(), server.stdout.take());
    let (input, output) = input.zip(output).context("the server has no pipes")?;
    let (to_server, to_client, reloading) = (session.clone(), session.clone(), session.clone());
    // The pipe stays open until the outcome is known: a server that exits when it closes would hide an error.
    let mut requests = spawn_blocking(move || (relay_requests(&to_server, &input, limit), input));
    let mut answers = spawn_blocking(move || relay_answers(&to_client, output, limit));
    let mut exit = spawn_blocking(move || server.wait());

    let follow =
        watch.follow(move |home| Pipeline::load(home).map(|pipeline| reloading.lock().pipeline = pipeline));
    let relayed = async {
        tokio::select! {
            ended = &mut requests => {
                let (ended, input) = ended?;
                drop(input);
                let patience = if session.lock().awaits_answers() { LAST_ANSWERS } else { Duration::ZERO };
                timeout(patience, &mut answers).await.ok();
                ended
            }
            ended = &mut answers => ended?,
        }
    };
    let (relayed, patience) = tokio::select! {
        relayed = relayed => (relayed, GRACE),
        () = shutdown => (Ok(()), Duration::ZERO),
        () = follow => unreachable!("it follows for ever"),
    };
    let own_exit = stop(group, &mut exit, patience).await;
    recorder.flush().await;
    relayed?;
    match own_exit {
        Some(status) if !status.success() => bail!("the MCP server ended with {status}"),
        _ => Ok(()),
    }
}

fn server(command: &[OsString]) -> Result<std::process::Child> {
    let (program, arguments) = command.split_first().context("no command")?;
    let mut server = Command::new(program);
    server
        .args(arguments)
        .env_remove("REDAN_TOKEN")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        server.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    Ok(server.spawn().map_err(|error| BadInput(format!("cannot start {}: {error}", program.display())))?)
}

type Exit = JoinHandle<io::Result<std::process::ExitStatus>>;

/// Ends the server and all that it started. Returns its status if it ended by itself within `patience`.
async fn stop(group: Pid, exit: &mut Exit, patience: Duration) -> Option<std::process::ExitStatus> {
    let own_exit = timeout(patience, &mut *exit).await;
    // Either signal fails only when the whole group is gone already.
    kill_process_group(group, Signal::TERM).ok();
    let ended = own_exit.is_ok() || timeout(GRACE, &mut *exit).await.is_ok();
    kill_process_group(group, Signal::KILL).ok();
    if !ended {
        exit.await.ok();
    }
    own_exit.ok()?.ok()?.ok()
}

fn relay_requests(session: &SharedSession, mut server: impl Write, limit: usize) -> Result<()> {
    each_line(io::stdin(), limit, |line| {
        let routed = session.lock().request(line);
        routed.back.map_or(Ok(()), |answer| write_line(io::stdout().lock(), answer))?;
        routed.onward.map_or(Ok(()), |request| write_line(&mut server, request))
    })
}

fn relay_answers(session: &SharedSession, server: impl Read, limit: usize) -> Result<()> {
    each_line(server, limit, |line| {
        let answer = session.lock().answer(line);
        answer.map_or(Ok(()), |answer| write_line(io::stdout().lock(), answer))
    })
}

/// Relays lines until the input ends or the output closes.
fn each_line(input: impl Read, limit: usize, mut relay: impl FnMut(&[u8]) -> io::Result<()>) -> Result<()> {
    let (mut input, mut line) = (BufReader::with_capacity(1 << 16, input), Vec::new());
    while (&mut input).take(limit as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        ensure!(
            line.len() <= limit,
            "an MCP message is larger than {} MB (`gateway.max_body_mb`)",
            limit >> 20
        );
        if !line.trim_ascii().is_empty() && relay(&line).is_err() {
            break;
        }
        line.clear();
    }
    Ok(())
}

fn write_line(mut output: impl Write, mut message: String) -> io::Result<()> {
    // JSON allows a bare carriage return between values, where some readers would start a new message.
    if message.contains('\r') {
        message = message.replace('\r', " ");
    }
    message.push('\n');
    output.write_all(message.as_bytes())?;
    output.flush()
}
