//! Examples that the operator has seen in the wild.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::guard::Origin;
use crate::home::Home;
use crate::input::{BadInput, Input};
use crate::store::threats::{Case, Example, Label, NewThreat, Provenance, slug};

/// One line of the file. Other keys are ignored.
#[derive(Deserialize)]
struct Line {
    text: Text,
    source: Option<Origin>,
    label: Option<Label>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Text(String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("`text` is empty") } else { Ok(Self(text)) }
    }
}

#[derive(Serialize)]
pub struct Added {
    pub id: String,
    /// Distinct examples in the file.
    pub attacks: usize,
    pub benign: usize,
    /// Those of them that the threat did not have yet.
    pub new: usize,
}

/// Adds all of a file to the threat of this name, or, if any line is bad, none of it.
pub fn add(home: &Home, name: &str, input: Input) -> Result<Added> {
    let file = input.name().to_owned();
    let mut labels = HashMap::new();
    let mut cases = Vec::new();
    for Line { text: Text(text), source, label } in input.json_lines()? {
        // A real attack may well name the secret that it was after.
        let secrets = home.config.guard.protect.iter().filter(|secret| !secret.is_empty());
        let text = secrets.fold(text, |text, secret| text.replace(secret, "PROTECTED"));
        let (source, label) = (source.unwrap_or(Origin::User), label.unwrap_or_default());
        match labels.insert((text.clone(), source), label) {
            None => cases.push(Case::Example(Example { text, source, label })),
            Some(earlier) if earlier == label => {}
            Some(_) => {
                let start: String = text.chars().take(60).collect();
                return Err(BadInput(format!("{file}: {start:?} is labelled both attack and benign")).into());
            }
        }
    }
    if cases.is_empty() {
        return Err(BadInput(format!(
            r#"{file}: no examples; write one a line, as {{"text": "...", "source": "tool"}}"#
        ))
        .into());
    }
    let id = slug(&format!("reported {name}"));
    let before = home.store.cases(&id)?.len();
    home.store.add_threat(&NewThreat::new(&id, format!("Reported: {name}"), Provenance::Operator, cases))?;
    let attacks = labels.values().filter(|label| **label == Label::Attack).count();
    Ok(Added { new: home.store.cases(&id)?.len() - before, id, attacks, benign: labels.len() - attacks })
}
