//! The `conversation` interface: a screened request, as contextual layers see it.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;
use wasmtime::{Result, format_err};

use super::interfaces::conversation::{self as api, Host};
use super::{Digest, State, wit};
use crate::guard::{Action, Conversation, Origin};

pub struct Context {
    pub conversation: Conversation,
    pub entries: Vec<Entry>,
    bytes: usize,
    /// Of each entry, once it has been searched.
    lower_case: OnceLock<Vec<OnceLock<String>>>,
}

/// A segment, or the part of a user turn that lies inside or outside an untrusted wrapper.
pub struct Entry {
    pub segment: usize,
    pub range: Range<usize>,
    pub origin: Origin,
    pub digest: Digest,
    /// The enforced findings, as offsets into the entry.
    pub marked: Vec<(Range<usize>, Action)>,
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

    fn entry(&self, index: u32) -> Result<&Entry> {
        self.entries.get(index as usize).ok_or_else(|| format_err!("it asked for an unknown entry"))
    }

    fn lower_case(&self, index: usize) -> &str {
        let texts = self.lower_case.get_or_init(|| vec![OnceLock::new(); self.entries.len()]);
        texts[index].get_or_init(|| self.text(&self.entries[index]).to_ascii_lowercase())
    }
}

impl Entry {
    fn short_digest(&self) -> u64 {
        u64::from_le_bytes(*self.digest.last_chunk().expect("a digest is longer"))
    }
}

impl Host for State {
    fn entries(&mut self) -> Result<Vec<api::Entry>> {
        let context = self.context()?;
        self.charge(20 * context.entries.len())?;
        let entries = context.entries.iter().map(|entry| api::Entry {
            origin: entry.origin.into(),
            length: entry.range.len() as u32,
            digest: entry.short_digest(),
            marked: !entry.marked.is_empty(),
        });
        Ok(entries.collect())
    }

    fn read(&mut self, entry: u32) -> Result<String> {
        let context = self.context()?;
        let text = context.text(context.entry(entry)?);
        self.charge(text.len())?;
        Ok(text.into())
    }

    fn tool(&mut self, entry: u32) -> Result<String> {
        let context = self.context()?;
        let tool = &context.conversation.segments[context.entry(entry)?.segment].tool;
        self.charge(tool.len())?;
        Ok(tool.clone())
    }

    fn marks(&mut self, entry: u32) -> Result<Vec<api::Mark>> {
        let context = self.context()?;
        let marked = &context.entry(entry)?.marked;
        self.charge(20 * marked.len())?;
        let marks = marked.iter().map(|(range, action)| api::Mark {
            span: range.clone().into(),
            flagged: *action == Action::Flag,
        });
        Ok(marks.collect())
    }

    fn search(&mut self, needle: String, origins: Vec<wit::Origin>) -> Result<Vec<u32>> {
        let context = self.context()?;
        self.charge(needle.len() + context.bytes / 16 + context.entries.len() * origins.len())?;
        let needle = needle.to_ascii_lowercase();
        let finder = Finder::new(&needle);
        let holds = |index: &usize| {
            origins.contains(&context.entries[*index].origin.into())
                && finder.find(context.lower_case(*index).as_bytes()).is_some()
        };
        Ok((0..context.entries.len()).filter(holds).map(|index| index as u32).collect())
    }

    fn digest(&mut self, origin: wit::Origin) -> Result<u64> {
        let context = self.context()?;
        self.charge(context.entries.len())?;
        let entries = context.entries.iter().filter(|entry| origin == entry.origin.into());
        // The digests are keyed, so nobody can choose entries that cancel out.
        Ok(entries.fold(0, |all: u64, entry| all.wrapping_mul(31).wrapping_add(entry.short_digest())))
    }

    fn has_unseen_history(&mut self) -> Result<bool> {
        self.charge(0)?;
        Ok(self.context()?.conversation.unseen_history)
    }
}
