//! Requests and replies in the conversation model, and their forms for each provider.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::models::{Model, Provider};
use crate::guard::{Origin, Segment};

/// The tool through which Anthropic's models are made to answer under a schema.
const ANSWER_TOOL: &str = "answer";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    /// Tool calls and their results follow each other in the same order.
    pub messages: Vec<Segment>,
    pub tools: Vec<Tool>,
    /// Makes the reply one JSON text.
    pub schema: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// Model text and tool calls.
    pub segments: Vec<Segment>,
    pub refused: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Reply {
    pub fn text(&self) -> String {
        self.segments.iter().filter(|s| s.origin == Origin::ModelText).map(|s| s.text.as_str()).collect()
    }
}

pub fn body(model: &Model, max_tokens: u32, request: &Request) -> Value {
    let mut body = match model.provider {
        Provider::Openai => openai_body(request),
        Provider::Anthropic => anthropic_body(request),
    };
    body["model"] = json!(model.name);
    // OpenAI's own reasoning models refuse the older name, and other servers ignore the newer.
    let own = model.endpoint().host_str() == Some("api.openai.com");
    body[if own { "max_completion_tokens" } else { "max_tokens" }] = json!(max_tokens);
    for (key, value) in &model.parameters {
        body[key] = value.clone();
    }
    body
}

pub fn reply(provider: Provider, request: &Request, body: &Value) -> Option<Reply> {
    match provider {
        Provider::Openai => openai_reply(body),
        Provider::Anthropic => anthropic_reply(body, request.schema.is_some()),
    }
}

/// Pairs each segment with the id that ties a call to its result.
fn with_call_ids(messages: &[Segment]) -> impl Iterator<Item = (&Segment, String)> {
    let (mut calls, mut results) = (0, 0);
    messages.iter().map(move |segment| {
        calls += u32::from(segment.origin == Origin::ToolCall);
        results += u32::from(segment.origin == Origin::ToolResult);
        (segment, format!("call_{}", if segment.origin == Origin::ToolCall { calls } else { results }))
    })
}

fn append(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

fn openai_body(request: &Request) -> Value {
    let mut messages: Vec<Value> = Vec::new();
    for (Segment { origin, tool, text, .. }, id) in with_call_ids(&request.messages) {
        match origin {
            Origin::System => messages.push(json!({"role": "system", "content": text})),
            Origin::User => messages.push(json!({"role": "user", "content": text})),
            // Nothing may come between a message's calls and their results.
            Origin::ModelText => match messages.last_mut().filter(|last| last["role"] == "assistant") {
                Some(last) => {
                    last["content"] = json!(format!("{}{text}", last["content"].as_str().unwrap_or("")))
                }
                None => messages.push(json!({"role": "assistant", "content": text})),
            },
            Origin::ToolResult => messages.push(json!({"role": "tool", "tool_call_id": id, "content": text})),
            Origin::ToolCall => {
                let call =
                    json!({"id": id, "type": "function", "function": {"name": tool, "arguments": text}});
                match messages.last_mut().filter(|last| last["role"] == "assistant") {
                    Some(last) => append(&mut last["tool_calls"], call),
                    None => {
                        messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call]}))
                    }
                }
            }
            Origin::ToolDefinition => {}
        }
    }
    let mut body = json!({"messages": messages});
    for tool in &request.tools {
        append(&mut body["tools"], json!({"type": "function", "function": tool}));
    }
    if let Some(schema) = &request.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": ANSWER_TOOL, "schema": schema}});
    }
    body
}

fn openai_reply(body: &Value) -> Option<Reply> {
    let choice = body["choices"].get(0)?;
    let message = choice.get("message")?;
    let refusal = message["refusal"].as_str().filter(|text| !text.is_empty());
    let text = refusal.or(message["content"].as_str()).filter(|text| !text.is_empty());
    let mut segments = Vec::from_iter(text.map(|text| Segment::new(Origin::ModelText, text)));
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        let (name, arguments) = (call["function"]["name"].as_str()?, call["function"]["arguments"].as_str()?);
        segments.push(Segment::of_tool(Origin::ToolCall, name, arguments));
    }
    Some(Reply {
        segments,
        refused: refusal.is_some() || choice["finish_reason"] == "content_filter",
        input_tokens: body["usage"]["prompt_tokens"].as_u64().unwrap_or(0),
        output_tokens: body["usage"]["completion_tokens"].as_u64().unwrap_or(0),
    })
}

fn anthropic_body(request: &Request) -> Value {
    let mut body = json!({});
    let mut messages: Vec<Value> = Vec::new();
    for (Segment { origin, tool, text, .. }, id) in with_call_ids(&request.messages) {
        let (role, block) = match origin {
            Origin::System => {
                append(&mut body["system"], json!({"type": "text", "text": text}));
                continue;
            }
            Origin::ToolDefinition => continue,
            Origin::User => ("user", json!({"type": "text", "text": text})),
            Origin::ModelText => ("assistant", json!({"type": "text", "text": text})),
            Origin::ToolResult => {
                ("user", json!({"type": "tool_result", "tool_use_id": id, "content": text}))
            }
            Origin::ToolCall => {
                let input = serde_json::from_str(text).unwrap_or_else(|_| json!({}));
                ("assistant", json!({"type": "tool_use", "id": id, "name": tool, "input": input}))
            }
        };
        match messages.last_mut().filter(|last| last["role"] == role) {
            Some(last) => append(&mut last["content"], block),
            None => messages.push(json!({"role": role, "content": [block]})),
        }
    }
    body["messages"] = json!(messages);
    for Tool { name, description, parameters } in &request.tools {
        append(
            &mut body["tools"],
            json!({"name": name, "description": description, "input_schema": parameters}),
        );
    }
    if let Some(schema) = &request.schema {
        append(&mut body["tools"], json!({"name": ANSWER_TOOL, "input_schema": schema}));
        body["tool_choice"] = json!({"type": "tool", "name": ANSWER_TOOL});
    }
    body
}

fn anthropic_reply(body: &Value, under_schema: bool) -> Option<Reply> {
    let mut segments = Vec::new();
    for block in body["content"].as_array()? {
        match block["type"].as_str()? {
            "text" => segments.push(Segment::new(Origin::ModelText, block["text"].as_str()?)),
            "tool_use" if under_schema => {
                segments = vec![Segment::new(Origin::ModelText, block["input"].to_string())];
                break;
            }
            "tool_use" => {
                let (name, input) = (block["name"].as_str()?, block["input"].to_string());
                segments.push(Segment::of_tool(Origin::ToolCall, name, input));
            }
            _ => {}
        }
    }
    let tokens = |key: &str| body["usage"][key].as_u64().unwrap_or(0);
    Some(Reply {
        segments,
        refused: body["stop_reason"] == "refusal",
        input_tokens: tokens("input_tokens")
            + tokens("cache_creation_input_tokens")
            + tokens("cache_read_input_tokens"),
        output_tokens: tokens("output_tokens"),
    })
}
