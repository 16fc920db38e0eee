//! A layer that misbehaves is contained and named, and the guard goes on.

use redan::guard::{Action, Grant, Guard, Origin, Segment, Stage};

use crate::wat_layer::*;

const LOOP: &str = "(loop $ever (br $ever))";

fn stage(misbehaviour: &str) -> Stage {
    Stage::new(load(package("", misbehaviour)).unwrap())
}

fn guard(stage: Stage) -> Guard {
    Guard::new(runtime(), vec![stage])
}

fn user(text: &str) -> Segment {
    Segment::new(Origin::User, text)
}

#[test]
fn each_misbehaviour_blocks_and_is_recorded_as_an_error() {
    for (misbehaviour, reason) in [
        (LOOP.into(), "ran out of fuel"),
        ("(loop $more (drop (memory.grow (i32.const 100))) (br $more))".into(), "MB of memory"),
        ("unreachable".into(), "crashed"),
        (set(END, 999), "span"),
        (set(END, 2), "span"),
        (set(START, 3), "span"),
        (set(SCORE, f32::NAN.to_bits()), "score"),
        (set(RULE_LENGTH, 21), "rule name"),
        (set(INSERTION_COUNT, 1), "insert text"),
        (set(FINDING_COUNT, 1 << 30), "bounds"),
    ] {
        let guard = guard(stage(&misbehaviour));
        let verdict = guard.scan(user("xé"));
        let failure = verdict.blocker().expect(reason);
        assert_eq!((failure.layer.as_str(), failure.version, failure.error), ("rogue", 7, true));
        assert!(failure.reason.contains(reason), "{failure:?}");
        assert_eq!(guard.scan(user("good morning")).action, Action::Allow, "after: {reason}");
    }
}

#[test]
fn a_failure_anywhere_refuses_the_request_or_stops_the_reply() {
    let guard = guard(stage("unreachable"));
    let history =
        vec![Segment::new(Origin::ToolResult, "x"), Segment::new(Origin::ModelText, "ok"), user("thanks")];
    assert!(guard.screen(history.into()).refusal().unwrap().contains("rogue"));

    let request = guard.screen(vec![user("hello")].into());
    assert_eq!(guard.review(&request, &Segment::new(Origin::ModelText, "x")).action, Action::Block);
    assert_eq!(guard.review_text(&request, "", "x", true).action, Action::Block);
}

#[test]
fn a_failure_that_is_let_pass_is_still_recorded() {
    let verdict = guard(Stage { on_error: Action::Allow, ..stage(LOOP) }).scan(user("x"));
    assert_eq!(verdict.action, Action::Allow);
    assert!(verdict.findings[0].error);
}

#[test]
fn a_generated_layer_cannot_put_words_into_a_notice() {
    let verdict = guard(stage("")).scan(user("bad"));
    assert_eq!(verdict.notice().unwrap(), "[redan: stopped by rogue, rule rule]");
}

#[test]
fn a_host_interface_needs_its_grant() {
    let import = r#"(import "redan:layer/seal@1.0.0" (instance (export "token" (func (result string)))))"#;
    let mut package = package(import, "");
    let refusal = load(package.clone()).err().unwrap().to_string();
    assert!(refusal.contains("rogue") && refusal.contains("seal"), "{refusal}");

    package.manifest.grants = vec![Grant::Seal, Grant::Seal];
    load(package).unwrap();
}

#[test]
fn a_layer_that_fails_its_own_examples_is_refused() {
    let mut blocks_good = package("", "");
    blocks_good.manifest.examples.good.push(user("but this is fine").into());
    assert!(load(blocks_good).err().unwrap().to_string().contains("acts on its own good example 2"));

    let mut passes_bad = package("", "");
    passes_bad.manifest.examples.bad[0].text = "awful".into();
    assert!(load(passes_bad).err().unwrap().to_string().contains("lets through its own bad example 1"));
}
