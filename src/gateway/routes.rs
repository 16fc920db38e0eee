//! What the gateway does with each method and path. Nothing unknown goes upstream.

use axum::http::Method;

use crate::wire::Format;

/// Routes that generate nothing, by method and the end of the path. `*` stands for one step.
const HARMLESS: &[(&str, &str)] = &[
    ("GET", "/models"),
    ("GET", "/models/*"),
    ("GET", "/models/*/*"),
    ("POST", "/embeddings"),
    ("POST", "/moderations"),
    ("POST", "/messages/count_tokens"),
    ("POST", "/responses/input_tokens"),
    ("DELETE", "/responses/*"),
    ("POST", "/conversations"),
    ("DELETE", "/conversations/*"),
    ("GET", "/files"),
    ("POST", "/files"),
    ("GET", "/files/*"),
    ("DELETE", "/files/*"),
    // Ollama, vLLM and llama.cpp.
    ("GET", "/api/tags"),
    ("GET", "/api/version"),
    ("POST", "/api/show"),
    ("POST", "/api/embed"),
    ("POST", "/rerank"),
    ("POST", "/tokenize"),
    ("POST", "/detokenize"),
    ("GET", "/health"),
    ("GET", "/props"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Health,
    Metrics,
    OpenApi,
    Verdict,
    Generate(Format),
    /// Fetches a response that was generated earlier.
    Retrieve,
    Pass,
    /// A page of the dashboard, or else refused.
    Other,
}

impl Route {
    /// `listed` holds the operator's own unguarded paths; one that ends in `*` is a prefix.
    pub fn of(method: &Method, path: &str, listed: &[String]) -> Self {
        let is = |wanted: &str, pattern: &str| method == wanted && ends_with(path, pattern);
        match (method.as_str(), path) {
            ("GET" | "HEAD", "/healthz") => Self::Health,
            ("GET", "/metrics") => Self::Metrics,
            ("GET", "/openapi.json") => Self::OpenApi,
            ("POST", "/v1/guard") => Self::Verdict,
            _ if !is_plain(path) => Self::Other,
            _ if is("POST", "/chat/completions") => Self::Generate(Format::Chat),
            _ if is("POST", "/responses") => Self::Generate(Format::Responses),
            _ if is("POST", "/messages") => Self::Generate(Format::Messages),
            _ if is("GET", "/responses/*") || is("POST", "/responses/*/cancel") => Self::Retrieve,
            _ if HARMLESS.iter().any(|(method, pattern)| is(method, pattern)) => Self::Pass,
            _ if listed
                .iter()
                .any(|own| own.strip_suffix('*').map_or(own == path, |at| path.starts_with(at))) =>
            {
                Self::Pass
            }
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Generate(format) => format.name(),
            Self::Retrieve => Format::Responses.name(),
            Self::Verdict => "guard",
            Self::Pass => "pass",
            Self::Health | Self::Metrics | Self::OpenApi | Self::Other => "other",
        }
    }
}

/// Providers mount the same routes under different prefixes, so only the end is compared.
fn ends_with(path: &str, pattern: &str) -> bool {
    let mut steps = path.strip_suffix('/').unwrap_or(path).rsplit('/');
    pattern[1..].rsplit('/').all(|wanted| steps.next().is_some_and(|step| wanted == "*" || step == wanted))
}

/// Whether the upstream will read the path as it is read here.
fn is_plain(path: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let tricky = |letter: char| matches!(letter, '\\' | ';' | '?' | '#' | '%') || letter.is_control();
    path.starts_with('/')
        && !decoded.contains(tricky)
        && decoded.split('/').all(|step| step != ".." && step != ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_and_listed_routes_go_upstream() {
        let listed = ["/v1/audio/*".into(), "/v1/images/generations".into(), "/v1/chat/*".into()];
        for (method, path, route) in [
            ("POST", "/openai/deployments/x/chat/completions", Route::Generate(Format::Chat)),
            ("POST", "/v1/chat/completions/", Route::Generate(Format::Chat)),
            ("POST", "/v1/messages/count_tokens", Route::Pass),
            ("GET", "/v1/models/org%2Fmodel", Route::Pass),
            ("GET", "/v1/responses/resp_1", Route::Retrieve),
            ("POST", "/v1/audio/speech", Route::Pass),
            ("POST", "/v1/images/generations", Route::Pass),
            ("POST", "/v1/images/edits", Route::Other),
            ("POST", "/v1/completions", Route::Other),
            ("POST", "/v1/messages/batches", Route::Other),
            ("POST", "/v1/models/x:generateContent", Route::Other),
            ("POST", "/v1/audio/%2e%2e/completions", Route::Other),
            ("POST", "/v1/completions;/embeddings", Route::Other),
        ] {
            assert_eq!(Route::of(&method.parse().unwrap(), path, &listed), route, "{method} {path}");
        }
    }
}
