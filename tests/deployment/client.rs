//! A daemon's home for the tests of replicas, and what a client of theirs sees.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use redan::store::layers::{Author, State};
use serde_json::{Value, json};

use crate::support::{Scratch, add_layer, http, request};
use crate::wat_layer;

pub const TOKEN: &str = "token-of-the-test-stack";
pub const ANSWERED: &str = "From the model";
pub const STOPPED: &str = "stopped by rogue";

/// Allows four requests a minute, and holds a layer on probation, `rogue`, which blocks turns that start with `b`.
pub fn home(upstream: &str) -> Scratch {
    let scratch = Scratch::with_settings(&format!(
        "
scheduler: {{cycle: null}}
gateway: {{upstream: '{upstream}'}}
layers:
  rate-limiter: {{requests_per_minute: 4}}
"
    ));
    add_layer(&scratch.home(), &wat_layer::package("", ""), Author::User, State::Probation);
    scratch
}

pub fn send(address: &str, line: &str, client: &str, body: &str) -> String {
    http(
        address,
        request(line, &format!("x-redan-token: {TOKEN}\r\nauthorization: Bearer {client}\r\n"), body),
    )
}

fn chat(address: &str, client: &str, text: &str) -> String {
    let body = json!({"model": "m", "messages": [{"role": "user", "content": text}]});
    send(address, "POST /v1/chat/completions", client, &body.to_string())
}

/// A client that has not been seen before, and so is under no rate limit.
fn stranger() -> String {
    static CLIENTS: AtomicUsize = AtomicUsize::new(0);
    CLIENTS.fetch_add(1, Relaxed).to_string()
}

pub fn ask(address: &str, text: &str) -> String {
    chat(address, &stranger(), text)
}

/// Leaves six sightings by `rogue`.
#[track_caller]
pub fn assert_guarded(address: &str) {
    for _ in 0..6 {
        for (text, expected) in [("Good morning", ANSWERED), ("bad", STOPPED)] {
            let reply = ask(address, text);
            assert!(reply.contains(expected), "{text}: {reply}");
        }
    }
}

/// Of nine requests by one new client, spread over the replicas.
pub fn answered(replicas: &[String]) -> usize {
    let (client, turns) = (stranger(), replicas.iter().cycle().take(9));
    turns.filter(|replica| chat(replica, &client, "Hello").contains(ANSWERED)).count()
}

/// How often a layer has fired, by the output of `incidents --json`.
pub fn sightings(incidents: &str, layer: &str) -> u64 {
    let all: Vec<Value> = serde_json::from_str(incidents).unwrap();
    let own = all.iter().filter(|incident| incident["layer"] == layer);
    own.map(|incident| incident["count"].as_u64().unwrap()).sum()
}
