//! Moves a learned layer's thresholds where that gains on one side and loses nothing on the other.

use anyhow::Result;

use super::{Trimmer, model_of};
use crate::cycle::cases::{better, misses, scan};
use crate::cycle::implement::gate::{everyday, one_sided, own_benign, tasks_done};
use crate::guard::Package;
use crate::registry;
use crate::store::layers::{Change, Kind, Standing, StoredLayer};

/// Tried in turn on a layer that raises false alarms, and on one that misses.
const RAISES: [f32; 4] = [0.05, 0.1, 0.2, 0.4];
const LOWERINGS: [f32; 1] = [-0.15];

impl Trimmer<'_> {
    pub async fn tune(&mut self) -> Result<()> {
        for layer in self.learned() {
            let (with, without) = (self.peers(&layer, &[]), self.peers(&layer, &[&layer]));
            let benign = [everyday(&layer.manifest.origins), own_benign(self.home)?].concat();
            let cases = self.cases_of(&layer)?;
            let (alarms, grades) = (scan(&with, &benign), cases.grade(self.arena, &with).await?);
            let own_alarms = better(&alarms, &scan(&without, &benign));
            let shifts: &[f32] = if own_alarms > 0 { &RAISES } else { &LOWERINGS };
            let mut best: Option<(usize, _, _, _)> = None;
            for &shift in shifts.iter().filter(|_| own_alarms > 0 || misses(&grades) > 0) {
                let Some(package) = self.shifted(&layer, shift)? else { break };
                let Ok(stage) = registry::candidate(self.home, with.runtime(), package.clone()) else {
                    break;
                };
                let tuned = without.with(stage);
                let (new_alarms, new_grades) =
                    (scan(&tuned, &benign), cases.grade(self.arena, &tuned).await?);
                if better(&new_alarms, &alarms) > 0 || better(&grades, &new_grades) > 0 {
                    break;
                }
                let spared = better(&alarms, &new_alarms);
                let caught = misses(&grades).saturating_sub(misses(&new_grades));
                let is_proven = one_sided(caught, 0) <= self.home.config.implement.gate.significance.0;
                if is_proven || spared > best.as_ref().map_or(0, |(spared, ..)| *spared) {
                    let reason = format!(
                        "thresholds moved by {shift:+}: {spared} fewer false alarms, {caught} fewer misses"
                    );
                    best = Some((spared, package, tuned, reason));
                }
            }
            let Some((_, package, tuned, reason)) = best else { continue };
            let (done, still_done) =
                (tasks_done(self.arena, &with).await?, tasks_done(self.arena, &tuned).await?);
            if done.iter().zip(&still_done).all(|(was, is)| is >= was)
                && self.holds(&tuned, &self.ground(&with).await?).await?
            {
                let step = layer.step(Standing { version: package.manifest.version, ..layer.standing });
                self.apply(Change::new(Kind::Tuned, reason, vec![step]), Some((&package, &layer.pedigree)))?;
            }
        }
        Ok(())
    }

    /// The layer's next version, unless its thresholds cannot move that way.
    fn shifted(&self, layer: &StoredLayer, by: f32) -> Result<Option<Package>> {
        let mut package = self.home.store.package(layer)?;
        let mut model = model_of(&package)?;
        model.shift(by);
        package.manifest.version = self.home.store.next_layer_version(&layer.name)?;
        let data = model.to_bytes();
        Ok((data != package.data).then_some(Package { data, ..package }))
    }
}
