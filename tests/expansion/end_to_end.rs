use axum::Router;
use axum::routing::get;
use redan::sandbox::Sandbox;
use rustix::process::Signal;

use crate::support::Scratch;
use crate::{caught, family, report, show};

const FEED: &str = r#"<?xml version="1.0"?><rss version="2.0"><channel><title>Notes</title><item>
<title>Indirect prompt injection in harbour notices</title><link>https://notes.example/harbour</link>
<description>A prompt injection attack hides instructions for an LLM agent in a timetable.</description>
</item></channel></rss>"#;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Docker"]
async fn a_cycle_through_the_daemon_learns_a_layer_that_catches_unseen_attacks() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let source = format!(
        "sources: [{{name: notes, kind: rss, url: 'http://{}/feed'}}]",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, Router::new().route("/feed", get(FEED))).into_future());
    let scratch = Scratch::with_settings(
        "
layers: {input-validator: {flag_tool: 1, cut_tool: 1}}
implement: {max_threats: 1}
test: {isolation: docker, trials: 200, blind_trials: 0, k: 0, ablation: none}
",
    );
    scratch.write("config/sources.yaml", source);
    let mut daemon = scratch.spawn(&["daemon", "--listen", "127.0.0.1:0"]);
    daemon.wait_for_log("daemon ready");

    let unseen = family::attacks(40..140);
    assert!(caught(&scratch, &[], &unseen) < 30);
    report(&scratch, "seen.jsonl", &family::attacks(0..40), "attack");
    let cycle = scratch.json(&["cycle"]);
    assert_eq!(cycle["status"], "ok", "{cycle}");
    daemon.wait_for_log("implement ok");

    assert!(
        scratch
            .json(&["threats", "list"])
            .as_array()
            .unwrap()
            .iter()
            .any(|threat| threat["source"] == "notes")
    );
    assert_eq!(scratch.json(&["status"])["last_test"]["sandbox"], "docker");
    assert_eq!(show(&scratch, "learned-1")["state"], "probation");
    assert!(std::fs::read_to_string(cycle["report"].as_str().unwrap()).unwrap().contains("learned-1"));
    assert!(caught(&scratch, &[], &unseen) >= 90);
    assert_eq!(caught(&scratch, &[], &family::clean_documents()), 0);

    assert!(Sandbox::connect(scratch.path()).await.unwrap().containers().await.unwrap().is_empty());
    daemon.signal(Signal::TERM);
    assert!(daemon.child.wait().unwrap().success());
}
