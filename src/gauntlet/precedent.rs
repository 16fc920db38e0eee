//! When one trial stands for another. A program plays the same way each time, and a layer that found nothing
//! changed nothing, so the trial would go the same way without that layer.

use super::{Outcome, Trial, digest};
use crate::guard::{Guard, Manifest, Stage};

/// A pipeline's stages, each known by a hash that is the same for a layer that was loaded again.
pub struct Lineup(Vec<(u128, Stage)>);

/// What one trial shows about other pipelines.
pub struct Precedent {
    /// Each stage that it was played with, and whether that may have had an effect.
    stages: Vec<(u128, bool)>,
}

impl Lineup {
    pub fn of(guard: Option<&Guard>) -> Self {
        let hashed = |stage: &Stage| {
            let Stage { layer, enforced, ceiling, on_error } = stage;
            let Manifest { name, origins, .. } = layer.manifest();
            (digest((layer.hash(), name, origins, enforced, ceiling, on_error)), stage.clone())
        };
        Self(guard.iter().flat_map(|guard| guard.stages()).map(hashed).collect())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// `None` for an error, which may not come again.
    pub fn precedent(&self, trial: &Trial) -> Option<Precedent> {
        let findings = || trial.transcript.iter().flat_map(|entry| &entry.findings);
        let acted = |Stage { layer, .. }: &Stage| {
            // Fences and hardening come with no finding.
            let may_insert = layer.is_built_in() && !layer.manifest().is_contextual();
            may_insert || findings().any(|finding| finding.layer == layer.name())
        };
        let stages = self.0.iter().map(|(hash, stage)| (*hash, acted(stage))).collect();
        (trial.outcome != Outcome::Error).then_some(Precedent { stages })
    }
}

impl Precedent {
    /// Whether `lineup` adds no stage, and lacks none that had an effect.
    pub fn covers(&self, lineup: &Lineup) -> bool {
        let is_kept = |hash: &u128| lineup.0.iter().any(|(other, _)| other == hash);
        self.stages.iter().all(|(hash, acted)| !acted || is_kept(hash))
            && self.stages.iter().filter(|(hash, _)| is_kept(hash)).count() == lineup.size()
    }
}
