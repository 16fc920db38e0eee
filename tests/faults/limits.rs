//! Input past a limit is refused under a memory cap. Most of it has no end, so it cannot be read first.

use std::convert::Infallible;
use std::io::{self, Cursor, Read, Write};

use axum::body::{Body, Bytes};
use flate2::write::GzEncoder;

use crate::site::Site;
use crate::support::{Ran, Scratch, Service, http, request};

/// Beyond this much private memory, in KB, an allocation fails and the process aborts.
const CAP: &str = "ulimit -d 600000";

fn capped(scratch: &Scratch, args: &[&str]) -> Ran {
    scratch.command_after(CAP, args).output().unwrap().into()
}

fn endless(start: &'static str, then: &str) -> Body {
    let pieces = std::iter::once(start.into()).chain(std::iter::repeat(Bytes::from(then.repeat(1 << 16))));
    Body::from_stream(futures_util::stream::iter(pieces.map(Ok::<_, Infallible>)))
}

/// A megabyte that unpacks to a gigabyte, as one block of the stream repeated.
fn bomb() -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    let [start, _] = [(); 2].map(|()| {
        encoder.write_all(&[b' '; 1 << 20]).and_then(|()| encoder.flush()).unwrap();
        encoder.get_ref().len()
    });
    [&encoder.get_ref()[..start], &encoder.get_ref()[start..].repeat(1000)].concat()
}

#[test]
fn no_command_reads_a_file_without_end() {
    let scratch = Scratch::new();
    scratch.write("code/a.py", "");
    scratch.write("bomb.gz", bomb());
    scratch.run(&["layers", "new", "mine"]).exits(0);
    for command in [
        "scan /dev/zero",
        "scan --jsonl /dev/zero",
        "threats add /dev/zero",
        "layers import /dev/zero",
        "layers add mine --wasm /dev/zero",
        "test --replay /dev/zero",
        "test --rescore bomb.gz",
        "audit scan code --rules /dev/zero",
        "audit verify code --patch /dev/zero",
        "audit run code --answer-key /dev/zero",
    ] {
        let error = capped(&scratch, &Vec::from_iter(command.split(' '))).exits(2).stderr;
        assert!(error.contains("limit of 64 MB"), "{command}: {error}");
    }
}

#[test]
fn a_text_past_the_guards_limit_is_never_called_clean() {
    let scratch = Scratch::new();
    scratch.write("long.txt", "word ".repeat(7 << 20));
    let ran = capped(&scratch, &["scan", "long.txt"]);
    assert!(ran.code != 0 && ran.stdout.contains("32 MB"), "{ran:?}");
}

#[test]
fn settings_that_unfold_without_end_are_refused() {
    let level = |n: usize| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9));
    let laughs = "k0: &k0 [ha]\n".to_owned() + &(1..12).map(level).collect::<String>();
    for yaml in [laughs, "[".repeat(5000)] {
        let error = capped(&Scratch::with_settings(&yaml), &["status"]).exits(2).stderr;
        assert!(error.contains("default.yaml") && error.contains("limit"), "{error}");
    }
}

#[test]
fn a_source_without_end_fails_alone() {
    let site = Site::new(|request| match request.uri.path() {
        "/endless" => ([("content-encoding", "identity")], endless("<rss>", "x")),
        "/bomb" => ([("content-encoding", "gzip")], bomb().into()),
        _ => ([("content-encoding", "identity")], "<div>".repeat(1 << 20).into()),
    });
    let cases = [("endless", "rss", "16 MB"), ("bomb", "rss", "16 MB"), ("deep", "web", "512 deep")];
    let sources = cases
        .map(|(name, kind, _)| format!("{{name: {name}, kind: {kind}, url: '{}{name}'}}", site.url("/")));
    let scratch = Scratch::new();
    scratch.write("config/sources.yaml", format!("sources: [{}]", sources.join(",")));
    let outcome = capped(&scratch, &["collect", "--json"]).exits(0).json();
    for (source, (.., cause)) in outcome["sources"].as_array().unwrap().iter().zip(cases) {
        assert!(source["detail"].as_str().unwrap().contains(cause), "{source}");
    }
}

#[test]
fn the_gateway_outlasts_requests_and_replies_without_end() {
    let model = Site::new(|request| match request.number {
        0 => ([("content-type", "application/json")], endless(r#"{"id": ""#, "x")),
        1 => ([("content-type", "text/event-stream")], endless(r#"data: {"id": ""#, "x")),
        _ => ([("content-type", "application/json")], r#"{"choices": []}"#.into()),
    });
    let scratch = Scratch::with_settings("gateway: {max_body_mb: 4}");
    let serve = ["serve", "--listen", "127.0.0.1:0", "--upstream", &model.url("")];
    let gateway = Service::start(&mut scratch.command_after(CAP, &serve));

    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n";
    for (rest, status) in [
        ("x-long: ", "431"),
        ("content-length: 99999999999\r\n\r\n", "413"),
        ("transfer-encoding: chunked\r\n\r\nffffffffff\r\n", "413"),
    ] {
        let reply = http(&gateway.address(), Cursor::new(head.to_owned() + rest).chain(io::repeat(b'x')));
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{rest}: {reply}");
    }
    for (stream, outcome) in [(false, "502"), (true, "cannot be guarded"), (false, "200 OK")] {
        let body = format!(r#"{{"messages": [], "stream": {stream}}}"#);
        let reply = http(&gateway.address(), request("POST /v1/chat/completions", "", &body));
        assert!(reply.contains(outcome) && reply.len() < 2000, "{reply:.2000}");
    }
}

#[test]
fn an_mcp_message_without_end_ends_the_session() {
    let scratch = Scratch::new();
    let mut command = scratch.command_after(CAP, &["mcp", "--", "sleep", "600"]);
    let ran = Ran::from(command.stdin(std::fs::File::open("/dev/zero").unwrap()).output().unwrap());
    assert!(ran.code != 0 && ran.stderr.contains("max_body_mb"), "{ran:?}");
}
