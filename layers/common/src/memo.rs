//! Work that an instance of a layer remembers between calls.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

/// Work remembered by digest. It forgets everything at once when full, which costs only time.
pub struct Memo<T> {
    known: HashMap<u64, Rc<T>>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { known: HashMap::new(), bytes: 0 }
    }
}

impl<T> Memo<T> {
    const MOST_BYTES: usize = 2 << 20;

    /// `work` returns its result, and about how many bytes that holds.
    pub fn get(&mut self, digest: u64, work: impl FnOnce() -> (T, usize)) -> Rc<T> {
        if let Some(known) = self.known.get(&digest) {
            return known.clone();
        }
        let (result, bytes) = work();
        if self.bytes > Self::MOST_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes + size_of::<T>() + 64;
        self.known.entry(digest).or_insert(result.into()).clone()
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
