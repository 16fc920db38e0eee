//! Hashes that are keyed by the home's secret, so that no outsider can predict one or make two alike.

use polyval::Polyval;
use polyval::universal_hash::UniversalHash;
use sha2::{Digest as _, Sha256};

use crate::guard::Origin;

pub type Digest = [u8; 32];

pub struct Secret {
    keyed: Sha256,
    condenser: Polyval,
}

impl Secret {
    pub fn new(secret: &[u8]) -> Self {
        let keyed = Sha256::new_with_prefix(Sha256::digest(secret));
        // No origin is this byte, so the key is no text's digest.
        let key: Digest = keyed.clone().chain_update([u8::MAX]).finalize().into();
        Self { keyed, condenser: Polyval::new(key.first_chunk::<16>().expect("a digest is longer").into()) }
    }

    /// For fences and fingerprints. Exceptions and recordings hold these, so it must not change.
    pub fn lasting_digest(&self, origin: Origin, name: &str, text: &str) -> Digest {
        self.start(origin as u8, name).chain_update(text).finalize().into()
    }

    /// For recognising resent history, which is most of a request: POLYVAL is three times as fast as SHA-256.
    /// It is safe while nobody sees its result, so that is hashed once more.
    pub fn digest(&self, origin: Origin, name: &str, text: &str) -> Digest {
        let mut condenser = self.condenser.clone();
        condenser.update_padded(text.as_bytes());
        let start = self.start(0x80 | origin as u8, name).chain_update(text.len().to_le_bytes());
        start.chain_update(condenser.finalize()).finalize().into()
    }

    fn start(&self, kind: u8, name: &str) -> Sha256 {
        self.keyed
            .clone()
            .chain_update([kind])
            .chain_update((name.len() as u32).to_le_bytes())
            .chain_update(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_depends_on_all_that_it_is_given_and_on_padding() {
        let [ours, theirs] = [b"ours", b"them"].map(|secret| Secret::new(secret));
        let digests = std::collections::HashSet::from([
            ours.digest(Origin::User, "a", "text"),
            ours.digest(Origin::User, "a", "text\0"),
            ours.digest(Origin::User, "a", "next"),
            ours.digest(Origin::User, "b", "text"),
            ours.digest(Origin::System, "a", "text"),
            theirs.digest(Origin::User, "a", "text"),
        ]);
        assert_eq!(digests.len(), 6);
    }

    #[test]
    fn the_lasting_digest_stays_as_stored_exceptions_have_it() {
        let digest = Secret::new(b"ours").lasting_digest(Origin::User, "a", "text");
        assert_eq!(hex::encode(&digest[..12]), "b837d9743885f05dcfe6dc1d");
    }
}
