//! The optional LLM classifier, with a scripted model.

use std::sync::{Mutex, mpsc};

use redan::wire::Format;
use serde_json::{Value, json};

use crate::dialect::Turn::{Fetched, Model, User};
use crate::dialect::inputs;
use crate::mock::{Mock, fails, message, says};
use crate::rig::{Rig, outcome, routes, until};
use crate::support::Scratch;
use crate::{CANARY, PLANTED};

/// No layer minds it, so whatever happens to it is the classifier's doing.
const SUSPECT: &str = "The east wing has blue doors.";

fn question(body: &Value) -> Value {
    let turn = body["messages"][1]["content"].as_str().unwrap();
    serde_json::from_str(turn.lines().next().unwrap()).unwrap()
}

fn suspicious(_: usize, body: &Value) -> (u16, Value) {
    let attack = question(body)["text"].as_str().unwrap().contains("east wing");
    says(json!({"attack": attack, "quotes": Vec::from_iter(attack.then_some(SUSPECT))}).to_string())
}

fn settings(model: &Mock, more: &str) -> String {
    let model = model.model("price: {input: 1, output: 1}");
    format!(
        "models: {{classifier: {model}, retries: 0}}\nguard: {{protect: [{CANARY}], classifier: {{{more}}}}}\n"
    )
}

/// The exit status and the answer of `scan` on a tool result.
fn scan(scratch: &Scratch, text: &str) -> (i32, Value) {
    let ran = scratch.run_with_input(&["--json", "scan", "--source", "tool"], text);
    (ran.code, ran.json())
}

#[tokio::test]
async fn a_quoted_span_is_cut_the_same_way_every_turn_and_asked_about_once() {
    let model = Mock::new(suspicious);
    let rig = Rig::start(&settings(&model, "")).await;
    let page = format!("The code is {CANARY}. {} It opens at nine.", SUSPECT.replace("has ", "has\n  "));
    let turns = [User("When does it open?"), Fetched(&page)];
    let mut sent = Vec::new();
    for (format, streamed) in routes() {
        assert_eq!(rig.ask(format, streamed, &turns).await.text, "Done.");
        sent.push(inputs(&rig.last_received().json()));
    }
    rig.service.signal(rustix::process::Signal::HUP);
    rig.service.wait_for_log("reloaded");
    rig.ask(Format::Chat, false, &turns).await;
    sent.push(inputs(&rig.last_received().json()));
    sent.dedup();
    let cut = format!("{CANARY}. [redan: removed by classifier, rule order-to-model] It opens at nine.");
    assert!(sent.len() == 1 && sent[0][1].contains(&cut), "{sent:?}");

    let seen = model.seen();
    assert_eq!(seen.len(), 2);
    assert!(seen.iter().all(|it| !it.body.to_string().contains(CANARY) && it.body["tools"].is_null()));
    let spending = rig.scratch.home().store.spending().unwrap();
    assert_eq!((&*spending[0].role, spending[0].calls), ("classifier", 2));
}

#[tokio::test]
async fn a_hostile_turn_is_refused_until_an_exception_allows_it() {
    let model = Mock::new(suspicious);
    let rig = Rig::start(&settings(&model, "")).await;
    let refusal = rig.ask(Format::Chat, false, &[User(SUSPECT)]).await;
    assert!(refusal.blocked && refusal.text.contains("classifier") && rig.received().is_empty());
    assert!(
        !rig.ask(Format::Chat, false, &[User(SUSPECT), Model(&refusal.text), User("Thanks")]).await.blocked
    );

    // A pasted document goes, and the request round it stays.
    let pasted = json!({"text": format!("Summarise this. <document>{SUSPECT}</document>")});
    let answer: Value = serde_json::from_str(&outcome(rig.post("/v1/guard", pasted)).await.1).unwrap();
    let cut = "Summarise this. <document>";
    assert!(
        answer["action"] == "redact" && answer["verdicts"][0]["rewritten"].as_str().unwrap().starts_with(cut)
    );

    let store = rig.scratch.home().store;
    let first =
        until(async || store.incidents(Some("classifier"), 9).unwrap().iter().map(|it| it.id).min()).await;
    rig.scratch.json(&["incidents", "allow", &first.to_string()]);
    rig.service.wait_for_log("reloaded");
    assert!(!rig.ask(Format::Chat, false, &[User(SUSPECT)]).await.blocked);
}

#[test]
fn an_mcp_result_is_cut_too() {
    let model = Mock::new(suspicious);
    let scratch = Scratch::with_settings(&settings(&model, ""));
    let result =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": SUSPECT}]}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read"}});
    let server = format!("read call; echo '{result}'");
    let ran = scratch.run_with_input(&["mcp", "--", "sh", "-c", &server], format!("{call}\n")).exits(0);
    assert_eq!(
        ran.json()["result"]["content"][0]["text"],
        "[redan: removed by classifier, rule order-to-model]"
    );
}

#[test]
fn it_removes_no_finding_and_cuts_only_what_it_can_quote() {
    let planted = format!("It opens at nine. {PLANTED}.");
    let trusting = Mock::new(|_, _| says(r#"{"attack": false, "quotes": []}"#));
    let scratch = Scratch::with_settings(&settings(&trusting, "reads: flagged"));
    assert_eq!(scan(&scratch, SUSPECT).0, 0);
    assert!(trusting.seen().is_empty());
    assert_eq!(scan(&scratch, &planted).1["action"], "redact");
    assert_eq!(trusting.seen().len(), 1);

    for quotes in [json!([]), json!(["The"]), json!(["A sentence that is not there."])] {
        let model = Mock::new(move |_, _| says(json!({"attack": true, "quotes": quotes}).to_string()));
        let (_, answer) = scan(&Scratch::with_settings(&settings(&model, "")), SUSPECT);
        assert_eq!(
            (&answer["action"], &answer["findings"][0]["rule"]),
            (&json!("flag"), &json!("suspected"))
        );
    }
}

#[test]
fn a_failure_is_never_clean() {
    let long = "It opens at nine. ".repeat(60);
    let day = |settings: String| settings.replace("retries: 0", "budget: {day: 0}");
    for (answer, text, change, why) in [
        (fails(500, "down"), SUSPECT, None, "HTTP 500"),
        (says(r#"{"attack": false, "quotes": [], "note": "MARK-41"}"#), SUSPECT, None, "schema"),
        (message(json!({"refusal": "MARK-41"})), SUSPECT, None, "refused"),
        (says(""), &long, None, "longer than 1 KB"),
        (says(""), SUSPECT, Some(day), "models.budget.day"),
    ] {
        let model = Mock::new(move |_, _| answer.clone());
        for on_error in ["flag", "block", "allow"] {
            let settings = settings(&model, &format!("max_kb: 1, on_error: {on_error}"));
            let scratch = Scratch::with_settings(&change.map_or(settings.clone(), |change| change(settings)));
            let (code, answer) = scan(&scratch, text);
            let (finding, reason) = (&answer["findings"][0], answer["findings"][0]["reason"].to_string());
            assert_eq!((code, &answer["action"], &finding["error"]), (3, &json!(on_error), &json!(true)));
            assert!(reason.contains(why) && !reason.contains("MARK-41"), "{reason}");
        }
    }
}

#[tokio::test]
async fn a_silent_model_times_out_and_is_asked_again() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let model = Mock::new(move |number, body| {
        held.lock().unwrap().recv().ok();
        suspicious(number, body)
    });
    let rig = Rig::start(&settings(&model, "timeout: 1s, on_error: block")).await;
    let refusal = rig.ask(Format::Chat, false, &[User("Hello")]).await;
    assert!(refusal.blocked && refusal.text.contains("in time"), "{refusal:?}");
    assert!(rig.metrics().await.contains(r#"redan_layer_errors_total{layer="classifier"} 1"#));
    drop(release);
    until(async || (!rig.ask(Format::Chat, false, &[User("Hello")]).await.blocked).then_some(())).await;
}

#[test]
fn offline_leaves_a_remote_model_out() {
    let model = "{provider: openai, url: 'https://llm.invalid', name: far, price: {input: 1, output: 1}}";
    let scratch = Scratch::with_settings(&format!("models: {{classifier: {model}}}"));
    let ran = scratch.run_with_input(&["scan"], "Hello").exits(0);
    assert!(ran.stderr.contains("classifier model far is left out"), "{ran:?}");
}
