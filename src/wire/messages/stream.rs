//! Messages events. A `tool_use` block's events are held until it stops.

use std::collections::BTreeMap;

use super::{MASKED, Progress, write, write_delta, write_text_block};
use crate::guard::stream::TextStream;
use crate::wire::json::{Document, Edits, Json};
use crate::wire::relay::{Events, Outcome, kind};
use crate::wire::sse::Frame;
use crate::wire::{Exchange, Format};

#[derive(Default)]
pub struct Stream {
    blocks: BTreeMap<usize, Block>,
    progress: Progress,
    ended: bool,
}

#[derive(Default)]
struct Block {
    text: TextStream,
    thinking: TextStream,
    call: Option<Call>,
    /// A tool that the provider runs has its input before Redan does, so it is not held.
    provider_runs_it: bool,
}

struct Call {
    /// The block as it started.
    start: String,
    arguments: String,
    events: String,
}

impl Events for Stream {
    fn event(&mut self, frame: &Frame, event: Json, exchange: &mut Exchange, out: &mut String) -> Outcome {
        let (index, mut edits) = (event.get("index").index().unwrap_or_default(), Edits::default());
        match &*kind(frame, event) {
            "message_start" => {
                self.progress.review(event.get("message").get("content"), exchange, &mut edits)
            }
            "content_block_start" => {
                let (json, block) = (event.get("content_block"), self.blocks.entry(index).or_default());
                if json.tag() == "tool_use" {
                    let mut call = Call { start: json.raw().into(), arguments: "".into(), events: "".into() };
                    frame.pass(&mut call.events);
                    block.call = Some(call);
                    return Ok(());
                }
                block.provider_runs_it = json.tag().ends_with("_tool_use");
                if json.tag() == "text" && block.text.is_empty() {
                    block.text = TextStream::after(&self.progress.said.0);
                }
                self.progress.said.hear(&json.get("text").text());
                block.release(json, exchange, &mut edits);
            }
            "content_block_delta" => {
                let (delta, block) = (event.get("delta"), self.blocks.entry(index).or_default());
                if delta.get("partial_json").exists() && !block.provider_runs_it {
                    if let Some(call) = &mut block.call {
                        call.arguments += &delta.get("partial_json").text();
                        frame.pass(&mut call.events);
                    }
                    return Ok(());
                }
                self.progress.said.hear(&delta.get("text").text());
                block.release(delta, exchange, &mut edits);
                if delta.get("signature").exists() {
                    block.flush(index, exchange, out);
                    if !block.thinking.is_verbatim() {
                        edits.replace_text(delta.get("signature"), MASKED);
                    }
                }
            }
            "content_block_stop" if !self.stop(index, exchange, out)? => return Ok(()),
            kind @ ("message_delta" | "message_stop" | "error") => {
                self.close(false, exchange, out)?;
                self.ended = true;
                if kind == "message_delta" {
                    self.progress.correct(event.get("delta").get("stop_reason"), &mut edits);
                    exchange.sign(event, &mut edits);
                }
            }
            _ => {}
        }
        frame.pass_with(&edits.render(event), out);
        Ok(())
    }

    fn close(&mut self, _complete: bool, exchange: &mut Exchange, out: &mut String) -> Outcome {
        for (index, mut block) in std::mem::take(&mut self.blocks) {
            block.flush(index, exchange, out);
            self.progress.stopped += usize::from(block.call.is_some());
        }
        Ok(())
    }

    fn ended(&self) -> bool {
        self.ended
    }

    fn error(&mut self, message: &str, out: &mut String) {
        write(&Format::Messages.error(502, message), out);
    }
}

impl Stream {
    /// Releases what is held of a block, and says whether its own stop event should follow.
    fn stop(
        &mut self,
        index: usize,
        exchange: &mut Exchange,
        out: &mut String,
    ) -> Result<bool, super::Malformed> {
        let mut block = self.blocks.remove(&index).unwrap_or_default();
        block.flush(index, exchange, out);
        if !block.thinking.is_verbatim() {
            write_delta(index, "signature", MASKED, out);
        }
        let Some(call) = block.call else { return Ok(true) };
        let document = Document::parse(call.start.as_bytes())?;
        let input = document.root().get("input");
        // Clients take the input that the block started with only if no fragment follows it.
        let arguments = match (&*call.arguments, input.members().next()) {
            ("", _) => vec![input.raw()],
            (fragments, None) => vec![fragments],
            (fragments, Some(_)) => vec![fragments, input.raw()],
        };
        let notice = self.progress.stop(document.root(), &arguments, exchange);
        document.unambiguous()?;
        match &notice {
            Some(notice) => write_text_block(index, notice, out),
            None => out.push_str(&call.events),
        }
        Ok(notice.is_none())
    }
}

impl Block {
    fn release(&mut self, json: Json, exchange: &mut Exchange, edits: &mut Edits) {
        exchange.release(&mut self.text, json.get("text"), edits);
        exchange.release(&mut self.thinking, json.get("thinking"), edits);
        exchange.mask(json.get("citation").or(json.get("citations")), edits);
        // A summary of the history comes in one piece.
        if json.tag().starts_with("compaction") {
            exchange.mask(json, edits);
        }
    }

    fn flush(&mut self, index: usize, exchange: &mut Exchange, out: &mut String) {
        for (key, text) in [("text", &mut self.text), ("thinking", &mut self.thinking)] {
            let rest = exchange.finish(text);
            if !rest.is_empty() {
                write_delta(index, key, &rest, out);
            }
        }
    }
}
