//! Runs jobs one at a time, on threads that live traffic does not use.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// How long a stopped job's blocking work is waited for.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Queue {
    turn: Arc<Mutex<()>>,
    closed: CancellationToken,
}

impl Queue {
    /// Waits for its turn. The job is stopped when this future is dropped or the queue is closed.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl AsyncFnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turn.clone().lock_owned().await;
        let stop = self.closed.child_token();
        let _stop_when_dropped = stop.clone().drop_guard();
        let ended = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let runtime = tokio::runtime::Runtime::new()?;
            let ended = runtime.block_on(stop.run_until_cancelled(job()));
            runtime.shutdown_timeout(GRACE);
            ended.context("the daemon is stopping")?
        });
        ended.await.context("the job crashed")?
    }

    /// Stops the running job, and gives it a moment to record that.
    pub async fn close(&self) {
        self.closed.cancel();
        tokio::time::timeout(2 * GRACE, self.turn.lock()).await.ok();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }
}
