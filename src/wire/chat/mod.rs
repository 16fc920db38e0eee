//! OpenAI Chat Completions, which Ollama, vLLM and llama.cpp also speak.

mod stream;

use serde_json::{Value, json};
pub(super) use stream::Stream;

use super::exchange::required;
use super::json::{Document, Edits, Json, Malformed, quote};
use super::{Exchange, Transcript, fresh_id, sse};

/// The finish reason of a reply of which a block left nothing to act on.
const BLOCKED: &str = "content_filter";

pub(super) fn read<'a>(request: Json<'a>, transcript: &mut Transcript<'a>) -> Result<(), Malformed> {
    transcript.definitions(request.get("functions"));
    for message in required(request, "messages")?.items() {
        let tool = transcript.tool(message.get("tool_call_id"));
        let tool = tool.unwrap_or_else(|| message.get("name").text().into());
        transcript.message(&message.get("role").text(), &tool, message.get("content"));
        for call in message.get("tool_calls").items().chain([message.get("function_call")]) {
            for (name, arguments) in targets(call) {
                transcript.call(call.get("id"), &name.text(), arguments);
            }
        }
    }
    Ok(())
}

/// The name and arguments of a function call, a custom tool's call or a legacy `function_call`.
fn targets(call: Json<'_>) -> impl Iterator<Item = (Json<'_>, Json<'_>)> {
    [call.get("function"), call.get("custom"), call]
        .into_iter()
        .map(|body| (body.get("name"), body.get("arguments").or(body.get("input"))))
        .filter(|(name, arguments)| !name.is_null() || !arguments.is_null())
}

/// The sentence that replaces `call`, if it is stopped.
fn stop(call: Json, exchange: &mut Exchange) -> Option<String> {
    let id = call.get("id").text();
    targets(call).find_map(|(name, arguments)| exchange.stop(&id, &name.text(), &arguments.text_or_raw()))
}

/// With `--verbose`, llama.cpp repeats the prompt and the raw reply.
fn drop_debugging_copy(reply: Json, edits: &mut Edits) {
    edits.replace(reply.get("__verbose"), "null");
}

pub(super) fn review(reply: Json, exchange: &mut Exchange, edits: &mut Edits) -> Result<(), Malformed> {
    drop_debugging_copy(reply, edits);
    for choice in required(reply, "choices")?.items() {
        let message = choice.get("message");
        let mut inner = Edits::default();
        let masked = exchange.mask(message, &mut inner);

        let mut notices = Vec::new();
        let mut passes = |call| stop(call, exchange).map(|notice| notices.push(notice)).is_none();
        let calls_left = inner.retain(message.get("tool_calls"), &mut passes);
        let legacy = message.get("function_call");
        let legacy_left = !legacy.is_null() && passes(legacy);
        if !masked && notices.is_empty() {
            continue;
        }

        // Log probabilities and audio repeat what was just taken out.
        edits.replace(choice.get("logprobs"), "null");
        inner.replace(message.get("audio").get("data"), "\"\"");
        let edited = inner.render(message).into_owned();
        if notices.is_empty() {
            edits.replace(message, edited);
            continue;
        }
        let spent = [("tool_calls", calls_left == 0), ("function_call", !legacy_left)];
        let spent: Vec<_> = spent.iter().filter(|(_, spent)| *spent).map(|(key, _)| *key).collect();
        edits.replace(message, with_notices(&edited, &notices, &spent)?);
        if calls_left == 0 && !legacy_left {
            edits.set(choice, "finish_reason", quote(BLOCKED));
        }
    }
    Ok(())
}

/// `message` with the notices after its content, and without the members in `spent`.
fn with_notices(message: &str, notices: &[String], spent: &[&str]) -> Result<String, Malformed> {
    let document = Document::parse(message.as_bytes())?;
    let (message, mut edits) = (document.root(), Edits::default());
    let content = message.get("content");
    let said: String = content.items().map(|part| part.get("text").text()).chain([content.text()]).collect();
    edits.set(message, "role", "\"assistant\"");
    edits.set(message, "content", quote(&(said.clone() + &appendix(!said.is_empty(), notices))));
    let message = edits.render(message);

    let document = Document::parse(message.as_bytes())?;
    let mut edits = Edits::default();
    edits.remove(document.root(), spent);
    Ok(edits.render(document.root()).into_owned())
}

/// The notices as paragraphs.
fn appendix(after_text: bool, notices: &[String]) -> String {
    let gap = if after_text && !notices.is_empty() { "\n\n" } else { "" };
    gap.to_owned() + &notices.join("\n\n")
}

pub(super) fn refusal(request: Json, notice: &str, signal: Value, streamed: bool) -> String {
    let (id, created) = (format!("chatcmpl-redan-{}", fresh_id()), chrono::Utc::now().timestamp());
    let model = request.get("model").text();
    let reply = |object: &str, choices: Value| json!({"id": id, "object": object, "created": created, "model": model, "choices": choices});
    let message = json!({"role": "assistant", "content": notice});
    let usage = json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0});
    if !streamed {
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": BLOCKED});
        let mut reply = reply("chat.completion", json!([choice]));
        (reply["usage"], reply["redan"]) = (usage, signal);
        return reply.to_string();
    }
    let chunk = |choices| reply("chat.completion.chunk", choices);
    let mut chunks = vec![
        chunk(json!([{"index": 0, "delta": message, "finish_reason": null}])),
        chunk(json!([{"index": 0, "delta": {}, "finish_reason": BLOCKED}])),
    ];
    chunks[1]["redan"] = signal;
    if request.get("stream_options").get("include_usage").raw() == "true" {
        chunks.push(chunk(json!([])));
        chunks[2]["usage"] = usage;
    }
    let mut out = String::new();
    chunks.iter().for_each(|chunk| sse::write("", &chunk.to_string(), &mut out));
    sse::write("", "[DONE]", &mut out);
    out
}
