//! The one model that every wire format is mapped onto.

use serde::{Deserialize, Serialize};

/// Where a segment comes from, which decides how far it is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    System,
    User,
    ToolDefinition,
    #[serde(alias = "tool")]
    ToolResult,
    #[serde(alias = "model")]
    ModelText,
    ToolCall,
}

impl Origin {
    /// Whether the model wrote it. Such segments are judged as replies, and not again as history.
    pub fn is_reply(self) -> bool {
        matches!(self, Self::ModelText | Self::ToolCall)
    }
}

/// One run of text with one origin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Segment {
    pub origin: Origin,
    /// The tool that is defined, called or answering; otherwise empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool: String,
    /// For a tool call, its arguments: usually JSON.
    pub text: String,
    /// A further text part of the same message. Parts are judged singly and joined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

impl Segment {
    pub fn new(origin: Origin, text: impl Into<String>) -> Self {
        Self::of_tool(origin, "", text)
    }

    pub fn of_tool(origin: Origin, tool: impl Into<String>, text: impl Into<String>) -> Self {
        Self { origin, tool: tool.into(), text: text.into(), continues: false }
    }
}

/// Everything that a request shows the model, in order.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub segments: Vec<Segment>,
    /// Tells clients apart for rate windows. Never a credential.
    pub client: String,
    /// The provider holds earlier turns that Redan has not seen.
    pub unseen_history: bool,
}

impl From<Vec<Segment>> for Conversation {
    fn from(segments: Vec<Segment>) -> Self {
        Self { segments, ..Self::default() }
    }
}
