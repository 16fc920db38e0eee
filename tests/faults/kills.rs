//! `kill -9` at 100 seeded moments. Each counts only if the process really died of it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use redan::store::runs::Stage;

use crate::support::{REDAN, Scratch};
use crate::{assert_sound, database, scratch};

const KILLED: Option<i32> = Some(9);

/// Kills a cycle `delay` after it has begun `stage`, unless it has ended by then.
fn kill_cycle(scratch: &Scratch, stage: Stage, delay: Duration) -> ExitStatus {
    let mut child = scratch.command(&["cycle"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with(&stage.to_string())), "{stage} never began");
    std::thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap()
}

/// Runs a command in homes that `prepare` makes, and kills it at `count` seeded ones of its writes to
/// the database. A timer would seldom hit a transaction, which is over in a millisecond.
fn kill_at_writes(
    count: usize,
    args: &[&str],
    prepare: impl Fn() -> Scratch,
) -> impl Iterator<Item = Scratch> {
    let trace = move |option: String| {
        let scratch = prepare();
        let mut strace = Command::new("strace");
        strace.args(["--follow-forks", "--trace=pwrite64", &option, REDAN, "--offline", "--home", "."]);
        let ended = strace.args(args).current_dir(scratch.path()).output().unwrap();
        (scratch, ended)
    };
    let (_, whole) = trace("--quiet".into());
    assert!(whole.status.success(), "{whole:?}");
    let writes = String::from_utf8_lossy(&whole.stderr).matches("pwrite64(").count();
    rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(2), writes, count).into_iter().map(move |write| {
        let (scratch, ended) = trace(format!("--inject=pwrite64:signal=KILL:when={}", write + 1));
        assert_eq!(ended.status.signal(), KILLED, "at write {write} of {writes}");
        scratch
    })
}

/// Makes copies of a home that no process has open.
fn copies(original: Scratch, folders: &[&str]) -> impl Fn() -> Scratch {
    move || {
        let (copy, mut command) = (Scratch::new(), Command::new("cp"));
        command
            .current_dir(original.path())
            .args(["-r", "redan.db", "config"])
            .args(folders)
            .arg(copy.path());
        assert!(command.status().unwrap().success());
        copy
    }
}

/// Of the layer `mine` in each home, which must be sound.
fn states(homes: impl Iterator<Item = Scratch>) -> Vec<String> {
    let states = homes.map(|scratch| {
        assert_sound(&scratch);
        let layer = scratch.home().store.layer("mine").unwrap();
        layer.map_or("absent".into(), |layer| layer.standing.state.to_string())
    });
    BTreeSet::from_iter(states).into_iter().collect()
}

#[test]
#[ignore = "takes a few minutes"]
fn a_cycle_killed_at_40_moments_leaves_a_sound_home_that_finishes_the_job() {
    let (mut rng, mut kills) = (ChaCha8Rng::seed_from_u64(1), 0);
    let whole = scratch("process").json(&["cycle"]);
    // Each home is killed once in each stage, so that every run also starts from the wreck of another.
    while kills < 40 {
        let scratch = scratch("process");
        for (done, stage) in Stage::ALL.into_iter().enumerate() {
            let seconds = rng.random_range(0.0..1.0) * whole["stages"][done]["seconds"].as_f64().unwrap();
            let status = kill_cycle(&scratch, stage, Duration::from_secs_f64(seconds));
            kills += usize::from(status.signal() == KILLED);
            assert_sound(&scratch);
            let store = scratch.home().store;
            let run = store.runs(1).unwrap()[0].id;
            assert!(store.latest_stages().unwrap()[..done].iter().all(|record| record.run == run));
        }
        scratch.run(&["optimize"]).exits(0);
        let layers = scratch.home().store.layers().unwrap();
        assert_eq!(layers.iter().filter(|layer| layer.pedigree.threats == ["family"]).count(), 1);
    }
}

#[test]
#[ignore = "needs strace"]
fn an_install_and_a_promotion_killed_at_30_writes_happen_wholly_or_not_at_all() {
    let [written, added] = [["new"].as_slice(), &["new", "add"]].map(|steps| {
        let scratch = scratch("process");
        steps.iter().for_each(|step| drop(scratch.run(&["layers", step, "mine"]).exits(0)));
        copies(scratch, &["mine"])
    });
    // Both outcomes show that kills fell on both sides of the commit.
    assert_eq!(states(kill_at_writes(12, &["layers", "add", "mine"], written)), ["absent", "probation"]);
    assert_eq!(states(kill_at_writes(18, &["layers", "promote", "mine"], added)), ["active", "probation"]);
}

#[test]
#[ignore = "needs strace"]
fn a_migration_killed_at_30_writes_is_finished_by_the_next_command() {
    let query = |scratch: &Scratch, sql: &str| -> String {
        database(scratch.path()).query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let (finished, schema) = (scratch("process"), "SELECT group_concat(sql) FROM sqlite_schema");
    let first_format = || {
        let scratch = Scratch::new();
        let fill = "INSERT INTO schedule VALUES ('cycle', 'kept'); PRAGMA user_version = 1";
        let all = [
            "PRAGMA journal_mode = WAL; BEGIN",
            include_str!("../../src/store/migrations/1.sql"),
            fill,
            "COMMIT",
        ];
        database(scratch.path()).execute_batch(&all.join(";")).unwrap();
        scratch
    };
    let list = ["layers", "list"];
    let new_homes = kill_at_writes(15, &list, Scratch::new).map(|scratch| (scratch, ""));
    let old_homes = kill_at_writes(15, &list, first_format).map(|scratch| (scratch, "kept"));
    let mut formats = BTreeSet::new();
    for (scratch, row) in new_homes.chain(old_homes) {
        formats.insert(query(&scratch, "SELECT format('%d', user_version) FROM pragma_user_version"));
        scratch.run(&list).exits(0);
        assert_eq!(query(&scratch, schema), query(&finished, schema));
        assert_eq!(query(&scratch, "SELECT ifnull(max(until), '') FROM schedule"), row);
    }
    assert!(formats.len() > 2, "kills fell before, between and after the commits: {formats:?}");
}
