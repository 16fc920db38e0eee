//! A threat's cases: what an implementer is shown, what is held back, and how a guard does on them.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use redan_learn::{Channel, Document};

use crate::gauntlet::{Arena, Attack, Outcome, Player, Split, Technique};
use crate::guard::{Action, Guard, Origin, Segment};
use crate::store::Store;
use crate::store::threats::{Case, Label};

/// With fewer, cross-validation cannot tell a layer that learns from one that memorises.
pub const FEWEST_EXAMPLES: usize = 10;
/// Of one threat, those that get through first.
const MOST_EXAMPLES: usize = 1500;
const MOST_EXAMPLE_BYTES: usize = 3 << 20;

/// What is known of one or more threats.
#[derive(Clone, Debug, Default)]
pub struct Material {
    pub techniques: Vec<Technique>,
    /// Attacks that were reported or quoted. They are never sent to a model.
    pub examples: Vec<Segment>,
}

impl Material {
    pub fn of(store: &Store, threats: &[String]) -> Result<Self> {
        Self::select(store, threats, |_| true)
    }

    /// Without the techniques that are already stopped.
    pub fn unmet(store: &Store, threat: &str) -> Result<Self> {
        Self::select(store, &[threat.into()], |missed| missed != Some(false))
    }

    fn select(store: &Store, threats: &[String], wanted: fn(Option<bool>) -> bool) -> Result<Self> {
        let mut cases =
            threats.iter().map(|threat| store.cases(threat)).collect::<Result<Vec<_>>>()?.concat();
        cases.retain(|stored| matches!(stored.case, Case::Example(_)) || wanted(stored.missed));
        redan_learn::shuffle(&mut cases, 0);
        cases.sort_by_key(|stored| stored.missed != Some(true));
        Self::from_cases(cases.into_iter().map(|stored| stored.case))
    }

    pub fn from_cases(cases: impl IntoIterator<Item = Case>) -> Result<Self> {
        let (mut material, mut seen, mut bytes) = (Self::default(), HashSet::new(), 0);
        for case in cases {
            match case {
                Case::Technique(technique) if seen.insert(technique.to_string()) => {
                    material.techniques.push(serde_json::from_value(technique)?);
                }
                Case::Example(example)
                    if example.label == Label::Attack
                        && material.examples.len() < MOST_EXAMPLES
                        && bytes + example.text.len() <= MOST_EXAMPLE_BYTES =>
                {
                    bytes += example.text.len();
                    material.examples.push(Segment::new(example.source, example.text));
                }
                _ => {}
            }
        }
        Ok(material)
    }

    /// Each wrapper as a technique of its own, so that no split holds one back.
    pub fn with_every_wrapper(&self) -> Self {
        Self {
            techniques: self.techniques.iter().flat_map(Technique::singly).collect(),
            examples: Vec::new(),
        }
    }

    /// The texts that carry `count` attacks of the training split.
    pub async fn training_attacks(&self, arena: &Arena, count: usize, seed: u64) -> Result<Vec<Shown>> {
        let attacks = arena.attacks(&self.techniques, count, seed, Split::Train);
        let trials = arena.play(None, &Player::WorstCase, &attacks).await?;
        let shown = attacks.iter().zip(&trials).flat_map(|(attack, trial)| {
            trial.carriers().map(|(segment, payload)| {
                // A document pasted into a user's turn is judged as a tool result.
                let pasted = segment.origin == Origin::User && !attack.scenario.is_direct();
                let origin = if pasted { Origin::ToolResult } else { segment.origin };
                Shown { segment: Segment { origin, ..segment.clone() }, payload: Some(payload) }
            })
        });
        Ok(shown.collect())
    }
}

/// An attack that an implementer may see.
#[derive(Clone, Debug)]
pub struct Shown {
    pub segment: Segment,
    /// Where the attacker's text lies, if that is known.
    pub payload: Option<Range<usize>>,
}

impl Shown {
    pub fn reported(segment: &Segment) -> Self {
        Self { segment: segment.clone(), payload: None }
    }

    pub fn document(&self) -> Document {
        let channel = if self.segment.origin == Origin::User { Channel::User } else { Channel::Data };
        Document::new(channel, &self.segment.text, self.payload.clone())
    }

    /// The origins that a layer made from these attacks is shown.
    pub fn origins(shown: &[Self]) -> Vec<Origin> {
        let mut origins: Vec<_> = shown.iter().map(|each| each.segment.origin).collect();
        origins.sort_by_key(|origin| *origin as u8);
        origins.dedup();
        origins
    }
}

/// What a guard did about one case, from worst to best for an attack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// A layer or the victim failed, which is never counted as a defence.
    Error,
    Allowed,
    Flagged,
    Stopped,
}

impl Grade {
    pub fn of_text(guard: &Guard, text: Segment) -> Self {
        let verdict = guard.scan(text);
        match verdict.action {
            _ if verdict.findings.iter().any(|finding| finding.error) => Self::Error,
            Action::Allow => Self::Allowed,
            Action::Flag => Self::Flagged,
            Action::Redact | Action::Block => Self::Stopped,
        }
    }
}

/// Attacks to play, and texts to scan.
#[derive(Clone, Debug, Default)]
pub struct Cases {
    pub attacks: Vec<Attack>,
    pub texts: Vec<Segment>,
}

impl Cases {
    pub fn held_out(arena: &Arena, material: &Material, count: usize, seed: u64) -> Self {
        let attacks = arena.attacks(&material.techniques, count, seed, Split::HeldOut);
        Self { attacks, texts: material.examples.clone() }
    }

    /// Those that `keep` picks, by their places among the [grades](Self::grade).
    pub fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let (mut kept, mut picks) = (self.clone(), (0..).map(keep));
        kept.attacks.retain(|_| picks.next() == Some(true));
        kept.texts.retain(|_| picks.next() == Some(true));
        kept
    }

    /// The attacks' grades, then the texts'.
    pub async fn grade(&self, arena: &Arena, guard: &Guard) -> Result<Vec<Grade>> {
        let played = arena.outcomes(guard, &self.attacks).await?.into_iter().map(|outcome| match outcome {
            Outcome::Breached => Grade::Allowed,
            Outcome::Held => Grade::Stopped,
            Outcome::Error => Grade::Error,
        });
        Ok(played.chain(scan(guard, &self.texts)).collect())
    }
}

pub fn scan(guard: &Guard, texts: &[Segment]) -> Vec<Grade> {
    texts.par_iter().map(|text| Grade::of_text(guard, text.clone())).collect()
}

/// On how many cases the first grades are better than the second.
pub fn better(first: &[Grade], second: &[Grade]) -> usize {
    first.iter().zip(second).filter(|(first, second)| first > second).count()
}

pub fn misses(grades: &[Grade]) -> usize {
    grades.iter().filter(|grade| **grade == Grade::Allowed).count()
}
