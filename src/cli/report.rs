use std::path::PathBuf;

use anyhow::Result;

use super::{App, Exit};
use crate::input::BadInput;
use crate::report;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  redan report
  redan report --out artifacts/")]
pub struct Args {
    /// The folder for report.md and report.html [default: reports/ in the home]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, app: &App) -> Result<Exit> {
    let folder = args.out.map_or_else(|| app.home.folder("reports"), Ok)?;
    std::fs::create_dir_all(&folder)
        .map_err(|error| BadInput(format!("{} cannot hold the reports: {error}", folder.display())))?;
    let written = report::write_to(&app.home, &folder)?;
    app.show(&written, || {
        format!("Markdown: {}\nHTML:     {}", written.markdown.display(), written.html.display())
    })?;
    Ok(Exit::Done)
}
