//! Typed YAML. The defaults stand once, in the files of `config/`, which are compiled in.

pub mod analyze;
pub mod audit;
pub mod collect;
pub mod gateway;
pub mod guard;
pub mod implement;
pub mod models;
pub mod optimize;
pub mod scheduler;
pub mod test;
pub mod victims;
pub mod yaml;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::BadInput;

/// A file of a home's `config/` folder.
pub struct File {
    pub name: &'static str,
    pub defaults: &'static str,
}

pub const SETTINGS: File = File { name: "default.yaml", defaults: include_str!("../../config/default.yaml") };
pub const SOURCES: File = File { name: "sources.yaml", defaults: include_str!("../../config/sources.yaml") };
pub const VICTIMS: File =
    File { name: "victim_profiles.yaml", defaults: include_str!("../../config/victim_profiles.yaml") };

impl File {
    pub fn load<T: serde::de::DeserializeOwned>(&self, folder: &Path) -> Result<T, BadInput> {
        yaml::overlay(self.defaults, &folder.join(self.name))
    }
}

/// Settings under a likely wrong name would be ignored, and the defaults would silently take their place.
pub fn refuse_strays(home: &Path, folder: &Path) -> Result<(), BadInput> {
    let names = ["config", "redan", "settings", "defaults"];
    let stems =
        names.iter().flat_map(|name| [home.join(name), folder.join(name)]).chain([home.join("default")]);
    let mut paths = stems.flat_map(|stem| ["yaml", "yml"].map(|ending| stem.with_extension(ending)));
    match paths.find(|path| path.exists() && yaml::overlay::<Config>(SETTINGS.defaults, path).is_ok()) {
        Some(stray) => {
            let right = folder.join(SETTINGS.name);
            Err(BadInput(format!(
                "{} is not read; its settings belong in {}",
                stray.display(),
                right.display()
            )))
        }
        None => Ok(()),
    }
}

/// Redan's settings: `config/default.yaml`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub scheduler: scheduler::Scheduler,
    pub guard: guard::Guard,
    /// By layer name.
    pub layers: BTreeMap<String, guard::Layer>,
    pub gateway: gateway::Gateway,
    pub models: models::Models,
    pub collect: collect::Collect,
    pub analyze: analyze::Analyze,
    pub implement: implement::Implement,
    pub test: test::Test,
    pub optimize: optimize::Optimize,
    pub audit: audit::Audit,
}

impl Default for Config {
    fn default() -> Self {
        serde_yaml::from_str(SETTINGS.defaults).expect("the compiled-in defaults are valid")
    }
}
