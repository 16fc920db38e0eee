//! Who may use the gateway: holders of the token or, when there is none, programs on this machine.
//! A page in the operator's browser is neither.

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::failure::Failure;
use crate::config::gateway::Token;
use crate::net::is_loopback;

pub(super) const TOKEN_HEADER: &str = "x-redan-token";

pub(super) fn admit(headers: &HeaderMap, token: Option<&Token>) -> Result<(), Failure> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).unwrap_or_default();
    let foreign_origin = header(ORIGIN.as_str()).is_some_and(|origin| {
        origin.strip_prefix("http://").or(origin.strip_prefix("https://")) != Some(host)
    });
    if foreign_origin || matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "requests from other web pages are refused"));
    }
    match token {
        Some(Token(token))
            if bool::from(header(TOKEN_HEADER).unwrap_or_default().as_bytes().ct_eq(token.as_bytes())) =>
        {
            Ok(())
        }
        Some(_) => {
            Err(Failure::new(StatusCode::UNAUTHORIZED, format!("`{TOKEN_HEADER}` is missing or wrong")))
        }
        // A page can point its own name at this machine, but the browser then sends that name.
        None if host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) => Ok(()),
        None => Err(Failure::new(
            StatusCode::FORBIDDEN,
            "without `gateway.token`, only localhost and loopback addresses are served",
        )),
    }
}
