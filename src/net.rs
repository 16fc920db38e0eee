//! What every client and listener agrees on.

use std::net::IpAddr;

/// Whether a host, as written in a URL, is this machine. It is all that `--offline` may reach.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Chooses the process's cryptography for TLS, unless a program that embeds Redan already has.
pub fn prepare_tls() {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
}
