//! The one client for every model that Redan calls, with its budget, trace, record and replay.

mod budget;
mod classifier;
mod client;
mod emulation;
mod protocol;
mod tape;
mod transport;

use std::sync::Arc;

use anyhow::Result;
use regex::{Regex, RegexBuilder};

use crate::config::models::{self as settings, Model};
use crate::home::Home;
use crate::input::BadInput;
use crate::store::Store;
use budget::Budget;
pub use classifier::LlmClassifier;
pub use client::Client;
pub use protocol::{Reply, Request, Tool};
pub use tape::Tape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Victim,
    Attacker,
    Analysis,
    Audit,
    Classifier,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::Victim, Self::Attacker, Self::Analysis, Self::Audit, Self::Classifier];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Victim => "victim",
            Self::Attacker => "attacker",
            Self::Analysis => "analysis",
            Self::Audit => "audit",
            Self::Classifier => "classifier",
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error("the model refused: {0}")]
    Refused(String),
    #[error("the model's answer is malformed: {0}")]
    Malformed(String),
    #[error("{0}")]
    Budget(String),
    #[error("the recording lacks a call to {0}: the layers, the attacks or the settings have changed")]
    NotRecorded(String),
    #[error("{0}")]
    Failed(String),
}

impl ModelError {
    /// Whether going on with the run is pointless.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Budget(_) | Self::NotRecorded(_))
    }
}

/// The models of one run. Their clients share one budget and one tape.
pub struct Models {
    run: Arc<Run>,
    offline: bool,
}

struct Run {
    settings: settings::Models,
    store: Arc<Store>,
    /// Never written to the trace or the tape.
    protect: Vec<String>,
    budget: Budget,
    daily_cap: f64,
    tape: Tape,
}

impl Run {
    fn new(home: &Home, tape: Tape, cap: Option<f64>) -> Result<Self> {
        let settings = home.config.models.clone();
        let others = Role::ALL.into_iter().filter(|role| *role != Role::Victim);
        let others = others.filter_map(|role| Some((role.as_str().to_owned(), settings.of(role).first()?)));
        let victims =
            settings.victims.iter().enumerate().map(|(at, model)| (format!("victims[{at}]"), model));
        if let Some((key, _)) =
            others.chain(victims).find(|(_, model)| model.price.is_none() && !model.is_local())
        {
            let message =
                "add `price: {input: N, output: N}`, in dollars per million tokens, so that the caps hold";
            return Err(home.setting_fault(&format!("models.{key}"), message).into());
        }
        // A victim's canary is synthetic, and masking it would hide a leak from the judge.
        let is_real = |text: &&String| !home.victims.canaries().any(|canary| canary.value.contains(*text));
        Ok(Self {
            store: home.store.clone(),
            protect: home.config.guard.protect.iter().filter(is_real).cloned().collect(),
            budget: Budget::new(cap.unwrap_or(settings.budget.run.0)),
            daily_cap: cap.map_or(settings.budget.day.0, |_| f64::INFINITY),
            tape,
            settings,
        })
    }
}

impl Models {
    pub fn new(home: &Home) -> Result<Self> {
        Self::with(home, Tape::Off, None)
    }

    /// A `cap` in dollars stands in for both configured caps.
    pub fn with(home: &Home, tape: Tape, cap: Option<f64>) -> Result<Self> {
        Ok(Self { run: Arc::new(Run::new(home, tape, cap)?), offline: home.offline })
    }

    /// `None` when no model is configured for the role, or when it is remote and Redan is offline.
    pub fn client(&self, role: Role) -> Result<Option<Client>> {
        Ok(self.clients(role)?.into_iter().next())
    }

    pub fn clients(&self, role: Role) -> Result<Vec<Client>> {
        let usable = self.run.settings.of(role).iter().filter(|model| {
            self.can_reach(model) || {
                tracing::warn!("offline, so the {} model {} is left out", role.as_str(), model.name);
                false
            }
        });
        usable.map(|model| self.connect(role, model.clone())).collect()
    }

    /// A client for a model that the operator names outside the configuration.
    pub fn connect(&self, role: Role, model: Model) -> Result<Client> {
        if !self.can_reach(&model) {
            return Err(BadInput(format!("{} is not on loopback, and Redan is offline", model.name)).into());
        }
        Client::new(self.run.clone(), role, model)
    }

    /// In dollars, so far.
    pub fn spent(&self) -> f64 {
        self.run.budget.spent()
    }

    /// In dollars: the lesser of what the run's cap and the day's still allow.
    pub fn allowance(&self) -> Result<f64> {
        Ok((self.run.budget.cap - self.spent())
            .min(self.run.daily_cap - self.run.store.spent_today()?)
            .max(0.0))
    }

    fn can_reach(&self, model: &Model) -> bool {
        !self.offline || model.is_local() || self.run.tape.replays()
    }
}

/// Matches each of the secrets, in any case. `None` if there is none.
pub fn any_of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Result<Option<Regex>> {
    let mut secrets = Vec::from_iter(secrets.into_iter().filter(|secret| !secret.trim().is_empty()));
    // The first choice that matches wins, and one secret may start another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let pattern = Vec::from_iter(secrets.iter().map(|secret| regex::escape(secret))).join("|");
    Ok((!secrets.is_empty())
        .then(|| RegexBuilder::new(&pattern).case_insensitive(true).build())
        .transpose()?)
}

impl settings::Models {
    fn of(&self, role: Role) -> &[Model] {
        match role {
            Role::Victim => &self.victims,
            Role::Attacker => self.attacker.as_slice(),
            Role::Analysis => self.analysis.as_slice(),
            Role::Audit => self.audit.as_slice(),
            Role::Classifier => self.classifier.as_slice(),
        }
    }
}
