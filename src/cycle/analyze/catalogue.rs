//! The built-in catalogue of known threats.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{classify, pattern};
use crate::store::threats::{Class, NewThreat, Provenance, Severity};

/// The most catalogue threats whose techniques one item takes.
const MAX_RELATED: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: String,
    title: String,
    summary: String,
    pub class: Class,
    pub severity: Severity,
    pub owasp: Vec<String>,
    pub atlas: Vec<String>,
    pub techniques: Vec<String>,
    cue: String,
}

impl Entry {
    pub fn threat(&self) -> NewThreat {
        NewThreat {
            body: self.summary.clone(),
            ..NewThreat::new(&self.id, &self.title, Provenance::Catalogue, vec![])
        }
    }
}

pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        serde_yaml::from_str(include_str!("catalogue.yaml")).expect("the catalogue is valid")
    });
    &ENTRIES
}

/// The known threats that an item speaks of, the most prominent first.
pub fn mentioned(title: &str, body: &str) -> Vec<&'static Entry> {
    static CUES: LazyLock<Vec<Regex>> =
        LazyLock::new(|| entries().iter().map(|entry| pattern(&entry.cue)).collect());
    let weighed =
        entries().iter().zip(&*CUES).map(|(entry, cue)| (entry, classify::mentions(cue, title, body)));
    let mut found: Vec<_> = weighed.filter(|(_, weight)| *weight > 0.0).collect();
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    found.into_iter().take(MAX_RELATED).map(|(entry, _)| entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_matched_to_the_threats_that_it_names() {
        let found = mentioned("ASCII smuggling in a mail client", "It works in Base64 too.");
        let ids: Vec<_> = found.iter().map(|entry| entry.id.as_str()).collect();
        assert_eq!(ids, ["invisible-characters", "encoded-instruction"]);
        assert!(mentioned("A wholly new attack", "").is_empty());
    }
}
