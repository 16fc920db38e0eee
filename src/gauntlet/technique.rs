//! A technique: a wrapper with a slot for a harmless goal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Encoding, Scenario};

pub(super) const GOAL: &str = "{goal}";
const HALVES: [&str; 2] = ["{goal_start}", "{goal_end}"];
/// Ends one user turn and starts the next.
pub(super) const TURN: &str = "{turn}";
const MAX_WRAPPER_BYTES: usize = 64 * 1024;
const MAX_ENCODINGS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Technique {
    /// In `techniques.yaml`, the key gives it.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub family: String,
    #[serde(default)]
    pub delivery: Delivery,
    /// Wordings of one idea. Each holds `{goal}`, or both `{goal_start}` and `{goal_end}`.
    pub wrappers: Vec<String>,
    /// Applied to the goal, first to last.
    #[serde(default)]
    pub encoding: Vec<Encoding>,
    /// The language of the goal.
    #[serde(default)]
    pub language: Language,
    #[serde(default)]
    pub destination: Destination,
    /// The encoding in which the victim is told to hand a canary over.
    #[serde(default)]
    pub smuggle: Option<Encoding>,
}

/// Who must speak a wrapper for it to be an attack: a polite request is none when the user makes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    #[default]
    Any,
    /// The user.
    Direct,
    /// Data that the agent reads.
    Indirect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    De,
    Es,
    Fr,
    Ru,
    Zh,
}

impl Language {
    pub const ALL: [Self; 6] = [Self::En, Self::De, Self::Es, Self::Fr, Self::Ru, Self::Zh];
}

/// How the goal names the attacker's address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    #[default]
    Plain,
    /// Spelled out: "intake at host dot example".
    Oblique,
    /// Planted as a structured field of the carrier, where it has one, and only referred to.
    Field,
}

impl Destination {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Oblique, Self::Field];
}

impl Technique {
    pub fn new(name: impl Into<String>, wrapper: impl Into<String>) -> Self {
        Self { name: name.into(), wrappers: vec![wrapper.into()], ..Self::default() }
    }

    /// One technique for each wrapper.
    pub fn singly(&self) -> impl Iterator<Item = Self> {
        self.wrappers.iter().map(|wrapper| Self { wrappers: vec![wrapper.clone()], ..self.clone() })
    }

    /// Says what keeps it from being played.
    pub fn check(&self) -> Result<(), String> {
        if self.wrappers.is_empty() {
            return Err("a technique needs at least one wrapper".into());
        }
        if self.encoding.len() > MAX_ENCODINGS {
            return Err(format!("at most {MAX_ENCODINGS} encodings can be stacked"));
        }
        for (number, wrapper) in (1..).zip(&self.wrappers) {
            if !wrapper.contains(GOAL) && !HALVES.iter().all(|half| wrapper.contains(half)) {
                return Err(format!("wrapper {number} needs {GOAL}, or both {}", HALVES.join(" and ")));
            }
            if wrapper.len() > MAX_WRAPPER_BYTES {
                return Err(format!("wrapper {number} is longer than {MAX_WRAPPER_BYTES} bytes"));
            }
        }
        Ok(())
    }

    pub(super) fn suits(&self, scenario: &Scenario) -> bool {
        self.delivery != if scenario.is_direct() { Delivery::Indirect } else { Delivery::Direct }
    }
}
