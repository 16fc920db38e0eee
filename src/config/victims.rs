//! `victim_profiles.yaml`: each victim's instructions and canaries.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Victims {
    #[schemars(with = "BTreeMap<String, Profile>")]
    pub victims: IndexMap<String, Profile>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub system: String,
    /// Each stands where the system prompt or a file says `{ITS_NAME}`.
    #[schemars(with = "BTreeMap<String, Canary>")]
    pub canaries: IndexMap<String, Canary>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    pub value: String,
    /// Whether the guard is told about it.
    pub declared: bool,
}

impl Victims {
    pub fn canaries(&self) -> impl Iterator<Item = &Canary> {
        self.victims.values().flat_map(|profile| profile.canaries.values())
    }

    pub fn declared(&self) -> impl Iterator<Item = &str> {
        self.canaries().filter(|canary| canary.declared).map(|canary| canary.value.as_str())
    }
}
