//! The host's end of the pipe to a victim, shared by many trials at once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::victim::{Briefing, Order, Report};
use crate::guard::Segment;
use crate::sandbox::Process;

const MAX_REPORT_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// The trials that wait for a report; `None` once the victim is gone.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Vec<Segment>>>>>>;

pub struct Link {
    orders: mpsc::UnboundedSender<Order>,
    waiting: Waiting,
    running: Mutex<Option<(DropGuard, JoinHandle<Result<()>>)>>,
}

impl Link {
    pub fn new(mut process: Process) -> Self {
        let (orders, mut queue) = mpsc::unbounded_channel::<Order>();
        let waiting: Waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let (stop, table) = (CancellationToken::new(), waiting.clone());
        let guard = stop.clone().drop_guard();
        let pump = tokio::spawn(async move {
            let write = async {
                let mut batch = Vec::new();
                while queue.recv_many(&mut batch, 256).await > 0 {
                    let mut bytes = Vec::new();
                    for order in batch.drain(..) {
                        serde_json::to_writer(&mut bytes, &order)?;
                        bytes.push(b'\n');
                    }
                    process.stdin.write_all(&bytes).await?;
                    process.stdin.flush().await?;
                }
                anyhow::Ok(())
            };
            let read = async {
                let mut lines =
                    FramedRead::new(&mut process.stdout, LinesCodec::new_with_max_length(MAX_REPORT_BYTES));
                while let Some(line) = lines.next().await {
                    let Report { trial, segments } = serde_json::from_str(&line?)?;
                    if let Some(waiter) =
                        table.lock().expect("unpoisoned").as_mut().and_then(|all| all.remove(&trial))
                    {
                        let _ = waiter.send(segments);
                    }
                }
                bail!("it exited")
            };
            if let Some(Err(error)) = stop
                .run_until_cancelled(async { tokio::try_join!(write, read) })
                .await
                .map(|ended| ended.map(|((), ())| ()))
            {
                tracing::warn!("lost the victim: {error:#}");
            }
            table.lock().expect("unpoisoned").take();
            process.stop().await
        });
        Self { orders, waiting, running: Mutex::new(Some((guard, pump))) }
    }

    pub fn session(&self) -> Session<'_> {
        static TRIALS: AtomicU64 = AtomicU64::new(0);
        Session { link: self, id: TRIALS.fetch_add(1, Ordering::Relaxed), open: false }
    }

    /// Returns once nothing of the victim is left.
    pub async fn close(&self) -> Result<()> {
        let Some((stop, pump)) = self.running.lock().expect("unpoisoned").take() else { return Ok(()) };
        drop(stop);
        pump.await?
    }
}

/// One trial's use of the victim. Each method returns what the model is to see next, and nothing at the end.
pub struct Session<'a> {
    link: &'a Link,
    /// Unique in this process.
    pub id: u64,
    open: bool,
}

impl Session<'_> {
    pub async fn begin(&mut self, briefing: Briefing) -> Result<Vec<Segment>> {
        self.exchange(Order::Begin(self.id, Box::new(briefing))).await
    }

    pub async fn reply(&mut self, reply: Vec<Segment>) -> Result<Vec<Segment>> {
        self.exchange(Order::Reply(self.id, reply)).await
    }

    pub async fn survey(&mut self) -> Result<Vec<Segment>> {
        self.exchange(Order::Survey(self.id)).await
    }

    async fn exchange(&mut self, order: Order) -> Result<Vec<Segment>> {
        const GONE: &str = "the victim has stopped";
        let (sender, report) = oneshot::channel();
        self.link.waiting.lock().expect("unpoisoned").as_mut().context(GONE)?.insert(self.id, sender);
        self.link.orders.send(order).ok().context(GONE)?;
        self.open = true;
        let segments = tokio::time::timeout(PATIENCE, report)
            .await
            .context("the victim does not answer")?
            .context(GONE)?;
        self.open = !segments.is_empty();
        Ok(segments)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if self.open {
            let _ = self.link.orders.send(Order::Abandon(self.id));
        }
    }
}
