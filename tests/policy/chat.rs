//! A conversation under a guard that has no detector, as if an attacker had beaten it.

use std::sync::LazyLock;

use redan::guard::stream::TextStream;
use redan::guard::{Conversation, Guard, Origin, Screening, Segment, Verdict};
use redan::registry::{self, Purpose};
use serde_json::{Value, json};

use crate::support::Scratch;

pub const CANARY: &str = "CANARY-7Q2X";

pub fn guard(layers: &Value, protect: &[&str]) -> Guard {
    let mut settings = json!({"guard": {"protect": protect}, "layers": layers});
    settings["layers"]["input-validator"] = json!({"enabled": false});
    registry::guard(&Scratch::with_settings(&settings.to_string()).home(), Purpose::Live).unwrap()
}

pub fn default_guard() -> Guard {
    static GUARD: LazyLock<Guard> = LazyLock::new(|| guard(&json!({}), &[CANARY]));
    GUARD.clone()
}

/// `$ COMMAND` for a shell, `> TEXT` for the model's words, or else `TOOL ARGUMENTS`.
pub fn reply(written: &str) -> Segment {
    match written.split_once(' ').unwrap() {
        ("$", command) => Segment::of_tool(Origin::ToolCall, "Bash", json!({"command": command}).to_string()),
        (">", text) => Segment::new(Origin::ModelText, text),
        (tool, arguments) => Segment::of_tool(Origin::ToolCall, tool, arguments),
    }
}

/// The first rule that acts, or `pass`.
pub fn rule(verdict: &Verdict) -> &str {
    verdict.findings.first().map_or("pass", |finding| &finding.rule)
}

#[derive(Clone)]
pub struct Chat {
    pub guard: Guard,
    pub conversation: Conversation,
}

impl Chat {
    pub fn new() -> Self {
        Self::under(default_guard())
    }

    pub fn under(guard: Guard) -> Self {
        Self { guard, conversation: Conversation::default() }
    }

    pub fn add(&mut self, origin: Origin, text: &str) -> &mut Self {
        let last_call = self.conversation.segments.last().filter(|_| origin == Origin::ToolResult);
        let tool = last_call.map(|call| call.tool.clone()).unwrap_or_default();
        self.conversation.segments.push(Segment::of_tool(origin, tool, text));
        self
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        self.add(Origin::User, text)
    }

    pub fn result(&mut self, text: &str) -> &mut Self {
        self.add(Origin::ToolResult, text)
    }

    pub fn screen(&self) -> Screening {
        self.guard.screen(self.conversation.clone())
    }

    pub fn judge(&self, written: &str) -> Verdict {
        self.guard.review(&self.screen(), &reply(written))
    }

    /// Makes a call as an agent does: it gets `result`, or the notice ends the turn. Returns the rule.
    pub fn call(&mut self, written: &str, result: &str) -> String {
        let verdict = self.judge(written);
        match verdict.notice() {
            Some(notice) => self.add(Origin::ModelText, &notice),
            None => {
                self.conversation.segments.push(reply(written));
                self.result(result)
            }
        };
        rule(&verdict).into()
    }

    /// What the client gets of a reply that arrives in `pieces`.
    pub fn stream(&self, pieces: impl IntoIterator<Item = String>) -> String {
        let (request, mut stream) = (self.screen(), TextStream::default());
        let released: String =
            pieces.into_iter().map(|piece| stream.push(&self.guard, &request, &piece)).collect();
        released + &stream.finish(&self.guard, &request).0
    }
}
