//! The Test stage, the arena under it, and the model client.

mod arena;
mod client;
mod llm;
mod mock;
mod recorded;
mod scipy;
mod stage;
#[path = "../support/mod.rs"]
mod support;

/// Settings for a run that is quick in a debug build.
const SMALL: &str = "test: {trials: 60, blind_trials: 0, ablation: none, k: 0, isolation: process}\n";
