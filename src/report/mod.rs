//! The dashboard, and the Markdown and HTML reports. All are drawn from stored data, and run nothing.

mod dashboard;
mod html;
mod layers;
mod markdown;
mod standing;
mod table;
mod tables;
pub mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

pub use self::dashboard::dashboard;
use self::standing::Standing;
use crate::home::Home;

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
    for (path, text) in [
        (&written.markdown, markdown::report(home, &standing)?),
        (&written.html, html::report(home, &standing)?),
    ] {
        replace(folder, path, &text).with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(written)
}

/// A reader sees the old report or the new one, never half of either.
fn replace(folder: &Path, path: &Path, text: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
