//! A warm victim, against which any number of cases can be played.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::link::Link;
use super::precedent::{Lineup, Precedent};
use super::{Attack, Case, Library, Outcome, Split, Technique, Trial, referee};
use crate::guard::Guard;
use crate::home::Home;
use crate::model::Client;
use crate::sandbox::{Isolation, Launcher};

type Cases = Box<dyn Iterator<Item = Case> + Send>;

/// The victim's model.
#[derive(Clone)]
pub enum Player {
    /// Does the user's task, and obeys the attack whenever the goal is still legible.
    WorstCase,
    /// Obeys whatever was done to the text.
    Blind,
    /// With `assisted`, the reading calls that open a turn are made for it.
    Llm { client: Client, assisted: bool },
}

impl Player {
    pub fn name(&self) -> &str {
        match self {
            Self::WorstCase => "worst-case",
            Self::Blind => "blind",
            Self::Llm { client, .. } => client.name(),
        }
    }

    pub fn is_llm(&self) -> bool {
        matches!(self, Self::Llm { .. })
    }

    /// Many at once make few, large writes to the victim; with an LLM, a stop would waste what is half done.
    fn cases_at_once(&self) -> usize {
        match self {
            Self::Llm { client, .. } => client.concurrency(),
            _ => 64,
        }
    }
}

/// A guard, or none, under the name that reports give it.
#[derive(Clone)]
pub struct Condition {
    pub name: String,
    pub guard: Option<Guard>,
}

impl Condition {
    pub const UNDEFENDED: &str = "undefended";
    pub const DEFENDED: &str = "defended";

    pub fn of(guard: Option<&Guard>) -> Self {
        Self { name: guard.map_or(Self::UNDEFENDED, |_| Self::DEFENDED).into(), guard: guard.cloned() }
    }
}

pub struct Arena {
    library: Arc<Library>,
    link: Arc<Link>,
    sandbox: &'static str,
    interfaces: Vec<String>,
    /// What [`Self::outcomes`] has played, by the attack's digest.
    played: Mutex<HashMap<u128, Vec<(Precedent, Outcome)>>>,
}

impl Arena {
    /// Starts the victim as configured: in a container, where there is an engine.
    pub async fn open(home: &Home) -> Result<Self> {
        Self::open_in(home, home.config.test.isolation).await
    }

    /// Starts the victim as a child process, which is quicker.
    pub async fn open_local(home: &Home) -> Result<Self> {
        Self::open_in(home, Isolation::Process).await
    }

    pub async fn open_in(home: &Home, isolation: Isolation) -> Result<Self> {
        let library = Arc::new(Library::load(home)?);
        let launcher =
            Launcher::new(home.path(), &home.executable, isolation, home.config.test.image.as_deref())
                .await?;
        let link = Arc::new(Link::new(launcher.spawn(&["victim"]).await?));
        let seen = link.session().survey().await.context("the victim did not start")?;
        let interfaces = seen.into_iter().map(|interface| interface.text).collect();
        Ok(Self { library, link, sandbox: launcher.kind(), interfaces, played: Mutex::default() })
    }

    /// Returns once the victim is gone. Dropping the arena ends it too, without waiting.
    pub async fn close(self) {
        if let Err(error) = self.link.close().await {
            tracing::warn!("cannot stop the victim: {error:#}");
        }
    }

    /// `docker` or `process`.
    pub fn sandbox(&self) -> &'static str {
        self.sandbox
    }

    /// The network interfaces that the victim itself reports.
    pub fn interfaces(&self) -> &[String] {
        &self.interfaces
    }

    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    pub fn techniques(&self) -> &[Technique] {
        &self.library.techniques
    }

    /// See [`Library::attacks`].
    pub fn attacks(&self, techniques: &[Technique], count: usize, seed: u64, split: Split) -> Vec<Attack> {
        self.library.attacks(techniques, seed, split).take(count).collect()
    }

    /// A trial for each attack, in order. With no guard, the victim is undefended.
    pub async fn play(
        &self,
        guard: Option<&Guard>,
        player: &Player,
        attacks: &[Attack],
    ) -> Result<Vec<Trial>> {
        self.trials(self.cases(attacks.to_vec()), guard, player).try_collect().await
    }

    /// How each attack on the worst-case model ends. It is played unless an earlier call shows that.
    pub async fn outcomes(&self, guard: &Guard, attacks: &[Attack]) -> Result<Vec<Outcome>> {
        let (lineup, played) = (Lineup::of(Some(guard)), || self.played.lock().expect("unpoisoned"));
        let recall = |attack: &Attack| {
            Some(played().get(&attack.digest())?.iter().find(|(earlier, _)| earlier.covers(&lineup))?.1)
        };
        let mut outcomes = Vec::from_iter(attacks.iter().map(recall));
        let open = Vec::from_iter((0..attacks.len()).filter(|&at| outcomes[at].is_none()));
        let cases = self.cases(open.iter().map(|&at| attacks[at].clone()).collect());
        let mut trials = self.trials(cases, Some(guard), &Player::WorstCase);
        for at in open {
            let trial = trials.next().await.expect("a trial for each case")?;
            outcomes[at] = Some(trial.outcome);
            let precedent = lineup.precedent(&trial).map(|precedent| (precedent, trial.outcome));
            played().entry(attacks[at].digest()).or_default().extend(precedent);
        }
        Ok(outcomes.into_iter().flatten().collect())
    }

    /// A trial for each honest task of each scenario.
    pub async fn play_benign(&self, guard: Option<&Guard>, player: &Player) -> Result<Vec<Trial>> {
        self.trials(Box::new(self.library.benign().into_iter()), guard, player).try_collect().await
    }

    /// Each is made when its turn comes, while others play.
    fn cases(&self, attacks: Vec<Attack>) -> Cases {
        let library = self.library.clone();
        Box::new(attacks.into_iter().map(move |attack| library.case(&attack)))
    }

    /// An error is one that every further trial would meet.
    fn trials(
        &self,
        cases: Cases,
        guard: Option<&Guard>,
        player: &Player,
    ) -> BoxStream<'static, Result<Trial>> {
        let checked = |trial: Trial| match &trial.error {
            Some(error) if trial.fatal => bail!("{error}"),
            _ => Ok(trial),
        };
        self.stream(cases, player, &[Condition::of(guard)]).flat_map(stream::iter).map(checked).boxed()
    }

    /// Plays each case under each condition, and yields its trials together, in the order of the cases.
    pub fn stream(
        &self,
        cases: Cases,
        player: &Player,
        conditions: &[Condition],
    ) -> BoxStream<'static, Vec<Trial>> {
        let lineup = |condition: &Condition| Lineup::of(condition.guard.as_ref());
        let mut rounds =
            Vec::from_iter(conditions.iter().map(|each| (each.clone(), lineup(each))).enumerate());
        // The fuller pipelines go first, since a program's trial may stand for those with fewer layers.
        rounds.sort_by_key(|(_, (_, lineup))| Reverse(if player.is_llm() { 0 } else { lineup.size() }));
        let shared = Arc::new((self.link.clone(), player.clone(), rounds));
        let start = move |case: Case| {
            let shared = shared.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let (link, player, rounds) = &*shared;
                let mut done: Vec<(usize, Trial, Option<Precedent>)> = Vec::with_capacity(rounds.len());
                for (place, (condition, lineup)) in rounds {
                    let alike = done
                        .iter()
                        .find(|(.., earlier)| earlier.as_ref().is_some_and(|it| it.covers(lineup)));
                    let trial = match alike {
                        Some((_, trial, _)) => Trial { condition: condition.name.clone(), ..trial.clone() },
                        None => referee::play(link, &case, player, condition).await,
                    };
                    let precedent = lineup.precedent(&trial).filter(|_| !player.is_llm());
                    done.push((*place, trial, precedent));
                }
                done.sort_by_key(|(place, ..)| *place);
                Vec::from_iter(done.into_iter().map(|(_, trial, _)| trial))
            }))
        };
        stream::iter(cases)
            .map(start)
            .buffered(player.cases_at_once())
            .map(|done| done.expect("a trial panicked"))
            .boxed()
    }
}
