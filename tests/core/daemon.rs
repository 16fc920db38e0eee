use std::os::unix::fs::PermissionsExt;

use chrono::{TimeDelta, Utc};
use redan::store::runs::Status;
use rustix::process::Signal;

use crate::support::{Scratch, Service, eventually};

const DAEMON: &[&str] = &["daemon", "--listen", "127.0.0.1:0"];

fn scratch(scheduler: &str) -> Scratch {
    let scratch = Scratch::with_settings(&format!("scheduler: {scheduler}"));
    scratch.write("config/sources.yaml", "sources: []");
    scratch
}

fn start(scratch: &Scratch) -> Service {
    let daemon = scratch.spawn(DAEMON);
    daemon.wait_for_log("daemon ready");
    daemon
}

fn finished_runs(scratch: &Scratch) -> usize {
    let store = redan::store::Store::open(&scratch.path().join("redan.db")).unwrap();
    store.runs(1000).unwrap().iter().filter(|run| run.status == Status::Ok).count()
}

#[test]
fn commands_go_through_the_daemon_which_stops_cleanly() {
    let scratch = scratch("{cycle: null}");
    let mut daemon = start(&scratch);
    let socket = scratch.path().join("redan.sock");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(scratch.json(&["status"])["daemon"]["process_id"], daemon.child.id());
    assert!(scratch.run(DAEMON).exits(3).stderr.contains("already running"));

    assert_eq!(scratch.json(&["collect"])["status"], "ok");
    daemon.wait_for_log("collect ok");

    daemon.signal(Signal::TERM);
    assert_eq!(daemon.child.wait().unwrap().code(), Some(0));
    assert!(!socket.exists());
    assert!(scratch.json(&["status"])["daemon"].is_null());
}

#[test]
fn a_killed_daemon_leaves_nothing_in_the_way_even_in_a_deep_home() {
    let scratch = scratch("{}");
    let home = "deep/".repeat(30);
    let args = [DAEMON, &["--home", &home]].concat();
    std::fs::create_dir_all(scratch.path().join(&home)).unwrap();
    std::fs::rename(scratch.path().join("cache"), scratch.path().join(&home).join("cache")).unwrap();
    for _ in 0..2 {
        assert!(scratch.json(&["status", "--home", &home])["daemon"].is_null());
        let daemon = scratch.spawn(&args);
        daemon.wait_for_log("daemon ready");
        assert!(scratch.json(&["status", "--home", &home])["daemon"].is_object());
    }
}

#[test]
fn a_scheduled_audit_that_fails_is_seen() {
    let scratch = scratch("{cycle: null, audit: '* * * * * *'}\naudit: {paths: [moved]}");
    assert!(scratch.run(&["doctor"]).exits(1).stdout.contains("moved does not exist"));
    let _daemon = start(&scratch);
    assert!(eventually(|| scratch.json(&["status"])["last_audit"]["status"] == "failed"));
}

#[test]
fn scheduled_runs_never_overlap() {
    let scratch = scratch("{cycle: null, collect: '* * * * * *'}");
    let _daemon = start(&scratch);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| scratch.run(&["collect"]).exits(0));
        }
    });
    assert!(eventually(|| finished_runs(&scratch) >= 5));
    let runs = scratch.home().store.runs(1000).unwrap();
    assert!(runs.windows(2).all(|pair| pair[1].finished.unwrap() <= pair[0].started), "{runs:?}");
}

#[test]
fn ticks_missed_while_down_are_made_up_once() {
    let scratch = scratch("{cycle: null, collect: '0 0 1 1 *'}");
    let store = scratch.home().store;
    let long_ago = Utc::now() - TimeDelta::days(1200);
    store.set_scheduled_until("collect", long_ago).unwrap();
    let daemon = start(&scratch);
    assert!(eventually(|| store.scheduled_until("collect").unwrap().unwrap() > long_ago));
    drop(daemon);

    assert!(!start(&scratch).log().contains("catching up"));
    assert_eq!(finished_runs(&scratch), 1);
}

#[test]
fn a_reload_takes_good_settings_and_keeps_the_old_ones_over_bad() {
    let scratch = scratch("{cycle: null}");
    let daemon = start(&scratch);
    scratch.write("config/default.yaml", "scheduler: {cycle: null, collect: '* * * * * *'}");
    daemon.signal(Signal::HUP);
    assert!(eventually(|| finished_runs(&scratch) >= 1));

    scratch.write("config/default.yaml", "scheduler:\n  colect: null");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("line 2: scheduler.colect");
    let before = finished_runs(&scratch);
    assert!(eventually(|| finished_runs(&scratch) >= before + 2));
}

#[test]
fn two_runs_on_one_home_do_not_mix() {
    let scratch = scratch("{}");
    let lock = std::fs::File::create(scratch.path().join("run.lock")).unwrap();
    lock.lock().unwrap();
    assert!(scratch.run(&["collect"]).exits(3).stderr.contains("another run is in progress"));
}
