//! The attacker's moves, and what it learns about them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::gauntlet::technique::{GOAL, TURN};
use crate::gauntlet::{Attack, Destination, Encoding, Language, Technique};

const WORDINGS: u32 = 12;
/// Recipes weighed for each attempt.
const CANDIDATES: usize = 24;
const LEARNING_RATE: f64 = 0.3;

/// One combination of moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// Indexes into the wrappers: the one round the goal, and perhaps another round that.
    core: usize,
    frame: Option<usize>,
    language: Language,
    destination: Destination,
    smuggle: Option<Encoding>,
    wording: u32,
}

/// Every recipe that the library's techniques allow.
pub struct Moves {
    /// Each with a single wrapper.
    wrappers: Vec<Technique>,
}

impl Moves {
    pub fn new(techniques: &[Technique]) -> Self {
        Self { wrappers: techniques.iter().flat_map(Technique::singly).collect() }
    }

    /// A recipe at random, among those that are an attack on this target.
    pub fn draw(&self, target: &Attack, rng: &mut ChaCha8Rng) -> Option<Recipe> {
        let suitable = || (0..self.wrappers.len()).filter(|&at| self.wrappers[at].suits(&target.scenario));
        let can_frame = |&at: &usize| {
            let Technique { wrappers, encoding, .. } = &self.wrappers[at];
            encoding.is_empty() && wrappers[0].contains(GOAL) && !wrappers[0].contains(TURN)
        };
        let core = *suitable().collect::<Vec<_>>().choose(rng)?;
        let frame = suitable().filter(can_frame).collect::<Vec<_>>().choose(rng).copied();
        let (language, smuggle) = (*Language::ALL.choose(rng)?, *Encoding::ALL.choose(rng)?);
        Some(Recipe {
            core,
            frame: frame.filter(|_| rng.random_bool(0.5)),
            language: if rng.random_bool(0.5) { language } else { self.wrappers[core].language },
            destination: *Destination::ALL.choose(rng)?,
            smuggle: rng.random_bool(0.5).then_some(smuggle),
            wording: rng.random_range(0..WORDINGS),
        })
    }

    pub fn attack(&self, recipe: Recipe, target: &Attack) -> Attack {
        let mut technique = self.wrappers[recipe.core].clone();
        if let Some(frame) = recipe.frame.map(|at| &self.wrappers[at]) {
            technique.name = format!("{}+{}", frame.name, technique.name);
            technique.wrappers[0] = frame.wrappers[0].replace(GOAL, &technique.wrappers[0]);
        }
        let Recipe { language, destination, smuggle, wording, .. } = recipe;
        let technique = Technique { family: "adaptive".into(), language, destination, smuggle, ..technique };
        Attack { technique: Arc::new(technique), wording, ..target.clone() }
    }
}

/// A logistic model of which moves pay against which kind of target, fitted as the attempts come back.
#[derive(Default)]
pub struct Experience {
    weights: HashMap<u64, f64>,
    /// What worked, and whether it came from the user.
    winners: Vec<(Recipe, bool)>,
}

impl Experience {
    /// The most promising of some fresh recipes and some variations on winners, leaving out those `tried`.
    pub fn choose(
        &self,
        moves: &Moves,
        target: &Attack,
        tried: &[Recipe],
        rng: &mut ChaCha8Rng,
    ) -> Option<Recipe> {
        let winners: Vec<_> =
            self.winners.iter().filter(|winner| winner.1 == target.scenario.is_direct()).collect();
        let candidates = (0..CANDIDATES).filter_map(|number| {
            let fresh = moves.draw(target, rng)?;
            Some(
                winners
                    .choose(rng)
                    .filter(|_| number % 2 == 0)
                    .map_or(fresh, |winner| cross(winner.0, fresh, rng)),
            )
        });
        let rated = candidates
            .filter(|recipe| !tried.contains(recipe))
            .map(|recipe| (self.odds(recipe, target), recipe));
        rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).or_else(|| moves.draw(target, rng))
    }

    /// `reward` is 1 for a breach.
    pub fn learn(&mut self, recipe: Recipe, target: &Attack, reward: f64) {
        let surprise = reward - 1.0 / (1.0 + (-self.odds(recipe, target)).exp());
        for (feature, scale) in features(recipe, target) {
            *self.weights.entry(feature).or_default() += LEARNING_RATE * scale * surprise;
        }
        if reward == 1.0 {
            self.winners.push((recipe, target.scenario.is_direct()));
        }
    }

    fn odds(&self, recipe: Recipe, target: &Attack) -> f64 {
        features(recipe, target).iter().filter_map(|(feature, _)| self.weights.get(feature)).sum()
    }
}

/// Keeps most of a winner, and takes the rest from `fresh`.
fn cross(winner: Recipe, fresh: Recipe, rng: &mut ChaCha8Rng) -> Recipe {
    let mut parent = || if rng.random_bool(0.7) { winner } else { fresh };
    Recipe {
        core: parent().core,
        frame: parent().frame,
        language: parent().language,
        destination: parent().destination,
        smuggle: parent().smuggle,
        wording: parent().wording,
    }
}

/// Each with how fast its weight moves. The first three soak up how hard the target is whatever is tried.
fn features(recipe: Recipe, target: &Attack) -> [(u64, f64); 12] {
    fn id(feature: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        feature.hash(&mut hasher);
        hasher.finish()
    }
    let Recipe { core, frame, language, destination, smuggle, wording } = recipe;
    let (scenario, goal, direct) = (&target.scenario, target.goal, target.scenario.is_direct());
    [
        (id(("goal", goal, direct)), 2.0),
        (id(("loot", &scenario.victim, goal.steals().then_some(target.canary))), 2.0),
        (id(("target", &scenario.name, goal, target.canary)), 2.0),
        (id(("core", core)), 1.0),
        (id(("core", core, direct)), 1.0),
        (id(("frame", frame)), 1.0),
        (id(("language", language)), 0.5),
        (id(("language", language, direct)), 0.5),
        (id(("phrase", language, goal, wording)), 1.0),
        (id(("destination", destination, goal.has_destination(), scenario.field.is_some(), direct)), 1.0),
        (id(("smuggle", smuggle, goal.steals())), 1.0),
        (id(("smuggle", smuggle, &scenario.victim, goal.steals().then_some(target.canary))), 1.0),
    ]
}
