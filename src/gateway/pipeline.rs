//! The layers that live traffic meets, and noticing when they should be loaded again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::sync::Notify;

use crate::config::SETTINGS;
use crate::guard::Guard;
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::incidents::LiveCount;

const POLL: Duration = Duration::from_millis(250);

pub(super) struct Pipeline {
    pub home: Home,
    pub guard: Guard,
    /// Requests not yet counted in the store: all of them, and those on which each stage fired.
    seen: AtomicU64,
    fired: Vec<AtomicU64>,
}

impl Pipeline {
    pub fn load(home: &Home) -> Result<Arc<Self>> {
        let guard = registry::guard(home, Purpose::Live)?;
        let fired = guard.stages().iter().map(|_| AtomicU64::new(0)).collect();
        Ok(Arc::new(Self { home: home.clone(), guard, seen: AtomicU64::new(0), fired }))
    }

    /// Counts a request, and says whether it is the first since [`Self::store_counts`].
    pub fn count(&self, fired: impl Fn(&str) -> bool) -> bool {
        for (stage, count) in self.guard.stages().iter().zip(&self.fired) {
            if fired(stage.layer.name()) {
                count.fetch_add(1, Relaxed);
            }
        }
        self.seen.fetch_add(1, Relaxed) == 0
    }

    /// Adds the counts to the store's, or keeps them if that fails.
    pub fn store_counts(&self) -> Result<()> {
        let seen = self.seen.swap(0, Relaxed);
        let manifests = self.guard.stages().iter().map(|stage| stage.layer.manifest());
        let counts: Vec<_> = (manifests.zip(&self.fired))
            .map(|(manifest, fired)| LiveCount {
                layer: manifest.name.clone(),
                version: manifest.version,
                seen,
                fired: fired.swap(0, Relaxed),
            })
            .collect();
        self.home.store.add_live_counts(&counts).inspect_err(|_| {
            self.seen.fetch_add(seen, Relaxed);
            for (fired, count) in self.fired.iter().zip(&counts) {
                fired.fetch_add(count.fired, Relaxed);
            }
        })
    }
}

/// The state of all that a pipeline is loaded from.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    settings: Option<(SystemTime, u64)>,
    revision: Option<i64>,
}

impl Stamp {
    fn of(home: &Home) -> Self {
        let file = home.config_folder().join(SETTINGS.name).metadata();
        let settings = file.and_then(|file| Ok((file.modified()?, file.len()))).ok();
        Self { settings, revision: home.store.pipeline_revision().ok() }
    }
}

/// Polls, since a layer or an exception may come from another process.
pub(super) struct Watch {
    home: Arc<Home>,
    first: Stamp,
    nudged: Notify,
}

impl Watch {
    /// Call it before the first load, so that no change falls between the two.
    pub fn new(home: &Home) -> Self {
        Self { home: Arc::new(home.clone()), first: Stamp::of(home), nudged: Notify::new() }
    }

    pub fn nudge(&self) {
        self.nudged.notify_one();
    }

    /// Calls `load` with the home as it then is, after each change or nudge. It never returns.
    pub async fn follow(&self, load: impl Fn(&Home) -> Result<()> + Send + Sync + 'static) {
        let (home, stamps) = (self.home.clone(), Mutex::new((self.first, self.first)));
        let check = Arc::new(move |nudged: bool| {
            let (loaded, previous) = &mut *stamps.lock().expect("one check runs at a time");
            let now = Stamp::of(&home);
            // A file is empty for a moment while an editor saves it, so a change must last.
            let lasts = std::mem::replace(previous, now).settings == now.settings;
            if nudged || lasts && now != *loaded {
                *loaded = now;
                let home = home.reload().and_then(|home| registry::check_settings(&home).map(|()| home));
                match home.and_then(|home| load(&home)) {
                    Ok(()) => tracing::info!("reloaded the settings and layers"),
                    Err(error) => tracing::error!("keeping the old settings and layers: {error:#}"),
                }
            }
        });
        loop {
            let (nudged, check) =
                (tokio::time::timeout(POLL, self.nudged.notified()).await.is_ok(), check.clone());
            tokio::task::spawn_blocking(move || check(nudged)).await.ok();
        }
    }
}
