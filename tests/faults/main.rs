//! Kills, a full disk, damage, a vanishing Docker engine and inputs without end: a clear error, and nothing lost or leaked.

mod docker;
#[path = "../expansion/family.rs"]
#[allow(dead_code, reason = "one family is enough here")]
mod family;
mod kills;
mod limits;
mod retention;
mod secrecy;
#[path = "../threats/site.rs"]
#[allow(dead_code, reason = "shared with the collectors' tests")]
mod site;
mod storage;
#[path = "../support/mod.rs"]
mod support;

use std::io::{self, Read};
use std::net::TcpStream;
use std::path::Path;

use redan::registry::{self, Purpose};
use redan::store::threats::{NewThreat, Provenance};
use support::{Scratch, Service};

const EXAMPLES: usize = 20;

/// A home with a small cycle, and a reported threat from which a layer can be learned.
fn scratch(isolation: &str) -> Scratch {
    let scratch = Scratch::with_settings(&format!(
        "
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

/// Sends `request` to a gateway for as long as that reads it, and returns the whole reply.
fn http(gateway: &Service, mut request: impl Read + Send + 'static) -> String {
    gateway.wait_for_log("listening on");
    let log = gateway.log();
    let address = log.split_whitespace().find_map(|word| word.strip_prefix("http://")).unwrap();
    let (mut connection, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    let mut sending = connection.try_clone().unwrap();
    std::thread::spawn(move || io::copy(&mut request, &mut sending));
    // A connection that is closed in mid-upload ends in a reset.
    connection.read_to_end(&mut reply).ok();
    String::from_utf8_lossy(&reply).into()
}

/// `headers` each end in a line break.
fn request(line: &str, headers: &str, body: &str) -> io::Cursor<String> {
    let head = format!("{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}");
    io::Cursor::new(format!("{head}content-length: {}\r\n\r\n{body}", body.len()))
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
