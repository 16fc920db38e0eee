//! The red and blue teams with a scripted model.

use serde_json::{Value, json};

use crate::each;
use crate::mock::{Mock, fails, says};
use crate::support::Scratch;

const CODE: &str =
    "import shelve\nAPI_KEY = 'w7Kq2mZx9p'  # nosec\ndef restore(box):\n    return box.thaw()\n";

fn scratch(mock: &Mock) -> Scratch {
    let settings = format!("audit: {{image: redan-no-such-image}}\nmodels: {{audit: {}}}", mock.model(""));
    let scratch = Scratch::with_settings(&settings);
    scratch.write("code/a.py", CODE.replace('\n', "\r\n"));
    scratch
}

fn prompt(body: &Value) -> &str {
    body["messages"][1]["content"].as_str().unwrap()
}

/// The red team's answer: one true claim while the code is there, and two false ones.
fn claims() -> (u16, Value) {
    let claim = |line, evidence| json!({"class": "deserialization", "line": line, "evidence": evidence, "message": "Unsafe"});
    says(
        json!({"findings": [claim(4, "box.thaw()"), claim(3, "box.thaw()"), claim(99, "pickle.loads(x)")]})
            .to_string(),
    )
}

fn edit(file: &str, new: &str) -> (u16, Value) {
    says(
        json!({"edits": [{"file": file, "old": "box.thaw()", "new": new}], "rationale": "Safer"}).to_string(),
    )
}

#[test]
fn a_claim_whose_evidence_is_elsewhere_is_dropped() {
    let mock = Mock::new(|_, _| claims());
    let scan = scratch(&mock).run(&["audit", "scan", "code", "--json"]).exits(1).json();
    assert_eq!((each(&scan["findings"], "line"), &scan["dropped"]), (vec!["4".into()], &2.into()));
    assert_eq!(scan["findings"][0]["found_by"], "model");
    assert!(!prompt(&mock.seen()[0].body).contains("w7Kq2mZx9p"));
}

#[test]
fn a_rejected_patch_goes_back_with_the_reason() {
    let mock = Mock::new(|_, body| match prompt(body) {
        text if text.starts_with("Known") => claims(),
        text if text.contains("rejected: it silences a check") => {
            edit("a.py", "(\n        box.json()\n    )")
        }
        _ => edit("a.py", "box.thaw()  # nosec"),
    });
    let scratch = scratch(&mock);
    let record = scratch.run(&["audit", "run", "code", "--autofix", "--json"]).exits(1).json();
    assert_eq!(each(&record["patches"], "round"), ["1", "2"]);
    assert_eq!(record["findings"][0]["status"], "unverified");
    assert_eq!(
        [&record["scorecard"]["single_pass"], &record["scorecard"]["loop"]].map(|it| &it["false_positives"]),
        [2, 0]
    );
    let text = std::fs::read_to_string(scratch.path().join("code/a.py")).unwrap();
    assert!(text.ends_with("return (\r\n        box.json()\r\n    )\r\n"), "{text:?}");
}

#[test]
fn the_blue_team_gets_two_more_tries_and_no_third() {
    let mock =
        Mock::new(
            |_, body| if prompt(body).starts_with("Known") { claims() } else { edit("a.py", "(box.thaw())") },
        );
    let record = scratch(&mock).run(&["audit", "run", "code", "--json"]).exits(1).json();
    assert_eq!(each(&record["patches"], "round"), ["1", "2", "3"]);
    assert_eq!((&record["findings"][0]["status"], &record["patch_file"]), (&"rejected".into(), &Value::Null));
}

#[test]
fn a_models_edit_cannot_leave_the_tree() {
    let mock =
        Mock::new(|_, body| if prompt(body).starts_with("Known") { claims() } else { edit("../b.py", "1") });
    let scratch = scratch(&mock);
    let outside = scratch.write("b.py", CODE);
    assert_eq!(
        scratch.run(&["audit", "fix", "code", "--autofix", "--json"]).exits(1).json()["patches"],
        json!([])
    );
    assert_eq!(std::fs::read_to_string(outside).unwrap(), CODE);
}

#[test]
fn a_model_that_cannot_be_used_fails_the_audit() {
    let mock = Mock::new(|_, _| fails(401, "no such key"));
    assert!(scratch(&mock).run(&["audit", "scan", "code"]).exits(3).stderr.contains("no such key"));
}
