//! What counts as this machine, and what all of Redan's own HTTP clients need.

use std::net::IpAddr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use url::Url;

/// Whether a host, as written in a URL, is this machine. It is all that `--offline` may reach.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

pub fn is_local(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback)
}

/// How long a server asks a client to wait. The LLM providers' `retry-after-ms` outranks the standard header.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name| Duration::try_from_secs_f64(text(name)?.parse().ok()?).ok();
    let date = text("retry-after").and_then(|date| DateTime::parse_from_rfc2822(date).ok());
    let until_date = date.and_then(|date| (date.to_utc() - Utc::now()).to_std().ok());
    seconds("retry-after-ms").map(|wait| wait / 1000).or(seconds("retry-after")).or(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_spellings_of_an_address_are_seen_through() {
        for host in ["2130706433", "0x7f.1", "0177.0.0.1", "LOCALHOST", "[::1]", "example.org@127.1"] {
            assert!(is_local(&format!("http://{host}/").parse().unwrap()), "{host}");
        }
        assert!(!is_local(&"http://localhost.example/".parse().unwrap()));
    }
}
