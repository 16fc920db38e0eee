//! The reverse proxy: judge the request, ask the upstream, judge the reply.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use axum::http::{Response, StatusCode};
use hyper::body::Incoming;
use tokio::time::timeout_at;

use super::body::{self, ReadError};
use super::dispatch::Call;
use super::failure::{Failure, JSON, respond};
use super::upstream::guarded_headers;
use crate::wire::{Exchange, Format, Opening, Relay, omit_thinking};

const EVENT_STREAM: &str = "text/event-stream";
/// The strictest action so far. A stream's headers leave before its reply is judged.
const ACTION_HEADER: &str = "x-redan-action";
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// An exchange that is recorded when it ends, however it ends.
struct Guarded {
    call: Call,
    exchange: Exchange,
    request_bytes: usize,
    spent: Duration,
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.call.shared.metrics.time_guard(self.spent);
        self.call.shared.record(&self.call.current, self.exchange.format.name(), self.exchange.judged());
    }
}

pub(super) async fn generate(call: Call, format: Format, body: Bytes) -> Result<Response<Body>, Failure> {
    let (started, guard) = (Instant::now(), &call.current.pipeline.guard);
    let open = || Exchange::open(format, &body, guard, &call.shared.memory, call.client.clone());
    let (exchange, opening) = body::judge(body.len(), open)?;
    let guarded = Guarded { call, exchange, request_bytes: body.len(), spent: started.elapsed() };
    match opening {
        Opening::Refuse(refusal) => {
            Ok(guarded
                .labelled(respond(if guarded.exchange.streamed { EVENT_STREAM } else { JSON }, refusal)))
        }
        Opening::Forward(edited) => {
            let response = guarded.ask(edited.map_or(body, Bytes::from)).await?;
            guarded.answer(response).await
        }
    }
}

/// Guards a reply that was asked for earlier.
pub(super) async fn retrieve(call: Call) -> Result<Response<Body>, Failure> {
    let steps = call.head.uri.path().rsplit_once("/responses/").map_or("", |(_, steps)| steps);
    let id = steps.split('/').next().unwrap_or_default();
    let exchange =
        Exchange::retrieve(id, &call.current.pipeline.guard, &call.shared.memory, call.client.clone());
    let guarded = Guarded { call, exchange, request_bytes: 0, spent: Duration::ZERO };
    let response = guarded.ask(Bytes::new()).await?;
    guarded.answer(response).await
}

pub(super) async fn pass(call: Call, format: Format, body: Incoming) -> Result<Response<Body>, Failure> {
    let (settings, headers) = (&call.current.settings, call.head.headers.clone());
    let body = body::pass(body, settings.client_timeout);
    let response = call.current.upstream.send(format, &call.head, headers, body).await?;
    Ok(response.map(|body| body::pass(body, settings.upstream_timeout)))
}

enum Answer {
    Reply(Response<Incoming>),
    /// The upstream's own error, which passes as it is.
    Error(Response<Bytes>),
}

impl Guarded {
    async fn ask(&self, request: Bytes) -> Result<Answer, Failure> {
        let answer = self.send(request.clone()).await?;
        // After a change of pipeline, earlier thinking no longer matches the history before it.
        if let Answer::Error(error) = &answer
            && error.status() == StatusCode::BAD_REQUEST
            && self.exchange.format == Format::Messages
            && let Some((request, remember)) = omit_thinking(&request, error.body())
            && let accepted @ Answer::Reply(_) = self.send(request.into()).await?
        {
            remember(&self.call.shared.memory);
            return Ok(accepted);
        }
        Ok(answer)
    }

    async fn send(&self, request: Bytes) -> Result<Answer, Failure> {
        let Call { current, head, .. } = &self.call;
        let response =
            current.upstream.send(self.exchange.format, head, guarded_headers(head), request.into()).await?;
        if response.status().is_redirection() {
            return Err(Failure::unreadable("it is a redirect, which would lead the client around Redan"));
        } else if !response.status().is_success() {
            let (head, body) = response.into_parts();
            return Ok(Answer::Error(Response::from_parts(head, self.read(body).await?)));
        } else if response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Failure::unreadable("it is compressed, although Redan asked that it not be"));
        }
        Ok(Answer::Reply(response))
    }

    async fn read(&self, body: Incoming) -> Result<Bytes, Failure> {
        let settings = &self.call.current.settings;
        body::read(body, settings.max_body(), settings.upstream_timeout).await.map_err(upstream_failure)
    }

    async fn answer(mut self, answer: Answer) -> Result<Response<Body>, Failure> {
        let (mut head, body) = match answer {
            Answer::Error(error) => return Ok(error.map(Body::from)),
            Answer::Reply(reply) => reply.into_parts(),
        };
        head.headers.remove(CONTENT_LENGTH);
        let kind = head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        if kind.starts_with(EVENT_STREAM) || self.exchange.streamed && !kind.starts_with(JSON) {
            let response = self.labelled(Response::from_parts(head, Body::empty()));
            return Ok(response.map(|_| Streaming::start(self, body)));
        }
        let reply = self.read(body).await?;
        let edited =
            self.judge(reply.len(), |exchange| exchange.review(&reply)).map_err(Failure::unreadable)?;
        Ok(self.labelled(Response::from_parts(head, edited.map_or(reply.into(), Body::from))))
    }

    /// Layers may search the request while they judge a reply, so both count towards the size.
    fn judge<T>(&mut self, bytes: usize, work: impl FnOnce(&mut Exchange) -> T) -> T {
        let started = Instant::now();
        let result = body::judge(bytes + self.request_bytes / 16, || work(&mut self.exchange));
        self.spent += started.elapsed();
        result
    }

    fn labelled(&self, mut response: Response<Body>) -> Response<Body> {
        response
            .headers_mut()
            .insert(ACTION_HEADER, HeaderValue::from_static(self.exchange.action().as_str()));
        response
    }
}

fn upstream_failure(error: ReadError) -> Failure {
    match error {
        ReadError::TooLarge(_) => Failure::unreadable(error),
        ReadError::TooSlow(_) => {
            Failure::transient(StatusCode::GATEWAY_TIMEOUT, format!("upstream: {error}"))
        }
        ReadError::Broken => Failure::transient(StatusCode::BAD_GATEWAY, format!("upstream: {error}")),
    }
}

/// A streamed reply. It is pulled by the client's connection, so a client that hangs up drops it,
/// and with it the upstream call.
struct Streaming {
    guarded: Guarded,
    upstream: Incoming,
    relay: Relay,
    received: usize,
    last_received: Instant,
}

impl Streaming {
    fn start(guarded: Guarded, upstream: Incoming) -> Body {
        guarded.call.shared.metrics.open_streams.inc();
        let relay = Relay::new(guarded.exchange.format);
        let streaming =
            Box::new(Self { guarded, upstream, relay, received: 0, last_received: Instant::now() });
        Body::from_stream(futures_util::stream::unfold(Some(streaming), |streaming| async {
            let (mut streaming, mut out) = (streaming?, String::new());
            let more = streaming.advance(&mut out).await.unwrap_or_else(|failure| {
                tracing::warn!("{}", failure.message());
                streaming.relay.fail(failure.message(), &mut streaming.guarded.exchange, &mut out);
                false
            });
            Some((Ok::<_, Infallible>(out), more.then_some(streaming)))
        }))
    }

    /// Reads until there is something to send, and says whether the stream goes on.
    async fn advance(&mut self, out: &mut String) -> Result<bool, Failure> {
        let settings = &self.guarded.call.current.settings;
        let (limit, patience) = (settings.max_body(), settings.upstream_timeout);
        let quiet_until = Instant::now() + KEEP_ALIVE.min(patience);
        while out.is_empty() {
            let Ok(chunk) = timeout_at(quiet_until.into(), body::next(&mut self.upstream)).await else {
                if self.last_received.elapsed() >= patience {
                    return Err(upstream_failure(ReadError::TooSlow(patience)));
                }
                out.push_str(self.guarded.exchange.format.keep_alive());
                break;
            };
            let Some(chunk) = chunk.map_err(upstream_failure)? else {
                self.guarded
                    .judge(0, |exchange| self.relay.finish(exchange, out))
                    .map_err(Failure::unreadable)?;
                return Ok(false);
            };
            (self.received, self.last_received) = (self.received + chunk.len(), Instant::now());
            // Events wrap each token in a few hundred bytes, so only a single one is held to the limit itself.
            if self.received / 4 > limit || self.relay.pending() > limit {
                return Err(upstream_failure(ReadError::TooLarge(limit)));
            }
            // The chunk that ends a long text or call has all of it judged.
            let weight = chunk.len() + self.received / 64;
            self.guarded
                .judge(weight, |exchange| self.relay.push(&chunk, exchange, out))
                .map_err(Failure::unreadable)?;
        }
        Ok(true)
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        // What was masked before a client hung up is an incident too.
        self.relay.fail("", &mut self.guarded.exchange, &mut String::new());
        self.guarded.call.shared.metrics.open_streams.dec();
    }
}
