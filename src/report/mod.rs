//! The dashboard, and the Markdown and HTML reports. All are drawn from stored data, and run nothing.

mod dashboard;
mod html;
mod layers;
mod markdown;
mod standing;
mod table;
mod tables;
pub mod text;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

pub use self::dashboard::dashboard;
use self::standing::Standing;
use crate::home::{Home, replace_file};

#[derive(Serialize)]
pub struct Written {
    pub markdown: PathBuf,
    pub html: PathBuf,
}

/// Writes both reports into the home, and returns the path of the Markdown one.
pub fn write(home: &Home) -> Result<PathBuf> {
    Ok(write_to(home, &home.folder("reports")?)?.markdown)
}

pub fn write_to(home: &Home, folder: &Path) -> Result<Written> {
    let standing = Standing::load(&home.store)?;
    let written = Written { markdown: folder.join("report.md"), html: folder.join("report.html") };
    replace_file(&written.markdown, markdown::report(home, &standing)?)?;
    replace_file(&written.html, html::report(home, &standing)?)?;
    Ok(written)
}
