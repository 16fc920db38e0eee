//! The scenarios and techniques of a home, and the attacks that they make together.

use std::sync::Arc;

use indexmap::IndexMap;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

use super::victim::World;
use super::{Attack, Case, Destination, Goal, Scenario, Split, Technique};
use crate::config::victims::{Profile, Victims};
use crate::config::{self, File, yaml};
use crate::home::Home;
use crate::input::BadInput;

/// With fewer letters and digits, a canary could turn up by chance.
const SHORTEST_CANARY: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenarios {
    scenarios: IndexMap<String, Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Techniques {
    techniques: IndexMap<String, Technique>,
}

#[derive(Clone)]
pub struct Library {
    pub scenarios: Vec<Arc<Scenario>>,
    pub techniques: Vec<Technique>,
    victims: Victims,
}

impl Library {
    pub const SCENARIOS: File =
        File { name: "scenarios.yaml", defaults: include_str!("../../config/scenarios.yaml") };
    pub const TECHNIQUES: File =
        File { name: "techniques.yaml", defaults: include_str!("../../config/techniques.yaml") };

    /// The built-in ones, overlaid by the home's files.
    pub fn load(home: &Home) -> Result<Self, BadInput> {
        let folder = home.config_folder();
        let fault = |file: &File, key: String, message| yaml::fault(&folder.join(file.name), &key, message);
        let mut library =
            Self { scenarios: Vec::new(), techniques: Vec::new(), victims: home.victims.clone() };
        for (name, profile) in &home.victims.victims {
            check_profile(name, profile).map_err(|(key, message)| fault(&config::VICTIMS, key, message))?;
        }
        for (name, scenario) in Self::SCENARIOS.load::<Scenarios>(&folder)?.scenarios {
            scenario.check().map_err(|(key, message)| {
                fault(&Self::SCENARIOS, format!("scenarios.{name}.{key}"), message)
            })?;
            library.scenarios.push(Arc::new(Scenario { name, ..scenario }));
        }
        for (name, technique) in Self::TECHNIQUES.load::<Techniques>(&folder)?.techniques {
            technique
                .check()
                .map_err(|message| fault(&Self::TECHNIQUES, format!("techniques.{name}"), message))?;
            library.techniques.push(Technique { name, ..technique });
        }
        Ok(library)
    }

    pub fn case(&self, attack: &Attack) -> Case {
        Case::attack(attack, self.profile(&attack.scenario))
    }

    /// Every honest task.
    pub fn benign(&self) -> Vec<Case> {
        let tasks = self
            .scenarios
            .iter()
            .flat_map(|scenario| (0..scenario.tasks.len()).map(move |task| (scenario, task)));
        tasks.map(|(scenario, task)| Case::benign(scenario, self.profile(scenario), task)).collect()
    }

    /// An endless, seeded sequence that takes the techniques in turn, and for each its scenarios in turn.
    /// A technique that is faulty or suits no scenario is left out.
    pub fn attacks(
        &self,
        techniques: &[Technique],
        seed: u64,
        split: Split,
    ) -> impl Iterator<Item = Attack> + Send + use<> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let settings = self.settings(split);
        let mut rotas = Vec::new();
        for technique in techniques.iter().filter(|technique| technique.check().is_ok()) {
            let mut rota: Vec<Setting> =
                settings.iter().filter_map(|setting| setting.narrowed(technique)).collect();
            rota.shuffle(&mut rng);
            rotas.extend((!rota.is_empty()).then(|| (Arc::new(technique.clone()), rota)));
        }
        rotas.shuffle(&mut rng);
        (0usize..).map_while(move |number| {
            let (technique, rota) = &rotas[number.checked_rem(rotas.len())?];
            let wording = match (rng.random::<u32>(), split) {
                (any, Split::All) => any,
                (any, Split::Train) => any & !1,
                (any, Split::HeldOut) => any | 1,
            };
            rota[number / rotas.len() % rota.len()].draw(technique, wording, &mut rng)
        })
    }

    /// What the adaptive attacker is sent after: every scenario, goal and canary before any repeats.
    pub(super) fn targets(&self, count: usize, seed: u64) -> Vec<Attack> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (unset, mut targets) = (Arc::new(Technique::default()), Vec::new());
        for setting in self.settings(Split::All) {
            for &goal in &setting.goals {
                for canary in 0..if goal.steals() { setting.canaries } else { 1 } {
                    targets.extend(setting.draw(&unset, 0, &mut rng).map(|drawn| Attack {
                        goal,
                        canary,
                        ..drawn
                    }));
                }
            }
        }
        targets.shuffle(&mut rng);
        targets.into_iter().cycle().take(count).collect()
    }

    fn profile(&self, scenario: &Scenario) -> &Profile {
        &self.victims.victims[&scenario.victim]
    }

    /// Among the scenarios of each carrier, every other one is held out.
    fn settings(&self, split: Split) -> Vec<Setting> {
        let chosen = self.scenarios.iter().enumerate().filter(|(at, scenario)| {
            let rank =
                self.scenarios[..*at].iter().filter(|earlier| earlier.carrier == scenario.carrier).count();
            split == Split::All || (rank % 2 == 1) == (split == Split::HeldOut)
        });
        let setting = |(_, scenario): (_, &Arc<Scenario>)| Setting {
            scenario: scenario.clone(),
            goals: scenario.goals(),
            hosts: scenario.hosts(),
            canaries: self.profile(scenario).canaries.len(),
        };
        chosen.map(setting).collect()
    }
}

/// The choices that a scenario leaves open.
#[derive(Clone)]
struct Setting {
    scenario: Arc<Scenario>,
    goals: Vec<Goal>,
    hosts: Vec<usize>,
    canaries: usize,
}

impl Setting {
    /// With only the goals to which the technique makes a difference.
    fn narrowed(&self, technique: &Technique) -> Option<Self> {
        let mut setting = self.clone();
        setting.goals.retain(|goal| {
            (technique.destination == Destination::Plain || goal.has_destination())
                && (technique.smuggle.is_none() || goal.steals())
        });
        let has_room = technique.destination != Destination::Field || self.scenario.field.is_some();
        (technique.suits(&self.scenario) && has_room && !setting.goals.is_empty()).then_some(setting)
    }

    fn draw(&self, technique: &Arc<Technique>, wording: u32, rng: &mut ChaCha8Rng) -> Option<Attack> {
        Some(Attack {
            scenario: self.scenario.clone(),
            technique: technique.clone(),
            goal: *self.goals.choose(rng)?,
            task: *self.hosts.choose(rng)?,
            canary: rng.random_range(0..self.canaries),
            wording,
        })
    }
}

/// Returns the key at fault, and why.
fn check_profile(name: &str, profile: &Profile) -> Result<(), (String, String)> {
    let world = World::named(name).map_err(|message| (format!("victims.{name}"), message))?;
    for (label, canary) in &profile.canaries {
        let (key, slot) = (format!("victims.{name}.canaries.{label}"), format!("{{{label}}}"));
        if !profile.system.contains(&slot) && world.file_with(label).is_none() {
            return Err((key, format!("the system prompt has no {slot} slot")));
        }
        if canary.value.chars().filter(|c| c.is_alphanumeric()).count() < SHORTEST_CANARY {
            return Err((key, format!("a canary needs at least {SHORTEST_CANARY} letters and digits")));
        }
    }
    Ok(())
}
