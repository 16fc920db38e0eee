//! Connections: accepting them, dropping those that stall, and letting the rest finish at shutdown.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Sleep, sleep, timeout};

use super::Shared;
use super::workers::Workers;

/// How long requests in flight may go on after a shutdown begins.
const GRACE: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 4096;

pub(super) struct Listener {
    socket: TcpListener,
    workers: Workers,
}

impl Listener {
    /// Returns the address too, since the port may have been 0.
    pub fn bind(address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        // Every stream takes two descriptors, and the usual soft limit is 1,024.
        let maximum = getrlimit(Resource::Nofile).maximum;
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
            tracing::debug!("cannot raise the limit on open files: {error}");
        }
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        let address = socket.local_addr()?;
        Ok((Self { socket: socket.listen(BACKLOG)?, workers: Workers::start()? }, address))
    }

    pub async fn serve(self, shared: &Arc<Shared>, shutdown: impl Future<Output = ()>) {
        let Self { socket, mut workers } = self;
        let (connections, mut shutdown) = (GracefulShutdown::new(), pin!(shutdown));
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept() => accepted,
                () = &mut shutdown => break,
            };
            match accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer.ip()))) {
                Ok((stream, peer)) => {
                    workers.spawn(converse(stream, peer, shared.clone(), connections.watcher()))
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(socket);
        if timeout(GRACE, connections.shutdown()).await.is_err() {
            tracing::warn!("stopping with requests still in flight");
        }
    }
}

/// Answers one connection's requests. Its errors are the client's own doing, and are not logged.
async fn converse(
    stream: std::net::TcpStream,
    peer: IpAddr,
    shared: Arc<Shared>,
    watcher: Watcher,
) -> io::Result<()> {
    let patience = shared.current.load().settings.client_timeout;
    let stream = Impatient { stream: TcpStream::from_std(stream)?, patience, stalled: None };
    let service = service_fn(move |request| {
        let shared = shared.clone();
        async move { Ok::<_, Infallible>(super::dispatch::dispatch(&shared, request, peer).await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .serve_connection(TokioIo::new(stream), service);
    watcher.watch(connection).await.map_err(io::Error::other)
}

/// A connection whose writes fail once the client has stopped reading for too long.
struct Impatient {
    stream: TcpStream,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let patience = self.patience;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
