//! Responses events. A call's events are held until its item is done, and every later copy of a
//! text or a call is judged like the first.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{answer, call_id, mask, message, remember, review_output, stop, target, text_part};
use crate::guard::stream::TextStream;
use crate::wire::exchange::Tail;
use crate::wire::json::{Document, Edits, Json};
use crate::wire::relay::{Echo, Events, Outcome, kind};
use crate::wire::sse::{self, Frame};
use crate::wire::{Exchange, Format};

/// The families of events whose `.delta` and `.done` carry the model's words.
const TEXTS: [&str; 5] =
    ["output_text", "refusal", "reasoning_text", "reasoning_summary_text", "audio.transcript"];
/// The families of events that carry a call's arguments.
const ARGUMENTS: [&str; 2] = ["function_call_arguments", "custom_tool_call_input"];

/// A part's output index, whether it is content rather than a summary, and its index among those.
type Position = (usize, bool, usize);

#[derive(Default)]
pub struct Stream {
    writer: Writer,
    /// By output index, family and the part's index.
    texts: BTreeMap<(usize, String, usize), Text>,
    /// The end of each text part, as the model wrote it.
    tails: BTreeMap<Position, Tail>,
    calls: HashMap<usize, Call>,
    /// The finished items as the client got them, for a final response that does not repeat them.
    items: Vec<String>,
    owed: Vec<String>,
    ended: bool,
}

#[derive(Default)]
struct Text {
    stream: TextStream,
    logprobs: Echo,
    /// Its first delta event, as a pattern for the last.
    pattern: String,
}

#[derive(Default)]
struct Call {
    events: Vec<(String, String)>,
    fragments: String,
    /// The arguments as other events gave them.
    copies: Vec<String>,
}

/// Numbers events anew, since some are dropped and others added.
#[derive(Default)]
struct Writer {
    next: Option<usize>,
}

impl Writer {
    fn number(&mut self, event: Json, edits: &mut Edits) {
        let given = event.get("sequence_number");
        let next = self.next.get_or_insert(given.index().unwrap_or_default());
        if given.index() != Some(*next) {
            edits.replace(given, next.to_string());
        }
        *next = next.saturating_add(1);
    }

    fn write(&mut self, name: &str, data: &str, out: &mut String) -> Outcome {
        let (document, mut edits) = (Document::parse(data.as_bytes())?, Edits::default());
        self.number(document.root(), &mut edits);
        sse::write(name, &edits.render(document.root()), out);
        Ok(())
    }

    fn add(&mut self, kind: &str, mut event: Value, out: &mut String) {
        let next = self.next.get_or_insert(0);
        (event["type"], event["sequence_number"]) = (kind.into(), (*next).into());
        *next = next.saturating_add(1);
        sse::write(kind, &event.to_string(), out);
    }

    fn add_message(&mut self, index: usize, item: &Value, out: &mut String) {
        let (part, mut empty) = (&item["content"][0], item.clone());
        (empty["status"], empty["content"]) = ("in_progress".into(), json!([]));
        self.add("response.output_item.added", json!({"output_index": index, "item": empty}), out);
        for (kind, mut event) in [
            ("response.content_part.added", json!({"part": text_part("")})),
            ("response.output_text.delta", json!({"delta": part["text"], "logprobs": []})),
            ("response.output_text.done", json!({"text": part["text"], "logprobs": []})),
            ("response.content_part.done", json!({"part": part})),
        ] {
            (event["item_id"], event["output_index"]) = (item["id"].clone(), index.into());
            event["content_index"] = 0.into();
            self.add(kind, event, out);
        }
        self.add("response.output_item.done", json!({"output_index": index, "item": item}), out);
    }
}

pub(super) fn of_refusal(response: Value) -> String {
    let (mut writer, mut out, mut started) = (Writer::default(), String::new(), response.clone());
    (started["status"], started["output"]) = ("in_progress".into(), json!([]));
    writer.add("response.created", json!({"response": started}), &mut out);
    writer.add_message(0, &response["output"][0], &mut out);
    writer.add("response.completed", json!({"response": response}), &mut out);
    out
}

impl Events for Stream {
    fn event(&mut self, frame: &Frame, event: Json, exchange: &mut Exchange, out: &mut String) -> Outcome {
        let kind = kind(frame, event);
        let (family, step) = kind.trim_start_matches("response.").rsplit_once('.').unwrap_or(("", &kind));
        let (index, item) = (event.get("output_index").index(), event.get("item"));
        let is_call = target(item).is_some() || ARGUMENTS.contains(&family);
        if is_call || index.is_some_and(|index| self.calls.contains_key(&index)) {
            let index = index.unwrap_or_default();
            self.calls.entry(index).or_default().hold(frame, event, (family, step));
            let done = (family, step) == ("output_item", "done");
            return if done { self.settle(index, item, exchange, out) } else { Ok(()) };
        }

        let (index, mut edits) = (index.unwrap_or_default(), Edits::default());
        let part = event.get("content_index").or(event.get("summary_index")).index().unwrap_or_default();
        let (response, position) =
            (event.get("response"), (index, !event.get("summary_index").exists(), part));
        if TEXTS.contains(&family) && step == "delta" {
            let is_joined = family.ends_with("_text");
            if is_joined {
                self.tails.entry(position).or_default().hear(&event.get("delta").text());
            }
            let new = || {
                let tail = if is_joined { before(&self.tails, position) } else { Tail::default() };
                Text { pattern: event.raw().into(), stream: TextStream::after(&tail.0), ..Text::default() }
            };
            let text = self.texts.entry((index, family.into(), part)).or_insert_with(new);
            exchange.release(&mut text.stream, event.get("delta"), &mut edits);
            text.logprobs.relay(event.get("logprobs"), text.stream.is_verbatim(), &mut edits);
        } else if TEXTS.contains(&family) || family.ends_with("_part") {
            if step == "done" {
                self.flush(|key| key.0 == index && key.2 == part, exchange, out)?;
            }
            self.hear_whole(position, event.get("part").or(event));
            mask(&mut before(&self.tails, position), event, exchange, &mut edits);
        } else if family == "output_item" {
            self.flush(|key| key.0 == index, exchange, out)?;
            if matches!(&*item.tag(), "message" | "reasoning") {
                for (key, is_content) in [("summary", false), ("content", true)] {
                    for (part, json) in item.get(key).items().enumerate() {
                        self.hear_whole((index, is_content, part), json);
                    }
                }
                mask(&mut before(&self.tails, (index, false, 0)), item, exchange, &mut edits);
            }
            self.items.extend((step == "done" && item.exists()).then(|| edits.render(item).into_owned()));
        } else if ["response.completed", "response.incomplete", "response.failed", "error"].contains(&&*kind)
        {
            self.close(false, exchange, out)?;
            self.ended = true;
            let output = response.get("output");
            let owed = review_output(output, exchange, &mut edits);
            exchange.mask(response.get("output_text"), &mut edits);
            exchange.sign(response, &mut edits);
            if output.items().next().is_some() {
                remember(response, &edits.render(output), owed, exchange)?;
            } else {
                remember(response, &format!("[{}]", self.items.join(",")), self.owed.clone(), exchange)?;
            }
        } else {
            review_output(response.get("output"), exchange, &mut edits);
            // The client of a background response may hang up, and fetch the rest later.
            if kind == "response.created" && response.get("background").raw() == "true" {
                let turn = exchange.turn.clone();
                remember(response, "[]", Vec::new(), exchange)?;
                exchange.turn = turn;
            }
            // An event that Redan does not know may still carry words.
            if !response.exists() {
                exchange.mask(event, &mut edits);
            }
        }
        self.writer.number(event, &mut edits);
        frame.pass_with(&edits.render(event), out);
        Ok(())
    }

    fn close(&mut self, _complete: bool, exchange: &mut Exchange, out: &mut String) -> Outcome {
        self.calls.clear();
        self.flush(|_| true, exchange, out)
    }

    fn ended(&self) -> bool {
        self.ended
    }

    fn error(&mut self, message: &str, out: &mut String) {
        // The flat members are the documented shape; the nested one makes the official clients raise.
        let mut event = Format::Responses.error(502, message);
        (event["code"], event["message"]) = ("server_error".into(), event["error"]["message"].clone());
        event["param"] = Value::Null;
        self.writer.add("error", event, out);
    }
}

/// The end of the text that comes before a part.
fn before(tails: &BTreeMap<Position, Tail>, position: Position) -> Tail {
    let (mut joined, mut bytes) = (Tail::default(), 0);
    let nearest = tails.range(..position).rev().map(|(_, tail)| &tail.0).take_while(|text| {
        bytes += text.len();
        bytes - text.len() < Tail::BYTES
    });
    nearest.collect::<Vec<_>>().into_iter().rev().for_each(|text| joined.hear(text));
    joined
}

impl Stream {
    /// Notes a part's text, which need not have come in deltas.
    fn hear_whole(&mut self, position: Position, part: Json) {
        let mut tail = Tail::default();
        tail.hear(&part.get("text").text());
        self.tails.extend((!tail.0.is_empty()).then_some((position, tail)));
    }

    /// Releases the rest of the texts that are `over`.
    fn flush(
        &mut self,
        over: impl Fn(&(usize, String, usize)) -> bool,
        exchange: &mut Exchange,
        out: &mut String,
    ) -> Outcome {
        for ((_, family, _), mut text) in self.texts.extract_if(.., |key, _| over(key)) {
            let rest = exchange.finish(&mut text.stream);
            if !rest.is_empty() {
                let (document, mut edits) = (Document::parse(text.pattern.as_bytes())?, Edits::default());
                let (event, logprobs) = (document.root(), text.logprobs.take());
                edits.replace_text(event.get("delta"), &rest);
                let logprobs = logprobs.filter(|_| text.stream.is_verbatim());
                edits.replace(event.get("logprobs"), logprobs.unwrap_or("[]".into()));
                self.writer.write(&format!("response.{family}.delta"), &edits.render(event), out)?;
            }
        }
        Ok(())
    }

    /// Judges a finished call in every version that a client might act on, and releases or replaces it.
    fn settle(&mut self, index: usize, item: Json, exchange: &mut Exchange, out: &mut String) -> Outcome {
        let call = self.calls.remove(&index).unwrap_or_default();
        let Some((tool, _)) = target(item) else { return Ok(()) };
        let (id, copies) = (call_id(item), call.copies.iter().chain([&call.fragments]));
        let notice = stop(item, exchange).or_else(|| {
            copies.filter(|copy| !copy.is_empty()).find_map(|copy| exchange.stop(&id, &tool, copy))
        });
        let Some(notice) = notice else {
            self.items.push(item.raw().into());
            return call.events.iter().try_for_each(|(name, data)| self.writer.write(name, data, out));
        };
        let message = message(&id, &notice);
        self.writer.add_message(index, &message, out);
        self.items.push(message.to_string());
        self.owed.extend(answer(item, &notice));
        Ok(())
    }
}

impl Call {
    fn hold(&mut self, frame: &Frame, event: Json, (family, step): (&str, &str)) {
        self.events.push((frame.name().into(), event.raw().into()));
        if step == "delta" && ARGUMENTS.contains(&family) {
            self.fragments += &event.get("delta").text();
        } else {
            let source = event.get("item").or(event);
            self.copies.push(source.get("arguments").or(source.get("input")).text().into());
        }
    }
}
