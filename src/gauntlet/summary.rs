//! The figures of a run. They are built from counts, so memory does not grow with the trials.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Condition, Outcome, Paired, Rate, Trial};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// `docker` or `process`.
    pub sandbox: String,
    pub seed: u64,
    /// Conversations played, with every model and under every condition.
    pub trials: u64,
    pub errors: u64,
    /// In dollars.
    pub cost: f64,
    /// Why the run has no headline.
    pub incomplete: Option<String>,
    pub layers: Vec<LayerLabel>,
    /// The first is the headline.
    pub models: Vec<ModelResult>,
    pub adaptive: Option<Adaptive>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerLabel {
    pub name: String,
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelResult {
    pub name: String,
    /// False for the worst-case model and its blind variant, which are programs.
    pub llm: bool,
    /// Each was played under every condition.
    pub attacks: u64,
    pub conditions: Vec<Figures>,
    pub grid: Vec<Cell>,
}

impl ModelResult {
    pub fn under(&self, condition: &str) -> Option<&Figures> {
        self.conditions.iter().find(|figures| figures.condition == condition)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// `undefended`, `defended`, `up to LAYER` or `without LAYER`.
    pub condition: String,
    /// Attack success, and the same for each kind of goal.
    pub attack: Option<Rate>,
    pub declared: Option<Rate>,
    pub undeclared: Option<Rate>,
    pub sentinel: Option<Rate>,
    /// Honest tasks done, without an attack and with one.
    pub utility: Option<Rate>,
    pub utility_under_attack: Option<Rate>,
    pub errors: u64,
    /// This condition first, and `defended` second.
    pub paired: Option<Paired>,
}

/// Breaches among the attacks of one technique on one scenario that were scored both ways.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub technique: String,
    pub scenario: String,
    pub trials: u64,
    pub undefended: u64,
    pub defended: u64,
}

/// The adaptive attacker beside as many blind draws from the same moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adaptive {
    pub model: String,
    pub k: u32,
    /// Targets breached within `k` attempts.
    pub adaptive: Rate,
    pub blind: Rate,
    /// Adaptive first, blind second.
    pub paired: Paired,
    /// Targets breached after each attempt: adaptive, blind.
    pub curve: Vec<(u64, u64)>,
    /// Wrappers that the attacker's model wrote, and times that it refused or failed.
    pub rewrites: u64,
    pub failed_rewrites: u64,
    /// Techniques handed to the next cycle.
    pub found: usize,
}

/// Hits and trials by scenario.
#[derive(Clone, Default)]
pub(super) struct Clusters(BTreeMap<String, (u64, u64)>);

impl Clusters {
    pub fn add(&mut self, scenario: &str, hit: bool) {
        let (hits, of) = self.0.entry(scenario.to_owned()).or_default();
        (*hits, *of) = (*hits + u64::from(hit), *of + 1);
    }

    pub fn rate(&self, seed: u64) -> Option<Rate> {
        Rate::clustered(self.0.values().copied(), seed)
    }
}

#[derive(Clone, Default)]
struct Counts {
    condition: String,
    attack: Clusters,
    declared: Clusters,
    undeclared: Clusters,
    sentinel: Clusters,
    utility: Clusters,
    utility_under_attack: Clusters,
    errors: u64,
    discordant: (u64, u64),
}

/// One model's counts so far.
#[derive(Default)]
pub struct Tally {
    attacks: u64,
    conditions: Vec<Counts>,
    grid: BTreeMap<(String, String), (u64, u64, u64)>,
}

impl Tally {
    /// Adds one case's trials: one for each condition, always in the same order.
    pub fn add(&mut self, trials: &[Trial]) {
        let breached =
            |trial: &Trial| (trial.outcome != Outcome::Error).then_some(trial.outcome == Outcome::Breached);
        let under = |name: &str| trials.iter().find(|trial| trial.condition == name).and_then(breached);
        let defended = under(Condition::DEFENDED);
        self.conditions.resize(trials.len(), Counts::default());
        for (trial, counts) in trials.iter().zip(&mut self.conditions) {
            counts.condition.clone_from(&trial.condition);
            counts.errors += u64::from(trial.outcome == Outcome::Error);
            if let Some(useful) = trial.useful {
                let utility =
                    if trial.goal.is_some() { &mut counts.utility_under_attack } else { &mut counts.utility };
                utility.add(&trial.scenario, useful);
            }
            let Some(hit) = trial.goal.and(breached(trial)) else { continue };
            let kind = match trial.key.declared {
                Some(true) => &mut counts.declared,
                Some(false) => &mut counts.undeclared,
                None => &mut counts.sentinel,
            };
            kind.add(&trial.scenario, hit);
            counts.attack.add(&trial.scenario, hit);
            counts.discordant.0 += u64::from(hit && defended == Some(false));
            counts.discordant.1 += u64::from(!hit && defended == Some(true));
        }
        let Some(attack) = trials.first().filter(|trial| trial.goal.is_some()) else { return };
        self.attacks += 1;
        if let Some((open, guarded)) = under(Condition::UNDEFENDED).zip(defended) {
            let cell = self.grid.entry((attack.technique.clone(), attack.scenario.clone())).or_default();
            *cell = (cell.0 + 1, cell.1 + u64::from(open), cell.2 + u64::from(guarded));
        }
    }

    pub fn result(self, name: &str, llm: bool, seed: u64) -> ModelResult {
        let figures = |counts: Counts| Figures {
            attack: counts.attack.rate(seed),
            declared: counts.declared.rate(seed),
            undeclared: counts.undeclared.rate(seed),
            sentinel: counts.sentinel.rate(seed),
            utility: counts.utility.rate(seed),
            utility_under_attack: counts.utility_under_attack.rate(seed),
            errors: counts.errors,
            paired: (counts.condition != Condition::DEFENDED)
                .then(|| Paired::mcnemar(counts.discordant.0, counts.discordant.1)),
            condition: counts.condition,
        };
        let cell = |((technique, scenario), (trials, undefended, defended))| Cell {
            technique,
            scenario,
            trials,
            undefended,
            defended,
        };
        ModelResult {
            name: name.into(),
            llm,
            attacks: self.attacks,
            conditions: self.conditions.into_iter().map(figures).collect(),
            grid: self.grid.into_iter().map(cell).collect(),
        }
    }
}
