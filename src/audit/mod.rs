//! The audit of an agent's Python code.
//!
//! A red team finds flaws ([`scan`], and a model if one is configured), a blue team proposes patches
//! ([`fix`]), and an arbiter accepts those that tools confirm ([`verify`]). [`run`] loops over the three.

mod access;
pub mod finding;
pub mod fix;
mod model;
mod python;
mod report;
pub mod rules;
pub mod run;
pub mod sarif;
pub mod scan;
pub mod scorecard;
mod secrets;
mod shell;
mod taint;
pub mod tree;
pub mod verify;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::Serialize;

use self::rules::{RuleSet, Rules};
use self::scan::Scan;
use self::tree::Tree;
use crate::config::yaml;
use crate::home::{Home, replace_file};
use crate::input::BadInput;
use crate::model::{Client, Models, Role};
use crate::report::text::plain;
use crate::store::audits::Audit;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Files of rules, besides those in the settings.
    pub rules: Vec<PathBuf>,
    /// Run the audited code's tests on this machine instead of in a container.
    pub on_host: bool,
    /// Where patches, records and reports go, instead of a folder in the home.
    pub out: Option<PathBuf>,
}

/// One line of the decision log.
#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub actor: Actor,
    /// The id of a finding or patch, or a file.
    pub subject: String,
    pub action: &'static str,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Red,
    Blue,
    Arbiter,
}

/// The audit of one code base.
pub struct Auditor<'h> {
    home: &'h Home,
    options: Options,
    /// The code as it was when the audit began.
    pub tree: Tree,
    rules: Arc<Rules>,
    model: Option<Client>,
    log: Mutex<Vec<Decision>>,
}

impl<'h> Auditor<'h> {
    pub fn new(home: &'h Home, path: &Path, options: Options) -> Result<Self> {
        let configured = home.config.audit.rules.iter().map(|file| home.config_folder().join(file));
        let sets = configured
            .chain(options.rules.clone())
            .map(|file| read_rules(&file))
            .collect::<Result<_, _>>()?;
        Ok(Auditor {
            tree: Tree::load(path).map_err(|error| BadInput(format!("{error:#}")))?,
            rules: Rules::new(sets).into(),
            model: Models::new(home)?.client(Role::Audit)?,
            log: Mutex::default(),
            home,
            options,
        })
    }

    /// The red team's findings: the built-in analysis, and what a configured model adds.
    pub async fn attack(&self) -> Result<Scan> {
        let mut scan = self.analyze(&self.tree).await?;
        self.require_code(&scan)?;
        self.consult_red_team(&self.tree, &mut scan, |_| true).await?;
        Ok(scan)
    }

    /// A scan of nothing must not pass for a clean one.
    fn require_code(&self, scan: &Scan) -> Result<(), BadInput> {
        let fault = match &scan.skipped[..] {
            _ if scan.files > 0 => return Ok(()),
            [] => "no Python file to audit".into(),
            all @ [first, ..] => {
                format!(
                    "no Python file could be read ({} skipped; {}: {})",
                    all.len(),
                    first.file,
                    first.reason
                )
            }
        };
        Err(BadInput(plain(&format!("{}: {fault}", self.tree.target.display()))))
    }

    async fn analyze(&self, tree: &Tree) -> Result<Scan> {
        let (tree, rules) = (tree.clone(), self.rules.clone());
        Ok(tokio::task::spawn_blocking(move || scan::scan(&tree, &rules)).await?)
    }

    fn note(&self, actor: Actor, subject: &str, action: &'static str, reason: impl Into<String>) {
        let decision = Decision { actor, subject: subject.into(), action, reason: reason.into() };
        self.log.lock().expect("no holder panics").push(decision);
    }

    pub fn decisions(&self) -> Vec<Decision> {
        self.log.lock().expect("no holder panics").clone()
    }

    /// The folder for this code base's patch, records and report.
    fn folder(&self) -> Result<PathBuf> {
        let target = &self.tree.target;
        let hash = xxhash_rust::xxh3::xxh3_64(target.as_os_str().as_encoded_bytes()) as u32;
        let name = format!("audits/{}-{hash:08x}", target.file_name().unwrap_or_default().display());
        self.options.out.clone().map_or_else(|| self.home.folder(&name), Ok)
    }

    /// Writes a file of [`Self::folder`] whole, readable by its owner alone: a patch may hold a secret.
    fn save(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.folder()?.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .with_context(|| format!("writing {}", path.display()))?;
        replace_file(&path, contents).map(|()| path)
    }
}

fn read_rules(path: &Path) -> Result<RuleSet, BadInput> {
    let set = yaml::read::<Option<RuleSet>>(path)?.unwrap_or_default();
    match set.fault() {
        Some(error) => Err(BadInput(format!("{}: {error}", path.display()))),
        None => Ok(set),
    }
}

/// Whether [`run_configured`] has what it needs.
pub fn check_settings(home: &Home) -> Result<(), BadInput> {
    let (settings, folder) = (&home.config.audit, home.config_folder());
    settings.rules.iter().try_for_each(|file| read_rules(&folder.join(file)).map(drop))?;
    if settings.paths.is_empty() && home.config.scheduler.audit.is_some() {
        return Err(home.setting_fault("scheduler.audit", "`audit.paths` names nothing to audit"));
    }
    match settings.paths.iter().map(|path| folder.join(path)).find(|path| !path.exists()) {
        Some(path) => Err(home.setting_fault("audit.paths", format!("{} does not exist", path.display()))),
        None => Ok(()),
    }
}

/// Audits each of `audit.paths` without changing it. One that fails does not stop the others.
pub async fn run_configured(home: &Home) -> Vec<Result<Audit>> {
    let mut results = Vec::new();
    for path in &home.config.audit.paths {
        let path = home.config_folder().join(path);
        let audit =
            async { anyhow::Ok(Auditor::new(home, &path, Options::default())?.run(None).await?.summary) };
        results.push(audit.await.with_context(|| format!("auditing {}", path.display())));
    }
    results
}
