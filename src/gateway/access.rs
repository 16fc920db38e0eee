//! Who may use the gateway: holders of the token or, when there is none, programs on this machine.
//! A page in the operator's browser is neither.

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use super::failure::Failure;
use super::routes::Route;
use crate::config::gateway::Token;
use crate::net::is_loopback;

pub(super) const TOKEN_HEADER: &str = "x-redan-token";

pub(super) fn admit(headers: &HeaderMap, route: Route, token: Option<&Token>) -> Result<(), Failure> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).unwrap_or_default();
    let foreign_origin = header(ORIGIN.as_str()).is_some_and(|origin| {
        origin.strip_prefix("http://").or(origin.strip_prefix("https://")) != Some(host)
    });
    if foreign_origin || matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "requests from other web pages are refused"));
    }
    // A browser can send no header but a password. Only Redan's own pages take it: other routes would pass it on.
    let takes_password = matches!(route, Route::Other | Route::Metrics | Route::OpenApi);
    let password = || header(AUTHORIZATION.as_str()).filter(|_| takes_password).and_then(basic_password);
    let given = header(TOKEN_HEADER).map(String::from).or_else(password).unwrap_or_default();
    match token {
        Some(Token(token)) if bool::from(given.as_bytes().ct_eq(token.as_bytes())) => Ok(()),
        Some(_) => {
            let failure =
                Failure::new(StatusCode::UNAUTHORIZED, format!("`{TOKEN_HEADER}` is missing or wrong"));
            Err(if takes_password { failure.asking_for_password() } else { failure })
        }
        // A page can point its own name at this machine, but the browser then sends that name.
        None if host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) => Ok(()),
        None => Err(Failure::new(
            StatusCode::FORBIDDEN,
            "without `gateway.token`, only localhost and loopback addresses are served",
        )),
    }
}

fn basic_password(authorization: &str) -> Option<String> {
    let login = BASE64_STANDARD.decode(authorization.strip_prefix("Basic ")?).ok()?;
    Some(str::from_utf8(&login).ok()?.split_once(':')?.1.into())
}
