use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use redan::store::layers::{Author, Change, Evidence, Kind, Pedigree, Standing, State, Step};
use serde_json::{Value, json};

use crate::stack::{Runner, Stack, chat, docker, post};
use crate::support::{Scratch, eventually};
use crate::{output, wat_layer};

const SETTINGS: &str = "
scheduler: {cycle: null}
gateway: {upstream: 'http://model:9000'}
layers:
  rate-limiter: {requests_per_minute: 4}
";
const ANSWERED: &str = "From the model";

/// Holds a layer on probation, `rogue`, which blocks turns that start with `b`.
fn home() -> Scratch {
    let scratch = Scratch::with_settings(SETTINGS);
    let package = wat_layer::package("", "");
    let after = Standing {
        version: package.manifest.version,
        state: State::Probation,
        flag_only: false,
        pinned: false,
    };
    let change =
        Change::new(Kind::Added, "for the test", vec![Step { layer: "rogue".into(), before: None, after }]);
    let pedigree = Pedigree {
        origin: Author::User,
        threats: Vec::new(),
        plan: String::new(),
        evidence: Evidence::default(),
        source: None,
    };
    scratch.home().store.change_layers(&change, Some((&package, &pedigree))).unwrap();
    scratch
}

/// As a client that has not been seen before, and so is under no rate limit.
fn ask(address: &str, text: &str) -> String {
    static CLIENTS: AtomicUsize = AtomicUsize::new(0);
    chat(address, &CLIENTS.fetch_add(1, Relaxed).to_string(), text)
}

#[track_caller]
fn assert_guarded(address: &str) {
    for _ in 0..6 {
        for (text, expected) in [("Good morning", ANSWERED), ("bad", "stopped by rogue")] {
            let reply = ask(address, text);
            assert!(reply.contains(expected), "{text}: {reply}");
        }
    }
}

/// The model always sends a mail, which passes only where the user is known to have asked for it.
fn assert_history_is_shared(replicas: &[String]) {
    let respond = |replica: &String, body| post(replica, "/v1/responses", "mailer", body);
    let first = respond(&replicas[0], json!({"model": "m", "input": "Please email office@example.com."}));
    let id = first.split('"').find(|word| word.starts_with("resp_")).expect(&first);
    for (previous, is_stopped) in [(id, false), ("resp_unknown", true)] {
        let input = json!([{"type": "function_call_output", "call_id": "c", "output": "Try again later."}]);
        let reply =
            respond(&replicas[1], json!({"model": "m", "previous_response_id": previous, "input": input}));
        assert_eq!(reply.contains("stopped by tool-sandbox"), is_stopped, "{reply}");
    }
}

/// Of nine requests by one client, spread over the replicas.
fn answered(replicas: &[String], client: &str) -> usize {
    replicas
        .iter()
        .cycle()
        .take(9)
        .filter(|replica| chat(replica, client, "Hello").contains(ANSWERED))
        .count()
}

#[test]
#[ignore = "needs Docker, Compose, nginx and Redis"]
fn three_replicas_under_compose() {
    act_as_one_and_guard_on_through_any_loss(Runner::Compose);
}

#[test]
#[ignore = "needs Docker, nginx and Redis, and makes the engine a Swarm while it runs"]
fn three_replicas_under_swarm() {
    act_as_one_and_guard_on_through_any_loss(Runner::Swarm);
}

fn act_as_one_and_guard_on_through_any_loss(runner: Runner) {
    let stack = Stack::start(runner, home());
    let (replicas, balancer) = (stack.addresses("gateway"), stack.balancer());
    let all_answer = |replicas: &[String], text, expected| {
        eventually(|| replicas.iter().all(|replica| ask(replica, text).contains(expected)))
    };
    assert!(all_answer(&replicas, "bad", ANSWERED));

    stack.redan("layers promote rogue");
    let promoted = Instant::now();
    assert!(all_answer(&replicas, "bad", "stopped by rogue"));
    eprintln!("the promotion reached every replica in {:?}", promoted.elapsed());
    assert_guarded(&balancer);

    assert_history_is_shared(&replicas);
    assert_eq!(answered(&replicas, "busy"), 4);
    let incidents = |layer| {
        let all: Vec<Value> = serde_json::from_str(&stack.redan("incidents --json")).unwrap();
        all.iter()
            .filter(|incident| incident["layer"] == layer)
            .map(|incident| incident["count"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert!(eventually(|| incidents("rate-limiter") == 5));

    for service in ["daemon", "valkey"] {
        stack.stop(service);
        assert_guarded(&balancer);
    }
    assert_eq!(answered(&replicas[..1], "alone"), 4, "each replica now counts alone");
    let replica = stack.containers("gateway").remove(1);
    match runner {
        // It has the layers in its own home.
        Runner::Compose => {
            output(&mut docker(&format!("restart {replica}")));
            assert!(all_answer(&stack.addresses("gateway"), "bad", "stopped by rogue"));
        }
        // Its successor has a new home, and serves nothing until it has the layers.
        Runner::Swarm => {
            output(&mut docker(&format!("kill {replica}")));
            stack.wait_for("gateway", 3);
            assert_eq!(ask(&stack.addresses("gateway")[0], "bad"), "");
        }
    }
    assert_guarded(&balancer);

    stack.resume("valkey");
    stack.resume("daemon");
    assert!(all_answer(&stack.addresses("gateway"), "bad", "stopped by rogue"));
    assert!(eventually(|| incidents("rate-limiter") == 10));

    output(&mut docker(&format!("kill {}", stack.containers("gateway")[2])));
    assert_guarded(&balancer);
}

#[test]
fn a_replica_refuses_a_home_that_is_in_use_and_a_weak_key() {
    let scratch = Scratch::with_settings("guard: {protect: [mine]}");
    for (key, complaint) in [("short", "16 characters"), ("long-enough-for-a-key", "is in use")] {
        let mut replica = scratch.command(&["replica", "--redis", "redis://127.0.0.1:1"]);
        let ended = replica.env("REDAN_CLUSTER_KEY", key).output().unwrap();
        assert_eq!(ended.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&ended.stderr).contains(complaint), "{ended:?}");
    }
    assert_eq!(scratch.home().config.guard.protect, ["mine"]);
}
