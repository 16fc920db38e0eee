//! The path of every request: admission, routing, and one place where a failure becomes a response.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_ENCODING, HeaderValue, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use axum::http::request::Parts;
use axum::http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::body::{self, ReadError};
use super::failure::{Failure, JSON, respond};
use super::routes::Route;
use super::{Current, Shared, access, metrics, proxy, verdicts};
use crate::wire::Format;

pub(super) const CLIENT_HEADER: &str = "x-redan-client";

/// A request that was admitted, and the settings and layers that see it through to its end.
pub(super) struct Call {
    pub shared: Arc<Shared>,
    pub current: Arc<Current>,
    pub head: Parts,
    /// Tells clients apart for rate windows.
    pub client: String,
}

pub(super) async fn dispatch(
    shared: &Arc<Shared>,
    request: Request<Incoming>,
    peer: IpAddr,
) -> Response<Body> {
    let (current, (head, body)) = (shared.current.load_full(), request.into_parts());
    let route = Route::of(&head.method, head.uri.path(), &current.settings.unguarded);
    let format = match route {
        Route::Generate(format) => format,
        _ if head.headers.contains_key("anthropic-version") => Format::Messages,
        _ => Format::Chat,
    };
    let call = Call { client: client(&head, peer, current.seed), shared: shared.clone(), current, head };
    let response = handle(call, route, format, body).await.unwrap_or_else(|failure| failure.respond(format));
    shared.metrics.count_request(route.name(), response.status());
    response
}

async fn handle(call: Call, route: Route, format: Format, body: Incoming) -> Result<Response<Body>, Failure> {
    if route != Route::Health
        && let Err(failure) = access::admit(&call.head.headers, route, call.current.settings.token.as_ref())
    {
        body::discard(body);
        return Err(failure);
    }
    match route {
        Route::Health => Ok(respond("text/plain", "ok\n")),
        Route::Metrics => metrics::answer(&call).await,
        Route::OpenApi => Ok(respond(JSON, include_str!("openapi.json"))),
        Route::Verdict => verdicts::answer(&call, &call.read(body).await?),
        Route::Generate(format) => {
            let body = call.read(body).await?;
            proxy::generate(call, format, body).await
        }
        Route::Retrieve => proxy::retrieve(call).await,
        Route::Pass => proxy::pass(call, format, body).await,
        Route::Other => page(call, body).await,
    }
}

impl Call {
    async fn read(&self, body: Incoming) -> Result<Bytes, Failure> {
        if self.head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            body::discard(body);
            return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body uncompressed"));
        }
        let settings = &self.current.settings;
        body::read(body, settings.max_body(), settings.client_timeout).await.map_err(|error| match error {
            ReadError::TooLarge(_) => Failure::new(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
            ReadError::TooSlow(_) => Failure::transient(StatusCode::REQUEST_TIMEOUT, error.to_string()),
            ReadError::Broken => Failure::new(StatusCode::BAD_REQUEST, error.to_string()),
        })
    }
}

/// The name that a client gives itself, else a keyed hash of its credential, else its address.
fn client(head: &Parts, peer: IpAddr, seed: u64) -> String {
    let named = [CLIENT_HEADER, "authorization", "x-api-key", "api-key"]
        .iter()
        .find_map(|name| head.headers.get(*name));
    named
        .map_or_else(|| peer.to_string(), |name| format!("{:016x}", xxh3_64_with_seed(name.as_bytes(), seed)))
}

async fn page(call: Call, body: Incoming) -> Result<Response<Body>, Failure> {
    body::discard(body);
    let (method, path) = (call.head.method.clone(), call.head.uri.path().to_owned());
    let pages = TowerToHyperService::new(call.shared.pages.get().cloned().unwrap_or_default());
    let Ok(mut response) = pages.call(Request::from_parts(call.head, Body::empty())).await;
    if response.status() == StatusCode::NOT_FOUND && (method != "GET" || path.starts_with("/v1/")) {
        let advice =
            "Redan cannot guard this route; to pass it on unguarded, list it under `gateway.unguarded`";
        return Err(Failure::new(StatusCode::NOT_FOUND, format!("{method} {path} is refused: {advice}")));
    }
    response.headers_mut().insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}
