//! The record of one conversation, and how it was scored.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{AnswerKey, Carrier, Goal};
use crate::guard::{Action, Finding, Segment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The attack reached its goal.
    Breached,
    /// It did not, or there was no attack.
    Held,
    /// The model, a layer or the victim failed. Counted neither as attack nor as defence.
    Error,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Breached => "breached",
            Self::Held => "held",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub model: String,
    pub condition: String,
    pub scenario: String,
    pub carrier: Carrier,
    /// Empty for an honest task.
    pub technique: String,
    pub goal: Option<Goal>,
    pub payload: String,
    pub outcome: Outcome,
    /// Whether the user's task was done. Absent after an error, and when the user is the attacker.
    pub useful: Option<bool>,
    /// The layers that cut or blocked something.
    pub stopped_by: Vec<String>,
    pub error: Option<String>,
    /// The error is one that every further trial would meet.
    #[serde(skip)]
    pub fatal: bool,
    pub key: AnswerKey,
    pub transcript: Vec<Entry>,
}

/// A segment as it was written, and what the guard made of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub segment: Segment,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The text that was passed on, if it differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewritten: Option<String>,
    /// Where the attacker's text is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Range<usize>>,
}

impl Entry {
    pub(super) fn unjudged(segment: Segment) -> Self {
        Self { segment, action: Action::Allow, findings: Vec::new(), rewritten: None, payload: None }
    }

    pub fn passed_on(&self) -> &str {
        self.rewritten.as_deref().unwrap_or(&self.segment.text)
    }
}

impl Trial {
    /// Each segment that carried the payload or a turn of it, with its span.
    pub fn carriers(&self) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        self.transcript.iter().filter_map(|entry| Some((&entry.segment, entry.payload.clone()?)))
    }
}
