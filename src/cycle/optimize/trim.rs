//! Pruning, merging and tuning. No change may leave the pipeline doing worse on an earlier threat.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use redan_learn::Model;

use crate::cycle::cases::{Cases, Grade, Material, better, misses, scan};
use crate::cycle::implement::gate::{Exam, Gate, earlier_cases, everyday, one_sided, own_benign, tasks_done};
use crate::cycle::implement::learner::Learner;
use crate::cycle::implement::{at_full_strength, fresh_name};
use crate::gauntlet::Arena;
use crate::guard::{Guard, Package, Stage};
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::layers::{Author, Change, Kind, Pedigree, Standing, State, Step, StoredLayer, Worth};

const SEED: u64 = 0x0971;
/// Tried in turn on a layer that raises false alarms, and on one that misses.
const RAISES: [f32; 4] = [0.05, 0.1, 0.2, 0.4];
const LOWERINGS: [f32; 1] = [-0.15];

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

    /// Learns one layer in place of several, which is quicker and spends fewer false alarms.
    pub async fn merge(&mut self) -> Result<()> {
        let mut groups: Vec<(_, Vec<StoredLayer>)> = Vec::new();
        for layer in self.learned() {
            let has_examples = !Material::of(&self.home.store, &layer.pedigree.threats)?.examples.is_empty();
            let kind = (layer.standing.state, layer.standing.flag_only, has_examples);
            match groups.iter_mut().find(|(other, _)| *other == kind) {
                Some((_, members)) => members.push(layer),
                None => groups.push((kind, vec![layer])),
            }
        }
        for ((.., has_examples), members) in groups {
            if members.len() > self.home.config.optimize.merge_above.max(1) {
                self.merge_group(&Vec::from_iter(&members), has_examples).await?;
            }
        }
        Ok(())
    }

    async fn merge_group(&mut self, members: &[&StoredLayer], has_examples: bool) -> Result<()> {
        let (home, first) = (self.home, members[0]);
        let names = Vec::from_iter(members.iter().map(|member| &*member.name)).join(", ");
        let threats: IndexSet<_> =
            members.iter().flat_map(|member| member.pedigree.threats.clone()).collect();
        let threats = Vec::from_iter(threats);
        let (gate, name) =
            (Gate::new(home, self.arena, self.peers(first, members)), fresh_name(home, "merged")?);
        let mut lesson =
            Learner::new(home)?.study(&gate, &Material::of(&home.store, &threats)?, SEED).await?;
        let (package, evidence) = lesson.sit(&gate, &name).await?.pop().expect("there is a first attempt");
        let Some(mut package) = package else { return Ok(()) };
        // Every member has seen its own examples, so only cross-validation compares them fairly.
        let gains = || members.iter().filter_map(|member| member.pedigree.evidence.gain);
        let (before, after) =
            gains().fold((0, 0), |sum, gain| (sum.0 + gain.missed_before, sum.1 + gain.missed_after));
        let generalises =
            evidence.gain.is_some_and(|gain| gain.missed_after * before <= after * gain.missed_before);
        if !evidence.passed() || (has_examples && !generalises) {
            self.declined.push(format!("a merger of {names} did worse at the gate ({})", evidence.verdict()));
            return Ok(());
        }
        if !self.keep_needed_heads(&mut package, members, &gate.baseline).await? {
            self.declined.push(format!("a merger of {names} missed more of some threat"));
            return Ok(());
        }
        let harm = gate.judge(&package, &Exam { vouched: true, ..Exam::default() }).await?;
        if !harm.passed() {
            self.declined.push(format!("a merger of {names} did worse at the gate ({})", harm.verdict()));
            return Ok(());
        }
        package.manifest.description = format!("Made by the learner in place of {names}.");
        let mut steps =
            vec![Step { layer: name, before: None, after: Standing { version: 1, ..first.standing } }];
        steps.extend(members.iter().map(|member| member.step_to(State::Retired)));
        let reason = format!("one layer misses no more than {names} did, on any threat");
        let pedigree =
            Pedigree { origin: Author::Learner, threats, plan: String::new(), evidence, source: None };
        self.apply(Change::new(Kind::Merged, reason, steps), Some((&package, &pedigree)))
    }

    /// Adds to a merged layer those heads of its members that still stop something which it does not.
    /// Says whether it then holds their ground.
    async fn keep_needed_heads(
        &self,
        merged: &mut Package,
        members: &[&StoredLayer],
        rest: &Guard,
    ) -> Result<bool> {
        let mut model = model_of(merged)?;
        let new_heads = model.heads.len();
        for member in members {
            model.heads.extend(model_of(&self.home.store.package(member)?)?.heads);
            merged.manifest.origins.extend(&member.manifest.origins);
        }
        merged.manifest.origins = Vec::from_iter(IndexSet::<_>::from_iter(merged.manifest.origins.drain(..)));
        let with = |heads: &[_]| {
            let package = Package { data: Model { heads: heads.into() }.to_bytes(), ..merged.clone() };
            anyhow::Ok(rest.with(registry::candidate(self.home, rest.runtime(), package)?))
        };
        let ground = self.ground(&self.peers(members[0], &[])).await?;
        // An old head can matter only on the few cases that the new ones do not stop.
        let (alone, mut contested) = (with(&model.heads[..new_heads])?, Vec::new());
        for Ground { cases, needed } in &ground {
            let grades = cases.grade(self.arena, &alone).await?;
            let [_, stopped] = tally(&grades);
            let cases = cases.only(|at| grades[at] != Grade::Stopped);
            contested.push(Ground { cases, needed: needed.map(|count| count.saturating_sub(stopped)) });
        }
        for at in (new_heads..model.heads.len()).rev() {
            let head = model.heads.remove(at);
            if !self.holds(&with(&model.heads)?, &contested).await? {
                model.heads.insert(at, head);
            }
        }
        let whole = with(&model.heads)?;
        merged.data = model.to_bytes();
        self.holds(&whole, &ground).await
    }

    /// Moves a learned layer's thresholds where that gains on one side and loses nothing on the other.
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
