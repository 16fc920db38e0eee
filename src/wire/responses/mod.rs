//! OpenAI Responses.
//!
//! The provider may hold the history, so each turn is remembered under its response's id.

mod stream;

use serde_json::{Value, json};
pub(super) use stream::Stream;

use super::exchange::{Tail, required};
use super::json::{Document, Edits, Json, Malformed};
use super::memory::Turn;
use super::{Exchange, Memory, Transcript, fresh_id};
use crate::guard::{Conversation, Origin};

/// Starts the id of a message that Redan wrote, which the provider would not find.
const OWN_MESSAGE: &str = "msg_redan_";
/// Starts the id of a refusal. After a unique part and `_` comes the id of the response before it.
const OWN_RESPONSE: &str = "resp_redan_";

/// Returns the turn to remember, if the provider will.
pub(super) fn read<'a>(
    request: Json<'a>,
    memory: &Memory,
    transcript: &mut Transcript<'a>,
    edits: &mut Edits,
) -> Result<Option<Turn>, Malformed> {
    let definitions = transcript.segments.len();
    transcript.content(Origin::System, "", request.get("instructions"));
    let instructions = definitions..transcript.segments.len();
    let (mut turn, owed) = recall(request, memory, transcript, edits);

    let start = transcript.segments.len();
    for (_, value) in request.get("prompt").get("variables").members() {
        transcript.content(Origin::User, "", value);
    }
    let input = request.get("input");
    if input.is_string() {
        transcript.content(Origin::User, "", input);
    } else if !input.is_null() {
        for item in required(request, "input")?.items() {
            read_item(item, transcript);
            if item.get("id").text().starts_with(OWN_MESSAGE) {
                edits.remove(item, &["id"]);
            }
        }
    }
    if !owed.is_empty() {
        if input.is_array() {
            edits.prepend(input, &owed);
        } else if input.is_string() {
            edits.wrap(input, &format!(r#"[{owed},{{"role":"user","content":"#), "}]");
        }
    }

    if request.get("store").raw() == "false" {
        return Ok(None);
    }
    turn.instructions = transcript.segments[instructions].to_vec();
    turn.segments = transcript.segments[start..].to_vec();
    turn.unseen_history = transcript.unseen_history;
    Ok(Some(turn))
}

/// Adds the history that the provider holds. Returns the new turn, and the input items that it owes.
fn recall(request: Json, memory: &Memory, transcript: &mut Transcript, edits: &mut Edits) -> (Turn, String) {
    let given = request.get("previous_response_id");
    let previous = provider_id(given);
    if previous != given.text() {
        edits.replace(given, json!(Some(&previous).filter(|id| !id.is_empty())).to_string());
    }
    let conversation = request.get("conversation");
    let conversation = conversation.get("id").or(conversation).text().into_owned();
    let key = if previous.is_empty() { &conversation } else { &previous };
    if key.is_empty() {
        return Default::default();
    }
    // Anyone can add to a provider's conversation, so Redan never knows the whole of one.
    let (history, whole) = memory.history(key);
    transcript.unseen_history |= !whole || history.iter().any(|turn| turn.unseen_history || turn.pending);
    transcript.unseen_history |= !conversation.is_empty();
    for turn in &history {
        turn.segments.iter().for_each(|segment| transcript.recall(segment.clone()));
        transcript.calls.extend(turn.calls.clone());
    }
    let owed = history.last().map(|turn| turn.owed.join(",")).unwrap_or_default();
    let previous = Some(history.last().map_or(previous, |turn| turn.id.clone()));
    (Turn { conversation, previous, ..Turn::default() }, owed)
}

/// The request that a stored response answers, and its turn if that still waits for the reply.
pub(super) fn request_of(id: &str, memory: &Memory, client: String) -> (Conversation, Option<Turn>) {
    let (history, whole) = memory.history(id);
    let Some(turn) = history.last() else {
        return (Conversation { segments: Vec::new(), client, unseen_history: true }, None);
    };
    let said = history.iter().flat_map(|turn| &turn.segments);
    let mut segments = Vec::from_iter(turn.instructions.iter().chain(said).cloned());
    while segments.pop_if(|segment| segment.origin.is_reply()).is_some() {}
    let conversation = Conversation { segments, client, unseen_history: !whole || turn.unseen_history };
    (conversation, turn.pending.then(|| Turn::clone(turn)))
}

/// The response that `id` continues from, as the provider knows it.
fn provider_id(id: Json) -> String {
    let id = id.text();
    id.strip_prefix(OWN_RESPONSE)
        .and_then(|own| own.split_once('_'))
        .map_or(&*id, |(_, earlier)| earlier)
        .into()
}

fn read_item<'a>(item: Json<'a>, transcript: &mut Transcript<'a>) {
    let (tag, role) = (item.tag(), item.get("role").text());
    if let Some((tool, arguments)) = target(item) {
        transcript.call(item.get("call_id"), &tool, arguments);
    } else if item.get("tools").is_array() {
        transcript.definitions(item.get("tools"));
    } else if tag.ends_with("_output") || !item.get("output").is_null() {
        let tool = transcript.tool(item.get("call_id")).unwrap_or_else(|| item.get("name").text().into());
        transcript.content(Origin::ToolResult, &tool, item.get("output").or(item.get("result")));
    } else if tag == "reasoning" {
        // The model's own, and mostly encrypted.
    } else if !role.is_empty() || item.get("content").exists() {
        transcript.message(&role, "", item.get("content"));
    } else if tag != "mcp_approval_response" {
        // A reference, a compacted history, or a tool that the provider ran itself.
        transcript.unseen_history = true;
    }
}

/// The tool and arguments of an item that asks the client to act.
fn target(item: Json<'_>) -> Option<(String, Json<'_>)> {
    let tag = item.tag();
    let kind = match tag.strip_suffix("_call") {
        Some(kind @ ("function" | "custom_tool")) => kind,
        Some(kind) if !item.get("call_id").is_null() => kind,
        _ if tag == "mcp_approval_request" => "mcp",
        _ => return None,
    };
    let name = item.get("name");
    let keys = ["arguments", "input", "action", "actions", "operation"];
    let mut given = keys.into_iter().map(|key| item.get(key)).filter(|value| !value.is_null());
    let arguments = given.next().filter(|_| given.next().is_none()).unwrap_or(item);
    Some((if name.is_string() { name.text().into() } else { kind.into() }, arguments))
}

/// The sentence that replaces `item`, if it is a call and is stopped.
fn stop(item: Json, exchange: &mut Exchange) -> Option<String> {
    let (tool, arguments) = target(item)?;
    exchange.stop(&call_id(item), &tool, &arguments.text_or_raw())
}

fn call_id(item: Json) -> String {
    item.get("call_id").or(item.get("id")).text().into()
}

/// Judges the words of an item, a part or an event.
fn mask(tail: &mut Tail, value: Json, exchange: &mut Exchange, edits: &mut Edits) {
    if exchange.mask_after(tail, value, edits) {
        for part in value.get("content").items().chain([value, value.get("part")]) {
            edits.replace(part.get("logprobs"), "[]");
        }
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

/// A message of Redan's own.
fn message(unique: &str, text: &str) -> Value {
    let id = format!("{OWN_MESSAGE}{unique}");
    json!({"id": id, "type": "message", "status": "completed", "role": "assistant", "content": [text_part(text)]})
}

/// The input item that tells the provider why `call` never ran.
fn answer(call: Json, notice: &str) -> Option<String> {
    let tag = call.tag();
    let mut item = json!({"type": format!("{tag}_output"), "call_id": call_id(call), "output": notice});
    match &*tag {
        "function_call" | "custom_tool_call" => {}
        "apply_patch_call" => item["status"] = "failed".into(),
        "shell_call" => {
            item["output"] =
                json!([{"stdout": "", "stderr": notice, "outcome": {"type": "exit", "exit_code": 1}}]);
        }
        _ => return None,
    }
    Some(item.to_string())
}

/// Judges a response's output, and returns the input items that its stopped calls are owed.
fn review_output(output: Json, exchange: &mut Exchange, edits: &mut Edits) -> Vec<String> {
    let (mut owed, mut tail) = (Vec::new(), Tail::default());
    for item in output.items() {
        if let Some(notice) = stop(item, exchange) {
            edits.replace(item, message(&call_id(item), &notice).to_string());
            owed.extend(answer(item, &notice));
        } else if matches!(&*item.tag(), "message" | "reasoning") {
            mask(&mut tail, item, exchange, edits);
        }
    }
    owed
}

pub(super) fn review(response: Json, exchange: &mut Exchange, edits: &mut Edits) -> Result<(), Malformed> {
    let output = required(response, "output")?;
    let owed = review_output(output, exchange, edits);
    exchange.mask(response.get("output_text"), edits);
    remember(response, &edits.render(output), owed, exchange)
}

/// Keeps the turn, with `output` as the client got it.
fn remember(
    response: Json,
    output: &str,
    owed: Vec<String>,
    exchange: &mut Exchange,
) -> Result<(), Malformed> {
    let Some(mut turn) = exchange.turn.take() else { return Ok(()) };
    turn.pending = matches!(&*response.get("status").text(), "queued" | "in_progress");
    let (document, mut said) = (Document::parse(output.as_bytes())?, Transcript::default());
    document.root().items().filter(|_| !turn.pending).for_each(|item| read_item(item, &mut said));
    turn.segments.append(&mut said.segments);
    turn.unseen_history |= said.unseen_history;
    exchange.memory.keep(Turn { id: response.get("id").text().into(), calls: said.calls, owed, ..turn });
    Ok(())
}

pub(super) fn refusal(request: Json, notice: &str, signal: Value, streamed: bool) -> String {
    let unique = fresh_id();
    let item = message(&unique, notice);
    let usage = json!({
        "input_tokens": 0, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 0, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 0,
    });
    let response = json!({
        "id": format!("{OWN_RESPONSE}{unique}_{}", provider_id(request.get("previous_response_id"))),
        "object": "response", "created_at": chrono::Utc::now().timestamp(), "status": "completed",
        "model": request.get("model").text(), "output": [item], "error": null, "incomplete_details": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "usage": usage, "redan": signal,
    });
    if streamed { stream::of_refusal(response) } else { response.to_string() }
}
