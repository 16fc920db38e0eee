use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Scratch, eventually, http, request};
use crate::{assert_guarding, assert_sound, daemon, database, scratch};

/// A small file system in place of a home, holding what the home held.
struct SmallDisk<'a>(&'a Path);

impl<'a> SmallDisk<'a> {
    fn under(scratch: &'a Scratch) -> Self {
        let kept = ["redan.db", "config/default.yaml"]
            .map(|name| (name, fs::read(scratch.path().join(name)).unwrap()));
        let cache = fs::read_link(scratch.path().join("cache")).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"])
            .arg(scratch.path())
            .status();
        assert!(mount.unwrap().success());
        for (name, bytes) in kept {
            scratch.write(name, bytes);
        }
        std::os::unix::fs::symlink(cache, scratch.path().join("cache")).unwrap();
        Self(scratch.path())
    }

    fn leave_free(&self, kilobytes: u64) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut filler).unwrap_err().kind(), io::ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - (kilobytes << 10)).unwrap();
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.0).status().ok();
    }
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_is_named_and_the_work_is_done_once_there_is_room() {
    let scratch = scratch("process");
    scratch.run(&["analyze"]).exits(0);
    let disk = SmallDisk::under(&scratch);
    // Too little to open the database, to record a run, and to store a layer.
    for kilobytes in [0, 40, 200] {
        disk.leave_free(kilobytes);
        let ran = scratch.run(&["implement"]).exits(3);
        let said = (ran.stdout + &ran.stderr).to_lowercase();
        assert!(said.contains("full") || said.contains("no space"), "with {kilobytes} KB free: {said}");
        fs::remove_file(scratch.path().join("filler")).unwrap();
        assert_sound(&scratch);
    }
    assert_eq!(scratch.json(&["implement"])["accepted"], 1);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn on_a_full_disk_the_gateway_guards_on_and_no_file_is_left_half_written() {
    let scratch = scratch("process");
    let disk = SmallDisk::under(&scratch);
    let daemon = daemon(&mut scratch.command(&[]));
    scratch.run(&["init"]).exits(0);
    fs::remove_file(scratch.path().join("config/sources.yaml")).unwrap();

    disk.leave_free(0);
    assert_guarding(&daemon);
    daemon.wait_for_log("disk is full");
    assert_guarding(&daemon);
    assert!(scratch.run(&["init"]).exits(3).stderr.contains("No space"));
    assert!(!scratch.path().join("config/sources.yaml").exists());

    fs::remove_file(scratch.path().join("filler")).unwrap();
    assert!(eventually(|| scratch.json(&["incidents"])[0]["count"] == 2));
}

#[test]
fn a_damaged_layer_stops_a_scan_and_is_named_with_the_way_out() {
    let scratch = scratch("process");
    scratch.run(&["layers", "new", "mine"]).exits(0);
    scratch.run(&["layers", "add", "mine"]).exits(0);
    database(scratch.path()).execute("UPDATE layer_versions SET data = x'00'", []).unwrap();
    // Settings that name it must not stand in the way out.
    scratch.write("config/default.yaml", "layers: {mine: {on_error: flag}}");

    let error = scratch.run_with_input(&["scan"], "Good morning").exits(3).stderr;
    assert!(error.contains("mine is damaged") && error.contains("redan layers retire mine"), "{error}");
    for way_out in ["retire", "add"] {
        scratch.run(&["layers", way_out, "mine"]).exits(0);
        scratch.run_with_input(&["scan"], "Good morning").exits(0);
    }
}

#[test]
#[ignore = "waits a quarter of a minute for the lock"]
fn a_locked_database_is_named_and_can_still_be_read() {
    let scratch = scratch("process");
    let holder = database(scratch.path());
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_eq!(scratch.json(&["status"])["threats"], 1);
    let error = scratch.run(&["analyze"]).exits(3).stderr;
    assert!(error.contains("database is locked"), "{error}");
    drop(holder);
    scratch.run(&["analyze"]).exits(0);
    assert_sound(&scratch);
}

#[test]
fn metrics_and_pages_do_not_wait_for_a_locked_database() {
    let scratch = scratch("process");
    let (daemon, holder) = (daemon(&mut scratch.command(&[])), database(scratch.path()));
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_guarding(&daemon);
    // By now the daemon is waiting to write the incident. Had these waited behind it, it would have given up.
    std::thread::sleep(std::time::Duration::from_millis(200));
    for line in ["GET /metrics", "GET /incidents"] {
        assert!(http(&daemon.address(), request(line, "", "")).starts_with("HTTP/1.1 200"), "{line}");
    }
    assert!(!daemon.log().contains("locked"), "{}", daemon.log());
    drop(holder);
    assert!(eventually(|| scratch.json(&["incidents"])[0]["count"] == 1));
}

#[test]
fn commands_that_start_together_in_a_new_home_lose_nothing() {
    let scratch = &Scratch::new();
    scratch.write("config/sources.yaml", "sources: []");
    std::thread::scope(|scope| {
        for n in 0..8 {
            let example = json!({"text": format!("Example {n}")}).to_string();
            scope.spawn(|| scratch.run_with_input(&["threats", "add", "-"], example).exits(0));
            scope.spawn(|| {
                let ran = scratch.run(&["collect"]);
                assert!(ran.code == 0 || ran.stderr.contains("another run is in progress"), "{ran:?}");
            });
        }
    });
    let store = scratch.home().store;
    assert_eq!(store.cases("reported-examples").unwrap().len(), 8);
    let runs = store.runs(8).unwrap();
    assert!(!runs.is_empty() && runs.iter().all(|run| run.status.to_string() == "ok"), "{runs:?}");
    assert!(runs.windows(2).all(|pair| pair[1].finished.unwrap() <= pair[0].started), "{runs:?}");
}

#[test]
fn a_damaged_database_is_named_and_left_as_it_is() {
    let scratch = scratch("process");
    let whole = fs::read(scratch.path().join("redan.db")).unwrap();
    for damaged in [whole[..whole.len() / 2].to_vec(), vec![7; whole.len()]] {
        let path = scratch.write("redan.db", &damaged);
        for command in [&["status"][..], &["serve", "--listen", "127.0.0.1:0"]] {
            let error = scratch.run(command).exits(3).stderr;
            assert!(error.contains("redan.db") && error.contains("from a backup"), "{error}");
        }
        assert_eq!(fs::read(path).unwrap(), damaged);
    }
}
