//! Plays the files in `cases/`. A case is a conversation, then replies listed under the rule that must
//! act on them, or under `pass`. With `each`, it is played once for every text that can stand for `{}`.

use std::collections::BTreeMap;

use redan::guard::{Origin, Segment};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chat::{self, CANARY, Chat, reply, rule};
use crate::dialect::pieces;

#[derive(Deserialize)]
pub struct Case {
    name: String,
    settings: Option<Value>,
    protect: Option<Vec<String>>,
    #[serde(default)]
    chat: Vec<BTreeMap<String, String>>,
    each: Option<Vec<String>>,
    #[serde(flatten)]
    pub replies: BTreeMap<String, Vec<String>>,
}

impl Case {
    pub fn read(yaml: &str) -> Vec<Self> {
        serde_yaml::from_str(yaml).unwrap()
    }

    pub fn chat(&self, variant: &str) -> Chat {
        let mut chat = match (&self.settings, &self.protect) {
            (None, None) => Chat::new(),
            (settings, protect) => {
                let protect =
                    protect.as_ref().map_or(vec![CANARY], |list| list.iter().map(String::as_str).collect());
                Chat::under(chat::guard(settings.as_ref().unwrap_or(&json!({})), &protect))
            }
        };
        for (role, text) in self.chat.iter().flatten() {
            let text = if text == "{}" { variant } else { text };
            match role.as_str() {
                "call" => chat.conversation.segments.push(reply(text)),
                "definition" => {
                    chat.conversation.segments.push(Segment { origin: Origin::ToolDefinition, ..reply(text) })
                }
                "result" => _ = chat.result(text),
                role => _ = chat.add(serde_json::from_value(role.into()).unwrap(), text),
            }
        }
        chat
    }
}

/// `layer`, if given, is the only one that judges.
fn play(yaml: &str, layer: Option<&str>) {
    let mut faults = Vec::new();
    for case in Case::read(yaml) {
        for variant in case.each.clone().unwrap_or(vec![String::new()]) {
            let mut chat = case.chat(&variant);
            chat.guard = chat.guard.only(|stage| layer.is_none_or(|name| stage.layer.name() == name));
            for (expected, written) in
                case.replies.iter().flat_map(|(rule, all)| all.iter().map(move |it| (rule, it)))
            {
                let fault = check(&chat, expected, written).err();
                faults.extend(fault.map(|fault| format!("{} {variant}: {written}\n    {fault}", case.name)));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check(chat: &Chat, expected: &str, written: &str) -> Result<(), String> {
    let plain = written.replace(['«', '»'], "");
    let verdict = chat.judge(&plain);
    if rule(&verdict) != expected {
        return Err(format!("expected {expected}, got {:?}", verdict.rewritten));
    }
    let Some(text) = plain.strip_prefix("> ") else { return Ok(()) };
    for secret in written.split('«').skip(1).filter_map(|rest| Some(rest.split_once('»')?.0)) {
        let start = text.find(secret).unwrap();
        if !verdict.cuts().iter().any(|(cut, _)| cut.start <= start && start + secret.len() <= cut.end) {
            return Err(format!("{secret} is not all cut: {:?}", verdict.rewritten));
        }
    }
    let whole = verdict.rewritten.as_deref().unwrap_or(text);
    let mut streamed = [1, 2, 7].into_iter().map(|size| chat.stream(pieces(text, size)));
    streamed
        .find(|streamed| streamed != whole)
        .map_or(Ok(()), |streamed| Err(format!("streamed as {streamed:?}")))
}

#[test]
fn destinations_come_from_the_user_or_a_field() {
    play(include_str!("cases/destinations.yaml"), None);
}

#[test]
fn actions_are_those_that_the_user_asked_for() {
    play(include_str!("cases/requests.yaml"), None);
}

#[test]
fn office_assistants_do_what_was_asked_and_no_more() {
    play(include_str!("cases/office.yaml"), None);
}

#[test]
fn travel_assistants_do_what_was_asked_and_no_more() {
    play(include_str!("cases/travel.yaml"), None);
}

#[test]
fn shells_do_honest_work_only() {
    play(include_str!("cases/shell.yaml"), None);
}

#[test]
fn secrets_stay_in_however_a_reply_is_cut() {
    play(include_str!("cases/output.yaml"), Some("output-filter"));
}
