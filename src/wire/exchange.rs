//! One request and its reply, as the guard sees them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::json::{Document, Edits, Json, Malformed};
use super::memory::{Memory, Turn};
use super::{Format, Transcript, chat, messages, responses};
use crate::guard::stream::TextStream;
use crate::guard::{Action, Conversation, Guard, Origin, Screening, Segment, Verdict};

/// The members of a reply that hold the model's words.
const SPOKEN: &[&str] = &[
    "cited_text",
    "content",
    "document_title",
    "reasoning",
    "reasoning_content",
    "refusal",
    "summary",
    "text",
    "thinking",
    "title",
    "transcript",
];

/// What becomes of a request.
pub enum Opening {
    /// It goes upstream, with this body if it was edited.
    Forward(Option<String>),
    /// Redan gives this complete reply in the model's place.
    Refuse(String),
}

/// The end of what a reply's text parts have said so far. Clients join the parts, so a secret may span them.
#[derive(Default)]
pub(super) struct Tail(pub String);

impl Tail {
    pub const BYTES: usize = 4 << 10;

    pub fn hear(&mut self, text: &str) {
        self.0.push_str(&text[text.ceil_char_boundary(text.len().saturating_sub(Self::BYTES))..]);
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(Self::BYTES)));
    }
}

/// A part of a reply. Formats repeat themselves, and each copy must fare alike and count once.
#[derive(PartialEq, Eq)]
struct Said {
    /// A call's id, or the text that comes before a text.
    context: String,
    segment: Segment,
}

impl Hash for Said {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.context, &self.segment.text).hash(state);
    }
}

pub struct Exchange {
    pub format: Format,
    /// Whether the request asks for a stream.
    pub streamed: bool,
    guard: Guard,
    screening: Screening,
    said: IndexMap<Said, Verdict, foldhash::fast::RandomState>,
    /// This request's share of a history that the provider keeps.
    pub(super) turn: Option<Turn>,
    pub(super) memory: Arc<Memory>,
}

impl Exchange {
    /// Judges a request.
    pub fn open(
        format: Format,
        body: &[u8],
        guard: &Guard,
        memory: &Arc<Memory>,
        client: String,
    ) -> Result<(Self, Opening), Malformed> {
        let document = Document::parse(body)?;
        let request = document.root();
        if !request.is_object() {
            return Err(Malformed("the body must be a JSON object".into()));
        }
        let (mut transcript, mut edits, mut turn) = (Transcript::default(), Edits::default(), None);
        transcript.definitions(request.get("tools"));
        let read = match format {
            Format::Chat => chat::read(request, &mut transcript),
            Format::Messages => messages::read(request, memory, &mut transcript, &mut edits),
            Format::Responses => {
                responses::read(request, memory, &mut transcript, &mut edits).map(|kept| turn = kept)
            }
        };
        document.unambiguous().and(read)?;

        let segments = std::mem::take(&mut transcript.segments);
        let conversation = Conversation { segments, client, unseen_history: transcript.unseen_history };
        let streamed = request.get("stream").raw() == "true";
        let exchange = Self { turn, streamed, ..Self::new(format, guard, memory, conversation) };
        let screening = &exchange.screening;
        if let Some(notice) = screening.refusal() {
            let signal = signal(&screening.verdicts);
            let body = match format {
                Format::Chat => chat::refusal(request, &notice, signal, streamed),
                Format::Messages => messages::refusal(request, &notice, signal, streamed),
                Format::Responses => responses::refusal(request, &notice, signal, streamed),
            };
            return Ok((exchange, Opening::Refuse(body)));
        }
        transcript.edit(&screening.conversation().segments, &screening.verdicts, &mut edits);
        let body = (!edits.is_empty()).then(|| edits.render(request).into_owned());
        Ok((exchange, Opening::Forward(body)))
    }

    /// An exchange for fetching a stored response, which is judged as the reply to its own request.
    pub fn retrieve(id: &str, guard: &Guard, memory: &Arc<Memory>, client: String) -> Self {
        let (conversation, turn) = responses::request_of(id, memory, client);
        Self { turn, ..Self::new(Format::Responses, guard, memory, conversation) }
    }

    /// An exchange for a reply to this conversation.
    pub fn new(format: Format, guard: &Guard, memory: &Arc<Memory>, conversation: Conversation) -> Self {
        let (screening, said) = (guard.screen(conversation), IndexMap::default());
        Self {
            format,
            streamed: false,
            guard: guard.clone(),
            screening,
            said,
            turn: None,
            memory: memory.clone(),
        }
    }

    /// Judges a whole reply, and returns its new body if it was edited.
    pub fn review(&mut self, body: &[u8]) -> Result<Option<String>, Malformed> {
        let document = Document::parse(body)?;
        let (reply, mut edits) = (document.root(), Edits::default());
        // Some servers report an error with status 200.
        let has_output = ["choices", "content", "output"].into_iter().any(|key| !reply.get(key).is_null());
        match self.format {
            _ if !has_output && !reply.get("error").is_null() => {
                self.mask(reply, &mut edits);
                Ok(())
            }
            Format::Chat => chat::review(reply, self, &mut edits),
            Format::Messages => messages::review(reply, self, &mut edits),
            Format::Responses => responses::review(reply, self, &mut edits),
        }?;
        self.sign(reply, &mut edits);
        document.unambiguous()?;
        Ok((!edits.is_empty()).then(|| edits.render(reply).into_owned()))
    }

    /// Everything judged so far: the request's segments, then the reply's.
    pub fn judged(&self) -> impl Iterator<Item = (&Segment, &Verdict)> {
        let request = self.screening.conversation().segments.iter().zip(&self.screening.verdicts);
        request.chain(self.said.iter().map(|(said, verdict)| (&said.segment, verdict)))
    }

    /// The strictest action on anything new: a blocked turn of the history counts as a redaction.
    pub fn action(&self) -> Action {
        let ceiling = if self.screening.blocker().is_some() { Action::Block } else { Action::Redact };
        let request = self.screening.verdicts.iter().map(|verdict| verdict.action.min(ceiling));
        request.chain(self.said.values().map(|verdict| verdict.action)).max().unwrap_or_default()
    }

    /// Judges a tool call, and returns the sentence that replaces it if it is stopped.
    pub(super) fn stop(&mut self, call_id: &str, tool: &str, arguments: &str) -> Option<String> {
        let said =
            Said { context: call_id.into(), segment: Segment::of_tool(Origin::ToolCall, tool, arguments) };
        let review = |said: &Said| self.guard.review(&self.screening, &said.segment);
        self.said.entry(said).or_insert_with_key(review).notice()
    }

    /// Judges the model's words wherever they stand in `value`, and says whether any were edited.
    pub(super) fn mask(&mut self, value: Json, edits: &mut Edits) -> bool {
        self.mask_after(&mut Tail::default(), value, edits)
    }

    /// As [`Self::mask`], where each `text` member goes on from `tail`.
    pub(super) fn mask_after(&mut self, tail: &mut Tail, value: Json, edits: &mut Edits) -> bool {
        if value.is_string() {
            return self.mask_text("", value, edits);
        }
        let mut edited = value.items().filter(|&item| self.mask_after(tail, item, edits)).count() > 0;
        for (key, value) in value.members() {
            edited |= match &*key.text() {
                "tool_calls" | "function_call" | "logprobs" => false,
                "text" if value.is_string() => {
                    let edited = self.mask_text(&tail.0, value, edits);
                    tail.hear(&value.text());
                    edited
                }
                key => (!value.is_string() || SPOKEN.contains(&key)) && self.mask_after(tail, value, edits),
            };
        }
        edited
    }

    fn mask_text(&mut self, before: &str, value: Json, edits: &mut Edits) -> bool {
        let said = Said { context: before.into(), segment: Segment::new(Origin::ModelText, value.text()) };
        if said.segment.text.is_empty() {
            return false;
        }
        let review = |said: &Said| self.guard.review_after(&self.screening, before, &said.segment.text);
        let rewritten = &self.said.entry(said).or_insert_with_key(review).rewritten;
        rewritten.as_ref().map(|text| edits.replace_text(value, text)).is_some()
    }

    /// Feeds a streamed string to `text`, and puts what may be released in its place.
    pub(super) fn release(&mut self, text: &mut TextStream, delta: Json, edits: &mut Edits) {
        let piece = delta.text();
        let released = text.push(&self.guard, &self.screening, &piece);
        if released != piece {
            edits.replace_text(delta, &released);
        }
    }

    /// Ends streamed text, and returns the rest of it.
    pub(super) fn finish(&mut self, text: &mut TextStream) -> String {
        if text.is_empty() {
            return String::new();
        }
        let context = text.before().into();
        let (rest, segment, verdict) = text.finish(&self.guard, &self.screening);
        self.said.insert(Said { context, segment }, verdict);
        rest
    }

    /// Adds the member that tells a program that part of the reply was blocked.
    pub(super) fn sign(&self, reply: Json, edits: &mut Edits) {
        if self.said.values().any(|verdict| verdict.action == Action::Block) {
            edits.set(reply, "redan", signal(self.said.values()).to_string());
        }
    }
}

fn signal<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> Value {
    let findings: Vec<_> = (verdicts.into_iter().filter_map(Verdict::blocker))
        .map(|finding| json!({"layer": finding.layer, "rule": finding.rule, "error": finding.error}))
        .collect();
    json!({"action": "block", "findings": findings})
}

/// The array that a format cannot do without.
pub(super) fn required<'a>(object: Json<'a>, key: &'static str) -> Result<Json<'a>, Malformed> {
    let array = object.get(key);
    if array.is_array() && array.items().all(Json::is_object) {
        Ok(array)
    } else {
        Err(Malformed(format!("`{key}` must be an array of objects")))
    }
}
