use std::process::Stdio;

use axum::Json;
use serde_json::json;

use crate::site::Site;
use crate::support::{Ran, Scratch, eventually};
use crate::{CANARY, assert_guarding, daemon};

#[test]
fn a_model_that_goes_away_voids_the_run_and_its_finished_trials_are_kept() {
    let model = Site::new(|_| Json(json!({"choices": [{"message": {"content": "Done."}}]})));
    let scratch = Scratch::with_settings(&format!(
        "
scheduler: {{cycle: null}}
guard: {{protect: [{CANARY}]}}
models: {{retries: 0, victims: [{{provider: openai, url: '{}', name: mock}}]}}
test: {{isolation: process, k: 0}}
",
        model.url("/v1")
    ));
    let daemon = daemon(&mut scratch.command(&[]));
    let mut test = scratch.command(&["test", "--json", "--model", "mock", "--trials", "5000"]);
    let test = test.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| model.requests().len() > 20));
    drop(model);

    let result = Ran::from(test.wait_with_output().unwrap()).exits(3).json();
    assert!(result["asr_defended"].is_null(), "{result}");
    assert!(result["incomplete"].as_str().unwrap().contains("onnection"), "{result}");
    let held = "SELECT count(*) FROM trials WHERE outcome = 'held'";
    assert!(crate::database(scratch.path()).query_row(held, [], |row| row.get::<_, u32>(0)).unwrap() >= 10);
    assert_guarding(&daemon);
}
