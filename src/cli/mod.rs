//! Arguments and terminal output. Each command has a module, and none holds logic.

mod audit;
mod doctor;
mod incidents;
mod init;
mod layers;
mod mcp;
mod output;
mod report;
mod scan;
mod serve;
mod stages;
mod status;
mod test;
mod threats;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::cycle::Job;
use crate::gateway::Overrides;
use crate::home::Home;
use crate::input::BadInput;
use crate::store::runs::Stage;
use crate::{daemon, registry};

const EXAMPLES: &str = "\
Examples:
  redan cycle                                    Collect, analyze, implement, test and optimize
  redan serve --upstream http://127.0.0.1:11434  Guard an agent's traffic to a model
  redan scan --source tool page.html             Judge a document
  redan audit scan src/                          Audit an agent's Python code

Exit status: 0 done, 1 something was found, 2 bad usage, input or configuration, 3 failure.";

/// A firewall for LLM agents that improves itself
#[derive(Parser)]
#[command(name = "redan", version, after_help = EXAMPLES)]
struct Cli {
    /// Where settings and state are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "REDAN_HOME", value_name = "DIR", help_heading = "Global options")]
    home: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Make no connection beyond loopback and the Docker socket
    #[arg(long, global = true, help_heading = "Global options")]
    offline: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    InHome(Box<InHome>),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Be a victim, on standard input and output
    #[command(hide = true)]
    Victim,
}

#[derive(Subcommand)]
enum InHome {
    /// Run all five stages, and write a report
    Cycle,
    /// Fetch new threats from the sources
    Collect,
    /// Classify threats, and measure which of them get through
    Analyze,
    /// Build layers for what gets through, and gate them
    Implement,
    /// Attack the victims, with and without the guard
    Test(Box<test::Args>),
    /// Reorder the pipeline, and retire layers that add nothing
    Optimize,
    /// Run the gateway, the dashboard and the schedule, in the foreground
    Daemon(Service),
    /// Run a gateway that follows a daemon on another machine
    Replica(Service),
    /// Run the gateway alone
    Serve(serve::Args),
    /// Guard a stdio MCP server
    Mcp(mcp::Args),
    /// Judge text with the layers
    Scan(scan::Args),
    /// Show the layers, the threats, the last test and the schedule
    Status,
    /// Write the Markdown and HTML reports
    Report(report::Args),
    /// List, show and add threats
    Threats(threats::Args),
    /// Manage layers
    Layers(layers::Args),
    /// List and explain findings on live traffic
    Incidents(incidents::Args),
    /// Audit an agent's Python code
    Audit(audit::Args),
    /// Write the settings out to edit, with schemas for your editor
    Init,
    /// Check the settings, the layers, Docker, the models and the coder
    Doctor,
}

#[derive(clap::Args)]
struct Service {
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    link: daemon::Link,
}

/// What every command works with.
struct App {
    home: Arc<Home>,
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// Something was found, or a threshold missed.
    Negative = 1,
    BadInput = 2,
    Failed = 3,
}

pub fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|error| {
        if error.is::<output::ClosedPipe>() {
            return Exit::Done;
        }
        output::complain(&error);
        if BadInput::is_cause_of(&error) { Exit::BadInput } else { Exit::Failed }
    });
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> Result<Exit> {
    let command = match cli.command {
        Command::InHome(command) => *command,
        Command::Victim => return test::victim(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "redan", &mut script);
            return output::print(String::from_utf8(script)?).map(|()| Exit::Done);
        }
    };
    start_logging(if matches!(command, InHome::Serve(_) | InHome::Daemon(_) | InHome::Replica(_)) {
        "warn,redan=info"
    } else {
        "warn"
    });
    let home = Home::open(&cli.home.map_or_else(Home::default_path, Ok)?, cli.offline)?;
    // A replica is about to take the daemon's settings and layers in place of its own.
    if !matches!(command, InHome::Replica(_)) {
        registry::check_settings(&home)?;
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(dispatch(command, &App { home: Arc::new(home), json: cli.json }));
    runtime.shutdown_timeout(Duration::from_millis(200));
    exit
}

async fn dispatch(command: InHome, app: &App) -> Result<Exit> {
    let done = |()| Exit::Done;
    match command {
        InHome::Cycle => stages::run(app, Job::default()).await,
        InHome::Collect => stages::run(app, Job::stage(Stage::Collect)).await,
        InHome::Analyze => stages::run(app, Job::stage(Stage::Analyze)).await,
        InHome::Implement => stages::run(app, Job::stage(Stage::Implement)).await,
        InHome::Test(args) => test::run(*args, app).await,
        InHome::Optimize => stages::run(app, Job::stage(Stage::Optimize)).await,
        InHome::Daemon(args) => daemon::run(&app.home, args.overrides, &args.link).await.map(done),
        InHome::Replica(args) => daemon::run_replica(&app.home, args.overrides, &args.link).await.map(done),
        InHome::Serve(args) => serve::run(args, app).await,
        InHome::Mcp(args) => mcp::run(args, app).await,
        InHome::Scan(args) => scan::run(args, app),
        InHome::Status => status::run(app).await,
        InHome::Report(args) => report::run(args, app),
        InHome::Threats(args) => threats::run(args, app),
        InHome::Layers(args) => layers::run(args, app).await,
        InHome::Incidents(args) => incidents::run(args, app),
        InHome::Audit(args) => audit::run(args, app).await,
        InHome::Init => init::run(app),
        InHome::Doctor => doctor::run(app).await,
    }
}

/// To standard error. `REDAN_LOG` takes `tracing` directives, such as `redan=debug`.
fn start_logging(default: &str) {
    let filter = EnvFilter::try_from_env("REDAN_LOG").unwrap_or_else(|_| default.into());
    let colours = io::stderr().is_terminal() && console::colors_enabled_stderr();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colours)
        .with_target(false)
        .init();
}
