//! The `counters` interface: fixed windows, per layer and client.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use wasmtime::{Result, ensure};

use super::State;
use super::interfaces::counters::Host;

const MOST_WINDOWS: usize = 65_536;
const LONGEST_NAME: usize = 256;

/// Counters that several processes add to.
pub trait SharedCounters: Send + Sync {
    /// The total for the current window, or `None` if it cannot be had just now.
    fn add(&self, name: &str, amount: u64, window: Duration) -> Option<u64>;
}

pub(super) struct Windows {
    layer: String,
    /// Always kept, so that limits still hold in each process when the shared ones are out of reach.
    own: Cache<String, Arc<Mutex<Window>>>,
    shared: Option<Arc<dyn SharedCounters>>,
}

struct Window {
    opened: Instant,
    total: u64,
}

impl Windows {
    pub fn new(layer: &str, shared: Option<Arc<dyn SharedCounters>>) -> Self {
        Self { layer: layer.into(), own: Cache::new(MOST_WINDOWS), shared }
    }

    fn add_own(&self, name: &String, amount: u64, length: Duration) -> u64 {
        let fresh = || Window { opened: Instant::now(), total: 0 };
        let Ok(window) = self.own.get_or_insert_with(name, || Ok::<_, Infallible>(Arc::new(fresh().into())));
        let mut window = window.lock().expect("nothing panics under this lock");
        if window.opened.elapsed() >= length {
            *window = fresh();
        }
        window.total = window.total.saturating_add(amount);
        window.total
    }
}

impl Host for State {
    fn add(&mut self, name: String, amount: u64, window_seconds: u32) -> Result<u64> {
        self.charge(name.len())?;
        ensure!(name.len() <= LONGEST_NAME, "a counter's name is longer than {LONGEST_NAME} bytes");
        let (windows, length) = (&self.shared.counters, Duration::from_secs(window_seconds.into()));
        let name = format!("{} {name:?} {}", windows.layer, self.context()?.conversation.client);
        let own = windows.add_own(&name, amount, length);
        Ok(windows.shared.as_ref().and_then(|shared| shared.add(&name, amount, length)).unwrap_or(own))
    }
}
