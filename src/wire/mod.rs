//! One thin adapter per provider format, to and from the conversation model. No I/O happens here.
//!
//! [`Exchange::open`] judges a request. The exchange then judges the reply, whole with
//! [`Exchange::review`] or as it streams with a [`Relay`].

mod chat;
mod exchange;
pub mod json;
mod memory;
mod messages;
mod relay;
mod responses;
mod sse;
mod transcript;

pub use exchange::{Exchange, Opening};
pub use memory::Memory;
pub use messages::omit_thinking;
pub use relay::Relay;
use serde_json::{Value, json};
pub use transcript::Transcript;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    /// The body of an error with this HTTP status.
    pub fn error(self, status: u16, message: &str) -> Value {
        let message = format!("redan: {message}");
        let kind = match (self, status) {
            (_, 401) => "authentication_error",
            (_, 403) => "permission_error",
            (Self::Messages, 404) => "not_found_error",
            (Self::Messages, 413) => "request_too_large",
            (_, 500..) => "api_error",
            _ => "invalid_request_error",
        };
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": null}}),
        }
    }

    /// An event that clients skip, which keeps a quiet stream open.
    pub fn keep_alive(self) -> &'static str {
        match self {
            Self::Messages => "event: ping\ndata: {\"type\": \"ping\"}\n\n",
            _ => ": keep-alive\n\n",
        }
    }
}

/// The unique part of an id for something that Redan writes itself.
fn fresh_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}
