//! One event loop per core. A connection and its upstream calls stay on one, since waking another
//! thread would add about a quarter to the cost of a request.

use std::cell::Cell;
use std::io;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub(super) static COUNT: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

thread_local! {
    static INDEX: Cell<usize> = const { Cell::new(0) };
}

/// The index of the worker that runs the caller.
pub(super) fn current() -> usize {
    INDEX.get()
}

pub(super) struct Workers {
    runtimes: Vec<Runtime>,
    next: usize,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let mut workers = Self { runtimes: Vec::new(), next: 0 };
        for index in 0..*COUNT {
            // Unlike a current-thread runtime, this kind can hand its tasks over while a large body is judged.
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).enable_all().on_thread_start(move || INDEX.set(index));
            workers.runtimes.push(builder.thread_name("gateway").build()?);
        }
        Ok(workers)
    }

    /// Gives a task to each worker in turn.
    pub fn spawn(&mut self, task: impl Future<Output: Send + 'static> + Send + 'static) {
        self.runtimes[self.next].spawn(task);
        self.next = (self.next + 1) % self.runtimes.len();
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.runtimes.drain(..).for_each(Runtime::shutdown_background);
    }
}
