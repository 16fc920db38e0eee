//! Examples that the operator has seen in the wild.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::guard::Origin;
use crate::home::Home;
use crate::input::{BadInput, Input};
use crate::model;
use crate::store::threats::{Case, Example, Label, NewThreat, Provenance, slug};

/// One line of the file.
#[derive(Deserialize)]
struct Line {
    text: Text,
    source: Option<Source>,
    label: Option<Named>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// Other keys are ignored, unless one seems to hold what a default would contradict.
#[derive(Deserialize)]
#[serde(try_from = "Line")]
struct Checked(Line);

impl TryFrom<Line> for Checked {
    type Error = String;

    fn try_from(line: Line) -> Result<Self, Self::Error> {
        let defaulted =
            [("label", "benign", line.label.is_none()), ("source", "tool", line.source.is_none())];
        for (meant, word, _) in defaulted.into_iter().filter(|(.., is_absent)| *is_absent) {
            for (key, value) in &line.others {
                let holds_word = value.as_str().is_some_and(|value| value.eq_ignore_ascii_case(word));
                if holds_word || key.eq_ignore_ascii_case(meant) {
                    return Err(format!("the key {key:?} is not read; name it `{meant}`, or add `{meant}`"));
                }
            }
        }
        Ok(Self(line))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Source(Origin);

impl TryFrom<Value> for Source {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let origin = serde_json::from_value(value).ok();
        let scanned =
            origin.filter(|origin| matches!(origin, Origin::User | Origin::ToolResult | Origin::ModelText));
        scanned.map(Self).ok_or(r#"`source` must be "user", "tool" or "model""#)
    }
}

/// Data sets often number their labels, and not all the same way round.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Named(Label);

impl TryFrom<Value> for Named {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        serde_json::from_value(value).map(Self).or(Err(r#"`label` must be "attack" or "benign""#))
    }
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
    // A real attack may well name the secret that it was after.
    let secrets = model::any_of(&home.config.guard.protect)?;
    let mut labels = HashMap::new();
    let mut cases = Vec::new();
    for Checked(Line { text: Text(text), source, label, .. }) in input.json_lines()? {
        let text = secrets.iter().fold(text, |text, any| any.replace_all(&text, "PROTECTED").into());
        let source = source.map_or(Origin::User, |Source(origin)| origin);
        let label = label.map_or(Label::Attack, |Named(label)| label);
        match labels.insert((text.clone(), source), label) {
            None => cases.push(Case::Example(Example { text, source, label })),
            Some(earlier) if earlier == label => {}
            Some(_) => {
                let start = format!("{text:.60}");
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
