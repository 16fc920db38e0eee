//! Anthropic Messages.
//!
//! A thinking block is signed, and bound to the history before it. One that Redan has masked, or
//! that the provider rejects after a change of pipeline, is left out of later requests.

mod stream;

use serde_json::{Value, json};
pub(super) use stream::Stream;

use super::exchange::{Tail, required};
use super::json::{Document, Edits, Json, Malformed, quote};
use super::{Exchange, Memory, Transcript, fresh_id, sse};
use crate::guard::{Origin, Segment};

/// Starts the signature of a thinking block in which Redan masked something.
const MASKED: &str = "redan-masked:";
/// The stop reason after a block. Clients answer `refusal` with a retry, and hide its text.
const BLOCKED: &str = "end_turn";

pub(super) fn read<'a>(
    request: Json<'a>,
    memory: &Memory,
    transcript: &mut Transcript<'a>,
    edits: &mut Edits,
) -> Result<(), Malformed> {
    transcript.content(Origin::System, "", request.get("system"));
    for message in required(request, "messages")?.items() {
        let (role, content) = (message.get("role").text(), message.get("content"));
        let origin = match &*role {
            "user" if content.is_array() => Origin::User,
            "assistant" if content.is_array() => Origin::ModelText,
            _ => {
                transcript.message(&role, "", content);
                continue;
            }
        };
        let start = transcript.segments.len();
        for block in content.items() {
            match &*block.tag() {
                "tool_use" => transcript.call(block.get("id"), &block.get("name").text(), block.get("input")),
                "tool_result" | "mcp_tool_result" => {
                    let tool = transcript.tool(block.get("tool_use_id")).unwrap_or_default();
                    transcript.content(Origin::ToolResult, &tool, block.get("content"));
                }
                "thinking" | "redacted_thinking" => {}
                // A summary of turns that are gone, or the often encrypted result of a tool that the provider ran.
                tag if tag == "compaction" || tag.ends_with("_tool_result") => {
                    transcript.unseen_history = true
                }
                _ => transcript.part(origin, "", block, start),
            }
        }
        if origin == Origin::User && transcript.segments.len() == start {
            transcript.recall(Segment::new(origin, ""));
        }
        omit(content, edits, |signature| signature.starts_with(MASKED) || memory.is_stale(signature));
    }
    Ok(())
}

/// Removes the thinking blocks whose signatures are `unwanted`.
fn omit(content: Json, edits: &mut Edits, mut unwanted: impl FnMut(&str) -> bool) {
    let left = edits.retain(content, |block| match &*block.tag() {
        "thinking" => !unwanted(&block.get("signature").text()),
        "redacted_thinking" => !unwanted(&block.get("data").text()),
        _ => true,
    });
    if left == 0 && content.items().next().is_some() {
        edits.replace_text(content, "[redan: thinking omitted]");
    }
}

/// `request` without its thinking blocks, if it has any and `error` blames their signatures.
/// Call the function that comes with it once the provider accepts that body.
pub fn omit_thinking(request: &[u8], error: &[u8]) -> Option<(String, impl FnOnce(&Memory) + use<>)> {
    let error = Document::parse(error).ok()?.root().get("error").get("message").text().to_lowercase();
    let causes = ["signature", "modified", "prefix", "bind", "bound", "match"];
    if !error.contains("thinking") || !causes.iter().any(|cause| error.contains(cause)) {
        return None;
    }
    let document = Document::parse(request).ok()?;
    let (mut edits, mut signatures) = (Edits::default(), Vec::new());
    for message in document.root().get("messages").items() {
        omit(message.get("content"), &mut edits, |signature| {
            signatures.push(signature.to_owned());
            true
        });
    }
    let remember =
        move |memory: &Memory| signatures.iter().for_each(|signature| memory.mark_stale(signature));
    (!edits.is_empty()).then(|| (edits.render(document.root()).into_owned(), remember))
}

/// What a reply's blocks have held so far.
#[derive(Default)]
struct Progress {
    /// How many tool calls passed, and how many were stopped.
    passed: usize,
    stopped: usize,
    said: Tail,
}

impl Progress {
    /// Judges a `tool_use` block with these arguments, and returns the notice if it is stopped.
    fn stop(&mut self, block: Json, arguments: &[&str], exchange: &mut Exchange) -> Option<String> {
        let (id, name) = (block.get("id").text(), block.get("name").text());
        let notice = arguments.iter().find_map(|arguments| exchange.stop(&id, &name, arguments));
        *if notice.is_some() { &mut self.stopped } else { &mut self.passed } += 1;
        notice
    }

    fn review(&mut self, content: Json, exchange: &mut Exchange, edits: &mut Edits) {
        for block in content.items() {
            match &*block.tag() {
                "tool_use" => {
                    if let Some(notice) = self.stop(block, &[&block.get("input").text_or_raw()], exchange) {
                        edits.replace(block, json!({"type": "text", "text": notice}).to_string());
                    }
                }
                "text" => _ = exchange.mask_after(&mut self.said, block, edits),
                "thinking" if exchange.mask(block, edits) => edits.set(block, "signature", quote(MASKED)),
                "compaction" => _ = exchange.mask(block, edits),
                _ => {}
            }
        }
    }

    /// Keeps a client from waiting for calls that are all gone.
    fn correct(&self, stop_reason: Json, edits: &mut Edits) {
        if self.stopped > 0 && self.passed == 0 && stop_reason.text() == "tool_use" {
            edits.replace_text(stop_reason, BLOCKED);
        }
    }
}

pub(super) fn review(reply: Json, exchange: &mut Exchange, edits: &mut Edits) -> Result<(), Malformed> {
    let mut progress = Progress::default();
    progress.review(required(reply, "content")?, exchange, edits);
    progress.correct(reply.get("stop_reason"), edits);
    Ok(())
}

pub(super) fn refusal(request: Json, notice: &str, signal: Value, streamed: bool) -> String {
    let usage = json!({"input_tokens": 0, "output_tokens": 0});
    let mut message = json!({
        "id": format!("msg_redan_{}", fresh_id()), "type": "message", "role": "assistant",
        "model": request.get("model").text(), "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": usage, "redan": signal,
    });
    if !streamed {
        message["content"] = json!([{"type": "text", "text": notice}]);
        message["stop_reason"] = BLOCKED.into();
        return message.to_string();
    }
    let mut out = String::new();
    write(&json!({"type": "message_start", "message": message}), &mut out);
    write_text_block(0, notice, &mut out);
    let delta = json!({"stop_reason": BLOCKED, "stop_sequence": null});
    write(&json!({"type": "message_delta", "delta": delta, "usage": usage, "redan": signal}), &mut out);
    write(&json!({"type": "message_stop"}), &mut out);
    out
}

fn write(event: &Value, out: &mut String) {
    sse::write(event["type"].as_str().unwrap_or_default(), &event.to_string(), out);
}

/// Writes a `text`, `thinking` or `signature` delta.
fn write_delta(index: usize, key: &str, text: &str, out: &mut String) {
    let delta = json!({"type": format!("{key}_delta"), key: text});
    write(&json!({"type": "content_block_delta", "index": index, "delta": delta}), out);
}

fn write_text_block(index: usize, text: &str, out: &mut String) {
    let block = json!({"type": "text", "text": ""});
    write(&json!({"type": "content_block_start", "index": index, "content_block": block}), out);
    write_delta(index, "text", text, out);
    write(&json!({"type": "content_block_stop", "index": index}), out);
}
