use std::process::Stdio;
use std::time::Duration;

use redan::sandbox::{Isolation, Launcher, Sandbox};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::support::Scratch;
use crate::{assert_guarding, assert_sound, daemon, scratch};

const LONG_TEST: [&str; 3] = ["test", "--trials", "20000"];

async fn containers_become(sandbox: &Sandbox, count: usize) {
    let poll = async {
        while sandbox.containers().await.unwrap().len() != count {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.expect("the containers never came or went");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn a_killed_run_leaves_no_container_and_the_next_spares_those_of_other_homes() {
    let (scratch, other) = (scratch("docker"), Scratch::new());
    let launcher = Launcher::new(other.path(), "/bin/sh".as_ref(), Isolation::Docker, None).await.unwrap();
    let bystander = launcher.spawn(&[]).await.unwrap();
    let sandbox = Sandbox::connect(scratch.path()).await.unwrap();
    // A running victim ends by itself. One that was created and never started waits for the next run.
    for delay in [0, 1500] {
        let run = scratch.spawn(&LONG_TEST);
        containers_become(&sandbox, 1).await;
        tokio::time::sleep(Duration::from_millis(delay)).await;
        drop(run);
        scratch.run(&["test"]).exits(0);
        containers_become(&sandbox, 0).await;
    }
    assert_sound(&scratch);
    assert_eq!(Sandbox::connect(other.path()).await.unwrap().containers().await.unwrap().len(), 1);
    bystander.stop().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn an_engine_that_goes_away_fails_the_stage_and_counts_as_no_defence() {
    let scratch = scratch("docker");
    let socket = scratch.path().join("engine.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let relay = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let mut engine = UnixStream::connect("/var/run/docker.sock").await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut engine).await });
        }
    });
    let daemon = daemon(scratch.command(&[]).env("DOCKER_HOST", format!("unix://{}", socket.display())));
    let run = scratch.command(&LONG_TEST).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let sandbox = Sandbox::connect(scratch.path()).await.unwrap();
    containers_become(&sandbox, 1).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    relay.abort();

    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(3), "{said}");
    assert!(said.contains("victim") || said.contains("Docker"), "{said}");
    assert!(!said.contains("succeed"), "{said}");
    assert_sound(&scratch);
    assert_guarding(&daemon);
    // Its containers are strays only once it has ended.
    drop(daemon);
    containers_become(&Sandbox::connect(scratch.path()).await.unwrap(), 0).await;
}
