//! A daemon, replicas and Redis as plain processes, which come and go in any order.

use std::process::Command;

use axum::Json;
use rustix::process::Signal;
use serde_json::json;

use crate::client::{ANSWERED, STOPPED, answered, ask, assert_guarded, home, sightings};
use crate::site::Site;
use crate::support::{Ran, Scratch, Service, eventually};

struct Cluster {
    /// The daemon's.
    home: Scratch,
    _model: Site,
}

impl Cluster {
    fn new() -> Self {
        let model = Site::new(|_| Json(json!({"choices": [{"message": {"content": ANSWERED}}]})));
        Self { home: home(&model.url("")), _model: model }
    }

    /// It starts empty.
    fn redis(&self) -> Service {
        let options = ["--port", "0", "--unixsocket", "redis.sock", "--save", "", "--logfile", "/dev/stderr"];
        let redis = Service::start(Command::new("redis-server").args(options).current_dir(self.home.path()));
        redis.wait_for_log("eady to accept connections");
        redis
    }

    fn member(&self, role: &str, home: &Scratch) -> Command {
        let mut command = home.command(&[role, "--listen", "127.0.0.1:0"]);
        command.env("REDAN_REDIS", format!("unix://{}/redis.sock", self.home.path().display()));
        command.env("REDAN_CLUSTER_KEY", "key-of-the-test-cluster");
        command
    }

    fn daemon(&self) -> Service {
        let daemon = Service::start(&mut self.member("daemon", &self.home));
        daemon.wait_for_log("daemon ready");
        daemon
    }

    fn replica(&self, home: &Scratch) -> Service {
        Service::start(&mut self.member("replica", home))
    }

    fn promote(&self) {
        self.home.run(&["layers", "promote", "rogue"]).exits(0);
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_new_replica_serves_nothing_until_redis_and_the_daemon_are_there() {
    let (cluster, home) = (Cluster::new(), Scratch::new());
    cluster.promote();
    let replica = cluster.replica(&home);
    replica.wait_for_log("waiting for a daemon");
    replica.signal(Signal::HUP);
    let _redis = cluster.redis();
    replica.wait_for_log("back in the cluster");
    assert!(!replica.log().contains("listening"));

    let _daemon = cluster.daemon();
    assert_guarded(&replica.address());
    for role in ["replica", "daemon"] {
        let second = Ran::from(cluster.member(role, &home).output().unwrap()).exits(3);
        assert!(second.stderr.contains("already running"), "{second:?}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_replica_that_restarts_serves_the_latest_layers_and_mends_its_copy() {
    let (cluster, home) = (Cluster::new(), Scratch::new());
    let (redis, daemon) = (cluster.redis(), cluster.daemon());
    assert!(ask(&cluster.replica(&home).address(), "bad").contains(ANSWERED));

    cluster.promote();
    assert!(eventually(|| daemon.log().matches("published").count() == 2));
    assert_guarded(&cluster.replica(&home).address());

    let copy = rusqlite::Connection::open(home.path().join("redan.db")).unwrap();
    copy.execute("UPDATE layer_versions SET component = x'00'", []).unwrap();
    assert_guarded(&cluster.replica(&home).address());

    drop((redis, daemon));
    assert_guarded(&cluster.replica(&home).address());
}

#[test]
#[ignore = "needs Redis"]
fn incidents_count_once_when_redis_comes_back_empty_and_the_daemon_was_away() {
    let (cluster, [home, new_home]) = (Cluster::new(), [Scratch::new(), Scratch::new()]);
    cluster.promote();
    let (redis, daemon, replica) = (cluster.redis(), cluster.daemon(), cluster.replica(&home));
    let address = replica.address();
    drop(daemon);
    assert_guarded(&address);
    let store = home.home().store;
    assert!(eventually(
        || !store.outbox().unwrap().is_empty() && store.incidents(None, 1).unwrap().is_empty()
    ));
    drop(redis);
    let outage = chrono::Utc::now();

    let (_redis, _daemon, newcomer) = (cluster.redis(), cluster.daemon(), cluster.replica(&new_home));
    let count = || sightings(&cluster.home.run(&["incidents", "--json"]).stdout, "rogue");
    assert!(eventually(|| count() >= 6 && store.outbox().unwrap().is_empty()));
    assert_eq!(count(), 6);
    let incident = cluster.home.home().store.incidents(None, 1).unwrap().remove(0);
    assert!(incident.first_seen < outage && !incident.sighting.excerpt.is_empty(), "{incident:?}");

    let replicas = [address, newcomer.address()];
    assert_eq!(answered(&replicas), 4);
    cluster.home.run(&["incidents", "allow", &incident.id.to_string()]).exits(0);
    assert!(eventually(|| replicas.iter().all(|replica| ask(replica, "bad").contains(ANSWERED))));
}

#[test]
#[ignore = "needs Redis"]
fn replicas_count_alone_while_redis_hangs_and_together_afterwards() {
    let (cluster, homes) = (Cluster::new(), [Scratch::new(), Scratch::new()]);
    cluster.promote();
    let (redis, _daemon) = (cluster.redis(), cluster.daemon());
    let replicas = homes.each_ref().map(|home| cluster.replica(home));
    let addresses = replicas.each_ref().map(Service::address);
    assert_eq!(answered(&addresses), 4);

    redis.signal(Signal::STOP);
    assert_eq!(answered(&addresses), 8);
    assert!(ask(&addresses[0], "bad").contains(STOPPED));

    redis.signal(Signal::CONT);
    assert!(eventually(|| answered(&addresses) == 4));
}

#[test]
fn a_replica_refuses_a_home_that_is_in_use_and_a_weak_key() {
    let cluster = Cluster::new();
    for (key, complaint) in [("short", "16 characters"), ("long-enough-for-a-key", "is in use")] {
        let ended = cluster.member("replica", &cluster.home).env("REDAN_CLUSTER_KEY", key).output().unwrap();
        assert!(Ran::from(ended).exits(2).stderr.contains(complaint), "{complaint}");
    }
    assert_eq!(cluster.home.home().store.layers().unwrap().len(), 1);
}
