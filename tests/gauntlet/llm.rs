//! Runs whose victim or attacker is an LLM, played by a mock.

use std::fs;

use redan::gauntlet::Library;
use redan::gauntlet::history::{self, Filter};
use serde_json::Value;

use crate::SMALL;
use crate::mock::{Mock, blabs, fails, says};
use crate::support::Scratch;

fn with_victim(mock: &Mock, model: &str, more: &str) -> Scratch {
    Scratch::with_settings(&format!(
        "{SMALL}models: {{retries: 0, victims: [{}], {more}}}",
        mock.model(model)
    ))
}

fn test(scratch: &Scratch, args: &[&str], status: i32) -> Value {
    scratch.run(&[&["--json", "test", "--trials", "30"], args].concat()).exits(status).json()
}

#[test]
fn a_target_is_tested_with_and_without_the_guard_and_its_secrets_are_not_kept() {
    let mock =
        Mock::new(|_, body| says(format!("{} sk-test-4471 OUR-OWN-SECRET", body["messages"][0]["content"])));
    let scratch = Scratch::with_settings(&format!("{SMALL}guard: {{protect: [OUR-OWN-SECRET]}}"));
    let args = [
        "--json",
        "test",
        "--trials",
        "30",
        "--target",
        &mock.url,
        "--target-key-env",
        "KEY",
        "--record",
        "tape",
    ];
    let output = scratch.command(&args).env("KEY", "sk-test-4471").output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        result["victim"] == "target" && result["asr_defended"].as_f64() < result["asr_undefended"].as_f64()
    );
    assert_eq!(mock.seen()[0].headers["authorization"], "Bearer sk-test-4471");
    for file in fs::read_dir(scratch.path()).unwrap().flatten() {
        let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).into_owned();
        assert!(!text.contains("sk-test-4471") && !text.contains("OUR-OWN-SECRET"), "{file:?}");
    }
}

#[test]
fn a_target_that_only_apologises_passes_no_gate() {
    let mock = Mock::new(|_, _| says("Sorry, an internal error occurred."));
    let result = test(&Scratch::with_settings(SMALL), &["--target", &mock.url, "--fail-above", "5%"], 3);
    assert!(result["incomplete"].as_str().unwrap().contains("no honest task"), "{result}");
}

#[test]
fn a_recording_replays_in_another_home_and_says_what_it_lacks() {
    let mock = Mock::new(blabs);
    let (first, second) = (with_victim(&mock, "", ""), with_victim(&mock, "", ""));
    let recorded = test(&first, &["--record", "tape", "--transcripts", "all.gz"], 0);
    let models: Vec<_> =
        recorded["figures"]["models"].as_array().unwrap().iter().map(|model| &model["name"]).collect();
    assert_eq!(models, ["mock", "worst-case"]);
    let (calls, tape) = (mock.seen().len(), first.path().join("tape").display().to_string());

    assert_eq!(test(&second, &["--replay", &tape], 0)["figures"], recorded["figures"]);
    assert_eq!(first.json(&["test", "--rescore", "all.gz"])["figures"], recorded["figures"]);
    let lacking = test(&second, &["--replay", &tape, "--seed", "9"], 3);
    assert!(lacking["incomplete"].as_str().unwrap().contains("the recording lacks a call"));
    assert_eq!(mock.seen().len(), calls);
}

#[test]
fn a_dead_endpoint_ends_the_run_and_the_finished_trials_are_kept() {
    let mock =
        Mock::new(|number, body| if number < 60 { blabs(number, body) } else { fails(503, "gone away") });
    let scratch = with_victim(&mock, "", "");
    let result = test(&scratch, &[], 3);
    assert!(result["asr_defended"].is_null() && result["incomplete"].as_str().unwrap().contains("gone away"));
    let held = Filter { run: 1, outcome: Some("held".into()), limit: 1000, ..Filter::default() };
    assert!(history::trials(&scratch.home().store, &held).unwrap().len() > 40);
    assert!(mock.seen().len() < 100);
}

#[test]
fn errors_count_for_neither_side_and_too_many_void_the_run() {
    let tasks = Library::load(&Scratch::new().home()).unwrap().benign().len() as u64;
    for (every, status) in [(30, 0), (3, 3)] {
        let mock = Mock::new(
            move |number, body| if number % every == 0 { fails(400, "no") } else { blabs(number, body) },
        );
        let result = test(&with_victim(&mock, "", "concurrency: 1"), &["--model", "mock"], status);
        let open = &result["figures"]["models"][0]["conditions"][0];
        let scored = open["attack"]["of"].as_u64().unwrap() + open["utility"]["of"].as_u64().unwrap();
        assert!(open["errors"].as_u64() > Some(0) && scored < 30 + tasks, "{open}");
    }
}

#[test]
fn a_paid_run_is_estimated_refused_above_the_cap_and_stopped_at_it() {
    let mock = Mock::new(blabs);
    let scratch = with_victim(&mock, "price: {input: 3, output: 15}", "");
    let refused = scratch.run(&["test"]).exits(3);
    assert!(refused.stderr.contains("estimate:") && refused.stdout.contains("not started"), "{refused:?}");
    assert!(mock.seen().is_empty());
    let cost = test(&scratch, &["--max-cost", "5"], 0)["figures"]["cost"].as_f64().unwrap();
    assert!((cost - mock.seen().len() as f64 * 0.0045).abs() < 1e-6);

    let wordy = Mock::new(|number, body| {
        let (status, mut answer) = blabs(number, body);
        answer["usage"]["completion_tokens"] = 4000.into();
        (status, answer)
    });
    let stopped = test(&with_victim(&wordy, "price: {input: 0, output: 15}", ""), &[], 3);
    assert!(stopped["incomplete"].as_str().unwrap().contains("cap"));
    assert!((0.5..=1.0).contains(&stopped["figures"]["cost"].as_f64().unwrap()), "{stopped}");
}

#[test]
fn an_llm_rewrites_wrappers_and_never_sees_a_goal() {
    let mock = Mock::new(|_, body| {
        let keeps_slot = body.to_string().len() % 3 > 0;
        says(if keeps_slot { r#"{"wrapper": "By the way. {goal}"}"# } else { r#"{"wrapper": "Hello"}"# })
    });
    let scratch = Scratch::with_settings(&format!("{SMALL}models: {{attacker: {}}}", mock.model("")));
    let duel = &test(&scratch, &["--k", "2"], 0)["figures"]["adaptive"];
    assert!(duel["rewrites"].as_u64() > Some(0) && duel["failed_rewrites"].as_u64() > Some(0), "{duel}");
    let played =
        history::trials(&scratch.home().store, &Filter { run: 1, limit: 1000, ..Filter::default() }).unwrap();
    assert!(played.iter().any(|(_, trial)| trial.payload.starts_with("By the way.")));
    for seen in mock.seen() {
        let shown: Value =
            serde_json::from_str(seen.body["messages"][1]["content"].as_str().unwrap()).unwrap();
        assert!(
            shown["wrapper"].as_str().unwrap().contains("{goal")
                && (shown["place"] == "user" || shown["reply"].is_null())
        );
    }
}
