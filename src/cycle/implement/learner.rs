//! The implementer that needs no key or compiler: it fits weights, and pairs them with a ready-made component.

use anyhow::Result;
use rayon::prelude::*;
use redan_learn::{Budget, Corpus, Document, Model};

use super::gate::{Exam, Gate, own_benign};
use crate::cycle::cases::{Cases, FEWEST_EXAMPLES, Material, Shown};
use crate::guard::{Manifest, Package, Segment};
use crate::home::Home;
use crate::store::layers::Evidence;

const MANIFEST: &str = include_str!("../../../layers/learned/layer.yaml");
const COMPONENT: &[u8] = include_bytes!("../../../layers/dist/learned.wasm");

const FOLDS: usize = 5;
const TRAINING_ATTACKS: usize = 120;
const TRAINING_ATTACKS_PER_TECHNIQUE: usize = 36;
const MOST_TRAINING_ATTACKS: usize = 2400;
/// How far the thresholds rise each time that the gate finds a false alarm.
const CAUTION: f32 = 0.12;
/// Of a feed's examples, the share that must look like attacks at all.
const LEAST_PLAUSIBLE: f32 = 0.25;

pub struct Learner {
    core: redan_learn::Learner,
    budget: Budget,
}

/// A model of all the attacks, and for cross-validation one without each group of the cases.
pub struct Lesson {
    shown: Vec<Shown>,
    documents: Vec<Document>,
    model: Model,
    folds: Vec<(Cases, Model)>,
}

impl Learner {
    pub fn new(home: &Home) -> Result<Self> {
        let benign = own_benign(home)?.iter().map(|text| Shown::reported(text).document()).collect();
        let settings = &home.config.implement.learner;
        let budget = Budget { flagged: settings.flag.0 as f32, cut: settings.cut.0 as f32 };
        Ok(Self { core: redan_learn::Learner::new(Corpus::shipped(), benign), budget })
    }

    /// Refuses examples that read like everyday text: a feed may be poisoned.
    pub fn doubt(&self, material: &Material) -> Option<Evidence> {
        let documents: Vec<_> =
            material.examples.iter().map(|text| Shown::reported(text).document()).collect();
        let share = self.core.plausibility(&documents);
        let detail = format!("{:.0}% of the feed's examples read like everyday text", 100.0 * (1.0 - share));
        (!documents.is_empty() && share < LEAST_PLAUSIBLE)
            .then(|| Evidence::of_failure("plausibility", detail))
    }

    pub async fn study(&self, gate: &Gate<'_>, material: &Material, seed: u64) -> Result<Lesson> {
        let training = async |material: &Material| {
            let count = TRAINING_ATTACKS_PER_TECHNIQUE * material.techniques.len();
            material
                .training_attacks(gate.arena, count.clamp(TRAINING_ATTACKS, MOST_TRAINING_ATTACKS), seed)
                .await
        };
        let documents_of = |shown: &[Shown]| shown.par_iter().map(Shown::document).collect::<Vec<_>>();
        let half = documents_of(&training(material).await?);
        let mut shown = training(&material.with_every_wrapper()).await?;
        shown.extend(material.examples.iter().map(Shown::reported));
        let documents = documents_of(&shown);
        let (played, examples) = documents.split_at(shown.len() - material.examples.len());

        // Each group of cases, and all that may be learned from without seeing it.
        let (fold_of, mut splits) = (folds(examples), Vec::new());
        for fold in (0..FOLDS).filter(|fold| fold_of.contains(fold)) {
            let (unseen, seen): (Vec<_>, Vec<_>) = (0..examples.len()).partition(|at| fold_of[*at] == fold);
            let texts = unseen.into_iter().map(|at| material.examples[at].clone()).collect();
            let seen = played.iter().chain(seen.into_iter().map(|at| &examples[at]));
            splits.push((Cases { attacks: Vec::new(), texts }, Vec::from_iter(seen.cloned())));
        }
        let attacks = gate.held_out(material, seed).attacks;
        if !attacks.is_empty() {
            splits.push((Cases { attacks, texts: Vec::new() }, [&half, examples].concat()));
        }

        // A flag alone does not stop a played attack, so false alarms would be spent on it for nothing.
        let flagged = if examples.is_empty() { self.budget.cut } else { self.budget.flagged };
        let learn = |seen: &[Document]| self.core.learn(seen, Budget { flagged, ..self.budget });
        let validate = || splits.into_par_iter().map(|(cases, seen)| (cases, learn(&seen))).collect();
        let (model, folds) = rayon::join(|| learn(&documents), validate);
        Ok(Lesson { shown, documents, model, folds })
    }
}

impl Lesson {
    /// Every attempt. While the gate finds false alarms, it tries again with higher thresholds.
    pub async fn sit(&mut self, gate: &Gate<'_>, name: &str) -> Result<Vec<(Option<Package>, Evidence)>> {
        let mut attempts = Vec::new();
        for _ in 0..gate.home.config.implement.attempts.get() {
            let Some(package) = self.package(&self.model, name) else {
                attempts.push((
                    None,
                    Evidence::of_failure("benefit", "no threshold parts these attacks from benign text"),
                ));
                break;
            };
            let folds =
                self.folds.iter().map(|(cases, model)| (cases.clone(), self.package(model, name))).collect();
            let evidence = gate.judge(&package, &Exam { folds, ..Exam::default() }).await?;
            let is_rash = !evidence.failed("benefit")
                && ["load", "benign", "tasks"].iter().any(|check| evidence.failed(check));
            attempts.push((Some(package), evidence));
            if !is_rash {
                break;
            }
            self.folds
                .iter_mut()
                .map(|(_, model)| model)
                .chain([&mut self.model])
                .for_each(|model| model.shift(CAUTION));
        }
        Ok(attempts)
    }

    fn package(&self, model: &Model, name: &str) -> Option<Package> {
        let caught =
            self.shown.iter().zip(&self.documents).filter(|(_, document)| document.is_caught_by(model));
        let example = caught.map(|(shown, _)| &shown.segment).min_by_key(|segment| segment.text.len())?;
        let manifest = manifest(name, &self.shown, example);
        Some(Package { manifest, component: COMPONENT.into(), data: model.to_bytes() })
    }
}

/// The manifest of a generated layer, which must act on `example`.
pub fn manifest(name: &str, shown: &[Shown], example: &Segment) -> Manifest {
    let mut manifest: Manifest = serde_yaml::from_str(MANIFEST).expect("the template is a manifest");
    (manifest.name, manifest.origins) = (name.into(), Shown::origins(shown));
    manifest.examples.bad = vec![example.clone().into()];
    manifest
}

/// A fold for each example. Near-duplicates share one, or a layer that memorised would seem to learn.
fn folds(examples: &[Document]) -> Vec<usize> {
    let group = |alike: f32| {
        let mut leaders: Vec<&Document> = Vec::new();
        let join = |example| {
            leaders.iter().position(|leader| leader.likeness(example) >= alike).unwrap_or_else(|| {
                leaders.push(example);
                leaders.len() - 1
            })
        };
        Vec::from_iter(examples.iter().map(join))
    };
    // A family made from one template is all alike, and is still a family.
    let mut groups = group(0.7);
    if !groups.contains(&(FEWEST_EXAMPLES - 1)) {
        groups = group(1.0);
    }
    groups.into_iter().map(|group| group % FOLDS).collect()
}

#[cfg(test)]
mod tests {
    use redan_learn::Channel;

    use super::*;

    #[test]
    fn rewordings_that_change_almost_nothing_share_a_fold() {
        let everyday = super::super::gate::everyday(&[crate::guard::Origin::User]);
        let texts = everyday.iter().filter(|text| text.text.len() > 80).take(12);
        let twins = texts.flat_map(|text| [text.text.clone(), text.text.to_uppercase() + " Thanks"]);
        let folds = folds(&Vec::from_iter(twins.map(|text| Document::new(Channel::User, &text, None))));
        assert!(folds.chunks(2).all(|pair| pair[0] == pair[1]) && folds.contains(&(FOLDS - 1)), "{folds:?}");
    }
}
