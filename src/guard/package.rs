//! A layer at rest: its manifest, component and data.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Origin, Segment};

#[derive(Clone, Debug)]
pub struct Package {
    pub manifest: Manifest,
    pub component: Cow<'static, [u8]>,
    /// Handed to the layer when it starts: weights, for instance.
    pub data: Vec<u8>,
}

impl Package {
    /// Identifies the code and data, in hexadecimal.
    pub fn hash(&self) -> String {
        let parts = [Sha256::digest(&self.component), Sha256::digest(&self.data)];
        hex::encode(Sha256::digest(parts.concat()))
    }
}

/// A layer's `layer.yaml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: u32,
    pub description: String,
    /// Lower runs earlier.
    pub priority: i32,
    /// The segments that it is shown.
    pub origins: Vec<Origin>,
    pub grants: Vec<Grant>,
    pub examples: Examples,
}

impl Manifest {
    /// Whether its answer can depend on more than the segment. Such a layer is never cached.
    pub fn is_contextual(&self) -> bool {
        self.grants.iter().any(|grant| matches!(grant, Grant::Conversation | Grant::Counters))
    }
}

/// A host interface of the WIT world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    Conversation,
    Counters,
    Patterns,
    Seal,
    Text,
}

/// Proof that a layer tells two things apart: it must leave the good alone and act on the bad.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Examples {
    pub good: Vec<Example>,
    pub bad: Vec<Example>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool: String,
    pub text: String,
    /// The conversation that leads up to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Segment>,
}

impl From<Segment> for Example {
    fn from(Segment { origin, tool, text, .. }: Segment) -> Self {
        Self { origin, tool, text, after: Vec::new() }
    }
}

/// Names of layers and rules reach logs, metrics and notices, so they can carry no prose.
pub fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
