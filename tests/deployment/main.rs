//! Redan as it is deployed: from a package, and as replicas, bare and under Compose and Swarm.

mod client;
mod cluster;
mod package;
mod replicas;
#[path = "../threats/site.rs"]
#[allow(dead_code, reason = "shared with the collectors' tests")]
mod site;
mod stack;
#[path = "../support/mod.rs"]
mod support;
#[path = "../core/wat_layer.rs"]
#[allow(dead_code, reason = "only the well-behaved layer is used here")]
mod wat_layer;

use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The output of a command that must succeed.
#[track_caller]
fn output(command: &mut Command) -> String {
    let ended = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(ended.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8(ended.stdout).unwrap().trim().into()
}
