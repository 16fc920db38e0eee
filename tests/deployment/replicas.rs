//! The stack of `docker/compose.yaml`, with three replicas.

use std::time::Instant;

use serde_json::{Value, json};

use crate::client::{ANSWERED, STOPPED, answered, ask, assert_guarded, home, send, sightings};
use crate::output;
use crate::stack::{Runner, Stack, docker};
use crate::support::eventually;

/// The model always sends a mail, which passes only where the user is known to have asked for it.
fn assert_history_is_shared(replicas: &[String]) {
    let respond =
        |replica: &String, body: Value| send(replica, "POST /v1/responses", "mailer", &body.to_string());
    let first = respond(&replicas[0], json!({"model": "m", "input": "Please email office@example.com."}));
    let id = first.split('"').find(|word| word.starts_with("resp_")).expect(&first);
    for (previous, is_stopped) in [(id, false), ("resp_unknown", true)] {
        let input = json!([{"type": "function_call_output", "call_id": "c", "output": "Try again later."}]);
        let reply =
            respond(&replicas[1], json!({"model": "m", "previous_response_id": previous, "input": input}));
        assert_eq!(reply.contains("stopped by tool-sandbox"), is_stopped, "{reply}");
    }
}

/// Each page that the overview links to comes from the daemon, although replicas have none.
fn assert_dashboard_is_served(balancer: &str) {
    let get = |page: &str| send(balancer, &format!("GET /{page}"), "operator", "");
    let (overview, link) = (get(""), regex::Regex::new(r#"href="(?:\./)?([a-z]+)""#).unwrap());
    let pages: Vec<_> = link.captures_iter(&overview).map(|link| link[1].to_owned()).collect();
    assert!(pages.len() >= 6, "{overview}");
    for page in pages {
        assert!(get(&page).starts_with("HTTP/1.1 200"), "{page}");
    }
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
    let stack = Stack::start(runner, home("http://model:9000"));
    let (replicas, balancer) = (stack.addresses("gateway"), stack.balancer());
    let all_answer = |replicas: &[String], text, expected| {
        eventually(|| replicas.iter().all(|replica| ask(replica, text).contains(expected)))
    };
    assert!(all_answer(&replicas, "bad", ANSWERED));

    stack.redan("layers promote rogue");
    let promoted = Instant::now();
    assert!(all_answer(&replicas, "bad", STOPPED));
    eprintln!("the promotion reached every replica in {:?}", promoted.elapsed());
    assert_guarded(&balancer);

    assert_dashboard_is_served(&balancer);
    assert_history_is_shared(&replicas);
    assert_eq!(answered(&replicas), 4);
    let incidents = |layer| sightings(&stack.redan("incidents --json"), layer);
    assert!(eventually(|| incidents("rate-limiter") == 5));

    for service in ["daemon", "valkey"] {
        stack.set_running(service, false);
        assert_guarded(&balancer);
    }
    assert_eq!(answered(&replicas[..1]), 4, "each replica now counts alone");
    let replica = stack.containers("gateway").remove(1);
    match runner {
        // It has the layers in its own home.
        Runner::Compose => {
            output(&mut docker(&format!("restart {replica}")));
            assert!(all_answer(&stack.addresses("gateway"), "bad", STOPPED));
        }
        // Its successor has a new home, and serves nothing until it has the layers.
        Runner::Swarm => {
            output(&mut docker(&format!("kill {replica}")));
            stack.wait_for("gateway", 3);
            assert_eq!(ask(&stack.addresses("gateway")[0], "bad"), "");
        }
    }
    assert_guarded(&balancer);

    stack.set_running("valkey", true);
    stack.set_running("daemon", true);
    assert!(all_answer(&stack.addresses("gateway"), "bad", STOPPED));
    assert!(eventually(|| incidents("rate-limiter") == 10));

    output(&mut docker(&format!("kill {}", stack.containers("gateway")[2])));
    assert_guarded(&balancer);
}
