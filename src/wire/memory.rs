//! What the adapters remember between requests. It outlasts a reload, but not the process.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use xxhash_rust::xxh3::xxh3_64;

use crate::guard::Segment;

const HISTORY_BYTES: u64 = 32 << 20;
const STALE_SIGNATURES: usize = 100_000;

/// A request's input and its reply, which the provider keeps under the reply's id.
#[derive(Default)]
pub(super) struct Turn {
    pub id: String,
    /// The provider's conversation that it belongs to, if any.
    pub conversation: String,
    /// Dangling when the turn before is unknown or forgotten.
    pub previous: Option<Weak<Turn>>,
    pub unseen_history: bool,
    pub segments: Vec<Segment>,
    /// Tool names by call id.
    pub calls: HashMap<String, String>,
    /// Input items that answer the calls that Redan stopped, for which the provider still waits.
    pub owed: Vec<String>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<String, Arc<Turn>> for BySize {
    fn weight(&self, _: &String, turn: &Arc<Turn>) -> u64 {
        512 + turn.segments.iter().map(|segment| 128 + segment.text.len() as u64).sum::<u64>()
    }
}

pub struct Memory {
    turns: Cache<String, Arc<Turn>, BySize>,
    /// Signatures of thinking blocks that the provider no longer accepts.
    stale: Cache<u64, ()>,
}

impl Default for Memory {
    fn default() -> Self {
        // Few expected items make few shards, so that one large turn still fits in its own.
        Self { turns: Cache::with_weighter(64, HISTORY_BYTES, BySize), stale: Cache::new(STALE_SIGNATURES) }
    }
}

impl Memory {
    pub(super) fn keep(&self, turn: Turn) {
        let turn = Arc::new(turn);
        for key in [&turn.id, &turn.conversation].into_iter().filter(|key| !key.is_empty()) {
            self.turns.insert(key.clone(), turn.clone());
        }
    }

    /// The turns that lead up to `id`, oldest first, and whether they are all of them.
    pub(super) fn history(&self, id: &str) -> (Vec<Arc<Turn>>, bool) {
        let earlier = |turn: &Arc<Turn>| {
            let turn = turn.previous.as_ref()?.upgrade()?;
            // The look-up keeps the start of a running conversation from being evicted.
            self.turns.get(&turn.id);
            Some(turn)
        };
        let mut turns: Vec<_> = std::iter::successors(self.turns.get(id), earlier).collect();
        turns.reverse();
        let whole = turns.first().is_some_and(|first| first.previous.is_none());
        (turns, whole)
    }

    pub(super) fn mark_stale(&self, signature: &str) {
        self.stale.insert(xxh3_64(signature.as_bytes()), ());
    }

    pub(super) fn is_stale(&self, signature: &str) -> bool {
        self.stale.get(&xxh3_64(signature.as_bytes())).is_some()
    }
}
