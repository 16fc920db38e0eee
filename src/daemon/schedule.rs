//! Cron ticks, and one run to catch up on those that fell while the daemon was down.

use std::sync::Arc;

use anyhow::Result;
use chrono::Utc;
use tokio_cron_scheduler::{Job, JobScheduler};

use super::Daemon;

/// Starts ticking by the daemon's current settings.
pub(super) async fn start(daemon: &Arc<Daemon>) -> Result<JobScheduler> {
    let home = daemon.home();
    let scheduler = JobScheduler::new().await?;
    for (name, schedule) in home.config.scheduler.jobs() {
        if home.store.scheduled_until(name)?.is_none() {
            home.store.set_scheduled_until(name, Utc::now())?;
        }
        let daemon = daemon.clone();
        scheduler
            .add(Job::new_async(schedule.as_str(), move |_, _| Box::pin(tick(daemon.clone(), name)))?)
            .await?;
    }
    scheduler.start().await?;
    Ok(scheduler)
}

pub(super) fn catch_up(daemon: &Arc<Daemon>) -> Result<()> {
    let home = daemon.home();
    for (name, schedule) in home.config.scheduler.jobs() {
        let due = home.store.scheduled_until(name)?.and_then(|until| schedule.next_after(until));
        if let Some(due) = due.filter(|due| *due <= Utc::now()) {
            tracing::info!("{name} was due at {due}; catching up");
            tokio::spawn(tick(daemon.clone(), name));
        }
    }
    Ok(())
}

async fn tick(daemon: Arc<Daemon>, name: &'static str) {
    let pending = || daemon.pending.lock().expect("nothing panics under this lock");
    if !pending().insert(name) {
        tracing::info!("{name} has not ended yet; skipping this tick");
        return;
    }
    let ended = daemon.run_scheduled(name).await;
    // A run that was cut short by a stop is still owed at the next start.
    if !daemon.queue.is_closed()
        && let Err(error) = ended.and(daemon.home().store.set_scheduled_until(name, Utc::now()))
    {
        tracing::error!("{name} failed: {error:#}");
    }
    pending().remove(name);
}
