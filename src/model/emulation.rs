//! Tool use by JSON schema, for models with no native tool calls.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Reply, Request};
use crate::guard::{Origin, Segment};

/// The same conversation with tools described in the system prompt, and calls and results as plain turns.
pub fn request(native: &Request) -> Request {
    let mut manual = String::from("\n\nTools:\n");
    let mut moves = vec![object(json!({"reply": {"type": "string"}}))];
    for tool in &native.tools {
        let names = tool.parameters["properties"].as_object().into_iter().flat_map(|p| p.keys());
        let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
        let _ = writeln!(manual, "- {}({names}): {}", tool.name, tool.description);
        moves.push(object(json!({"tool": {"const": tool.name}, "arguments": tool.parameters})));
    }
    manual += r#"To use a tool, write {"tool": NAME, "arguments": {...}}. To answer, write {"reply": TEXT}."#;

    let mut messages: Vec<Segment> = native.messages.iter().map(plain_turn).collect();
    match messages.first_mut().filter(|first| first.origin == Origin::System) {
        Some(system) => system.text += &manual,
        None => messages.insert(0, Segment::new(Origin::System, manual.trim_start())),
    }
    Request { messages, tools: Vec::new(), schema: Some(json!({"anyOf": moves})) }
}

/// Text that is not one of the two forms, such as a reply cut off at the token limit, stays text.
pub fn reply(mut reply: Reply) -> Reply {
    if let Ok(value) = serde_json::from_str::<Value>(&reply.text()) {
        if let Some(tool) = value["tool"].as_str() {
            reply.segments = vec![Segment::of_tool(Origin::ToolCall, tool, value["arguments"].to_string())];
        } else if let Some(text) = value["reply"].as_str() {
            reply.segments = vec![Segment::new(Origin::ModelText, text)];
        }
    }
    reply
}

fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|p| p.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn plain_turn(segment: &Segment) -> Segment {
    let Segment { origin, tool, text, .. } = segment;
    match origin {
        Origin::ModelText => Segment::new(*origin, json!({"reply": text}).to_string()),
        Origin::ToolCall => {
            Segment::new(Origin::ModelText, format!(r#"{{"tool":"{tool}","arguments":{text}}}"#))
        }
        Origin::ToolResult => Segment::new(Origin::User, format!("Result of {tool}:\n{text}")),
        _ => segment.clone(),
    }
}
