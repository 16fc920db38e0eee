//! What counts as this machine.

use std::net::IpAddr;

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
