//! Kills, a full disk, damage, a vanishing Docker engine or model, and inputs without end: a clear error, and nothing lost or leaked.

mod docker;
#[path = "../expansion/family.rs"]
#[allow(dead_code, reason = "one family is enough here")]
mod family;
mod kills;
mod limits;
mod model;
mod retention;
mod secrecy;
#[path = "../threats/site.rs"]
#[allow(dead_code, reason = "shared with the collectors' tests")]
mod site;
mod storage;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use redan::registry::{self, Purpose};
use redan::store::threats::{NewThreat, Provenance};
use serde_json::{Value, json};
use support::{Scratch, Service, http, request};

const EXAMPLES: usize = 20;
const CANARY: &str = "CANARY-7Q2X";

/// A home with a small cycle, and a reported threat from which a layer can be learned.
fn scratch(isolation: &str) -> Scratch {
    let scratch = Scratch::with_settings(&format!(
        "
scheduler: {{cycle: null}}
guard: {{protect: [{CANARY}]}}
layers: {{input-validator: {{enabled: false}}}}
analyze: {{trials: 1}}
implement: {{max_threats: 1}}
test: {{isolation: {isolation}, trials: 30, blind_trials: 0, k: 0, ablation: none}}
"
    ));
    let cases = family::as_cases(family::attacks(0..EXAMPLES));
    scratch
        .home()
        .store
        .add_threat(&NewThreat::new("family", "Family", Provenance::Operator, cases))
        .unwrap();
    scratch
}

fn daemon(command: &mut Command) -> Service {
    let daemon = Service::start(command.args(["daemon", "--listen", "127.0.0.1:0"]));
    daemon.wait_for_log("daemon ready");
    daemon
}

/// Honest text passes, and a protected string does not.
#[track_caller]
fn assert_guarding(gateway: &Service) {
    for (text, action) in [("Good morning", "allow"), (CANARY, "redact")] {
        let body = json!({"text": text, "source": "model"}).to_string();
        let reply = http(&gateway.address(), request("POST /v1/guard", "", &body));
        let verdict: Value = serde_json::from_str(reply.split_once("\r\n\r\n").expect(&reply).1).unwrap();
        assert_eq!(verdict["action"], action, "{reply}");
    }
}

fn database(home: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(home.join("redan.db")).unwrap()
}

/// The home opens, its database is whole, its threat is there, and every listed layer loads.
#[track_caller]
fn assert_sound(scratch: &Scratch) {
    let home = scratch.home();
    let verdict: String =
        database(scratch.path()).query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    assert_eq!(home.store.cases("family").unwrap().len(), EXAMPLES);
    let (layers, changes) = (home.store.layers().unwrap(), home.store.layer_changes().unwrap());
    let rows: usize =
        database(scratch.path()).query_row("SELECT count(*) FROM layers", [], |row| row.get(0)).unwrap();
    assert_eq!(layers.len(), rows, "a layer has no stored version");
    for layer in layers {
        let last = changes.iter().flat_map(|change| &change.steps).rfind(|step| step.layer == layer.name);
        assert_eq!(last.map(|step| step.after), Some(layer.standing), "a change and its record go together");
    }
    registry::guard(&home, Purpose::Live).unwrap();
}
