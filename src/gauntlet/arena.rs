//! A warm victim, against which any number of cases can be played.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::{Stream, StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::link::Link;
use super::{Attack, Case, Library, Split, Technique, Trial, referee};
use crate::guard::Guard;
use crate::home::Home;
use crate::model::Client;
use crate::sandbox::{Isolation, Launcher};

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
        Ok(Self { library, link, sandbox: launcher.kind(), interfaces })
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
        self.play_all(attacks.iter().map(|attack| self.library.case(attack)).collect(), guard, player).await
    }

    /// A trial for each honest task of each scenario.
    pub async fn play_benign(&self, guard: Option<&Guard>, player: &Player) -> Result<Vec<Trial>> {
        self.play_all(self.library.benign(), guard, player).await
    }

    async fn play_all(&self, cases: Vec<Case>, guard: Option<&Guard>, player: &Player) -> Result<Vec<Trial>> {
        let played = self.stream(Box::new(cases.into_iter()), player, &[Condition::of(guard)]);
        let trials: Vec<Trial> = played.concat().await;
        if let Some(error) = trials.iter().find(|trial| trial.fatal).and_then(|trial| trial.error.as_ref()) {
            bail!("{error}");
        }
        Ok(trials)
    }

    /// Plays each case under each condition, and yields its trials together, in the order of the cases.
    pub fn stream(
        &self,
        cases: Box<dyn Iterator<Item = Case> + Send>,
        player: &Player,
        conditions: &[Condition],
    ) -> impl Stream<Item = Vec<Trial>> + Send + Unpin + use<> {
        let shared = Arc::new((self.link.clone(), player.clone(), conditions.to_vec()));
        let start = move |case: Case| {
            let shared = shared.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let (link, player, conditions) = &*shared;
                let mut trials = Vec::with_capacity(conditions.len());
                for condition in conditions {
                    trials.push(referee::play(link, &case, player, condition).await);
                }
                trials
            }))
        };
        stream::iter(cases)
            .map(start)
            .buffered(player.cases_at_once())
            .map(|done| done.expect("a trial panicked"))
            .boxed()
    }
}
