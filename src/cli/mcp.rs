use std::ffi::OsString;

use anyhow::Result;

use super::{App, Exit};
use crate::gateway::{mcp, termination};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  redan mcp -- python3 server.py --root /srv/docs")]
pub struct Args {
    /// The command that starts the server, after `--`
    #[arg(required = true, last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args, app: &App) -> Result<Exit> {
    mcp::run(&app.home, &args.command, termination()?).await.map(|()| Exit::Done)
}
