//! Assembles a guard from a home: the built-in layers, the stored ones, and the settings of each.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::config::guard::{self as settings, Mode, OnError, Reads};
use crate::guard::{
    self, Action, Guard, Layer, LoadError, Manifest, Package, Runtime, SecondOpinion, Setup, Stage,
};
use crate::home::Home;
use crate::input::BadInput;
use crate::model::LlmClassifier;
use crate::store::layers::{Author, State, StoredLayer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Real traffic: shadow mode holds, and a layer on probation is only logged.
    Live,
    /// Text that the operator asks about: every layer in the pipeline is enforced.
    Scan,
    /// Victims: as `Scan`, with their declared canaries protected, and the same fences in every home.
    Test,
}

/// One line of `status` and `layers list`.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub state: State,
    pub origin: Author,
    pub version: u32,
    pub enabled: bool,
    pub flag_only: bool,
    pub description: String,
}

/// Every layer, in the order of the pipeline and then the retired. Nothing is compiled.
pub fn list(home: &Home) -> Result<Vec<Listed>> {
    let built_in = guard::built_in().map(|package| (package.manifest, State::Active, Author::BuiltIn, false));
    let stored = home.store.layers()?.into_iter();
    let stored = stored
        .map(|each| (each.manifest, each.standing.state, each.pedigree.origin, each.standing.flag_only));
    let (mut layers, order) = (Vec::from_iter(built_in.chain(stored)), home.store.layer_order()?);
    layers.sort_by_key(|(manifest, state, origin, _)| {
        let position = order.iter().position(|name| *name == manifest.name).unwrap_or(usize::MAX);
        (*state == State::Retired, position, *origin != Author::BuiltIn, manifest.priority)
    });
    let listed = |(Manifest { name, version, description, .. }, state, origin, flag_only)| Listed {
        enabled: settings_of(home, &name).enabled,
        name,
        state,
        origin,
        version,
        flag_only,
        description,
    };
    Ok(layers.into_iter().map(listed).collect())
}

pub fn guard(home: &Home, purpose: Purpose) -> Result<Guard> {
    guard_without(home, purpose, "")
}

/// The layer that is left out is not loaded, so that one which no longer loads can be replaced.
pub fn guard_without(home: &Home, purpose: Purpose, left_out: &str) -> Result<Guard> {
    let secret = if purpose == Purpose::Test { Vec::new() } else { home.secret()? };
    let cluster = home.cluster.clone().filter(|_| purpose == Purpose::Live);
    let runtime = Runtime::new(&secret, Some(home.folder("cache")?)).sharing(cluster);
    let mut stages = Vec::new();
    for listed in list(home)?
        .into_iter()
        .filter(|listed| listed.enabled && listed.state != State::Retired && listed.name != left_out)
    {
        let loaded = stage(home, &runtime, purpose, &listed.name);
        let advice =
            || format!("{0} does not load (`redan layers retire {0}` goes on without it)", listed.name);
        let mut stage = if listed.origin == Author::BuiltIn { loaded } else { loaded.with_context(advice) }?;
        stage.enforced &= purpose != Purpose::Live || listed.state == State::Active;
        if listed.flag_only {
            stage.ceiling = Action::Flag;
        }
        stages.push(stage);
    }
    let exceptions = home.store.exceptions()?.into_iter().map(|exception| exception.fingerprint);
    Ok(Guard::new(runtime, stages)
        .with_wrappers(&home.config.guard.untrusted_wrappers)
        .with_exceptions(exceptions)
        .with_second_opinion(second_opinion(home, purpose)?))
}

/// Tests do without it: they measure the layers, over thousands of trials that must be free and repeatable.
fn second_opinion(home: &Home, purpose: Purpose) -> Result<Option<SecondOpinion>> {
    let classifier = if purpose == Purpose::Test { None } else { LlmClassifier::new(home)? };
    let settings = home.config.guard.classifier;
    Ok(classifier.map(|classifier| SecondOpinion {
        classifier: Arc::new(classifier),
        marked_only: settings.reads == Reads::Flagged,
        enforced: is_enforced(home, purpose, settings.mode),
        on_error: action(settings.on_error),
    }))
}

/// The stage that a layer which is not yet stored would be, at full strength.
pub fn candidate(home: &Home, runtime: &Runtime, package: Package) -> Result<Stage, LoadError> {
    let setup = Setup { settings: settings_of(home, &package.manifest.name).settings, ..Setup::default() };
    Layer::load(runtime, package, setup).map(Stage::new)
}

/// A layer's current version, and whether it is built in.
pub fn package(home: &Home, name: &str) -> Result<Option<(Package, bool)>> {
    if let Some(package) = guard::built_in().find(|package| package.manifest.name == name) {
        return Ok(Some((package, true)));
    }
    home.store.layer(name)?.map(|layer| Ok((home.store.package(&layer)?, false))).transpose()
}

/// The layer that a user has named, which must not be built in.
pub fn stored(home: &Home, name: &str) -> Result<StoredLayer> {
    let fault = || match is_built_in(name) {
        true => format!(
            "{name} is built in; to switch it off, set layers.{name}.enabled to false in default.yaml"
        ),
        false => format!("there is no layer {name}; see `redan layers list`"),
    };
    Ok(home.store.layer(name)?.ok_or_else(|| BadInput(fault()))?)
}

/// Finds the mistakes under `layers:` that only a layer can see, loading no more than it must.
pub fn check_settings(home: &Home) -> Result<()> {
    let defaults = crate::config::Config::default().layers;
    for (name, settings) in &home.config.layers {
        if defaults.get(name).is_some_and(|default| default.settings == settings.settings) {
            continue;
        }
        if !is_built_in(name) && home.store.layer(name)?.is_none() {
            bail!(home.setting_fault(&format!("layers.{name}"), "no such layer; see `redan layers list`"));
        }
        // Other faults are for the guard to report: here they would also stop the command that mends them.
        if (is_built_in(name) || !settings.settings.is_empty())
            && let Err(error) =
                stage(home, &Runtime::new(&[], Some(home.folder("cache")?)), Purpose::Scan, name)
            && BadInput::is_cause_of(&error)
        {
            return Err(error);
        }
    }
    Ok(())
}

fn settings_of(home: &Home, name: &str) -> settings::Layer {
    home.config.layers.get(name).cloned().unwrap_or_default()
}

fn is_built_in(name: &str) -> bool {
    guard::built_in().any(|package| package.manifest.name == name)
}

fn stage(home: &Home, runtime: &Runtime, purpose: Purpose, name: &str) -> Result<Stage> {
    let (package, built_in) = package(home, name)?.context("it was deleted meanwhile")?;
    let settings = settings_of(home, name);
    let mut protect = if built_in { home.config.guard.protect.clone() } else { Vec::new() };
    if built_in && purpose == Purpose::Test {
        protect.extend(home.victims.declared().map(String::from));
    }
    let setup = Setup { settings: settings.settings, protect, built_in };
    let layer = Layer::load(runtime, package, setup).map_err(|error| match error {
        LoadError::Setting { layer, key, message } => {
            let shared = "; every layer also takes enabled, mode and on_error";
            let advice = if message.starts_with("unknown field") { shared } else { "" };
            home.setting_fault(&format!("layers.{layer}.{key}"), message + advice).into()
        }
        refused => anyhow::Error::from(refused),
    })?;
    let enforced = is_enforced(home, purpose, settings.mode);
    Ok(Stage { enforced, on_error: action(settings.on_error), ..Stage::new(layer) })
}

fn is_enforced(home: &Home, purpose: Purpose, mode: Mode) -> bool {
    purpose != Purpose::Live || ![home.config.guard.mode, mode].contains(&Mode::Shadow)
}

fn action(on_error: OnError) -> Action {
    match on_error {
        OnError::Block => Action::Block,
        OnError::Flag => Action::Flag,
        OnError::Allow => Action::Allow,
    }
}
