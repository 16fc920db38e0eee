//! The provider behind the gateway.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::request::Parts;
use axum::http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use url::Url;

use super::access::TOKEN_HEADER;
use super::dispatch::CLIENT_HEADER;
use super::failure::Failure;
use super::tunnel::Connector;
use super::workers;
use crate::config::gateway::{Gateway as Settings, Listen, Origin};
use crate::input::BadInput;
use crate::net::is_local;
use crate::wire::Format;

/// Below the five seconds after which uvicorn and llama.cpp close an idle connection.
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const REMOTE_IDLE_TIMEOUT: Duration = Duration::from_secs(50);

/// Headers that concern one connection only.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(super) struct Upstream {
    /// One pool of connections for each worker.
    clients: Vec<Client<HttpsConnector<Connector>, Body>>,
    /// Without a closing slash. None for a provider that `--offline` rules out.
    openai: Option<String>,
    anthropic: Option<String>,
    timeout: Duration,
}

impl Upstream {
    pub fn new(settings: &Settings, offline: bool, own: SocketAddr) -> anyhow::Result<Self> {
        match &settings.upstream {
            Some(Origin(url)) if offline && !is_local(url) => {
                return Err(BadInput(format!("`--offline` rules out the upstream {url}")).into());
            }
            Some(Origin(url)) if is_itself(url, own) => {
                return Err(BadInput(format!("the upstream {url} is the gateway itself")).into());
            }
            _ => {}
        }
        let origins = [&settings.openai, &settings.anthropic].map(|default| {
            Some(&settings.upstream.as_ref().unwrap_or(default).0).filter(|url| !offline || is_local(url))
        });

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let uses_tls = origins.iter().flatten().any(|url| url.scheme() == "https");
        let builder = if uses_tls {
            let builder = HttpsConnectorBuilder::new().with_provider_and_platform_verifier(provider);
            builder.context("cannot load this system's root certificates")?
        } else {
            let tls = rustls::ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?;
            let tls = tls.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
            HttpsConnectorBuilder::new().with_tls_config(tls)
        };
        let connector =
            builder.https_or_http().enable_http1().wrap_connector(Connector::new(Matcher::from_env()));
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(if uses_tls {
            REMOTE_IDLE_TIMEOUT
        } else {
            LOCAL_IDLE_TIMEOUT
        });
        let clients = (0..*workers::COUNT).map(|_| client.build(connector.clone())).collect();

        let [openai, anthropic] = origins.map(|url| Some(url?.as_str().trim_end_matches('/').to_owned()));
        Ok(Self { clients, openai, anthropic, timeout: settings.upstream_timeout })
    }

    /// Sends the client's request on with these headers and this body.
    pub async fn send(
        &self,
        format: Format,
        head: &Parts,
        mut headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Incoming>, Failure> {
        let origin = if format == Format::Messages { &self.anthropic } else { &self.openai };
        let offline = "`--offline` rules out this provider; name a local one with `--upstream`";
        let origin = origin.as_ref().ok_or_else(|| Failure::new(StatusCode::BAD_GATEWAY, offline))?;
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let mut request = (Request::builder().method(&head.method).uri(format!("{origin}{path}")).body(body))
            .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.to_string()))?;
        strip_hop_by_hop(&mut headers);
        for own in [header::HOST.as_str(), TOKEN_HEADER, CLIENT_HEADER] {
            headers.remove(own);
        }
        *request.headers_mut() = headers;

        let answer = self.clients[workers::current()].request(request);
        let Ok(answer) = tokio::time::timeout(self.timeout, answer).await else {
            let waited = humantime::format_duration(self.timeout);
            return Err(Failure::transient(
                StatusCode::GATEWAY_TIMEOUT,
                format!("{origin} was silent for {waited}"),
            ));
        };
        let mut response = answer.map_err(|error| {
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
            Failure::transient(
                StatusCode::BAD_GATEWAY,
                format!("no answer from {origin}: {}", cause.unwrap_or(&error)),
            )
        })?;
        strip_hop_by_hop(response.headers_mut());
        *response.version_mut() = head.version;
        Ok(response)
    }
}

/// The client's headers, for a body that may have been edited and a reply that must be readable.
pub(super) fn guarded_headers(head: &Parts) -> HeaderMap {
    let mut headers = head.headers.clone();
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers
}

fn is_itself(url: &Url, own: SocketAddr) -> bool {
    let address =
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    address.parse().is_ok_and(|Listen(address)| {
        address == own
            || own.ip().is_unspecified() && address.ip().is_loopback() && address.port() == own.port()
    })
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get(header::CONNECTION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_hop = |name: &&HeaderName| {
        HOP_BY_HOP.contains(&name.as_str())
            || listed.split(',').any(|hop| hop.trim().eq_ignore_ascii_case(name.as_str()))
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
