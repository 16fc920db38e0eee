use anyhow::Result;
use chrono::{DateTime, Utc};

use super::output::{line, plain, table};
use super::{App, Exit};
use crate::input::BadInput;
use crate::report::text::origin;
use crate::store::incidents::{Exception, Incident, Sighting};

const EXAMPLES: &str = "\
Examples:
  redan incidents --layer tool-sandbox
  redan incidents show 12
  redan incidents allow 12 --note 'our own newsletter'";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
struct Filter {
    /// Only this layer's
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u32,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List incidents, the most recent first (the default)
    List(Filter),
    /// Explain one incident
    Show { id: i64 },
    /// Call an incident a false alarm: its rule then passes that exact text, from that origin and tool
    Allow {
        id: i64,
        /// Why, for the record
        #[arg(long, default_value = "", hide_default_value = true)]
        note: String,
    },
    /// List the exceptions made with `allow`
    Exceptions,
    /// Withdraw an exception
    Revoke {
        /// The exception's id, as `exceptions` lists it
        id: i64,
    },
}

pub fn run(args: Args, app: &App) -> Result<Exit> {
    let store = &app.home.store;
    let incident = |id| -> Result<Incident> {
        Ok(store
            .incident(id)?
            .ok_or_else(|| BadInput(format!("there is no incident {id}; see `redan incidents`")))?)
    };
    match args.command.unwrap_or(Command::List(args.filter)) {
        Command::List(Filter { layer, limit }) => {
            let incidents = store.incidents(layer.as_deref(), limit as usize)?;
            app.show(&incidents, || list(&incidents))
        }
        Command::Show { id } => {
            let (incident, exceptions) = (incident(id)?, store.exceptions()?);
            let exception =
                exceptions.iter().find(|made| made.fingerprint == incident.sighting.finding.fingerprint);
            app.show(&incident, || explain(&incident, exception))
        }
        Command::Allow { id, note } => {
            let incident = incident(id)?;
            if incident.sighting.finding.error {
                let advice = "retire the layer, or set its `on_error`";
                return Err(BadInput(format!(
                    "incident {id} is a failure of a layer, not a finding: {advice}"
                ))
                .into());
            }
            let exception = store.add_exception(&incident, &note)?;
            let Exception { id, layer, rule, .. } = &exception;
            app.show(&exception, || {
                format!("Exception {id}: {layer}, rule {rule}, now passes that text. Undo with `redan incidents revoke {id}`.")
            })
        }
        Command::Exceptions => {
            let exceptions = store.exceptions()?;
            app.show(&exceptions, || list_exceptions(&exceptions))
        }
        Command::Revoke { id } => {
            let missing =
                || BadInput(format!("there is no exception {id}; see `redan incidents exceptions`"));
            app.show(&store.remove_exception(id)?.ok_or_else(missing)?, || {
                format!("Exception {id} is withdrawn.")
            })
        }
    }?;
    Ok(Exit::Done)
}

fn list(incidents: &[Incident]) -> String {
    if incidents.is_empty() {
        return "No incidents.".into();
    }
    let rows = incidents.iter().map(|Incident { id, last_seen, count, sighting, .. }| {
        let (finding, excerpt) = (&sighting.finding, &sighting.excerpt);
        let what = line(if excerpt.is_empty() { &finding.reason } else { excerpt }, 50);
        let (layer, rule) = (finding.layer.clone(), finding.rule.clone());
        [
            id.to_string(),
            time(last_seen),
            count.to_string(),
            action(sighting),
            layer,
            rule,
            source(sighting),
            what,
        ]
    });
    table(["ID", "LAST SEEN (UTC)", "TIMES", "ACTION", "LAYER", "RULE", "IN", "WHAT"], rows)
}

fn explain(incident: &Incident, exception: Option<&Exception>) -> String {
    let Incident { id, first_seen, last_seen, count, sighting } = incident;
    let Sighting { route, segment, finding, excerpt, .. } = sighting;
    let facts = [
        ("Incident", id.to_string()),
        ("Action", action(sighting)),
        ("Layer", format!("{}, version {}", finding.layer, finding.version)),
        ("Rule", format!("{}, score {:.2}", finding.rule, finding.score)),
        ("Reason", finding.reason.clone()),
        ("Found in", source(sighting)),
        ("Position", format!("{route} route, segment {segment}, bytes {} to {}", finding.start, finding.end)),
        ("Requests", format!("{count}, from {} to {} UTC", time(first_seen), time(last_seen))),
    ];
    let facts =
        facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| [name.into(), fact]);
    let quoted: String = plain(excerpt).lines().map(|line| format!("> {line}\n")).collect();
    let advice = match exception {
        Some(exception) => format!("Exception {} lets this pass.", exception.id),
        None if finding.error => String::new(),
        None => format!("If this is a false alarm: redan incidents allow {id}"),
    };
    let paragraphs = [table(["", ""], facts), quoted, advice];
    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

fn list_exceptions(exceptions: &[Exception]) -> String {
    if exceptions.is_empty() {
        return "No exceptions.".into();
    }
    let rows =
        exceptions.iter().cloned().map(|Exception { id, layer, rule, incident, note, created, .. }| {
            [id.to_string(), time(&created), layer, rule, incident.to_string(), note]
        });
    table(["ID", "MADE (UTC)", "LAYER", "RULE", "INCIDENT", "NOTE"], rows)
}

fn action(Sighting { finding, .. }: &Sighting) -> String {
    let remark = match (finding.error, finding.enforced) {
        (true, _) => " (layer failed)",
        (_, false) => " (not enforced)",
        _ => "",
    };
    format!("{}{remark}", finding.action.as_str())
}

fn source(sighting: &Sighting) -> String {
    origin(sighting.origin, &line(&sighting.tool, 30))
}

fn time(time: &DateTime<Utc>) -> String {
    time.format("%F %T").to_string()
}
