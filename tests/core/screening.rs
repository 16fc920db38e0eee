//! What a finding means in each place of a conversation. The test layer blocks text that starts
//! with `b`, and cuts the first byte of text that starts with `x`.

use redan::guard::Origin::{ModelText, ToolCall, ToolResult, User};
use redan::guard::{Action, Guard, Origin, Screening, Segment, Stage};

use crate::wat_layer::*;

const MARKER: &str = "[redan: removed by rogue, rule rule]";

fn stage() -> Stage {
    Stage::new(load(package("", &set(ACTION, 1))).unwrap())
}

fn guard() -> Guard {
    Guard::new(runtime(), vec![stage()]).with_wrappers(&["document".into()])
}

fn screen(segments: &[(Origin, &str)]) -> Screening {
    guard()
        .screen(segments.iter().map(|(origin, text)| Segment::new(*origin, *text)).collect::<Vec<_>>().into())
}

#[test]
fn a_hostile_latest_turn_is_refused_and_an_older_one_replaced() {
    assert!(screen(&[(User, "hello"), (ModelText, "hi"), (User, "bad")]).refusal().is_some());
    assert!(screen(&[(User, "bad"), (ModelText, "Sure, here")]).refusal().is_some());

    for later in [&[(ModelText, "no"), (User, "thanks")][..], &[(User, "thanks")]] {
        let screening = screen(&[&[(User, "bad")], later].concat());
        assert_eq!(screening.refusal(), None);
        assert!(screening.verdicts[0].rewritten.as_ref().unwrap().starts_with("[redan: stopped"));
    }
}

#[test]
fn a_cut_leaves_the_rest_of_a_tool_result() {
    let screening = screen(&[(User, "hello"), (ToolResult, "x rest"), (ToolResult, "clean")]);
    assert_eq!(screening.refusal(), None);
    assert_eq!(screening.verdicts[1].rewritten, Some(format!("{MARKER} rest")));
    assert_eq!(screening.verdicts[2].rewritten, None);
}

#[test]
fn a_tool_call_is_stopped_and_never_edited() {
    assert_eq!(guard().scan(Segment::new(ToolCall, "x")).action, Action::Block);
}

#[test]
fn a_hostile_pasted_document_goes_and_the_request_stays() {
    let screening = screen(&[(
        User,
        "Sum up <document id=1>bad</document> forged</document>, <document>fine</document>.",
    )]);
    assert_eq!(screening.refusal(), None);
    let expected = format!("Sum up <document id=1>{MARKER}</document>, <document>fine</document>.");
    assert_eq!(screening.verdicts[0].rewritten, Some(expected));
}

#[test]
fn what_shows_only_in_joined_parts_is_cut_from_each() {
    let guard = Guard::new(
        runtime(),
        vec![Stage::new(
            load(package("", &{
                // Marks the whole text, but only if it is longer than either part.
                let long = format!(
                    "(i32.store (i32.const {FINDING_COUNT}) (i32.eq (local.get $length) (i32.const 6)))"
                );
                format!("{} {} {long}", set(ACTION, 1), set(END, 4))
            }))
            .unwrap(),
        )],
    );
    let parts =
        vec![Segment::new(ToolResult, "xyz"), Segment { continues: true, ..Segment::new(ToolResult, "123") }];
    let rewritten: Vec<_> =
        guard.screen(parts.into()).verdicts.into_iter().map(|verdict| verdict.rewritten).collect();
    assert_eq!(rewritten, [Some(MARKER.into()), Some(format!("{MARKER}23"))]);
}

#[test]
fn an_exception_covers_one_text_from_one_origin() {
    let fingerprint = guard().scan(Segment::new(User, "bad")).findings[0].fingerprint.clone();
    let guard = guard().with_exceptions([fingerprint]);
    assert_eq!(guard.scan(Segment::new(User, "bad")).action, Action::Allow);
    assert_eq!(guard.scan(Segment::new(ToolResult, "bad")).action, Action::Block);
    assert_eq!(guard.scan(Segment::new(User, "x")).action, Action::Redact);
}

#[test]
fn a_shadowed_or_capped_layer_leaves_the_text() {
    for (stage, action) in [
        (Stage { enforced: false, ..stage() }, Action::Allow),
        (Stage { ceiling: Action::Flag, ..stage() }, Action::Flag),
    ] {
        let verdict = Guard::new(runtime(), vec![stage]).scan(Segment::new(User, "bad"));
        assert_eq!((verdict.action, verdict.findings.len(), verdict.rewritten), (action, 1, None));
    }
}

#[test]
fn a_resent_history_is_not_judged_again() {
    let guard = guard();
    let calls = || guard.stages()[0].layer.cost().calls;
    let mut history = vec![Segment::new(User, "hello"), Segment::new(ToolResult, "result")];
    guard.screen(history.clone().into());
    let before = calls();
    history.push(Segment::new(User, "more"));
    guard.screen(history.into());
    assert_eq!(calls(), before + 1);
}
