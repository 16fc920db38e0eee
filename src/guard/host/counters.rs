//! The `counters` interface: fixed windows, per layer and client.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use wasmtime::{Result, ensure};

use super::State;
use super::interfaces::counters::Host;

const MOST_WINDOWS: usize = 65_536;
const LONGEST_NAME: usize = 256;

pub(super) struct Windows(Cache<(String, String), Arc<Mutex<Window>>>);

struct Window {
    opened: Instant,
    total: u64,
}

impl Default for Windows {
    fn default() -> Self {
        Self(Cache::new(MOST_WINDOWS))
    }
}

impl Host for State {
    fn add(&mut self, name: String, amount: u64, window_seconds: u32) -> Result<u64> {
        self.charge(name.len())?;
        ensure!(name.len() <= LONGEST_NAME, "a counter's name is longer than {LONGEST_NAME} bytes");
        let key = (self.context()?.conversation.client.clone(), name);
        let fresh = || Window { opened: Instant::now(), total: 0 };
        let window =
            self.shared.counters.0.get_or_insert_with(&key, || Result::<_>::Ok(Arc::new(fresh().into())))?;
        let mut window = window.lock().expect("nothing panics under this lock");
        if window.opened.elapsed() >= Duration::from_secs(window_seconds.into()) {
            *window = fresh();
        }
        window.total = window.total.saturating_add(amount);
        Ok(window.total)
    }
}
