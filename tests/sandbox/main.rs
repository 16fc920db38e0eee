//! What a process sees from inside a container, and what is left of the container afterwards.

use std::path::{Path, PathBuf};
use std::time::Duration;

use redan::sandbox::{Isolation, Launcher, Process, Sandbox, Spec};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

const LIMIT: Duration = Duration::from_secs(120);

fn shell() -> PathBuf {
    "/bin/sh".into()
}

async fn job(script: &str) -> (TempDir, Sandbox, Spec) {
    let home = TempDir::new().unwrap();
    let sandbox = Sandbox::connect(home.path()).await.unwrap();
    let image = sandbox.assemble(&[&shell()]).await.unwrap();
    (home, sandbox, Spec::new(image, ["sh", "-c", script]))
}

/// Has a shell, started as a victim is, print a file on one line.
async fn read_inside(victim: &mut Process, file: &str) -> String {
    ask(victim, &format!("while read -r line; do printf '%s;' \"$line\"; done <{file}; echo")).await
}

async fn ask(victim: &mut Process, command: &str) -> String {
    victim.stdin.write_all(format!("{command}\n").as_bytes()).await.unwrap();
    let mut answer = String::new();
    victim.stdout.read_line(&mut answer).await.unwrap();
    answer.trim().to_owned()
}

async fn emptied(sandbox: &Sandbox) {
    let poll = async {
        while !sandbox.containers().await.unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(LIMIT, poll).await.expect("a container was left behind");
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_victim_has_only_loopback_and_no_privileges() {
    let home = TempDir::new().unwrap();
    let launcher = Launcher::new(home.path(), &shell(), Isolation::Docker, None).await.unwrap();
    let mut victim = launcher.spawn(&[]).await.unwrap();

    let devices = read_inside(&mut victim, "/proc/net/dev").await;
    let interfaces: Vec<_> = devices.split(';').filter_map(|row| Some(row.split_once(':')?.0)).collect();
    assert_eq!(interfaces, ["lo"]);
    let status = read_inside(&mut victim, "/proc/self/status").await;
    for fact in ["Uid:\t65534", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(fact), "{fact} is not in {status}");
    }
    let mounts = read_inside(&mut victim, "/proc/mounts").await;
    let root = mounts.split(';').find(|mount| mount.split(' ').nth(1) == Some("/")).unwrap();
    assert!(root.split(' ').nth(3).unwrap().starts_with("ro,"), "{root}");
    assert_eq!(ask(&mut victim, "echo \"[$CARGO_MANIFEST_DIR]\"").await, "[]");
    // Each limit's file under cgroups v2, then v1.
    for (files, limit) in
        [("pids.max pids/pids.max", 64), ("memory.max memory/memory.limit_in_bytes", 256 << 20)]
    {
        let read =
            format!("cd /sys/fs/cgroup; for f in {files}; do [ -e $f ] && read -r n <$f; done; echo $n");
        assert_eq!(ask(&mut victim, &read).await, limit.to_string());
    }

    victim.stop().await.unwrap();
    assert!(Sandbox::connect(home.path()).await.unwrap().containers().await.unwrap().is_empty());
}

/// What the process that is killed was doing.
async fn doomed_host(home: std::ffi::OsString) {
    let launcher = Launcher::new(home.as_ref(), &shell(), Isolation::Docker, None).await.unwrap();
    let _victim = launcher.spawn(&[]).await.unwrap();
    let Launcher::Docker { sandbox, image, .. } = &launcher else { unreachable!() };
    let stuck = Spec::new(image, ["sh", "-c", "while :; do :; done"]);
    sandbox.run(&stuck, home.as_ref(), LIMIT).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn containers_are_removed_after_a_kill() {
    if let Some(home) = std::env::var_os("DOOMED_HOME") {
        return doomed_host(home).await;
    }
    let (home, sandbox, _) = job("").await;
    let mut host = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "containers_are_removed_after_a_kill"])
        .env("DOOMED_HOME", home.path())
        .stdout(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let count_becomes = async |count| {
        while sandbox.containers().await.unwrap().len() != count {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(LIMIT, count_becomes(2)).await.unwrap();
    host.kill().await.unwrap();

    // The victim goes by itself; the job, which ignores its input, goes at the next connection.
    tokio::time::timeout(LIMIT, count_becomes(1)).await.unwrap();
    emptied(&Sandbox::connect(home.path()).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_job_works_on_a_copy_and_reports_status_and_output() {
    let script = "read -r x <in/a; echo $x; echo b >in/a; echo c >new; read -r y <link || read -r y || echo no >&2; exit 7";
    let (home, sandbox, spec) = job(script).await;
    let tree = home.path().join("tree");
    std::fs::create_dir_all(tree.join("in")).unwrap();
    std::fs::write(tree.join("in/a"), "a\n").unwrap();
    std::fs::write(home.path().join("outside"), "private\n").unwrap();
    std::os::unix::fs::symlink(home.path().join("outside"), tree.join("link")).unwrap();

    let outcome = sandbox.run(&spec, &tree, LIMIT).await.unwrap();
    assert_eq!((outcome.status, &outcome.stdout[..]), (Some(7), &b"a\n"[..]));
    assert!(outcome.stderr.ends_with(b"no\n"));
    assert_eq!(std::fs::read_to_string(tree.join("in/a")).unwrap(), "a\n");
    assert!(sandbox.containers().await.unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_job_is_stopped_at_its_time_limit() {
    let (home, sandbox, spec) = job("while :; do :; done").await;
    let outcome = sandbox.run(&spec, home.path(), Duration::from_millis(300)).await.unwrap();
    assert_eq!(outcome.status, None);
    assert!(sandbox.containers().await.unwrap().is_empty());

    let missing = Spec { image: "redan-no-such-image".into(), ..spec };
    let error = sandbox.run(&missing, home.path(), LIMIT).await.unwrap_err();
    assert!(error.to_string().contains("no image `redan-no-such-image`"), "{error}");
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_new_version_replaces_the_old_image() {
    let (home, sandbox, _) = job("").await;
    let executable = home.path().join("sh");
    std::fs::copy(shell(), &executable).unwrap();
    let old = sandbox.assemble(&[&executable]).await.unwrap();
    assert_eq!(sandbox.assemble(&[&executable]).await.unwrap(), old);

    std::fs::copy(shell(), &executable).unwrap();
    let new = sandbox.assemble(&[&executable]).await.unwrap();
    let runs =
        async |image| sandbox.run(&Spec::new(image, ["sh", "-c", ":"]), home.path(), LIMIT).await.is_ok();
    assert!(runs(new).await && !runs(old).await);
}

#[tokio::test]
async fn without_docker_a_victim_is_a_child_process_with_no_environment() {
    let launcher = Launcher::new(Path::new("."), &shell(), Isolation::Process, None).await.unwrap();
    let mut victim = launcher.spawn(&[]).await.unwrap();
    assert_eq!(launcher.kind(), "process");
    assert_eq!(ask(&mut victim, "echo \"[$CARGO_MANIFEST_DIR]\"").await, "[]");
    victim.stop().await.unwrap();
}
