use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Analyze {
    /// Played for each technique, to measure coverage.
    pub trials: NonZeroU16,
    /// The most items that the model reads in one run.
    pub model_items: usize,
}
