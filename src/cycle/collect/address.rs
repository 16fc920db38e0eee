//! Where a request may go. The operator may name a private address; a feed may not.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Result, ensure};
use url::{Host, Url};

/// IANA's special-purpose IPv4 blocks, with multicast and the reserved top of the range.
const RESERVED_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

fn is_public_v4(address: Ipv4Addr) -> bool {
    let within = |&(block, bits)| (address.to_bits() ^ u32::from_be_bytes(block)).leading_zeros() >= bits;
    !RESERVED_V4.iter().any(within)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Mapped and NAT64 addresses lead to the IPv4 address in their last 32 bits.
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        // Teredo, 6to4 and the documentation blocks.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Refuses a host unless every one of its addresses is on the public internet.
pub fn require_public(host: &str, addresses: impl IntoIterator<Item = IpAddr>) -> Result<()> {
    for address in addresses {
        let public = match address {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        };
        ensure!(public, "refused to contact {host}: {address} is a private address");
    }
    Ok(())
}

/// The address that a URL spells out, so that no name server has a say in it.
pub fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(name) => (name == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(addresses: &[&str]) -> bool {
        require_public("host", addresses.iter().map(|address| address.parse().unwrap())).is_ok()
    }

    #[test]
    fn private_and_reserved_addresses_are_refused() {
        let refused = "0.0.0.0 10.1.2.3 100.127.255.255 127.8.8.8 169.254.1.1 172.31.0.1 192.168.0.1 \
            198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::a00:1 \
            64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fd12::1 fe80::1 ff02::1";
        for address in refused.split_whitespace() {
            assert!(!allowed(&[address]), "{address}");
        }
    }

    #[test]
    fn their_public_neighbours_are_allowed() {
        for address in
            ["11.0.0.0", "100.128.0.0", "172.32.0.0", "223.255.255.255", "2600::1", "64:ff9b::b00:1"]
        {
            assert!(allowed(&[address]), "{address}");
        }
    }

    #[test]
    fn one_private_answer_spoils_a_name() {
        assert!(!allowed(&["11.0.0.1", "10.0.0.1"]));
    }
}
