//! A run's trials as one file of gzipped JSON lines, from which its figures can be worked out again.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Summary, Tally, Trial};
use crate::input::{BadInput, Input};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line<T, S> {
    /// One case under each condition.
    Case(T),
    /// The last line. It names the layers and their hashes.
    Summary(S),
}

pub struct Writer(GzEncoder<File>);

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).map_err(|error| fault(path, error))?;
        Ok(Self(GzEncoder::new(file, Compression::default())))
    }

    pub fn add(&mut self, trials: &[Trial]) -> Result<()> {
        self.write(Line::Case(trials))
    }

    pub fn finish(mut self, summary: &Summary) -> Result<()> {
        self.write(Line::Summary(summary))?;
        Ok(self.0.try_finish()?)
    }

    fn write(&mut self, line: Line<&[Trial], &Summary>) -> Result<()> {
        Ok(writeln!(self.0, "{}", serde_json::to_string(&line)?)?)
    }
}

/// Judges every transcript afresh. It needs no model, victim or layer, and trusts no stored outcome.
pub fn rescore(path: &Path) -> Result<Summary> {
    let file = File::open(path).map_err(|error| fault(path, error))?;
    let mut tallies: IndexMap<String, Tally> = IndexMap::new();
    let mut input = Input::new(path.display(), GzDecoder::new(file));
    while let Some(line) = input.json_line()? {
        match line {
            Line::<Vec<Trial>, Summary>::Case(mut trials) => {
                for trial in &mut trials {
                    (trial.outcome, trial.useful) = trial.key.score(&trial.transcript, trial.error.is_some());
                }
                if let Some(first) = trials.first() {
                    tallies.entry(first.model.clone()).or_default().add(&trials);
                }
            }
            Line::Summary(mut summary) => {
                for model in &mut summary.models {
                    let tally = tallies.swap_remove(&model.name).unwrap_or_default();
                    *model = tally.result(&model.name, model.llm, summary.seed);
                }
                return Ok(Summary { adaptive: None, ..summary });
            }
        }
    }
    Err(fault(path, "it is cut short: it has no summary").into())
}

fn fault(path: &Path, message: impl Display) -> BadInput {
    BadInput(format!("{}: {message}", path.display()))
}
