//! A home stays bounded, and what is recent can still be rolled back.

use std::fs::{File, FileTimes};
use std::time::{Duration, SystemTime};

use redan::guard::{self, Manifest, Package};
use redan::home::Home;
use redan::retention::sweep;
use redan::store::audits::Audit;
use redan::store::layers::{Author, Change, Kind, State};

use crate::database;
use crate::support::{Scratch, add_layer};

/// Stores the layer's next version, as the cycle would.
fn add(home: &Home, name: &str) {
    let (package, version) =
        (guard::built_in().next().unwrap(), home.store.next_layer_version(name).unwrap());
    let package =
        Package { manifest: Manifest { name: name.into(), version, ..package.manifest }, ..package };
    add_layer(home, &package, Author::Learner, State::Active);
}

fn add_and_prune(home: &Home, name: &str) {
    add(home, name);
    let step = home.store.layer(name).unwrap().unwrap().step_to(State::Retired);
    home.store.change_layers(&Change::new(Kind::Retired, "a test", vec![step]), None).unwrap();
}

fn stored_versions(scratch: &Scratch) -> String {
    let query =
        "SELECT group_concat(name || ' ' || version, ', ' ORDER BY name, version) FROM layer_versions";
    database(scratch.path()).query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn the_oldest_unused_versions_go_and_the_recent_can_be_rolled_back() {
    let scratch = Scratch::with_settings("optimize: {keep_versions: 2}\nlayers: {named: {mode: shadow}}");
    let home = scratch.home();
    for name in ["in-use", "withdrawn", "tuned", "tuned"] {
        add(&home, name);
    }
    redan::cycle::optimize::retire(&home, "withdrawn").unwrap();
    for name in ["named", "old", "recent"] {
        add_and_prune(&home, name);
    }
    add(&home, "tuned");
    scratch.run(&["collect"]).exits(0);
    assert_eq!(stored_versions(&scratch), "in-use 1, named 1, recent 1, tuned 2, tuned 3, withdrawn 1");
    assert!(scratch.run(&["layers", "show", "old"]).exits(2).stderr.contains("no layer old"));
    assert!(home.store.layer_names_used().unwrap().contains("old"));

    for name in ["recent", "tuned"] {
        scratch.run(&["layers", "rollback", name]).exits(0);
        home.store.package(&home.store.layer(name).unwrap().unwrap()).unwrap();
    }
    let error = scratch.run(&["layers", "rollback", "tuned"]).exits(2).stderr;
    assert!(error.contains("version 1 of tuned, which is no longer stored"), "{error}");
    assert_eq!(home.store.layer("tuned").unwrap().unwrap().standing.version, 2);
}

#[test]
fn the_database_stops_growing_while_layers_come_and_go() {
    let scratch = Scratch::with_settings("optimize: {keep_versions: 3}");
    let home = scratch.home();
    let pages = [0..10, 10..40].map(|cycles| -> u32 {
        for cycle in cycles {
            add_and_prune(&home, &format!("learned-{cycle}"));
            sweep(&home).unwrap();
        }
        database(scratch.path()).pragma_query_value(None, "page_count", |row| row.get(0)).unwrap()
    });
    assert!(pages[1] < pages[0] * 11 / 10, "{pages:?}");
    assert_eq!(home.store.layers().unwrap().len(), 3);
}

#[test]
fn old_runs_audits_and_compiled_code_go() {
    let scratch = Scratch::new();
    std::fs::remove_file(scratch.path().join("cache")).unwrap();
    let home = scratch.home();
    let cycle = home.store.start_run("cycle").unwrap();
    let many = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
                INSERT INTO runs (job, status, started) SELECT 'collect', 'ok', datetime() FROM n";
    database(scratch.path()).execute(many, []).unwrap();
    let records =
        (0..102).map(|n| scratch.write(&format!("{}/{n}.json", if n == 0 { "out" } else { "audits" }), ""));
    let records: Vec<_> = records.collect();
    for record in records.iter().map(|path| path.display().to_string()) {
        let (id, started, path) = (record.clone(), chrono::Utc::now(), "code".into());
        let audit = Audit { id, started, path, files: 1, findings: 0, patched: 0, verified: 0, record };
        home.store.add_audit(&audit).unwrap();
    }
    let compiled = [40, 20].map(|days| {
        let (path, then) =
            (scratch.write(&format!("cache/{days}.cwasm"), ""), Duration::from_hours(24 * days));
        let times =
            FileTimes::new().set_accessed(SystemTime::now() - then).set_modified(SystemTime::UNIX_EPOCH);
        File::open(&path).unwrap().set_times(times).unwrap();
        path
    });

    sweep(&home).unwrap();
    let runs = home.store.runs(2000).unwrap();
    assert_eq!((runs.len(), runs[1000].id), (1001, cycle), "a frequent job does not push out a rare one");
    assert_eq!(home.store.audits(200).unwrap().len(), 100);
    assert_eq!(
        [0, 1, 2].map(|n| records[n].exists()),
        [true, false, true],
        "the operator's own folder is spared"
    );
    assert_eq!(compiled.map(|path| path.exists()), [false, true]);
}
