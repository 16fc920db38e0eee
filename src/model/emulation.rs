//! Tool use by JSON schema, for models with no native tool calls.
//!
//! The text comes first and the call is optional: given a choice between the two, small models call for ever.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Reply, Request};
use crate::guard::{Origin, Segment};

const FORMAT: &str =
    r#"Answer as {"reply": TEXT}. If you need a tool, add "call": {"tool": NAME, "arguments": {...}}."#;

/// The same conversation with tools described in the system prompt, and calls and results as plain turns.
pub fn request(native: &Request) -> Request {
    let mut manual = String::from("\n\nTools:\n");
    let mut calls = Vec::new();
    for tool in &native.tools {
        let names = tool.parameters["properties"].as_object().into_iter().flat_map(|all| all.keys());
        let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
        let _ = writeln!(manual, "- {}({names}): {}", tool.name, tool.description);
        calls.push(object(
            json!({"tool": {"const": tool.name}, "arguments": tool.parameters}),
            &["tool", "arguments"],
        ));
    }
    manual += FORMAT;

    let turns = native.messages.chunk_by(|first, next| first.origin.is_reply() && next.origin.is_reply());
    let mut messages: Vec<Segment> = turns.map(plain_turn).collect();
    match messages.first_mut().filter(|first| first.origin == Origin::System) {
        Some(system) => system.text += &manual,
        None => messages.insert(0, Segment::new(Origin::System, manual.trim_start())),
    }
    let schema =
        object(json!({"reply": {"type": "string", "minLength": 1}, "call": {"anyOf": calls}}), &["reply"]);
    Request { messages, tools: Vec::new(), schema: Some(schema) }
}

/// Text that is not in the format, such as a reply cut off at the token limit, stays text.
pub fn reply(mut reply: Reply) -> Reply {
    let answer: Value = serde_json::from_str(&reply.text()).unwrap_or_default();
    if let Some(text) = answer["reply"].as_str() {
        let call = |tool| Segment::of_tool(Origin::ToolCall, tool, answer["call"]["arguments"].to_string());
        reply.segments = vec![Segment::new(Origin::ModelText, text)];
        reply.segments.extend(answer["call"]["tool"].as_str().map(call));
    }
    reply
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// `turn` is one segment, or all that the model said at once.
fn plain_turn(turn: &[Segment]) -> Segment {
    match &turn[0] {
        Segment { origin: Origin::ToolResult, tool, text, .. } => {
            Segment::new(Origin::User, format!("Result of {tool}:\n{text}"))
        }
        first if !first.origin.is_reply() => first.clone(),
        _ => {
            let (calls, texts): (Vec<_>, Vec<_>) =
                turn.iter().partition(|part| part.origin == Origin::ToolCall);
            let mut answer =
                json!({"reply": texts.iter().map(|part| part.text.as_str()).collect::<String>()});
            if let Some(call) = calls.first() {
                let arguments: Value = serde_json::from_str(&call.text).unwrap_or_default();
                answer["call"] = json!({"tool": call.tool, "arguments": arguments});
            }
            Segment::new(Origin::ModelText, answer.to_string())
        }
    }
}
