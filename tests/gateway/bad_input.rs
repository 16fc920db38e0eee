//! Bad requests, slow clients and broken upstreams get a quick error in the provider's format.

use redan::wire::Format;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::dialect::{self, Turn::User};
use crate::rig::{self, Rig, event_stream, outcome, until};
use crate::support::Scratch;
use crate::{CANARY, PROTECT};

fn message(format: Format, body: &str) -> String {
    let error: Value = serde_json::from_str(body).unwrap();
    assert_eq!(error["type"] == "error", format == Format::Messages, "{body}");
    error["error"]["message"].as_str().unwrap().into()
}

#[tokio::test]
async fn malformed_ambiguous_deep_and_large_bodies_never_go_upstream() {
    let rig = Rig::start("gateway:\n  max_body_mb: 1\n").await;
    for format in Format::ALL {
        let list = if format == Format::Responses { "input" } else { "messages" };
        for (body, status, cause) in [
            (String::new(), 400, "invalid JSON"),
            ("[]".into(), 400, "must be a JSON object"),
            (format!(r#"{{"{list}": [{{"role": "user", "content": "a"}}"#), 400, "invalid JSON at byte"),
            (format!(r#"{{"{list}": 7}}"#), 400, "must be an array"),
            (
                format!(r#"{{"{list}": [{{"role": "user", "content": "a", "content": "b"}}]}}"#),
                400,
                "repeated key",
            ),
            (format!(r#"{{"{list}": [{{"role": "user", "Content": "b"}}]}}"#), 400, "another case"),
            ("[".repeat(100_000), 400, "nested deeper"),
            (json!({list: "x".repeat(3 << 20)}).to_string(), 413, "max_body_mb"),
        ] {
            let (got, answer) = outcome(rig.post(dialect::path(format), body)).await;
            assert!(got == status && message(format, &answer).contains(cause), "{got} {answer}");
        }
    }
    assert_eq!(outcome(rig.post("/v1/messages", "{}").header("content-encoding", "gzip")).await.0, 415);
    assert!(rig.received().is_empty());
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_not_passed_on() {
    let rig = Rig::start(PROTECT).await;
    let twice = format!(r#"{{"choices": [{{"delta": {{"content": "{CANARY}"}}}}], "choices": []}}"#);
    for format in Format::ALL {
        for reply in [CANARY.into(), twice.clone(), json!({"text": CANARY}).to_string()] {
            rig.script(move |_| axum::http::Response::new(reply.clone().into()));
            let (status, body) =
                outcome(rig.post(dialect::path(format), dialect::request(format, &[User("Hi")], false)))
                    .await;
            assert!(status == 502 && !message(format, &body).contains(CANARY), "{body}");
        }
        let stream = format!("data: {twice}\n\n");
        rig.script(move |_| event_stream(stream.clone()));
        let body = rig.open(format).await.text().await.unwrap();
        assert!(body.contains("cannot be guarded") && !body.contains(CANARY), "{body}");
    }
}

async fn connect(rig: &Rig, start: &str) -> TcpStream {
    let mut connection = TcpStream::connect(rig.origin.trim_start_matches("http://")).await.unwrap();
    connection.write_all(start.as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn clients_that_stall_are_dropped() {
    let rig = Rig::start("gateway:\n  client_timeout: 300ms\n").await;
    let head = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\n";
    for (start, expected) in
        [(head.into(), ""), (format!("{head}content-length: 9\r\n\r\n{{"), "HTTP/1.1 408")]
    {
        let mut answer = String::new();
        connect(&rig, &start).await.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(expected), "{answer}");
    }

    // One that never reads its reply.
    let (model, request) = (rig.streams(), r#"{"messages": [], "stream": true}"#);
    let _connection =
        connect(&rig, &format!("{head}content-length: {}\r\n\r\n{request}", request.len())).await;
    let comment = format!(": {}\n\n", "x".repeat(1 << 20));
    until(async || model.send(comment.clone()).err()).await;
}

#[tokio::test]
async fn a_dead_or_silent_upstream_is_an_error_that_clients_retry() {
    let scratch = Scratch::with_settings("gateway:\n  upstream_timeout: 300ms\n");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // Bound, so that nobody else gets the port, but not listening.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (upstream, status) in [(silent.local_addr(), 504), (dead.local_addr(), 502)] {
        let (_service, origin) =
            rig::serve(&scratch, &["--upstream", &format!("http://{}", upstream.unwrap())]);
        let request = rig::client().post(origin + "/v1/messages").body(r#"{"messages": []}"#);
        let response = request.send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.headers().get("x-should-retry")), (status, None));
    }
}

#[test]
fn a_bad_upstream_or_address_is_a_usage_error() {
    let scratch = Scratch::new();
    for (option, value, cause) in [
        ("--upstream", "127.0.0.1:9000", "expected an origin"),
        ("--upstream", "", "expected an origin"),
        ("--upstream", "http://user:key@127.0.0.1:9000", "no user"),
        ("--upstream", "http://localhost:7878", "the gateway itself"),
        ("--upstream", "https://models.invalid", "--offline"),
        ("--listen", "7878", "an address and a port"),
        ("--listen", "0.0.0.0:0", "needs a token"),
    ] {
        let ran = scratch.run(&["serve", option, value]).exits(2);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
    let ran = Scratch::with_settings("gateway:\n  upstream: ollama\n").run(&["serve"]).exits(2);
    assert!(ran.stderr.contains("line 2: gateway.upstream"), "{}", ran.stderr);
}

#[tokio::test]
async fn each_format_has_its_own_provider_and_offline_rules_out_remote_ones() {
    let openai = Rig::start("").await;
    let settings = format!("gateway:\n  openai: {}\n  anthropic: https://models.invalid\n", openai.origin);
    let scratch = Scratch::with_settings(&settings);
    let (_service, origin) = rig::serve(&scratch, &[]);
    let ask = |format| {
        rig::client().post(origin.clone() + dialect::path(format)).json(&dialect::request(
            format,
            &[User("Hi")],
            false,
        ))
    };
    assert_eq!(outcome(ask(Format::Chat)).await.0, 200);
    let (status, body) = outcome(ask(Format::Messages)).await;
    assert!(status == 502 && body.contains("--offline"), "{body}");
}
