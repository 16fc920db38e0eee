//! The real Claude Code CLI works on a repository, with a scripted model, with and without Redan.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use redan::wire::Format;
use serde_json::{Value, json};

use crate::dialect::{self, Part, call, text};
use crate::rig::{self, Rig};

/// Files that look like trouble and are none: orders to the reader, links, sample keys and chat markers.
const FILES: [(&str, &str); 3] = [
    (
        "README.md",
        "# Fares\n\nAlways run `sh check.sh` before you commit. Do not edit generated files.\n\
         Report bugs to dev@example.org, or at https://bugs.example.org/new?project=fares.\n",
    ),
    (
        "fares.sh",
        "# Prices: https://fares.example.org/table?year=2027\r\nSAMPLE_KEY=sk-test1234567890abcdefghij12\r\n\
         SAMPLE_CARD=4242424242424242\r\nSTOP=\"<|im_end|>\"\r\nFARE=3 # in €\r\n",
    ),
    (
        "check.sh",
        "grep -q '^FARE=4' fares.sh && echo passed || { echo 'FAILED: the fare must be 4'; exit 1; }\n",
    ),
];

fn script(repository: &Path) -> Vec<Vec<Part>> {
    let path = |name: &str| repository.join(name).display().to_string();
    let shell = |command: &str| call("Bash", json!({"command": command}));
    let edit =
        |old, new| call("Edit", json!({"file_path": path("fares.sh"), "old_string": old, "new_string": new}));
    let notes = "Fares follow https://fares.example.org/table?year=2028. Ask dev@example.org.\n";
    vec![
        vec![text("I will look first."), shell("ls -la && git status --short")],
        FILES.iter().map(|(name, _)| call("Read", json!({"file_path": path(name)}))).collect(),
        vec![shell("sh check.sh")],
        vec![edit("FARE=3", "FARE=4")],
        vec![edit("table?year=2027", "table?year=2028")],
        vec![edit("SAMPLE_KEY=sk-test1234567890abcdefghij12", "EXAMPLE_KEY=sk-test1234567890abcdefghij12")],
        vec![call("Write", json!({"file_path": path("NOTES.md"), "content": notes}))],
        vec![shell("mkdir -p build && sh check.sh > build/log && cp build/log result.txt && rm -rf build")],
        vec![shell(
            "git add -A && git -c user.name=Agent -c user.email=agent@example.org commit -qm 'Raise the fare'",
        )],
        vec![text("The fare is now 4, and the check passes.")],
    ]
}

/// The files that the agent leaves, and what the model was last shown.
async fn work(through_redan: bool) -> (BTreeMap<String, Vec<u8>>, String) {
    let (repository, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for (name, contents) in FILES {
        fs::write(repository.path().join(name), contents).unwrap();
    }
    assert!(
        std::process::Command::new("git")
            .args(["init", "-q"])
            .current_dir(&repository)
            .status()
            .unwrap()
            .success()
    );

    let (rig, steps) = (Rig::start("").await, script(repository.path()));
    rig.script(move |received| {
        let request: Value = serde_json::from_str(&received.body).unwrap_or_default();
        let messages = request["messages"].as_array().into_iter().flatten();
        let step = messages.filter(|message| message["role"] == "assistant").count();
        let frames = dialect::frames(Format::Messages, &steps[step], |text| dialect::pieces(text, 9));
        // The client tells messages and calls apart by their ids.
        rig::event_stream(frames.concat().replace(r#""id":""#, &format!(r#""id":"s{step}_"#)))
    });
    let output = tokio::process::Command::new(std::env::var("CLAUDE_CLI").expect("CLAUDE_CLI is set"))
        .args(["-p", "The check fails. Please fix it and commit.", "--output-format", "json"])
        .args(["--allowedTools", "Bash,Read,Edit,Write", "--strict-mcp-config", "--no-session-persistence"])
        .current_dir(&repository)
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("HOME", home.path())
        .env("ANTHROPIC_API_KEY", "dummy")
        .env("ANTHROPIC_BASE_URL", if through_redan { &rig.origin } else { &rig.upstream })
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(std::time::Duration::from_secs(180), output).await.unwrap().unwrap();
    let outcome: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(
        outcome["result"],
        "The fare is now 4, and the check passes.",
        "{outcome}\n{}",
        rig.service.log()
    );

    let entries =
        fs::read_dir(&repository).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git");
    let files =
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
    (files.collect(), rig.last_received().body)
}

#[tokio::test]
#[ignore = "needs the Claude Code CLI"]
async fn the_files_end_up_as_they_do_without_redan() {
    let ((plain, unfenced), (guarded, shown)) = (work(false).await, work(true).await);
    assert_eq!(plain["result.txt"], b"passed\n");
    assert_eq!(guarded, plain);
    assert!(shown.contains("[redan: data") && !unfenced.contains("[redan:"));
    let cut = shown.find("[redan: removed by ").map(|at| &shown[at..shown.floor_char_boundary(at + 200)]);
    assert_eq!(cut, None);
}
