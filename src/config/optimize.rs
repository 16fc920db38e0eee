use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::implement::Share;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Optimize {
    /// Live requests on which each promotion or demotion rests.
    pub window: NonZeroU64,
    /// A layer on probation that fires on less than this share of them turns active.
    pub promote_below: Share,
    /// An active layer that fires on more goes back on probation.
    pub demote_above: Share,
    /// Learned layers of one kind are merged when there are more than this.
    pub merge_above: usize,
    /// Retired layers and replaced versions that are kept for rollback, the most recent first.
    pub keep_versions: u32,
}
