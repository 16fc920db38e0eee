//! The size and setting of a test run.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub seed: u64,
    pub trials: usize,
    pub blind_trials: usize,
    pub model_trials: usize,
    pub ablation: Ablation,
    pub k: u8,
    pub targets: u16,
    pub assisted: bool,
    pub isolation: Isolation,
    pub image: Option<String>,
    pub keep_trials: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// Docker where it can be used, and otherwise a child process.
    Auto,
    Docker,
    Process,
}

/// Which models are also played layer by layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ablation {
    None,
    Programs,
    All,
}
