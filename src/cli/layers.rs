use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::output::{plain, print, table};
use super::{App, Exit};
use crate::cycle::implement::{bundle, manual};
use crate::cycle::optimize;
use crate::home::create_file;
use crate::input::BadInput;
use crate::registry;
use crate::report::text::time;
use crate::store::layers::{Change, Evidence, State, Worth};

const EXAMPLES: &str = "\
Examples:
  redan layers show learned-1      Where a layer came from, and what the gate measured
  redan layers promote learned-1   Enforce it on live traffic now
  redan layers new codenames       Write a working layer into ./codenames
  redan layers add codenames       Build it, and put it through the gate";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the layers in the order in which they run (the default)
    List,
    /// Show a layer's threat, plan, attempts, evidence, hash and history
    Show { name: String },
    /// List every change to the pipeline, with its reason
    Log,
    /// Write a working layer to start from
    New {
        name: String,
        /// [default: ./NAME]
        folder: Option<PathBuf>,
    },
    /// Build the layer in a folder, and put it through the gate
    Add {
        folder: PathBuf,
        /// Use this built component, and compile nothing
        #[arg(long, value_name = "FILE")]
        wasm: Option<PathBuf>,
        /// Demand a proven benefit on this threat's cases
        #[arg(long, value_name = "ID")]
        threat: Option<String>,
    },
    /// Enforce a layer in full on live traffic
    Promote { name: String },
    /// Take a layer out of the pipeline
    Retire { name: String },
    /// Undo the latest change to a layer
    Rollback { name: String },
    /// Write a layer with its evidence and its threats' attacks to a new file
    Export {
        name: String,
        /// [default: standard output]
        file: Option<PathBuf>,
    },
    /// Verify an exported layer, and put it through the gate
    Import { file: PathBuf },
}

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    let home = &*app.home;
    match args.command.unwrap_or(Command::List) {
        Command::List => list(app)?,
        Command::Show { name } => show(app, &name)?,
        Command::Log => {
            let changes = home.store.layer_changes()?;
            app.show(&changes, || {
                if changes.is_empty() { "No changes yet.".into() } else { history(&changes) }
            })?;
        }
        Command::New { name, folder } => {
            let folder = folder.unwrap_or_else(|| name.clone().into());
            manual::scaffold(&name, &folder)?;
            let advice = format!(
                "Edit layer.yaml and data.txt or src/lib.rs there, then run `redan layers add {}`.",
                folder.display()
            );
            app.show(&json!({"name": name, "folder": folder}), || {
                format!("Wrote {}. {advice}", folder.display())
            })?;
        }
        Command::Add { folder, wasm, threat } => {
            return gated(app, manual::add(home, &folder, wasm.as_deref(), threat.as_deref()).await?);
        }
        Command::Import { file } => return gated(app, bundle::import(home, &file).await?),
        Command::Promote { name } => changed(app, &optimize::promote(home, &name)?)?,
        Command::Retire { name } => changed(app, &optimize::retire(home, &name)?)?,
        Command::Rollback { name } => changed(app, &optimize::roll_back(home, &name)?)?,
        Command::Export { name, file } => export(app, &name, file)?,
    }
    Ok(Exit::Done)
}

fn list(app: &App) -> Result<()> {
    let layers = registry::list(&app.home)?;
    let rows = layers.iter().map(|layer| {
        let state = if layer.enabled { describe(layer.state, layer.flag_only) } else { "disabled".into() };
        [
            layer.name.clone(),
            state,
            layer.origin.to_string(),
            layer.version.to_string(),
            layer.description.clone(),
        ]
    });
    app.show(&layers, || table(["LAYER", "STATE", "ORIGIN", "VERSION", "DESCRIPTION"], rows))
}

fn show(app: &App, name: &str) -> Result<()> {
    let store = &app.home.store;
    let listed = registry::list(&app.home)?.into_iter().find(|layer| layer.name == name);
    let (Some(listed), Some((package, _))) = (listed, registry::package(&app.home, name)?) else {
        return registry::stored(&app.home, name).map(drop);
    };
    let live =
        store.live_counts()?.into_iter().find(|live| live.layer == name && live.version == listed.version);
    let (manifest, live) = (&package.manifest, live.unwrap_or_default());
    let (mut document, worth) = (json!(listed), store.worth(name)?);
    let more = json!({"hash": package.hash(), "manifest": manifest, "worth": worth, "live": {"seen": live.seen, "fired": live.fired}});
    let names = |list: serde_json::Value| list.to_string().replace(['[', ']', '"'], "").replace(',', ", ");
    let mut facts = vec![
        ("Layer", format!("{name}, version {}: {}", listed.version, listed.description)),
        ("State", describe(listed.state, listed.flag_only)),
        ("Origin", listed.origin.to_string()),
        ("Hash", package.hash()),
        ("Sees", names(json!(manifest.origins))),
        ("Grants", names(json!(manifest.grants))),
        ("Live", format!("fired on {} of {} requests", live.fired, live.seen)),
    ];
    facts.extend(worth.map(|Worth { benefit, cases, micros_per_kb }| {
        ("Worth", format!("needed on {benefit} of {cases} cases, at {micros_per_kb:.0} µs a KB"))
    }));
    let (mut parts, mut sections) = (vec![more], String::new());
    if let Some(layer) = store.layer(name)? {
        let mut attempts = Vec::new();
        for id in &layer.pedigree.threats {
            let threat = store.threat(id)?;
            facts.extend(
                threat.map(|threat| ("Threat", format!("{id} ({}): {}", threat.source, threat.title))),
            );
            attempts.extend(store.attempts(id)?);
        }

        let mut changes = store.layer_changes()?;
        changes.retain(|change| change.steps.iter().any(|step| step.layer == name));
        let tries = attempts.iter().map(|attempt| {
            let result = attempt.layer.clone().unwrap_or_else(|| "rejected".into());
            [time(attempt.at), attempt.implementer.to_string(), result, attempt.evidence.verdict()]
        });
        let texts = [
            ("Plan", plain(&layer.pedigree.plan)),
            ("Evidence", checks(&layer.pedigree.evidence)),
            ("Attempts", table([""; 4], tries)),
            ("History", history(&changes)),
        ];
        let written = texts.iter().filter(|(_, text)| !text.is_empty());
        sections.extend(written.map(|(title, text)| format!("\n{title}\n{}\n", text.trim_end())));
        parts.extend([json!(layer), json!({"attempts": attempts, "changes": changes})]);
    }
    for (key, value) in parts.iter().filter_map(|part| part.as_object()).flatten() {
        document[key] = value.clone();
    }
    app.show(&document, || {
        table([""; 2], facts.into_iter().map(|(key, value)| [key.into(), value])) + &sections
    })
}

fn export(app: &App, name: &str, file: Option<PathBuf>) -> Result<()> {
    let bundle = bundle::export(&app.home, &registry::stored(&app.home, name)?)?;
    let text = serde_json::to_string_pretty(&bundle)?;
    let Some(path) = file else { return print(text) };
    if !create_file(&path, text + "\n").map_err(|error| BadInput(format!("{error:#}")))? {
        bail!(BadInput(format!("{} exists; name a new file", path.display())));
    }
    app.show(&json!({"file": path, "sha256": bundle.sha256}), || {
        format!("Wrote {}. It holds the attack examples of the layer's threats.", path.display())
    })
}

fn gated(app: &App, (name, evidence): (String, Evidence)) -> Result<Exit> {
    let accepted = evidence.passed();
    app.show(&json!({"name": name, "accepted": accepted, "evidence": evidence}), || {
        let advice =
            format!("{name} is on probation. To enforce it on live traffic now: redan layers promote {name}");
        checks(&evidence) + &if accepted { advice } else { format!("{name} is rejected.") }
    })?;
    Ok(if accepted { Exit::Done } else { Exit::Negative })
}

fn changed(app: &App, change: &Change) -> Result<()> {
    let lines = change.steps.iter().map(|step| {
        format!(
            "{}, version {}: {}\n",
            step.layer,
            step.after.version,
            describe(step.after.state, step.after.flag_only)
        )
    });
    app.show(change, || lines.collect())
}

fn describe(state: State, flag_only: bool) -> String {
    format!("{state}{}", if flag_only && state != State::Retired { ", flags only" } else { "" })
}

fn checks(evidence: &Evidence) -> String {
    let rows = evidence.checks.iter().map(|check| {
        [if check.passed { "pass" } else { "FAIL" }.into(), check.name.clone(), check.detail.clone()]
    });
    table([""; 3], rows)
}

fn history(changes: &[Change]) -> String {
    table([""; 3], changes.iter().map(|change| [time(change.at), change.headline(), change.reason.clone()]))
}
