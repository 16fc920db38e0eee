use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// What the daemon audits on the `scheduler.audit` schedule. It never changes them.
    pub paths: Vec<PathBuf>,
    /// Files of further sources, sinks and sanitisers.
    pub rules: Vec<PathBuf>,
    /// The Docker image in which the audited code's tests run.
    pub image: String,
    /// Folders that those tests can read, each at its own path.
    pub mounts: Vec<PathBuf>,
    /// The interpreter that has pytest and the audited code's dependencies.
    pub python: String,
    /// How long each of ruff, bandit and pytest may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    /// A patch that adds and removes more lines than this for each finding is invasive.
    pub max_changed_lines: usize,
    /// The most files that a model is asked to read in one scan.
    pub max_model_files: usize,
}
