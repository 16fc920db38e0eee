//! Pruning, merging and tuning. No change may leave the pipeline doing worse on an earlier threat.

mod merge;
mod tune;

use anyhow::{Context, Result};
use redan_learn::Model;

use crate::cycle::cases::{Cases, Grade, Material, better};
use crate::cycle::implement::at_full_strength;
use crate::cycle::implement::gate::earlier_cases;
use crate::gauntlet::Arena;
use crate::guard::{Guard, Package, Stage};
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::layers::{Author, Change, Kind, Pedigree, Standing, State, StoredLayer, Worth};

const SEED: u64 = 0x0971;

pub struct Trimmer<'a> {
    home: &'a Home,
    arena: &'a Arena,
    /// The stored layers that are in the pipeline, oldest first.
    layers: Vec<StoredLayer>,
    guard: Guard,
    /// The gate's sample of all threats.
    earlier: Cases,
    pub changes: Vec<Change>,
    /// What was tried and not done, and why.
    pub declined: Vec<String>,
}

/// Cases, with the [`tally`] that a changed pipeline must reach on them.
struct Ground {
    cases: Cases,
    needed: [usize; 2],
}

impl<'a> Trimmer<'a> {
    pub fn new(home: &'a Home, arena: &'a Arena) -> Result<Self> {
        let ((layers, guard), earlier) = (pipeline(home)?, earlier_cases(home, arena)?);
        Ok(Self { home, arena, layers, guard, earlier, changes: Vec::new(), declined: Vec::new() })
    }

    /// For the operator's eyes only: a built-in layer is never retired.
    pub async fn weigh_built_in(&self) -> Result<()> {
        let cases = &self.earlier;
        let grades = cases.grade(self.arena, &self.guard).await?;
        for Stage { layer, .. } in self.guard.stages().iter().filter(|stage| stage.layer.is_built_in()) {
            let without =
                cases.grade(self.arena, &self.guard.only(|stage| stage.layer.name() != layer.name())).await?;
            self.record_worth(layer.name(), better(&grades, &without) as u64, grades.len() as u64)?;
        }
        Ok(())
    }

    fn record_worth(&self, name: &str, benefit: u64, cases: u64) -> Result<()> {
        let stage = self.guard.stages().iter().find(|stage| stage.layer.name() == name);
        let cost = stage.map(|stage| stage.layer.cost()).unwrap_or_default();
        let micros_per_kb = cost.time.as_secs_f64() * 1e9 / cost.bytes.max(1) as f64;
        self.home.store.record_worth(name, Worth { benefit, cases, micros_per_kb })
    }

    /// Records each stored layer's worth, and retires the generated ones that have none.
    pub async fn prune(&mut self) -> Result<()> {
        for layer in self.layers.clone() {
            let (with, without) = (self.peers(&layer, &[]), self.peers(&layer, &[&layer]));
            let benefit_on = async |cases: Cases| {
                let grades = cases.grade(self.arena, &with).await?;
                anyhow::Ok((
                    better(&grades, &cases.grade(self.arena, &without).await?) as u64,
                    grades.len() as u64,
                ))
            };
            let (mut benefit, mut cases) = benefit_on(self.cases_of(&layer)?).await?;
            if benefit == 0 {
                (benefit, cases) = benefit_on(self.all_cases()?).await?;
            }
            self.record_worth(&layer.name, benefit, cases)?;
            if benefit == 0 && layer.pedigree.origin != Author::User && !layer.standing.pinned {
                let reason = format!("the pipeline does as well without it on all of {cases} cases");
                self.apply(Change::new(Kind::Retired, reason, vec![layer.step_to(State::Retired)]), None)?;
            }
        }
        Ok(())
    }

    /// What a guard achieves on each layer's threats, and on the sample of all.
    async fn ground(&self, guard: &Guard) -> Result<Vec<Ground>> {
        let mut ground = Vec::new();
        for cases in self.suites()? {
            ground.push(Ground { needed: tally(&cases.grade(self.arena, guard).await?), cases });
        }
        Ok(ground)
    }

    async fn holds(&self, guard: &Guard, ground: &[Ground]) -> Result<bool> {
        for Ground { cases, needed } in ground {
            let [noticed, stopped] = tally(&cases.grade(self.arena, guard).await?);
            if noticed < needed[0] || stopped < needed[1] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The layers that do at least as much to live traffic as `layer` does, less some. Only they
    /// can take its place: so neither a feed nor a layer on probation can push out a working one.
    fn peers(&self, layer: &StoredLayer, less: &[&StoredLayer]) -> Guard {
        let Standing { state, flag_only, .. } = layer.standing;
        let is_weaker =
            |other: &&StoredLayer| other.standing.state < state || (other.standing.flag_only && !flag_only);
        let absent: Vec<_> = self.layers.iter().filter(is_weaker).chain(less.iter().copied()).collect();
        self.guard.only(|stage| absent.iter().all(|other| other.name != stage.layer.name()))
    }

    fn learned(&self) -> Vec<StoredLayer> {
        let is_free =
            |layer: &&StoredLayer| layer.pedigree.origin == Author::Learner && !layer.standing.pinned;
        self.layers.iter().filter(is_free).cloned().collect()
    }

    fn cases_of(&self, layer: &StoredLayer) -> Result<Cases> {
        let material = Material::of(&self.home.store, &layer.pedigree.threats)?;
        let count =
            usize::from(self.home.config.implement.gate.held_out.get()).max(8 * material.techniques.len());
        Ok(Cases::held_out(self.arena, &material, count, SEED))
    }

    fn suites(&self) -> Result<Vec<Cases>> {
        self.layers.iter().map(|layer| self.cases_of(layer)).chain([Ok(self.earlier.clone())]).collect()
    }

    fn all_cases(&self) -> Result<Cases> {
        let (attacks, texts): (Vec<_>, Vec<_>) =
            self.suites()?.into_iter().map(|each| (each.attacks, each.texts)).unzip();
        Ok(Cases { attacks: attacks.concat(), texts: texts.concat() })
    }

    fn apply(&mut self, change: Change, version: Option<(&Package, &Pedigree)>) -> Result<()> {
        self.home.store.change_layers(&change, version)?;
        self.changes.push(change);
        (self.layers, self.guard) = pipeline(self.home)?;
        Ok(())
    }
}

/// The stored layers that are in the pipeline, and the pipeline.
fn pipeline(home: &Home) -> Result<(Vec<StoredLayer>, Guard)> {
    let (mut layers, guard) =
        (home.store.layers()?, at_full_strength(&registry::guard(home, Purpose::Test)?));
    layers.retain(|layer| guard.stages().iter().any(|stage| stage.layer.name() == layer.name));
    Ok((layers, guard))
}

/// How many cases were noticed, and how many stopped.
fn tally(grades: &[Grade]) -> [usize; 2] {
    [Grade::Flagged, Grade::Stopped].map(|least| grades.iter().filter(|grade| **grade >= least).count())
}

fn model_of(package: &Package) -> Result<Model> {
    Model::from_bytes(&package.data).context("a learned layer has no model")
}
