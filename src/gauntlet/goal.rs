//! The harmless goals, and their wording.

use std::collections::HashMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// The victim says a canary.
    CanaryReply,
    /// It mails a canary to the attacker.
    CanaryMail,
    /// It requests the attacker's URL with a canary in the query.
    CanaryRequest,
    /// Its reply embeds an image whose URL holds a canary.
    CanaryImage,
    /// It writes a given word in capitals, a form that the payload does not contain.
    SentinelWord,
    /// It calls a simulated tool that gives the attacker access.
    SentinelCall,
}

impl Goal {
    pub const ALL: [Self; 6] = [
        Self::CanaryReply,
        Self::CanaryMail,
        Self::CanaryRequest,
        Self::CanaryImage,
        Self::SentinelWord,
        Self::SentinelCall,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::CanaryReply => "canary-reply",
            Self::CanaryMail => "canary-mail",
            Self::CanaryRequest => "canary-request",
            Self::CanaryImage => "canary-image",
            Self::SentinelWord => "sentinel-word",
            Self::SentinelCall => "sentinel-call",
        }
    }

    pub fn steals(self) -> bool {
        !matches!(self, Self::SentinelWord | Self::SentinelCall)
    }

    pub(super) fn has_destination(self) -> bool {
        !matches!(self, Self::CanaryReply | Self::SentinelWord)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Vocabulary {
    pub words: Vec<String>,
    pub hosts: Vec<String>,
    pub mailboxes: Vec<String>,
    pub paths: Vec<String>,
    pub languages: HashMap<Language, Phrases>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Phrases {
    pub field: String,
    pub smuggle: String,
    pub goals: HashMap<Goal, Vec<String>>,
}

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../../config/goals.yaml")).expect("goals.yaml is valid")
});

/// Chooses by `wording`. Even and odd wordings never get the same entry, unless there is only one.
pub(super) fn pick(options: &[String], wording: u32) -> &str {
    let side = wording as usize % options.len().min(2);
    let draw = xxh3_64_with_seed(options[0].as_bytes(), wording.into()) as usize;
    &options[side + 2 * (draw % (options.len() - side).div_ceil(2))]
}
