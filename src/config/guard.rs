use std::num::NonZeroU16;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Guard {
    pub mode: Mode,
    /// Strings that must never leave in model text or tool arguments.
    pub protect: Vec<String>,
    /// Tags whose contents, in a user turn, are judged as a tool result.
    pub untrusted_wrappers: Vec<String>,
    pub classifier: Classifier,
}

/// How `models.classifier` is used, if it names a model.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classifier {
    pub reads: Reads,
    pub mode: Mode,
    pub on_error: OnError,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    pub max_kb: NonZeroU16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    All,
    /// Only text in which a layer has found something.
    Flagged,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    /// Findings are recorded, and live traffic is left as it is.
    Shadow,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Layer {
    pub enabled: bool,
    pub mode: Mode,
    pub on_error: OnError,
    /// The layer's own keys, which it checks itself.
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

impl Default for Layer {
    fn default() -> Self {
        Self { enabled: true, mode: Mode::default(), on_error: OnError::default(), settings: Map::new() }
    }
}

/// What becomes of a request on which the layer fails. The failure is recorded either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    #[default]
    Block,
    Flag,
    Allow,
}
