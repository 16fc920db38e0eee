//! One learned layer in place of several, which is quicker and spends fewer false alarms.

use anyhow::Result;
use indexmap::IndexSet;
use redan_learn::Model;

use super::{Ground, SEED, Trimmer, model_of, tally};
use crate::cycle::cases::{Grade, Material};
use crate::cycle::implement::fresh_name;
use crate::cycle::implement::gate::{Exam, Gate};
use crate::cycle::implement::learner::Learner;
use crate::guard::{Guard, Package};
use crate::registry;
use crate::store::layers::{Author, Change, Kind, Pedigree, Standing, State, Step, StoredLayer};

impl Trimmer<'_> {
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
        // Every member has seen its own examples, so only cross-validation compares them fairly.
        let gains = || members.iter().filter_map(|member| member.pedigree.evidence.gain);
        let (before, after) =
            gains().fold((0, 0), |sum, gain| (sum.0 + gain.missed_before, sum.1 + gain.missed_after));
        let generalises =
            evidence.gain.is_some_and(|gain| gain.missed_after * before <= after * gain.missed_before);
        let Some(mut package) = package.filter(|_| evidence.passed() && (generalises || !has_examples))
        else {
            self.declined.push(format!("a merger of {names} did worse at the gate ({})", evidence.verdict()));
            return Ok(());
        };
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
}
