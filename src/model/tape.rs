//! Replies in a file of JSON lines, each under the hash of its request.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::input::{BadInput, Input};

#[derive(Default)]
pub enum Tape {
    #[default]
    Off,
    Record(Mutex<File>),
    /// No request is sent.
    Replay(HashMap<String, Reply>),
}

#[derive(Serialize, Deserialize)]
struct Line<R> {
    request: String,
    reply: R,
}

impl Tape {
    /// Adds to the file, so that an earlier recording is never lost.
    pub fn record(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self::Record(Mutex::new(file.map_err(|error| BadInput(format!("{}: {error}", path.display())))?)))
    }

    pub fn replay(path: &Path) -> Result<Self> {
        let lines: Vec<Line<Reply>> = Input::open(path)?.json_lines()?;
        Ok(Self::Replay(lines.into_iter().map(|line| (line.request, line.reply)).collect()))
    }

    pub(super) fn replays(&self) -> bool {
        matches!(self, Self::Replay(_))
    }

    pub(super) fn keep(&self, request: &str, reply: &Reply) -> Result<()> {
        if let Self::Record(file) = self {
            let line = serde_json::to_string(&Line { request: request.into(), reply })? + "\n";
            file.lock().expect("unpoisoned").write_all(line.as_bytes())?;
        }
        Ok(())
    }
}
