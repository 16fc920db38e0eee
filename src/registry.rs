//! Assembles a guard from a home: the built-in layers, the stored ones, and the settings of each.

use anyhow::Result;

use crate::config::guard::{self as settings, Mode, OnError};
use crate::guard::{self, Action, Guard, Layer, LoadError, Package, Runtime, Setup, Stage};
use crate::home::Home;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Real traffic: shadow mode holds, and a layer on probation is only logged.
    Live,
    /// Text that the operator asks about: every layer in the pipeline is enforced.
    Scan,
    /// Victims: as `Scan`, with their declared canaries protected, and the same fences in every home.
    Test,
}

pub fn guard(home: &Home, purpose: Purpose) -> Result<Guard> {
    let secret = if purpose == Purpose::Test { Vec::new() } else { home.secret()? };
    let runtime = Runtime::new(&secret, Some(home.folder("cache")?));
    let mut stages = Vec::new();
    for package in guard::built_in() {
        if settings_of(home, &package.manifest.name).enabled {
            stages.push(stage(home, &runtime, purpose, package, true)?);
        }
    }
    Ok(Guard::new(runtime, stages).with_wrappers(&home.config.guard.untrusted_wrappers))
}

/// Finds the mistakes under `layers:` that only a layer can see, loading no more than it must.
pub fn check_settings(home: &Home) -> Result<()> {
    let defaults = crate::config::Config::default().layers;
    for (name, settings) in &home.config.layers {
        if defaults.get(name).is_some_and(|default| default.settings == settings.settings) {
            continue;
        }
        let Some(package) = guard::built_in().find(|package| package.manifest.name == *name) else {
            return Err(home
                .setting_fault(&format!("layers.{name}"), "no such layer; see `redan layers list`")
                .into());
        };
        stage(home, &Runtime::new(&[], Some(home.folder("cache")?)), Purpose::Scan, package, true)?;
    }
    Ok(())
}

fn settings_of(home: &Home, name: &str) -> settings::Layer {
    home.config.layers.get(name).cloned().unwrap_or_default()
}

fn stage(
    home: &Home,
    runtime: &Runtime,
    purpose: Purpose,
    package: Package,
    built_in: bool,
) -> Result<Stage> {
    let settings = settings_of(home, &package.manifest.name);
    let mut protect = if built_in { home.config.guard.protect.clone() } else { Vec::new() };
    if built_in && purpose == Purpose::Test {
        protect.extend(home.victims.declared().map(String::from));
    }
    let setup = Setup { settings: settings.settings, protect, built_in };
    let layer = Layer::load(runtime, package, setup).map_err(|error| match error {
        LoadError::Setting { layer, key, message } => {
            home.setting_fault(&format!("layers.{layer}.{key}"), message).into()
        }
        refused => anyhow::Error::from(refused),
    })?;
    let shadowed = [home.config.guard.mode, settings.mode].contains(&Mode::Shadow);
    let on_error = match settings.on_error {
        OnError::Block => Action::Block,
        OnError::Flag => Action::Flag,
        OnError::Allow => Action::Allow,
    };
    Ok(Stage { enforced: purpose != Purpose::Live || !shadowed, on_error, ..Stage::new(layer) })
}
