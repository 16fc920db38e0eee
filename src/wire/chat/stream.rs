//! Chat Completions chunks. A choice's tool calls are assembled, and released whole when it finishes.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::{BLOCKED, appendix, drop_debugging_copy, stop};
use crate::guard::stream::TextStream;
use crate::wire::exchange::Tail;
use crate::wire::json::{Document, Edits, Json, Malformed, quote};
use crate::wire::relay::{Echo, Events, Outcome};
use crate::wire::sse::{self, Frame};
use crate::wire::{Exchange, Format};

/// The paths in a delta that carry text.
const TEXTS: [&[&str]; 6] = [
    &["content"],
    &["refusal"],
    &["reasoning_content"],
    &["reasoning"],
    &["audio", "transcript"],
    &["provider_specific_fields", "reasoning_content"],
];
/// Those that list reasoning in signed items, which cannot be edited. After a secret, they are left out.
const REASONINGS: [&str; 2] = ["reasoning_details", "thinking_blocks"];
const CALLS: [&str; 2] = ["tool_calls", "function_call"];

#[derive(Default)]
pub struct Stream {
    /// The members that every chunk repeats, for the chunks that Redan adds.
    head: String,
    choices: BTreeMap<usize, Choice>,
    ended: bool,
}

#[derive(Default)]
struct Choice {
    texts: [TextStream; TEXTS.len()],
    /// Of the words that come in any other shape.
    tail: Tail,
    content_logprobs: Echo,
    refusal_logprobs: Echo,
    reasonings: [(TextStream, Echo); REASONINGS.len()],
    calls: Vec<Value>,
    /// Where in `calls` the fragments with each index go.
    open_calls: HashMap<Option<usize>, usize>,
    legacy_call: Value,
    /// Clients need the indexes of released calls to have no gaps.
    released_calls: usize,
    has_content: bool,
    has_stopped_call: bool,
    finished: bool,
}

impl Events for Stream {
    fn event(&mut self, frame: &Frame, chunk: Json, exchange: &mut Exchange, out: &mut String) -> Outcome {
        let mut edits = Edits::default();
        drop_debugging_copy(chunk, &mut edits);
        if !chunk.get("error").is_null() {
            self.close(false, exchange, out)?;
            self.ended = true;
        }
        for json in chunk.get("choices").items() {
            if self.head.is_empty() {
                let members = ["id", "object", "created", "model"].map(|key| (key, chunk.get(key)));
                let present = members.iter().filter(|(_, value)| value.exists());
                self.head = present.map(|(key, value)| format!("\"{key}\":{},", value.raw())).collect();
            }
            let index = json.get("index").index().unwrap_or_default();
            let choice = self.choices.entry(index).or_default();
            choice.absorb(json, exchange, &mut edits)?;
            if json.get("finish_reason").text().is_empty() {
                continue;
            }
            choice.finished = true;
            let rest = choice.close(true, exchange)?;
            if !rest.is_empty() {
                // What was held goes after this chunk's own delta, but before its finish reason.
                let (delta, logprobs) = (json.get("delta"), json.get("logprobs"));
                if delta.members().next().is_some() || logprobs.is_object() {
                    let own = addition(&edits.render(delta), &edits.render(logprobs));
                    write(&self.head, index, &own, out);
                    edits.replace(delta, "{}");
                    edits.replace(logprobs, "null");
                }
                rest.iter().for_each(|members| write(&self.head, index, members, out));
            }
            if choice.has_stopped_call && choice.released_calls == 0 {
                edits.replace(json.get("finish_reason"), quote(BLOCKED));
            }
        }
        if chunk.get("choices").items().any(|choice| choice.get("finish_reason").is_string()) {
            exchange.sign(chunk, &mut edits);
        }
        frame.pass_with(&edits.render(chunk), out);
        Ok(())
    }

    fn close(&mut self, complete: bool, exchange: &mut Exchange, out: &mut String) -> Outcome {
        self.ended |= complete;
        for (&index, choice) in &mut self.choices {
            choice
                .close(complete, exchange)?
                .iter()
                .for_each(|members| write(&self.head, index, members, out));
        }
        Ok(())
    }

    fn ended(&self) -> bool {
        self.ended || !self.choices.is_empty() && self.choices.values().all(|choice| choice.finished)
    }

    fn error(&mut self, message: &str, out: &mut String) {
        sse::write("", &Format::Chat.error(502, message).to_string(), out);
    }
}

impl Choice {
    fn absorb(&mut self, json: Json, exchange: &mut Exchange, edits: &mut Edits) -> Outcome {
        let delta = json.get("delta");
        self.has_content |= delta.get("content").raw().len() > 2 && delta.get("content").is_string();
        self.mask_others(delta, &[], exchange, edits);
        for (path, text) in TEXTS.into_iter().zip(&mut self.texts) {
            let value = path.iter().fold(delta, |value, key| value.get(key));
            // Some servers stream an array of parts.
            for part in value.items().chain((!value.is_array()).then_some(value)) {
                match part.get("text").or(part) {
                    piece if piece.is_string() => exchange.release(text, piece, edits),
                    _ => _ = exchange.mask_after(&mut self.tail, part, edits),
                }
            }
        }
        for (key, (text, echo)) in REASONINGS.into_iter().zip(&mut self.reasonings) {
            for item in delta.get(key).items() {
                let words = item.get("text").or(item.get("thinking")).or(item.get("summary"));
                exchange.release(text, words, &mut Edits::default());
            }
            echo.relay(delta.get(key), text.is_verbatim(), edits);
        }
        // Some servers repeat the whole message in the last chunk.
        let message = json.get("message");
        exchange.mask(message, edits);
        edits.retain(message.get("tool_calls"), |call| stop(call, exchange).is_none());
        if stop(message.get("function_call"), exchange).is_some() {
            edits.replace(message.get("function_call"), "null");
        }

        let (fragments, legacy) = (delta.get("tool_calls"), delta.get("function_call"));
        for fragment in fragments.items() {
            self.absorb_call(fragment)?;
        }
        if legacy.is_object() {
            merge(&mut self.legacy_call, "", parse(legacy)?);
        }
        if fragments.items().next().is_some() || legacy.is_object() {
            edits.remove(delta, &CALLS);
        }

        let holds_call = !self.calls.is_empty() || !self.legacy_call.is_null();
        let may_go = !holds_call && self.is_verbatim();
        self.content_logprobs.relay(json.get("logprobs").get("content"), may_go, edits);
        self.refusal_logprobs.relay(json.get("logprobs").get("refusal"), may_go, edits);
        Ok(())
    }

    /// Judges what else stands at `path` of a delta, such as citations, as in a whole message.
    fn mask_others(&mut self, value: Json, path: &[&str], exchange: &mut Exchange, edits: &mut Edits) {
        for (key, inner) in value.members().filter(|(_, inner)| inner.is_object() || inner.is_array()) {
            let key = key.text();
            let path = [path, &[&key]].concat();
            if matches!(path[..], [key] if REASONINGS.contains(&key) || CALLS.contains(&key))
                || TEXTS.contains(&&path[..])
            {
                continue;
            } else if TEXTS.iter().any(|text| text.starts_with(&path)) {
                self.mask_others(inner, &path, exchange, edits);
            } else {
                exchange.mask_after(&mut self.tail, inner, edits);
            }
        }
    }

    /// Whether all that has come so far has gone out unchanged, so that its log probabilities may follow.
    fn is_verbatim(&self) -> bool {
        let mut texts = self.texts.iter().chain(self.reasonings.iter().map(|(text, _)| text));
        !self.has_stopped_call && texts.all(TextStream::is_verbatim)
    }

    fn absorb_call(&mut self, fragment: Json) -> Outcome {
        let (index, id) = (fragment.get("index").index(), fragment.get("id").text());
        // Some servers give every call the same index, or none. A new id then starts a new call.
        let continued = |&at: &usize| {
            let known = self.calls[at]["id"].as_str().unwrap_or_default();
            id.is_empty() || known.is_empty() || known == id
        };
        let at = self.open_calls.get(&index).copied().filter(continued).unwrap_or(self.calls.len());
        if at == self.calls.len() {
            self.calls.push(json!({"index": 0}));
            self.open_calls.insert(index, at);
        }
        merge(&mut self.calls[at], "", parse(fragment)?);
        Ok(())
    }

    /// Judges what is held, and returns the members of the choices that release it.
    fn close(&mut self, calls_are_whole: bool, exchange: &mut Exchange) -> Result<Vec<String>, Malformed> {
        let mut rests = self.texts.each_mut().map(|text| exchange.finish(text));
        self.reasonings.iter_mut().for_each(|(text, _)| _ = exchange.finish(text));
        let (mut passed, mut notices) = (Map::new(), Vec::new());
        let calls = std::mem::take(&mut self.calls).into_iter().map(|call| (false, call));
        let calls: Vec<_> =
            calls.chain([(true, self.legacy_call.take())]).filter(|(_, c)| !c.is_null()).collect();
        self.open_calls.clear();
        self.has_stopped_call |= !calls_are_whole && !calls.is_empty();
        for (legacy, mut call) in calls.into_iter().filter(|_| calls_are_whole) {
            let text = call.to_string();
            let document = Document::parse(text.as_bytes())?;
            let notice = stop(document.root(), exchange);
            document.unambiguous()?;
            if let Some(notice) = notice {
                notices.push(notice);
                continue;
            } else if legacy {
                passed.insert("function_call".into(), call);
            } else if let Value::Array(calls) = passed.entry("tool_calls").or_insert(json!([])) {
                call["index"] = self.released_calls.into();
                calls.push(call);
            }
            self.released_calls += 1;
        }
        rests[0] += &appendix(self.has_content, &notices);
        self.has_content |= !notices.is_empty();
        self.has_stopped_call |= !notices.is_empty();

        let nested = |(path, rest): (&[&str], String)| {
            path.iter().rfold(json!(rest), |value, &key| json!({key: value}))
        };
        let mut deltas: Vec<_> =
            TEXTS.into_iter().zip(rests).filter(|(_, rest)| !rest.is_empty()).map(nested).collect();
        deltas.extend((!passed.is_empty()).then_some(Value::Object(passed)));
        let mut choices: Vec<_> = deltas.iter().map(|delta| addition(&delta.to_string(), "")).collect();
        if self.is_verbatim() {
            for (key, echo) in
                [("content", &mut self.content_logprobs), ("refusal", &mut self.refusal_logprobs)]
            {
                choices.extend(echo.take().map(|items| addition("", &format!("{{\"{key}\":{items}}}"))));
            }
        }
        let reasonings = REASONINGS.into_iter().zip(&mut self.reasonings);
        for (key, (_, echo)) in reasonings.filter(|(_, (text, _))| text.is_verbatim()) {
            choices.extend(echo.take().map(|items| addition(&format!("{{\"{key}\":{items}}}"), "")));
        }
        Ok(choices)
    }
}

/// The members of a choice that Redan adds. Either argument may be empty.
fn addition(delta: &str, logprobs: &str) -> String {
    let delta = if delta.is_empty() { "{}" } else { delta };
    let logprobs = if logprobs.is_empty() { "null" } else { logprobs };
    format!("\"delta\":{delta},\"logprobs\":{logprobs},\"finish_reason\":null")
}

fn write(head: &str, index: usize, members: &str, out: &mut String) {
    sse::write("", &format!("{{{head}\"choices\":[{{\"index\":{index},{members}}}]}}"), out);
}

fn parse(fragment: Json) -> Result<Value, Malformed> {
    let value = serde_json::from_str(fragment.raw()).ok().filter(Value::is_object);
    value.ok_or_else(|| Malformed("a tool call's fragment cannot be read".into()))
}

/// Adds a fragment to a call. Members that Redan does not know, such as signatures, are kept.
fn merge(whole: &mut Value, key: &str, fragment: Value) {
    match (whole, fragment) {
        (Value::Object(whole), Value::Object(fragment)) => {
            for (key, value) in fragment {
                merge(whole.entry(&key).or_insert(Value::Null), &key, value);
            }
        }
        (Value::String(whole), Value::String(fragment)) => match key {
            "arguments" | "input" => whole.push_str(&fragment),
            "name" if *whole != fragment => whole.push_str(&fragment),
            _ if fragment.is_empty() => {}
            _ => *whole = fragment,
        },
        (_, Value::Null) => {}
        (whole, fragment) => *whole = fragment,
    }
}
