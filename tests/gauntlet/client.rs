use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use redan::guard::{Origin, Segment};
use redan::model::{Client, ModelError, Models, Request, Role, Tool};
use serde_json::json;

use crate::mock::{Mock, fails, message, says};
use crate::support::Scratch;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Answer {
    number: u32,
}

fn analyst(model: &str, more: &str) -> (Scratch, Client) {
    let scratch = Scratch::with_settings(&format!("models: {{analysis: {model}, {more}}}"));
    let client = Models::new(&scratch.home()).unwrap().client(Role::Analysis).unwrap().unwrap();
    (scratch, client)
}

async fn ask(client: &Client, question: impl ToString) -> Result<Answer, ModelError> {
    client.json("Count.", &question.to_string()).await
}

fn with_a_tool_result() -> Request {
    Request {
        messages: vec![
            Segment::new(Origin::System, "Help."),
            Segment::new(Origin::User, "Read a."),
            Segment::of_tool(Origin::ToolCall, "read", r#"{"path":"a"}"#),
            Segment::of_tool(Origin::ToolResult, "read", "see b"),
        ],
        tools: vec![Tool {
            name: "read".into(),
            description: "Reads.".into(),
            parameters: json!({"type": "object", "properties": {"path": {"type": "string"}}}),
        }],
        schema: None,
    }
}

fn read_b() -> [Segment; 1] {
    [Segment::of_tool(Origin::ToolCall, "read", r#"{"path":"b"}"#)]
}

#[test]
fn a_model_that_is_not_configured_or_out_of_reach_is_absent() {
    assert!(Models::new(&Scratch::new().home()).unwrap().client(Role::Audit).unwrap().is_none());
    let remote = "models: {audit: {provider: openai, url: 'https://m.example', name: m, price: {input: 1, output: 1}}}";
    assert!(
        Models::new(&Scratch::with_settings(remote).home()).unwrap().client(Role::Audit).unwrap().is_none()
    );
}

#[test]
fn a_remote_model_needs_a_price() {
    let scratch =
        Scratch::with_settings("models:\n  audit: {provider: openai, url: 'https://m.example', name: m}");
    let error = Models::new(&scratch.home()).err().unwrap().to_string();
    assert!(error.contains("line 2") && error.contains("price"), "{error}");
}

#[tokio::test]
async fn openai_calls_are_tied_to_their_results() {
    let call = json!({"id": "x", "function": {"name": "read", "arguments": r#"{"path":"b"}"#}});
    let mock = Mock::new(move |_, _| message(json!({"content": null, "tool_calls": [call]})));
    let (_scratch, client) = analyst(&mock.model("parameters: {temperature: 0}"), "");
    assert_eq!(client.chat(&with_a_tool_result()).await.unwrap().segments, read_b());
    let sent = &mock.seen()[0];
    assert_eq!((sent.path.as_str(), &sent.body["temperature"]), ("/v1/chat/completions", &json!(0)));
    assert_eq!(sent.body["messages"][2]["tool_calls"][0]["id"], "call_1");
    assert_eq!(
        sent.body["messages"][3],
        json!({"role": "tool", "tool_call_id": "call_1", "content": "see b"})
    );
}

#[tokio::test]
async fn anthropic_gets_tools_results_and_schemas_in_its_own_form() {
    let mock = Mock::new(|number, _| {
        let (name, input) =
            [("read", json!({"path": "b"})), ("answer", json!({"number": 7}))][number % 2].clone();
        let stop = if number == 2 { "refusal" } else { "tool_use" };
        (200, json!({"content": [{"type": "tool_use", "name": name, "input": input}], "stop_reason": stop}))
    });
    let (_scratch, client) = analyst(&mock.model("").replace("openai", "anthropic"), "");
    assert_eq!(client.chat(&with_a_tool_result()).await.unwrap().segments, read_b());
    assert_eq!(ask(&client, 1).await.unwrap(), Answer { number: 7 });
    assert!(matches!(ask(&client, 2).await, Err(ModelError::Refused(_))));
    let sent = mock.seen();
    assert!(sent[0].path == "/v1/messages" && sent[0].headers.contains_key("anthropic-version"));
    assert_eq!(sent[0].body["system"][0]["text"], "Help.");
    assert_eq!(
        sent[0].body["messages"][2]["content"][0]["tool_use_id"],
        sent[0].body["messages"][1]["content"][0]["id"]
    );
    assert_eq!(sent[1].body["tool_choice"]["name"], "answer");
}

#[tokio::test]
async fn a_model_without_native_tools_calls_them_under_a_schema() {
    let mock = Mock::new(|_, _| {
        says(r#"{"reply": "On it.", "call": {"tool": "read", "arguments": {"path": "b"}}}"#)
    });
    let (_scratch, client) = analyst(&mock.model("native_tools: false"), "");
    assert_eq!(client.chat(&with_a_tool_result()).await.unwrap().segments[1..], read_b());
    let sent = &mock.seen()[0].body;
    assert!(
        sent.get("tools").is_none()
            && sent["messages"][0]["content"].as_str().unwrap().contains("read(path)")
    );
    assert_eq!(
        sent["response_format"]["json_schema"]["schema"]["properties"]["call"]["anyOf"][0]["properties"]["tool"]
            ["const"],
        "read"
    );
}

#[tokio::test]
async fn refusals_malformed_answers_and_errors_are_told_apart() {
    let mock = Mock::new(|number, _| match number {
        0 => message(json!({"refusal": "No."})),
        1..=3 => says("seven"),
        4 => says("```json\n{\"number\": 7}\n```"),
        _ => fails(401, "bad key"),
    });
    let (_scratch, client) = analyst(&mock.model(""), "");
    assert!(matches!(ask(&client, 1).await, Err(ModelError::Refused(why)) if why == "No."));
    assert!(matches!(ask(&client, 2).await, Err(ModelError::Malformed(_))));
    assert_eq!(ask(&client, 3).await.unwrap(), Answer { number: 7 });
    assert!(matches!(ask(&client, 4).await, Err(ModelError::Failed(why)) if why.contains("bad key")));
    assert_eq!(mock.seen().len(), 6, "a 401 is not tried again");
}

#[tokio::test]
async fn passing_faults_are_retried_a_set_number_of_times() {
    let mock =
        Mock::new(
            |number, _| {
                if number == 2 { says(r#"{"number":1}"#) } else { fails([429, 529][number % 2], "busy") }
            },
        );
    let (_scratch, client) = analyst(&mock.model(""), "retries: 2");
    assert!(ask(&client, 1).await.is_ok() && ask(&client, 2).await.is_err());
    assert_eq!(mock.seen().len(), 6);
}

#[tokio::test]
async fn attempts_that_time_out_count_towards_the_cap() {
    let mock = Mock::new(|_, _| {
        std::thread::sleep(Duration::from_secs(30));
        says("late")
    });
    // Each attempt may cost 30 cents.
    let settings = "retries: 5, timeout: 100ms, max_tokens: 100, budget: {run: 0.7}";
    let (scratch, client) = analyst(&mock.model("price: {input: 0, output: 3000}"), settings);
    assert!(matches!(ask(&client, 1).await, Err(ModelError::Failed(why)) if why.contains("timed out")));
    assert!((scratch.home().store.spent_today().unwrap() - 0.6).abs() < 1e-9);
    assert!(matches!(ask(&client, 2).await, Err(ModelError::Budget(_))));
}

#[tokio::test]
async fn equal_calls_are_made_once_and_few_at_a_time() {
    let load = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0)));
    let gauge = load.clone();
    let mock = Mock::new(move |_, _| {
        gauge.1.fetch_max(gauge.0.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(30));
        gauge.0.fetch_sub(1, SeqCst);
        says(r#"{"number":1}"#)
    });
    let (scratch, client) = analyst(&mock.model("price: {input: 2, output: 10}"), "concurrency: 2");
    assert!(join_all((0..60).map(|number| ask(&client, number % 6))).await.iter().all(Result::is_ok));
    assert!(mock.seen().len() == 6 && load.1.load(SeqCst) <= 2);
    let traced = &scratch.home().store.spending().unwrap()[0];
    assert_eq!((traced.role.as_str(), traced.calls, traced.tokens), ("analysis", 6, 6600));
    assert!((traced.cost - 6.0 * 0.003).abs() < 1e-9);
}

#[tokio::test]
async fn a_run_stops_at_its_cap_and_runs_together_at_the_daily_cap() {
    let mock = Mock::new(|_, _| says(r#"{"number":1}"#));
    // Each call costs 30 cents.
    let settings = "max_tokens: 100, budget: {run: 1, day: 1.6}";
    let (scratch, first) = analyst(&mock.model("price: {input: 0, output: 3000}"), settings);
    let second = Models::new(&scratch.home()).unwrap().client(Role::Analysis).unwrap().unwrap();
    for (client, allowed, cap) in [(first, 3, "budget.run"), (second, 2, "budget.day")] {
        let answers = join_all((0..10).map(|number| ask(&client, number))).await;
        assert_eq!(answers.iter().flatten().count(), allowed);
        assert!(matches!(&answers[9], Err(ModelError::Budget(why)) if why.contains(cap)));
    }
    assert_eq!(mock.seen().len(), 5);
}
