//! Keeps a home from growing without bound. Every run, and every audit, starts with a sweep.

use std::fs::{self, DirEntry};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::home::Home;

/// Compiled code that is wanted after all is compiled again.
const CACHE_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn sweep(home: &Home) -> Result<()> {
    let (store, config) = (&home.store, &home.config);
    // Settings for a layer that does not exist are an error.
    store.prune_layers(config.optimize.keep_versions, &Vec::from_iter(config.layers.keys()))?;

    let audits = home.path().join("audits");
    let records = store.prune_history()?.into_iter().filter(|record| Path::new(record).starts_with(&audits));
    let unused = fs::read_dir(home.folder("cache")?)?.flatten().filter(is_unused).map(|file| file.path());
    for file in records.map(Into::into).chain(unused) {
        // Another sweep may have been quicker.
        fs::remove_file(file).ok();
    }
    Ok(())
}

fn is_unused(file: &DirEntry) -> bool {
    let last_use = file.metadata().and_then(|file| Ok(file.accessed()?.max(file.modified()?)));
    last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > CACHE_LIFE))
}
