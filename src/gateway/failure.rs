//! Errors of the gateway's own, which become responses in one place.

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use axum::http::{Response, StatusCode};

use crate::wire::Format;
use crate::wire::json::Malformed;

pub(super) const JSON: &str = "application/json";
const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

pub(super) struct Failure {
    status: StatusCode,
    message: String,
    /// What the client should do next, if it is to hear that.
    advice: Option<(HeaderName, &'static str)>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { advice: Some((SHOULD_RETRY, "false")), ..Self::transient(status, message) }
    }

    /// Trying again could help.
    pub fn transient(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), advice: None }
    }

    pub fn asking_for_password(self) -> Self {
        Self { advice: Some((WWW_AUTHENTICATE, r#"Basic realm="Redan", charset="UTF-8""#)), ..self }
    }

    /// The upstream answered with something that no layer can read, so it cannot be passed on.
    pub fn unreadable(why: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, format!("the upstream's reply cannot be guarded: {why}"))
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn respond(self, format: Format) -> Response<Body> {
        if self.status.is_server_error() {
            tracing::warn!("{}", self.message);
        }
        let mut response = respond(JSON, format.error(self.status.as_u16(), &self.message).to_string());
        *response.status_mut() = self.status;
        response
            .headers_mut()
            .extend(self.advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<Malformed> for Failure {
    fn from(error: Malformed) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error.0)
    }
}

/// A response with status 200.
pub(super) fn respond(content_type: &'static str, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
