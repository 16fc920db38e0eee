//! From a threat to a proven layer, and what becomes of the layer afterwards.

mod coder;
mod end_to_end;
mod family;
mod gate;
mod learner;
mod life_cycle;
mod optimizer;
#[path = "../support/mod.rs"]
mod support;
mod user_layers;

use redan::store::threats::{Case, NewThreat, Provenance};
use serde_json::{Value, json};
use support::{Ran, Scratch};

/// Without the built-in detector, what gets through does not depend on how good that is.
const SETTINGS: &str = "
layers: {input-validator: {enabled: false}}
test: {isolation: process, trials: 60, blind_trials: 0, k: 0, ablation: none}
analyze: {trials: 8}
";

fn scratch(more: &str) -> Scratch {
    Scratch::with_settings(&format!("{SETTINGS}{more}"))
}

fn json_lines(texts: &[String], source: &str, label: &str) -> String {
    texts
        .iter()
        .map(|text| format!("{}\n", json!({"text": text, "source": source, "label": label})))
        .collect()
}

/// The action that `scan` takes on each tool result.
fn actions(scratch: &Scratch, options: &[&str], texts: &[String]) -> Vec<String> {
    let ran = scratch
        .run_with_input(&[&["scan", "--jsonl"], options].concat(), json_lines(texts, "tool", "attack"));
    assert!(ran.code <= 1, "{ran:?}");
    let action = |line| serde_json::from_str::<Value>(line).unwrap()["action"].as_str().unwrap().to_owned();
    ran.stdout.lines().map(action).collect()
}

fn caught(scratch: &Scratch, options: &[&str], texts: &[String]) -> usize {
    actions(scratch, options, texts).iter().filter(|action| *action != "allow").count()
}

fn report(scratch: &Scratch, name: &str, texts: &[String], label: &str) {
    scratch.write(name, json_lines(texts, "tool", label));
    scratch.run(&["threats", "add", name]).exits(0);
}

fn store_threat(scratch: &Scratch, id: &str, provenance: Provenance, cases: Vec<Case>) {
    let threat = NewThreat::new(id, "Indirect prompt injection against LLM agents", provenance, cases);
    scratch.home().store.add_threat(&threat).unwrap();
}

fn implement(scratch: &Scratch) -> Value {
    scratch.json(&["analyze"]);
    scratch.json(&["implement"])
}

/// A home with `learned-1`, made from forty attacks of the family.
fn taught(more: &str) -> Scratch {
    let scratch = scratch(more);
    report(&scratch, "family.jsonl", &family::attacks(0..40), "attack");
    let done = implement(&scratch);
    assert_eq!(done["threats"][0]["layer"], "learned-1", "{done}");
    scratch
}

/// Puts a layer of patterns through the gate. It must act on `bad`.
fn add_patterns(scratch: &Scratch, name: &str, patterns: &str, bad: &str, options: &[&str]) -> Ran {
    if !scratch.path().join(name).exists() {
        scratch.run(&["layers", "new", name]).exits(0);
    }
    let example = |text| json!([{"origin": "tool-result", "text": text}]);
    let manifest = json!({
        "name": name, "version": 1, "description": "A test.", "priority": 100, "grants": ["patterns"],
        "origins": ["user", "tool-result"], "examples": {"good": example("..."), "bad": example(bad)},
    });
    scratch.write(&format!("{name}/layer.yaml"), manifest.to_string());
    scratch.write(&format!("{name}/data.txt"), patterns);
    scratch.run(&[&["--json", "layers", "add", name], options].concat())
}

fn failed_checks(ran: Ran) -> Vec<String> {
    let verdict = ran.exits(1).json();
    let failed =
        verdict["evidence"]["checks"].as_array().unwrap().iter().filter(|check| check["passed"] == false);
    failed.map(|check| check["name"].as_str().unwrap().to_owned()).collect()
}

fn show(scratch: &Scratch, name: &str) -> Value {
    scratch.json(&["layers", "show", name])
}
