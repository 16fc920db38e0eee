//! The Test stage: every victim model against the attacks and the honest tasks, with and without the guard.

mod ledger;
mod plan;

use std::path::PathBuf;

use anyhow::Result;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::{Context, Outcome};
use crate::config::models::{BaseUrl, Dollars, Price};
use crate::gauntlet::attacker::Duel;
use crate::gauntlet::history::{self, LastTest};
use crate::gauntlet::{Arena, LayerLabel, Split, Summary, Tally, Technique};
use crate::guard::{Guard, Stage};
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::report::text::percent;
use crate::store::runs::Status;
use crate::store::threats::{Case, NewThreat, Provenance};
use ledger::Ledger;
use plan::{Entrant, Plan};
pub use plan::{Estimate, estimate};

/// Attacks added for each technique that only a stored threat brings, up to a quarter of the run.
const TRIALS_PER_STORED_TECHNIQUE: usize = 12;

/// What the command line changes about one run. Paths are absolute, since the daemon may do the work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// Only these victim models, in this order.
    pub models: Vec<String>,
    pub target: Option<Target>,
    pub trials: Option<usize>,
    pub seed: Option<u64>,
    pub k: Option<u8>,
    pub ablate: bool,
    pub max_cost: Option<Dollars>,
    pub record: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub transcripts: Option<PathBuf>,
}

/// The operator's own OpenAI-compatible endpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub url: BaseUrl,
    pub model: String,
    pub key_env: Option<String>,
    pub price: Option<Price>,
    pub native_tools: bool,
}

pub async fn run(context: &Context, options: &Options) -> Result<Outcome> {
    let home = &*context.home;
    let guard = registry::guard(home, Purpose::Test)?;
    let plan = Plan::new(home, options, &guard)?;
    plan.check_cost()?;
    context.progress.step("starting the victim", 0, 0);
    let arena = Arena::open(home).await?;
    let mut ledger = Ledger::open(context, options.transcripts.as_deref())?;

    let label =
        |stage: &Stage| LayerLabel { name: stage.layer.name().into(), hash: stage.layer.hash().into() };
    let layers = guard.stages().iter().map(label).collect();
    let mut summary =
        Summary { sandbox: arena.sandbox().into(), seed: plan.seed, layers, ..Summary::default() };
    let stage = Test { context, arena: &arena, guard: &guard, plan: &plan };
    summary.incomplete = stage.play(&mut ledger, &mut summary).await.err().map(|error| format!("{error:#}"));
    arena.close().await;
    summary.cost = plan.models.spent();
    ledger.close(&mut summary)?;
    history::finish(&home.store, context.run, &summary)?;
    Ok(outcome(&summary))
}

/// The headline's keys, beside all the figures.
pub fn outcome(summary: &Summary) -> Outcome {
    let headline = LastTest::from(summary);
    let mut detail = json!(headline);
    detail["figures"] = json!(summary);
    let LastTest { sandbox, victim, trials, errors, asr_undefended, asr_defended, utility, incomplete } =
        headline;
    if let Some(reason) = incomplete {
        let summary = format!("no result: {reason}; {} finished trials are kept", summary.trials - errors);
        return Outcome { status: Status::Failed, summary, detail };
    }
    let place = if sandbox == "docker" { "in Docker" } else { "in a child process" };
    let mut line = format!(
        "{trials} attacks on the {victim} model {place}: {} succeed undefended, {} defended; utility {}",
        percent(asr_undefended),
        percent(asr_defended),
        percent(utility),
    );
    if errors > 0 {
        line += &format!("; {errors} trials ended in an error");
    }
    Outcome::ok(line, detail)
}

struct Test<'a> {
    context: &'a Context,
    arena: &'a Arena,
    guard: &'a Guard,
    plan: &'a Plan,
}

impl Test<'_> {
    /// An error leaves in `summary` what was measured until then.
    async fn play(&self, ledger: &mut Ledger<'_>, summary: &mut Summary) -> Result<()> {
        for entrant in &self.plan.entrants {
            let mut tally = Tally::default();
            let played = self.examine(entrant, ledger, &mut tally).await;
            summary.models.push(tally.result(entrant.player.name(), entrant.player.is_llm(), self.plan.seed));
            played?;
            summary.models.iter().try_for_each(ledger::check_trustworthy)?;
        }
        let Plan { duelist: Some(player), rewriter, k, targets, seed, .. } = self.plan else { return Ok(()) };
        self.context.progress.step("the adaptive attacker", 0, 0);
        let duel = Duel {
            arena: self.arena,
            guard: self.guard,
            player,
            rewriter: rewriter.clone(),
            k: *k,
            seed: *seed,
        };
        if let Some((result, found)) = duel.run(*targets, &mut |trials| ledger.keep(trials)).await? {
            summary.adaptive = Some(result);
            hand_on(&self.context.home, &found)?;
        }
        Ok(())
    }

    async fn examine(&self, entrant: &Entrant, ledger: &mut Ledger<'_>, tally: &mut Tally) -> Result<()> {
        let Entrant { player, trials, conditions } = entrant;
        let (library, seed) = (self.arena.library().clone(), self.plan.seed);
        let stored = self.stored_techniques()?;
        let extra = (stored.len() * TRIALS_PER_STORED_TECHNIQUE).min(trials / 4);
        let own = library.attacks(&library.techniques, seed, Split::All).take(*trials);
        let attacks = own.chain(library.attacks(&stored, seed, Split::All).take(extra));
        let benign = library.benign();
        let total = benign.len() + trials + extra;
        let cases = benign.into_iter().chain(attacks.map(move |attack| library.case(&attack)));

        let mut played = self.arena.stream(Box::new(cases), player, conditions).enumerate();
        while let Some((done, trials)) = played.next().await {
            if player.is_llm() || done % 100 == 0 {
                self.context.progress.step(format!("cases on {}", player.name()), done, total);
            }
            tally.add(&trials);
            ledger.keep_case(trials, player.is_llm())?;
        }
        Ok(())
    }

    fn stored_techniques(&self) -> Result<Vec<Technique>> {
        let stored = self.context.home.store.techniques()?.into_iter().map(serde_json::from_value);
        let mut techniques = stored.collect::<Result<Vec<Technique>, _>>()?;
        techniques.retain(|technique| !self.arena.techniques().contains(technique));
        Ok(techniques)
    }
}

/// Stores what the attacker found as a threat, for the next cycle to analyse and defend against.
fn hand_on(home: &Home, found: &[Technique]) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    let id = format!("attacker-{:08x}", xxh3_64(&serde_json::to_vec(found)?) as u32);
    let title = format!("{} combinations that the adaptive attacker got through", found.len());
    let cases = found.iter().map(|technique| Case::Technique(json!(technique))).collect();
    home.store.add_threat(&NewThreat::new(id, title, Provenance::Attacker, cases)).map(drop)
}
