//! What the adapters remember between requests. It outlasts a reload, but not the process.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::Cluster;
use crate::guard::Segment;

const HISTORY_BYTES: u64 = 32 << 20;
const SHARED_FOR: Duration = Duration::from_secs(24 * 3600);
const STALE_SIGNATURES: usize = 100_000;

/// A request's input and its reply, which the provider keeps under the reply's id.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Turn {
    pub id: String,
    /// The provider's conversation that it belongs to, if any.
    pub conversation: String,
    /// The id of the turn before, which may be unknown or forgotten.
    pub previous: Option<String>,
    pub unseen_history: bool,
    /// Its reply is being made in the background, and has not been fetched.
    pub pending: bool,
    /// They hold for this turn only.
    pub instructions: Vec<Segment>,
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
        512 + turn
            .instructions
            .iter()
            .chain(&turn.segments)
            .map(|segment| 128 + segment.text.len() as u64)
            .sum::<u64>()
    }
}

pub struct Memory {
    turns: Cache<String, Arc<Turn>, BySize>,
    cluster: Option<Arc<Cluster>>,
    /// Signatures of thinking blocks that the provider no longer accepts.
    stale: Cache<u64, ()>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Memory {
    /// With a cluster, every replica knows each one's turns.
    pub fn new(cluster: Option<Arc<Cluster>>) -> Self {
        // Few expected items make few shards, so that one large turn still fits in its own.
        let turns = Cache::with_weighter(64, HISTORY_BYTES, BySize);
        Self { turns, cluster, stale: Cache::new(STALE_SIGNATURES) }
    }

    pub(super) fn keep(&self, turn: Turn) {
        let turn = Arc::new(turn);
        for key in [&turn.id, &turn.conversation].into_iter().filter(|key| !key.is_empty()) {
            if let Some(cluster) = &self.cluster {
                let json = serde_json::to_vec(&turn).expect("a turn is plain data");
                cluster.remember(&format!("turn {key}"), &json, SHARED_FOR);
            }
            self.turns.insert(key.clone(), turn.clone());
        }
    }

    /// The turn with this id, or the latest of the conversation with this id.
    fn turn(&self, key: &str) -> Option<Arc<Turn>> {
        let own = self.turns.get(key);
        // A finished response never changes, but another replica may have added to a conversation.
        if own.as_ref().is_some_and(|turn| turn.id == key && !turn.pending) {
            return own;
        }
        let shared = self.cluster.as_ref().and_then(|cluster| cluster.recall(&format!("turn {key}")));
        let shared = shared.and_then(|json| serde_json::from_slice::<Arc<Turn>>(&json).ok());
        shared.inspect(|turn| self.turns.insert(key.into(), turn.clone())).or(own)
    }

    /// The turns that lead up to `key`, oldest first, and whether they are all of them.
    pub(super) fn history(&self, key: &str) -> (Vec<Arc<Turn>>, bool) {
        // An upstream that repeats its ids would make the chain a loop.
        let mut seen = HashSet::new();
        let chain = std::iter::successors(self.turn(key), |turn| self.turn(turn.previous.as_ref()?));
        let mut turns: Vec<_> = chain.take_while(|turn| seen.insert(turn.id.clone())).collect();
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
