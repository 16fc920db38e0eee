//! Connections to the upstream, through the proxy that `HTTPS_PROXY` names unless `NO_PROXY` exempts it.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use axum::http::Uri;
use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use crate::net::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Connector {
    tcp: HttpConnector,
    proxies: Arc<Matcher>,
}

impl Connector {
    pub fn new(proxies: Matcher) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self { tcp, proxies: Arc::new(proxies) }
    }

    /// Only TLS is tunnelled, so a proxy never sees a key. `--offline` leaves only loopback, which has no proxy.
    fn proxy_for(&self, upstream: &Uri) -> Option<Intercept> {
        let is_remote = upstream.scheme_str() == Some("https") && !upstream.host().is_some_and(is_loopback);
        self.proxies.intercept(upstream).filter(|_| is_remote)
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, upstream: Uri) -> Self::Future {
        let (proxy, mut tcp) = (self.proxy_for(&upstream), self.tcp.clone());
        Box::pin(async move {
            let Some(proxy) = proxy else { return Ok(tcp.call(upstream).await?) };
            // Its address holds no password, and says that the fault is not the provider's.
            let fault = |why: &str| io::Error::other(format!("the proxy {}: {why}", proxy.uri())).into();
            if proxy.uri().scheme_str() != Some("http") {
                return Err(fault("only an http:// proxy can be used; see HTTPS_PROXY and ALL_PROXY"));
            }
            let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            match tokio::time::timeout(CONNECT_TIMEOUT, tunnel.call(upstream)).await {
                Ok(opened) => {
                    opened.map_err(|error| fault(&anyhow::Error::from(error).root_cause().to_string()))
                }
                Err(_) => Err(fault("it did not answer in time")),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_remote_tls_upstreams_that_are_not_exempt_have_a_proxy() {
        let connector =
            Connector::new(Matcher::builder().all("127.0.0.1:3128").no(".corp.example").build_lossy());
        for (upstream, has_proxy) in [
            ("https://api.example.com", true),
            ("https://llm.corp.example", false),
            ("http://api.example.com", false),
            ("https://localhost:8443", false),
            ("https://[::1]:8443", false),
        ] {
            assert_eq!(connector.proxy_for(&upstream.parse().unwrap()).is_some(), has_proxy, "{upstream}");
        }
    }
}
