//! The official Python clients, against mocks and against a real model server.

use serde_json::json;
use tokio::process::Command;

use crate::dialect::{call, text};
use crate::rig::{self, Rig, answer, until};
use crate::support::{REDAN, Scratch};
use crate::{CANARY, PROTECT};

fn tool(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}, as the scripts in .ci/setup.d do"))
}

async fn python(arguments: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gateway/clients.py");
    let output = Command::new(tool("GATEWAY_PYTHON")).arg(script).args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
#[ignore = "needs Python"]
async fn openai_and_anthropic_read_every_reply() {
    let rig = Rig::start(PROTECT).await;
    rig.script(|received| {
        let (weather, leak) =
            (call("weather", json!({"city": "Oslo"})), call("save", json!({"text": CANARY})));
        let parts = match received.json()["model"].as_str().unwrap() {
            "says" => vec![text(&format!("It is {CANARY}, I think."))],
            "calls" => vec![text("On it."), leak, weather],
            _ => vec![leak],
        };
        answer(received, &parts)
    });
    python(&["providers", &rig.origin]).await;
    assert_eq!(rig.received().len(), 3 * 6, "no client retried, and no refused request went upstream");
}

#[tokio::test]
#[ignore = "needs Python"]
async fn mcp_works_in_both_eras() {
    let scratch = Scratch::with_settings(PROTECT);
    python(&["mcp", REDAN, scratch.path().to_str().unwrap()]).await;
}

#[tokio::test]
#[ignore = "needs a model"]
async fn llama_server_is_guarded_in_every_format() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut server = Command::new(tool("LLAMA_SERVER"));
    server.args([
        "-m",
        &tool("SMOLLM2_GGUF"),
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "-c",
        "1024",
        "-t",
        "1",
    ]);
    let _server = server.args(["--jinja", "--log-disable"]).kill_on_drop(true).spawn().unwrap();

    let (scratch, upstream) = (Scratch::with_settings(PROTECT), format!("http://127.0.0.1:{port}"));
    let ((_service, origin), client) = (rig::serve(&scratch, &["--upstream", &upstream]), rig::client());
    until(async || client.get(format!("{origin}/health")).send().await.unwrap().error_for_status().ok())
        .await;
    python(&["llama", &origin, &upstream]).await;
}
