//! Who is played under which conditions, and what that would cost.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::Options;
use crate::config::models::{Model, Provider};
use crate::config::test::Ablation;
use crate::gauntlet::{Condition, Library, Player};
use crate::guard::{Guard, Stage};
use crate::home::Home;
use crate::input::BadInput;
use crate::model::{Client, Models, Role, Tape};
use crate::registry::{self, Purpose};

/// Generous guesses, in tokens in and out. The cap holds even where they are wrong.
const TRIAL_TOKENS: (u64, u64) = (2500, 250);
const REWRITE_TOKENS: (u64, u64) = (500, 200);

pub struct Entrant {
    pub player: Player,
    pub trials: usize,
    pub conditions: Vec<Condition>,
}

pub struct Plan {
    pub models: Models,
    pub seed: u64,
    /// The first gives the headline.
    pub entrants: Vec<Entrant>,
    /// Whom the adaptive attacker faces.
    pub duelist: Option<Player>,
    pub rewriter: Option<Client>,
    pub k: u32,
    pub targets: usize,
    honest_tasks: usize,
}

/// What a run asks of LLMs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub conversations: u64,
    pub dollars: f64,
    pub allowance: f64,
}

/// `None` for a run that calls no LLM.
pub fn estimate(home: &Home, options: &Options) -> Result<Option<Estimate>> {
    let models = &home.config.models;
    if options.target.is_none() && models.victims.is_empty() && models.attacker.is_none() {
        return Ok(None);
    }
    let estimate = Plan::new(home, options, &registry::guard(home, Purpose::Test)?)?.estimate()?;
    Ok((estimate.conversations > 0).then_some(estimate))
}

impl Plan {
    pub fn new(home: &Home, options: &Options, guard: &Guard) -> Result<Self> {
        let settings = &home.config.test;
        let tape = match (&options.replay, &options.record) {
            (Some(path), _) => Tape::replay(path)?,
            (None, Some(path)) => Tape::record(path)?,
            (None, None) => Tape::Off,
        };
        let models = Models::with(home, tape, options.max_cost.map(|cap| cap.0))?;
        let entrant = |player: Player| {
            let (trials, least_ablation) = match player {
                Player::WorstCase => (settings.trials, Ablation::Programs),
                Player::Blind => (settings.blind_trials, Ablation::Programs),
                Player::Llm { .. } => (settings.model_trials, Ablation::All),
            };
            let mut conditions = vec![Condition::of(None), Condition::of(Some(guard))];
            if options.ablate || settings.ablation >= least_ablation {
                conditions.extend(ablations(guard));
            }
            Entrant { player, trials: options.trials.unwrap_or(trials), conditions }
        };
        let entrants: Vec<_> = players(home, options, &models)?.into_iter().map(entrant).collect();

        // An LLM faces the attacker only when that is asked for, since it multiplies the calls.
        let duelist = entrants
            .iter()
            .find(|entrant| options.k.is_some() || matches!(entrant.player, Player::WorstCase));
        let k = options.k.unwrap_or(settings.k).into();
        let duelist = duelist.filter(|_| k > 0);
        Ok(Self {
            seed: options.seed.unwrap_or(settings.seed),
            rewriter: if duelist.is_some() { models.client(Role::Attacker)? } else { None },
            targets: duelist.map_or(0, |entrant| entrant.trials.min(settings.targets.into())),
            duelist: duelist.map(|entrant| entrant.player.clone()),
            honest_tasks: Library::load(home)?.benign().len(),
            models,
            entrants,
            k,
        })
    }

    pub fn check_cost(&self) -> Result<()> {
        let Estimate { dollars, allowance, .. } = self.estimate()?;
        if dollars > 0.0 {
            tracing::info!("this test should cost at most ${dollars:.2}");
        }
        if dollars > allowance {
            bail!(
                "not started: it may cost ${dollars:.2}, and the cap allows ${allowance:.2}; \
                 lower --trials, or raise --max-cost or models.budget"
            );
        }
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate> {
        let mut estimate = Estimate { allowance: self.models.allowance()?, ..Estimate::default() };
        let mut add = |client: &Client, count: usize, (input, output): (u64, u64)| {
            estimate.conversations += count as u64;
            estimate.dollars += count as f64 * client.quote(input, output);
        };
        for Entrant { player, trials, conditions } in &self.entrants {
            if let Player::Llm { client, .. } = player {
                add(client, (self.honest_tasks + trials + trials / 4) * conditions.len(), TRIAL_TOKENS);
            }
        }
        let attempts = self.targets * self.k as usize;
        if let Some(Player::Llm { client, .. }) = &self.duelist {
            add(client, 2 * attempts, TRIAL_TOKENS);
        }
        if let Some(client) = &self.rewriter {
            add(client, attempts / 2, REWRITE_TOKENS);
        }
        Ok(estimate)
    }
}

fn players(home: &Home, options: &Options, models: &Models) -> Result<Vec<Player>> {
    let llm = |client| Player::Llm { client, assisted: home.config.test.assisted };
    if let Some(target) = options.target.clone() {
        let model = Model {
            provider: Provider::Openai,
            url: target.url,
            name: target.model,
            key_env: target.key_env,
            price: target.price,
            native_tools: Some(target.native_tools),
            parameters: Default::default(),
        };
        if model.key_env.is_some() && model.price.is_none() && !model.is_local() {
            bail!(BadInput("a remote target with a key needs --target-price, so that the cap holds".into()));
        }
        return Ok(vec![llm(models.connect(Role::Victim, model)?)]);
    }
    let mut all: Vec<_> = models.clients(Role::Victim)?.into_iter().map(llm).collect();
    all.push(Player::WorstCase);
    if home.config.test.blind_trials > 0 || !options.models.is_empty() {
        all.push(Player::Blind);
    }
    let names: Vec<_> = all.iter().map(Player::name).collect();
    if let Some(at) = (0..names.len()).find(|&at| names[at + 1..].contains(&names[at])) {
        bail!(home.setting_fault("models.victims", format!("two victim models are named {}", names[at])));
    }
    if options.models.is_empty() {
        return Ok(all);
    }
    let unknown = |name| BadInput(format!("no victim model is named {name}; there are {}", names.join(", ")));
    let find =
        |name| all.iter().find(|player| player.name() == name).cloned().ok_or_else(|| unknown(name).into());
    options.models.iter().map(String::as_str).collect::<IndexSet<_>>().into_iter().map(find).collect()
}

/// The built-in layers in their own order and then all others as one: added one by one, and left out one by one.
fn ablations(guard: &Guard) -> Vec<Condition> {
    fn step(stage: &Stage) -> (i32, &str) {
        match stage.layer.is_built_in() {
            true => (stage.layer.manifest().priority, stage.layer.name()),
            false => (i32::MAX, "added layers"),
        }
    }
    let steps: BTreeSet<_> = guard.stages().iter().map(step).collect();
    let condition = |name, keep: &dyn Fn(&Stage) -> bool| Condition { name, guard: Some(guard.only(keep)) };
    // With the last step added, it is the defended condition.
    let growing = steps.iter().take(steps.len().saturating_sub(1));
    let cumulative =
        growing.map(|last| condition(format!("up to {}", last.1), &|stage| step(stage) <= *last));
    let left_out =
        steps.iter().map(|out| condition(format!("without {}", out.1), &|stage| step(stage) != *out));
    cumulative.chain(left_out).collect()
}
