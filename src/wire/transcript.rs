//! The text of a JSON body as segments, and the way back for the guard's edits.

use std::collections::HashMap;

use super::json::{Edits, Json};
use crate::guard::stream::excerpt;
use crate::guard::{Action, Origin, Segment, Verdict};

/// Parts that hold no text that a layer could read.
const MEDIA: &[&str] = &[
    "audio",
    "audio_url",
    "computer_screenshot",
    "container_upload",
    "file",
    "image",
    "image_url",
    "input_audio",
    "input_file",
    "input_image",
    "input_video",
    "tool_reference",
    "video_url",
];

/// The members of a tool's definition that the model reads, in every format.
const DESCRIBING: &[&str] = &[
    "title",
    "description",
    "server_description",
    "parameters",
    "input_schema",
    "inputSchema",
    "input_examples",
    "output_schema",
    "outputSchema",
    "annotations",
];

/// The words of JSON Schema itself, which would only dilute a definition's prose.
const SCHEMA_WORDS: &[&str] = &[
    "additionalProperties",
    "anyOf",
    "array",
    "boolean",
    "default",
    "description",
    "enum",
    "integer",
    "items",
    "null",
    "number",
    "object",
    "properties",
    "required",
    "string",
    "title",
    "type",
];

const LONGEST_PLAIN_KEY: usize = 24;

/// Where a segment's text came from.
enum Slot<'a> {
    Text(Json<'a>),
    /// The strings of a structure, each followed by a line feed. They can be cut, but not fenced.
    Strings(Vec<Json<'a>>),
    /// Never edited.
    Fixed,
}

#[derive(Default)]
pub struct Transcript<'a> {
    pub segments: Vec<Segment>,
    slots: Vec<Slot<'a>>,
    /// Tool names by call id.
    pub(super) calls: HashMap<String, String>,
    /// The model has read something that this body does not show.
    pub(super) unseen_history: bool,
}

impl<'a> Transcript<'a> {
    fn push(&mut self, segment: Segment, slot: Slot<'a>) {
        self.segments.push(segment);
        self.slots.push(slot);
    }

    /// Adds a segment that stands nowhere in the body.
    pub(super) fn recall(&mut self, segment: Segment) {
        self.push(segment, Slot::Fixed);
    }

    /// Adds a message by its role. A role that Redan does not know is not trusted.
    pub(super) fn message(&mut self, role: &str, tool: &str, content: Json<'a>) {
        match role {
            "system" | "developer" => self.content(Origin::System, "", content),
            "user" => self.content(Origin::User, "", content),
            "assistant" => self.content(Origin::ModelText, "", content),
            _ => self.content(Origin::ToolResult, tool, content),
        }
    }

    /// Adds a message's content: a string, parts, or any other structure.
    pub fn content(&mut self, origin: Origin, tool: &str, content: Json<'a>) {
        let start = self.segments.len();
        if content.is_array() {
            content.items().for_each(|part| self.part(origin, tool, part, start));
        } else {
            self.part(origin, tool, content, start);
        }
        // An image, or an empty result, still takes its turn.
        if self.segments.len() == start && matches!(origin, Origin::User | Origin::ToolResult) {
            self.recall(Segment::of_tool(origin, tool, ""));
        }
    }

    /// Adds one part of the message whose first segment is `start`.
    pub(super) fn part(&mut self, origin: Origin, tool: &str, part: Json<'a>, start: usize) {
        // Retrieved text is no more the user's own for standing in the user's turn.
        let retrieved = if tool.is_empty() { "document" } else { tool };
        match &*part.tag() {
            "document" | "search_result" => {
                let source = part.get("source");
                let labels = [part.get("title"), part.get("context"), source];
                self.strings(
                    Origin::ToolResult,
                    retrieved,
                    labels.into_iter().filter(|json| json.is_string()),
                );
                let data = Some(source.get("data")).filter(|_| source.tag() == "text");
                let body = data.unwrap_or(source.get("content")).or(part.get("content"));
                self.content(Origin::ToolResult, retrieved, body);
            }
            "resource" => self.text(origin, tool, part.get("resource").get("text"), start),
            tag => match part.get("text").or(part.get("refusal")).or(part) {
                text if text.is_string() => self.text(origin, tool, text, start),
                _ if MEDIA.contains(&tag) || origin.is_reply() => {}
                _ => self.structure(origin, tool, part),
            },
        }
    }

    fn text(&mut self, origin: Origin, tool: &str, value: Json<'a>, start: usize) {
        let mut segment = Segment::of_tool(origin, tool, value.text());
        segment.continues = self.segments[start..].last().is_some_and(|last| last.origin == origin);
        if !segment.text.is_empty() {
            self.push(segment, if origin.is_reply() { Slot::Fixed } else { Slot::Text(value) });
        }
    }

    /// Adds every string of a structure as one segment.
    pub fn structure(&mut self, origin: Origin, tool: &str, value: Json<'a>) {
        self.strings(origin, tool, value.strings());
    }

    pub fn strings(&mut self, origin: Origin, tool: &str, strings: impl Iterator<Item = Json<'a>>) {
        let strings: Vec<_> = strings.collect();
        if !strings.is_empty() {
            let text: String = strings.iter().flat_map(|string| [string.text(), "\n".into()]).collect();
            self.push(Segment::of_tool(origin, tool, text), Slot::Strings(strings));
        }
    }

    pub(super) fn definitions(&mut self, tools: Json<'a>) {
        tools.items().for_each(|tool| self.definition(tool));
    }

    pub fn definition(&mut self, tool: Json<'a>) {
        for body in [tool, tool.get("function"), tool.get("custom")] {
            let strings = DESCRIBING.iter().flat_map(|key| body.get(key).strings());
            let prose = strings.filter(|string| !SCHEMA_WORDS.contains(&string.raw().trim_matches('"')));
            self.strings(Origin::ToolDefinition, &body.get("name").text(), prose);
        }
        self.definitions(tool.get("tools"));
    }

    pub(super) fn call(&mut self, id: Json, tool: &str, arguments: Json) {
        self.calls.insert(id.text().into(), tool.into());
        self.recall(Segment::of_tool(Origin::ToolCall, tool, arguments.text_or_raw()));
    }

    /// The tool that the call with this id named.
    pub(super) fn tool(&self, id: Json) -> Option<String> {
        self.calls.get(&*id.text()).cloned()
    }

    /// Makes [`Self::edit`] apply cuts only, for text that a program may have to parse.
    pub fn forgo_fences(&mut self) {
        for slot in &mut self.slots {
            if let Slot::Text(value) = slot {
                *slot = Slot::Strings(vec![*value]);
            }
        }
    }

    /// Writes the verdicts on `segments`, which were taken from here, back to where they came from.
    pub fn edit(&self, segments: &[Segment], verdicts: &[Verdict], edits: &mut Edits) {
        for ((slot, segment), verdict) in self.slots.iter().zip(segments).zip(verdicts) {
            match slot {
                Slot::Text(value) => {
                    if let Some(text) = &verdict.rewritten {
                        edits.rewrite_text(*value, &segment.text, text);
                    }
                }
                Slot::Strings(strings) if verdict.action >= Action::Redact => {
                    cut_strings(strings, &segment.text, verdict, edits);
                }
                _ => {}
            }
        }
    }
}

fn cut_strings(strings: &[Json], joined: &str, verdict: &Verdict, edits: &mut Edits) {
    let (cuts, mut start) = (verdict.markers(), 0);
    for &string in strings {
        let text = string.text();
        let span = start..start + text.len();
        start = span.end + 1;
        let mut edited = match verdict.notice() {
            // Single words are names and enumerations, without which the structure would be invalid.
            Some(notice) if text.contains(char::is_whitespace) => notice,
            _ => excerpt(joined, span, &cuts),
        };
        // A cut that spans several values leaves the plain keys between them, which a schema may require.
        let is_plain_key =
            string.is_key() && text.len() <= LONGEST_PLAIN_KEY && !text.contains(char::is_whitespace);
        if edited != text && !is_plain_key {
            if string.is_key() {
                edited += &format!(" {start}");
            }
            edits.replace_text(string, &edited);
        }
    }
}
