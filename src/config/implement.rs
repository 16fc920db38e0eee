use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::models::{BaseUrl, Dollars};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Implement {
    /// Tried in order until one passes the gate.
    pub implementers: Vec<Implementer>,
    /// Worked on in one run.
    pub max_threats: usize,
    /// For each implementer and threat.
    pub attempts: NonZeroU8,
    pub gate: Gate,
    pub learner: Learner,
    /// The folder of a Rust toolchain that has the wasm32-unknown-unknown target.
    pub toolchain: Option<PathBuf>,
    pub coder: Coder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Implementer {
    Learner,
    Coder,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// Attacks played that the implementer never saw.
    pub held_out: NonZeroU16,
    /// Of the paired test, one-sided.
    pub significance: Share,
    /// Of the misses, how many a layer must catch.
    pub min_gain: Share,
    /// Of benign texts, on how many it may newly act.
    pub max_false_alarms: Share,
    /// WASM fuel and host work.
    pub max_work_per_byte: u32,
}

/// Shares of benign text, from sources that it did not learn from, on which a learned layer may act.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Learner {
    pub flag: Share,
    pub cut: Share,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coder {
    /// The Claude Code CLI.
    pub command: PathBuf,
    pub model: Option<String>,
    /// Of the Messages API, if not Anthropic's own.
    pub url: Option<BaseUrl>,
    /// The environment variable that holds the key.
    pub key_env: String,
    /// For one run.
    pub max_cost: Dollars,
    /// In one attempt.
    pub max_turns: NonZeroU16,
    /// Of one attempt.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
}

/// From 0 to 1.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&share)
            .then_some(Self(share))
            .ok_or("a share is from 0 to 1, such as 0.05 for 5%")
    }
}
