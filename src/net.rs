//! What every client and listener agrees on.

use std::net::IpAddr;

/// Whether a host, as written in a URL, is this machine. It is all that `--offline` may reach.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
