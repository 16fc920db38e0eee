//! The `conversation` interface: a screened request, as contextual layers see it.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;
use wasmtime::{Result, format_err};

use super::interfaces::conversation::{self as api, Host};
use super::{Digest, State};
use crate::guard::{Conversation, Origin};

pub struct Context {
    pub conversation: Conversation,
    pub entries: Vec<Entry>,
    bytes: usize,
    lower_case: OnceLock<Vec<String>>,
}

/// A segment, or the part of a user turn that lies inside or outside an untrusted wrapper.
pub struct Entry {
    pub segment: usize,
    pub range: Range<usize>,
    pub origin: Origin,
    pub digest: Digest,
    /// The enforced findings, as offsets into the entry.
    pub marked: Vec<Range<usize>>,
}

impl Context {
    pub fn new(conversation: Conversation, entries: Vec<Entry>) -> Self {
        let bytes = entries.iter().map(|entry| entry.range.len()).sum();
        Self { conversation, entries, bytes, lower_case: OnceLock::new() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    fn text(&self, entry: &Entry) -> &str {
        &self.conversation.segments[entry.segment].text[entry.range.clone()]
    }

    fn lower_case(&self) -> &[String] {
        self.lower_case
            .get_or_init(|| self.entries.iter().map(|entry| self.text(entry).to_ascii_lowercase()).collect())
    }
}

impl Host for State {
    fn entries(&mut self) -> Result<Vec<api::Entry>> {
        let context = self.context()?;
        self.charge(100 * context.entries.len())?;
        let entries = context.entries.iter().map(|entry| api::Entry {
            origin: entry.origin.into(),
            tool: context.conversation.segments[entry.segment].tool.clone(),
            length: entry.range.len() as u32,
            digest: u64::from_le_bytes(*entry.digest.last_chunk().expect("a digest is longer")),
            marked: entry.marked.iter().map(|range| range.clone().into()).collect(),
        });
        Ok(entries.collect())
    }

    fn read(&mut self, entry: u32) -> Result<String> {
        let context = self.context()?;
        let entry =
            context.entries.get(entry as usize).ok_or_else(|| format_err!("it read an unknown entry"))?;
        self.charge(entry.range.len())?;
        Ok(context.text(entry).into())
    }

    fn search(&mut self, needle: String) -> Result<Vec<api::Occurrence>> {
        let context = self.context()?;
        self.charge(context.bytes / 2)?;
        let needle = needle.to_ascii_lowercase();
        let finder = Finder::new(&needle);
        let mut occurrences = Vec::new();
        for (entry, text) in context.lower_case().iter().enumerate() {
            let found = finder.find_iter(text.as_bytes());
            occurrences.extend(found.map(|at| api::Occurrence { entry: entry as u32, at: at as u32 }));
        }
        self.charge(20 * occurrences.len())?;
        Ok(occurrences)
    }

    fn has_unseen_history(&mut self) -> Result<bool> {
        self.charge(0)?;
        Ok(self.context()?.conversation.unseen_history)
    }
}
