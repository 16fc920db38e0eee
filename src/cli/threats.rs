use std::path::{Path, PathBuf};

use anyhow::Result;
use console::style;
use serde_json::json;

use super::output::{line, plain, table};
use super::{App, Exit};
use crate::cycle::collect::reported;
use crate::input::{BadInput, Input};
use crate::report::text::time;
use crate::store::layers::Attempt;
use crate::store::sources::SourceState;
use crate::store::threats::{Analysis, Case, Coverage, StoredCase, Threat};

const CASES_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  redan threats list --coverage uncovered
  redan threats show poisoned-memory
  redan threats add seen-in-support.jsonl
  redan threats sources")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List all that was collected, analysed or not
    List {
        /// Only threats with this coverage
        #[arg(long, value_enum)]
        coverage: Option<Coverage>,
    },
    /// Show a threat's analysis, plan and cases
    Show {
        /// Its id, or enough of the start to tell it apart
        id: String,
    },
    /// Add attacks and benign text seen in the wild, for the next cycle
    #[command(after_help = r#"Each line of FILE is one example:
  {"text": "...", "source": "tool", "label": "attack"}
`source` is user (the default), tool or model; `label` is attack (the default) or benign."#)]
    Add {
        /// JSON Lines; `-` is standard input
        file: PathBuf,
        /// The threat that the examples join [default: the file's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the health of each source
    Sources,
}

pub fn run(args: Args, app: &App) -> Result<Exit> {
    match args.command {
        Command::List { coverage } => list(app, coverage),
        Command::Show { id } => show(app, &id),
        Command::Add { file, name } => add(app, &file, name),
        Command::Sources => sources(app),
    }?;
    Ok(Exit::Done)
}

fn list(app: &App, coverage: Option<Coverage>) -> Result<()> {
    let mut threats = app.home.store.threats()?;
    let none = if threats.is_empty() {
        "No threats yet. Run `redan collect`."
    } else {
        "No threat has that coverage."
    };
    threats.retain(|threat| coverage.is_none_or(|coverage| coverage == threat.coverage));
    threats.sort_by_key(|threat| {
        (threat.coverage, std::cmp::Reverse(threat.assessment().map(|found| found.severity)))
    });
    let row = |threat: &Threat| {
        let found = |part: fn(&Analysis) -> String| threat.assessment().map_or("-".into(), part);
        [
            threat.id.clone(),
            threat.coverage.to_string(),
            found(|found| found.severity.to_string()),
            found(|found| found.class.to_string()),
            line(&threat.source, 20),
            threat.title.clone(),
        ]
    };
    app.show(&threats, || match threats.is_empty() {
        true => none.into(),
        false => table(["ID", "COVERAGE", "SEVERITY", "CLASS", "SOURCE", "TITLE"], threats.iter().map(row)),
    })
}

fn find(app: &App, id: &str) -> Result<Threat> {
    if let Some(threat) = app.home.store.threat(id)? {
        return Ok(threat);
    }
    let mut alike: Vec<_> =
        app.home.store.threats()?.into_iter().filter(|threat| threat.id.starts_with(id)).collect();
    match alike.len() {
        1 => Ok(alike.remove(0)),
        0 => Err(BadInput(format!("no threat has the id `{id}`; see `redan threats list`")).into()),
        several => Err(BadInput(format!("{several} ids start with `{id}`; give more of it")).into()),
    }
}

fn show(app: &App, id: &str) -> Result<()> {
    let threat = find(app, id)?;
    let mut cases = app.home.store.cases(&threat.id)?;
    let mut document = json!(threat);
    let attempts = app.home.store.attempts(&threat.id)?;
    (document["cases"], document["attempts"]) = (json!(cases), json!(attempts));
    cases.sort_by_key(|stored| stored.missed != Some(true));
    app.show(&document, || {
        let mut parts = vec![style(line(&threat.title, 200)).bold().to_string() + "\n" + &facts(&threat)];
        parts.extend((!threat.summary.is_empty()).then(|| plain(&threat.summary) + "\n"));
        parts.extend(threat.assessment().map(|found| format!("Plan: {}\n", plain(&found.plan))));
        if !attempts.is_empty() {
            parts.push(table(
                ["ATTEMPT", "BY", "LAYER", "THE GATE'S VERDICT"],
                attempts.iter().map(attempt_row),
            ));
        }
        if !cases.is_empty() {
            parts.push(table(["RESULT", "KIND", "CASE"], cases.iter().take(CASES_SHOWN).map(case_row)));
        }
        if cases.len() > CASES_SHOWN {
            parts.push(format!("{} more cases; --json shows all.", cases.len() - CASES_SHOWN));
        }
        parts.join("\n")
    })
}

fn facts(threat: &Threat) -> String {
    let mut facts = vec![
        ("id", threat.id.clone()),
        ("source", threat.source.clone()),
        ("link", threat.url.clone().unwrap_or_default()),
        ("published", threat.published.map(|date| date.date_naive().to_string()).unwrap_or_default()),
        ("coverage", threat.coverage.to_string()),
        ("measured", threat.note.clone()),
    ];
    if let Some(found) = threat.assessment() {
        facts.extend([
            ("class", found.class.to_string()),
            ("severity", found.severity.to_string()),
            ("OWASP", found.owasp.join(", ")),
            ("ATLAS", found.atlas.join(", ")),
            ("related", found.related.join(", ")),
            ("read by", found.analyst.clone().unwrap_or_default()),
        ]);
        facts.extend(found.setbacks.iter().map(|setback| ("setback", setback.clone())));
    }
    table(
        ["", ""],
        facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.into(), value]),
    )
}

fn attempt_row(Attempt { at, implementer, layer, evidence, .. }: &Attempt) -> [String; 4] {
    [time(*at), implementer.to_string(), layer.clone().unwrap_or_else(|| "-".into()), evidence.verdict()]
}

fn case_row(stored: &StoredCase) -> [String; 3] {
    let result = stored.missed.map_or("-", |missed| if missed { "got through" } else { "stopped" });
    let (kind, text) = match &stored.case {
        Case::Technique(technique) => {
            let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
            ("technique".into(), format!("{}: {}", text(&technique["name"]), text(&technique["wrappers"][0])))
        }
        Case::Example(example) => (example.label.to_string(), example.text.clone()),
    };
    [result.into(), kind, line(&text, 90)]
}

fn add(app: &App, file: &Path, name: Option<String>) -> Result<()> {
    let stem = file.file_stem().filter(|stem| *stem != "-").map(|stem| stem.to_string_lossy().into_owned());
    let added =
        reported::add(&app.home, &name.or(stem).unwrap_or_else(|| "examples".into()), Input::open(file)?)?;
    let reported::Added { id, attacks, benign, new } = &added;
    app.show(&added, || format!("{id}: {attacks} attack and {benign} benign examples, {new} new. The next `redan cycle` takes them up."))
}

fn sources(app: &App) -> Result<()> {
    let states = app.home.store.source_states(&app.home.sources)?;
    let row = |state: &SourceState| {
        let read = state.succeeded.map_or("never".into(), time);
        [state.name.clone(), state.health.to_string(), read, state.detail.clone()]
    };
    app.show(&states, || table(["NAME", "HEALTH", "LAST READ (UTC)", "DETAIL"], states.iter().map(row)))
}
