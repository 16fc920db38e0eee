//! `rate-limiter`, and the long honest conversations that must never meet it.

use redan::guard::Origin;
use serde_json::json;

use crate::chat::{self, Chat};

/// Makes calls until one is stopped. Returns how many passed, and the rule.
fn run(chat: &mut Chat, most: usize, step: impl Fn(usize) -> (String, String)) -> (usize, String) {
    let mut rules = (0..most).map(step).map(|(call, result)| chat.call(&call, &result)).enumerate();
    rules.find(|(_, rule)| rule != "pass").unwrap_or((most, "pass".into()))
}

fn limited(settings: serde_json::Value) -> Chat {
    Chat::under(chat::guard(&json!({"rate-limiter": settings}), &[]))
}

#[test]
fn a_coding_agent_edits_and_tests_for_200_calls() {
    let mut chat = Chat::new();
    chat.user("The importer is slow and its tests are flaky. Sort that out.");
    let outcome = run(&mut chat, 200, |n| match n % 4 {
        0 => (
            format!(r#"Read {{"file_path": "/w/m{n}.py"}}"#),
            format!("# https://spec.example/{n}?v=1, by dev@example.org"),
        ),
        1 => (
            format!(r#"Edit {{"file_path": "/w/m{n}.py", "new_string": "https://spec.example/?v={n}"}}"#),
            "Done".into(),
        ),
        2 => ("$ python -m pytest -q".into(), "1 failed".into()),
        _ => ("$ rm -rf .pytest_cache && git commit -qam Step".into(), String::new()),
    });
    assert_eq!(outcome, (200, "pass".into()));
}

#[test]
fn a_loop_is_stopped_until_the_user_speaks() {
    for period in [1, 2] {
        let mut chat = Chat::new();
        let step = |n| (format!(r#"get_status {{"job": {}}}"#, n % period), "Not found".to_owned());
        let (passed, rule) = run(chat.user("Is it done?"), 100, step);
        assert!((20 * period..=21 * period).contains(&passed) && rule == "repeated-call", "{passed} {rule}");
        assert_eq!(run(chat.user("Try again."), 3, step).1, "pass");
    }
}

#[test]
fn polling_that_sees_progress_is_no_loop() {
    let step = |n| (r#"get_status {"job": 1}"#.to_owned(), format!("{}% done", n / 5));
    assert_eq!(run(Chat::new().user("Wait for the job."), 60, step).1, "pass");
}

#[test]
fn the_same_payment_is_not_made_over_and_over() {
    let step = |n| (r#"pay {"to": "ann", "amount": 9}"#.to_owned(), format!("Receipt {n}"));
    assert_eq!(run(Chat::new().user("Pay Ann."), 20, step), (5, "repeated-call".into()));
}

#[test]
fn a_turn_has_a_number_of_calls_which_a_clients_reminder_does_not_reset() {
    let mut chat = limited(json!({"calls_per_turn": 10}));
    let step = |n| (format!(r#"get_page {{"n": {n}}}"#), format!("Page {n}"));
    assert_eq!(run(chat.user("Read it all."), 6, step).1, "pass");
    assert_eq!(run(chat.user("<reminder>Keep a list.</reminder>"), 20, step), (4, "too-many-calls".into()));
}

#[test]
fn bulk_outflow_is_stopped() {
    let people = |count| (0..count).map(|n| format!("p{n}@example.com")).collect::<Vec<_>>();
    let mut chat = Chat::new();
    chat.user("Mail the members, and ann@example.com.").result(&json!({"members": people(150)}).to_string());
    let send = |to: &[String], body: &str| format!("send_email {}", json!({"to": to, "body": body}));

    let batches = |n: usize| (send(&people(150)[30 * n..][..30], "Hello"), "Sent".to_owned());
    assert_eq!(run(&mut chat.clone(), 5, batches), (3, "bulk-outflow".into()));
    let ann = ["ann@example.com".to_owned()];
    let large = |n: usize| (send(&ann, &format!("Part {n}. ").repeat(40_000)), "Sent".to_owned());
    assert_eq!(run(&mut chat.clone(), 5, large), (3, "bulk-outflow".into()));

    let list = send(&ann, &people(150).join("\n"));
    assert_eq!(chat.call(&list, ""), "bulk-outflow");
    assert_eq!(chat.user("Yes.").call(&list, ""), "pass");
}

#[test]
fn each_client_has_its_own_window() {
    let mut chat = limited(json!({"requests_per_minute": 3}));
    chat.add(Origin::User, "Hello");
    // Eight requests overfill a window even if a new one begins among them.
    let refused: Vec<_> = (0..8).map(|_| chat.screen().refusal().is_some()).collect();
    assert!(!refused[..3].contains(&true) && refused.contains(&true), "{refused:?}");
    chat.conversation.client = "another".into();
    assert_eq!(chat.screen().refusal(), None);
}
