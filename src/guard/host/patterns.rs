//! The `patterns` interface. Native regular expressions keep layers small and quick to compile.

use quick_cache::sync::Cache;
use regex::Regex;
use wasmtime::{Result, ensure, format_err};

use super::interfaces::patterns::Host;
use super::{State, wit};

const MOST_PATTERNS: usize = 1024;

/// Shared by a layer's instances, so that each pattern is compiled once.
pub(super) struct Compiled(Cache<String, Regex>);

impl Default for Compiled {
    fn default() -> Self {
        Self(Cache::new(MOST_PATTERNS))
    }
}

impl Host for State {
    fn compile(&mut self, pattern: String) -> Result<Result<u32, String>> {
        self.charge(pattern.len())?;
        ensure!(self.patterns.len() < MOST_PATTERNS, "it compiled more than {MOST_PATTERNS} patterns");
        Ok(match self.shared.patterns.0.get_or_insert_with(&pattern, || Regex::new(&pattern)) {
            Ok(regex) => {
                self.patterns.push(regex);
                Ok(self.patterns.len() as u32 - 1)
            }
            Err(error) => Err(error.to_string()),
        })
    }

    fn find(&mut self, pattern: u32, text: Option<String>) -> Result<Vec<wit::Span>> {
        let subject;
        let text = match &text {
            Some(text) => text,
            None => {
                subject = self.subject()?;
                &subject.segment.text
            }
        };
        self.charge(4 * text.len())?;
        // Lent out, so that each match can be charged as it is found.
        let patterns = std::mem::take(&mut self.patterns);
        let regex =
            patterns.get(pattern as usize).ok_or_else(|| format_err!("it used an unknown pattern"))?;
        let spans =
            regex.find_iter(text).map(|found| self.charge(0).map(|()| found.range().into())).collect();
        self.patterns = patterns;
        spans
    }
}
