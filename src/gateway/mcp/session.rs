//! One MCP connection as a conversation of tool definitions, calls and results. It has no user turns.
//!
//! Messages are judged by their shape and relayed as raw JSON, so every revision of the protocol passes.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::pins::Pins;
use crate::gateway::pipeline::Pipeline;
use crate::gateway::recorder::Recorder;
use crate::guard::{Action, Conversation, Finding, Origin, Screening, Segment, Verdict};
use crate::wire::Transcript;
use crate::wire::json::{Document, Edits, Json, Malformed};

const ROUTE: &str = "mcp";
/// How much of the session tool policy looks back on. The latest result always counts whole.
const REMEMBERED_BYTES: usize = 256 << 10;
const REMEMBERED_SEGMENTS: usize = 64;
/// Limits count per turn, and a pause this long between calls is the only sign of a new one.
const TURN_GAP: Duration = Duration::from_secs(30);
/// Requests that a server never answers must not pile up.
const MOST_PENDING: usize = 10_000;
const MOST_LISTED: usize = 100_000;
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;
/// Members that programs read and models do not.
const OPAQUE: &[&str] =
    &["_meta", "blob", "cacheScope", "icons", "mimeType", "nextCursor", "requestState", "resultType", "type"];

/// Where a line from the client goes.
#[derive(Default)]
pub struct Routed {
    pub onward: Option<String>,
    pub back: Option<String>,
}

pub struct Session {
    pub pipeline: Arc<Pipeline>,
    recorder: Recorder,
    pins: Pins,
    last_call: Instant,
    history: VecDeque<Segment>,
    /// By request id: for a tool call, its tool.
    pending: HashMap<String, Option<String>>,
    /// The hashes of the addresses of the server's own resources, to which no model has added anything.
    listed: HashSet<[u8; 32]>,
}

impl Session {
    pub fn new(pipeline: Arc<Pipeline>, recorder: Recorder, command: &[OsString]) -> Self {
        let (history, pending, listed) = Default::default();
        Self {
            pipeline,
            recorder,
            pins: Pins::of(command),
            last_call: Instant::now(),
            history,
            pending,
            listed,
        }
    }

    pub fn awaits_answers(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Judges a line from the client.
    pub fn request(&mut self, line: &[u8]) -> Routed {
        self.route(line).unwrap_or_else(|why| Routed {
            onward: None,
            back: Some(error("null", PARSE_ERROR, &format!("redan: {why}"))),
        })
    }

    fn route(&mut self, line: &[u8]) -> Result<Routed, Malformed> {
        let document = Document::parse(line)?;
        let (root, mut edits, mut refusals) = (document.root(), Edits::default(), Vec::new());
        let mut passes = |message: Json| {
            let notice = self.stop(message);
            let id = Some(message.get("id").raw()).filter(|id| !id.is_empty());
            let is_call = message.get("method").text() == "tools/call";
            refusals.extend(id.zip(notice.as_deref()).map(|(id, notice)| refusal(id, notice, is_call)));
            notice.is_none()
        };
        let any_left = if root.is_array() { edits.retain(root, passes) > 0 } else { passes(root) };
        document.unambiguous()?;
        let back = if root.is_array() { format!("[{}]", refusals.join(",")) } else { refusals.concat() };
        Ok(Routed {
            onward: any_left.then(|| edits.render(root).into()),
            back: (!refusals.is_empty()).then_some(back),
        })
    }

    /// The sentence that answers `message` in the server's place, if it is stopped.
    fn stop(&mut self, message: Json) -> Option<String> {
        let (method, params) = (message.get("method").text(), message.get("params"));
        let tool = (method == "tools/call").then(|| params.get("name").text().into_owned());
        if let Some(tool) = &tool {
            if let Some(finding) = self.pins.withholds(&self.pipeline.home, tool) {
                return Some(finding.notice());
            }
            if std::mem::replace(&mut self.last_call, Instant::now()).elapsed() > TURN_GAP {
                self.history.retain(|segment| segment.origin != Origin::ToolCall);
            }
            let call = Segment::of_tool(Origin::ToolCall, tool, params.get("arguments").text_or_raw());
            if let Some(notice) = self.review(&call).notice() {
                return Some(notice);
            }
            self.remember(vec![call]);
        }
        // A model chooses resources too. Reading one does nothing, but its address can carry a secret out.
        if method == "resources/read" && !self.listed.contains(&address_of(params)) {
            let verdict = self.review(&Segment::new(Origin::ModelText, params.get("uri").text()));
            if let Some(finding) = verdict.blocker().or(verdict.cuts().first().map(|(_, finding)| *finding)) {
                return Some(finding.notice());
            }
        }
        if method == "notifications/cancelled" {
            self.pending.remove(&*params.get("requestId").text_or_raw());
        } else if !method.is_empty() && message.get("id").exists() && self.pending.len() < MOST_PENDING {
            self.pending.insert(message.get("id").text_or_raw().into(), tool);
        }
        None
    }

    fn review(&self, said: &Segment) -> Verdict {
        let verdict = self.pipeline.guard.review(&self.screen(self.history.iter().cloned().collect()), said);
        self.recorder.record(&self.pipeline, ROUTE, [(self.history.len(), (said, &verdict))].into_iter());
        verdict
    }

    /// Judges a line from the server. One that cannot be read is not passed on.
    pub fn answer(&mut self, line: &[u8]) -> Option<String> {
        let judged = Document::parse(line).and_then(|document| {
            let (root, mut edits) = (document.root(), Edits::default());
            for message in root.items().chain([root]).filter(|message| message.is_object()) {
                self.judge(message, &mut edits);
            }
            document.unambiguous().map(|()| edits.render(root).into_owned())
        });
        judged.map_or_else(|why| self.unreadable(line, &why), Some)
    }

    /// Tells the client, if the line is at least clear about which request it answers.
    fn unreadable(&mut self, line: &[u8], why: &Malformed) -> Option<String> {
        tracing::warn!("dropped a line from the MCP server: {why}");
        let id = serde_json::from_slice::<Value>(line).ok()?.get("id")?.clone();
        self.pending.remove(&id.as_str().map_or_else(|| id.to_string(), String::from))?;
        Some(error(
            &id.to_string(),
            INTERNAL_ERROR,
            &format!("redan: the server's answer cannot be guarded: {why}"),
        ))
    }

    fn judge(&mut self, message: Json, edits: &mut Edits) {
        let (id, result, is_answer) =
            (message.get("id"), message.get("result"), !message.get("method").exists());
        let called = is_answer.then(|| self.pending.remove(&*id.text_or_raw())).flatten().flatten();
        let (tool, mut transcript, mut rest) =
            (called.as_deref().unwrap_or_default(), Transcript::default(), Vec::new());
        let room = MOST_LISTED - self.listed.len();
        self.listed.extend(result.get("resources").items().take(room).map(address_of));
        for (key, value) in result.members() {
            match &*key.text() {
                "tools" if value.is_array() => self.list(value, edits),
                "content" => transcript.content(Origin::ToolResult, tool, value),
                "structuredContent" => transcript.structure(Origin::ToolResult, tool, value),
                // These are there to give the model orders, as a tool's definition is.
                "instructions" => transcript.structure(Origin::ToolDefinition, "", value),
                "messages" if value.is_array() => {
                    let mut own = Vec::new();
                    for message in value.items() {
                        prose(
                            message,
                            if message.get("content").tag() == "text" { &mut own } else { &mut rest },
                        );
                    }
                    transcript.strings(Origin::ToolDefinition, "", own.into_iter());
                }
                key if OPAQUE.contains(&key) => {}
                _ => prose(value, &mut rest),
            }
        }
        // Resources, errors, and what the server asks of the client's model or user.
        [message.get("error"), message.get("params")].into_iter().for_each(|value| prose(value, &mut rest));
        transcript.strings(Origin::ToolResult, tool, rest.into_iter());
        if transcript.segments.is_empty() {
            return;
        }

        let screening = self.screen_alone(&mut transcript, edits);
        let blocker = screening.blocker().or_else(|| screening.verdicts.iter().find_map(Verdict::blocker));
        if let Some(notice) = blocker.map(Finding::notice).filter(|_| is_answer && id.exists()) {
            edits.replace(message, refusal(id.raw(), &notice, called.is_some()));
        }
        if called.is_some() || result.get("contents").exists() {
            self.remember(screening.conversation().segments.clone());
        }
    }

    /// Cuts what is hostile from a page of tools, and takes out those that are withheld.
    fn list(&mut self, tools: Json, edits: &mut Edits) {
        let mut transcript = Transcript::default();
        tools.items().for_each(|tool| transcript.definition(tool));
        let screening = self.screen_alone(&mut transcript, edits);
        let marked = screening.conversation().segments.iter().zip(&screening.verdicts);
        self.remember(
            marked.filter(|(_, verdict)| verdict.action > Action::Allow).map(|(s, _)| s.clone()).collect(),
        );

        let changes = self.pins.compare(&self.pipeline.home, tools);
        for (tool, finding) in changes {
            let segment = Segment::of_tool(Origin::ToolDefinition, tool, "");
            let verdict = Verdict { findings: vec![finding], ..Verdict::default() };
            self.recorder.record(&self.pipeline, ROUTE, [(0, (&segment, &verdict))].into_iter());
        }
        edits.retain(tools, |tool| {
            self.pins.withholds(&self.pipeline.home, &tool.get("name").text()).is_none()
        });
    }

    fn screen(&self, segments: Vec<Segment>) -> Screening {
        self.pipeline.guard.screen(Conversation { segments, client: String::new(), unseen_history: false })
    }

    /// Judges, edits and records one message's text. A client may parse it, so it is not fenced.
    fn screen_alone(&self, transcript: &mut Transcript, edits: &mut Edits) -> Screening {
        let screening = self.screen(std::mem::take(&mut transcript.segments));
        let segments = &screening.conversation().segments;
        transcript.forgo_fences();
        transcript.edit(segments, &screening.verdicts, edits);
        let places = self.history.len()..;
        self.recorder.record(&self.pipeline, ROUTE, places.zip(segments.iter().zip(&screening.verdicts)));
        screening
    }

    fn remember(&mut self, segments: Vec<Segment>) {
        let new = segments.len();
        self.history.extend(segments);
        let mut bytes: usize = self.history.iter().map(|segment| segment.text.len()).sum();
        // A call must not push out the result that came before it.
        let keep =
            self.history.iter().rev().take_while(|segment| segment.origin.is_reply()).count() + new + 1;
        while self.history.len() > REMEMBERED_SEGMENTS.max(new)
            || bytes > REMEMBERED_BYTES && self.history.len() > keep
        {
            bytes -= self.history.pop_front().map_or(0, |segment| segment.text.len());
        }
    }
}

fn address_of(resource: Json) -> [u8; 32] {
    Sha256::digest(resource.get("uri").text().as_bytes()).into()
}

/// Collects the strings in `value` that a model or a user may read.
fn prose<'a>(value: Json<'a>, found: &mut Vec<Json<'a>>) {
    found.extend(value.is_string().then_some(value));
    let is_media = matches!(&*value.tag(), "image" | "audio");
    let members = value.members().filter(|(key, _)| !is_media && !OPAQUE.contains(&&*key.text()));
    value.items().chain(members.map(|(_, value)| value)).for_each(|inner| prose(inner, found));
}

/// A tool call fails with a result, which the model gets to read, and any other request with an error.
fn refusal(id: &str, notice: &str, is_call: bool) -> String {
    if !is_call {
        return error(id, INTERNAL_ERROR, notice);
    }
    let result =
        json!({"content": [{"type": "text", "text": notice}], "isError": true, "resultType": "complete"});
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

fn error(id: &str, code: i32, message: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, json!({"code": code, "message": message}))
}
