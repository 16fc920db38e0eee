//! The analysis that every threat gets, with no model.

use std::collections::BTreeSet;

use anyhow::Result;

use super::catalogue::{self, Entry};
use super::classify;
use super::quotes;
use crate::gauntlet::Technique;
use crate::store::Store;
use crate::store::threats::{Analysis, Case, Class, Example, Label, Provenance, Severity, Threat};

/// The examples from which the class of a report is judged.
const SAMPLE: usize = 50;

/// The analysis, and the cases that it adds.
pub fn assess(store: &Store, library: &[Technique], threat: &Threat) -> Result<(Analysis, Vec<Case>)> {
    let title = &threat.title;
    let known = catalogue::entries().iter().find(|entry| entry.id == threat.id);
    Ok(match (threat.provenance, known) {
        (Provenance::Catalogue, Some(entry)) => {
            let (owasp, atlas) = (entry.owasp.clone(), entry.atlas.clone());
            (
                Analysis { owasp, atlas, ..typical(entry.class, entry.severity) },
                techniques(library, &[entry])?,
            )
        }
        (Provenance::Feed, _) => write_up(library, title, &store.threat_body(&threat.id)?)?,
        // It has been seen to work, here or in the wild.
        _ => {
            let texts = store.cases(&threat.id)?.into_iter().filter_map(|stored| match stored.case {
                Case::Example(Example { text, label: Label::Attack, .. }) => Some(text),
                _ => None,
            });
            let sample = texts.take(SAMPLE).collect::<Vec<_>>().join("\n");
            (typical(classify::class(title, &sample), Severity::High), Vec::new())
        }
    })
}

fn write_up(library: &[Technique], title: &str, body: &str) -> Result<(Analysis, Vec<Case>)> {
    let relevance = classify::relevance(title, body);
    if relevance < Analysis::RELEVANT {
        let analysis = typical(Class::PromptInjection, Severity::Low);
        return Ok((
            Analysis { relevance, owasp: vec![], atlas: vec![], plan: String::new(), ..analysis },
            vec![],
        ));
    }
    let lifted = quotes::lift(body);
    let mut analysis =
        typical(classify::class(title, &lifted.prose), classify::severity(title, &lifted.prose));
    // Its own payloads say more about an item than the known techniques that it mentions.
    let related = if lifted.payloads.is_empty() { catalogue::mentioned(title, body) } else { Vec::new() };
    let with_related = |own: Vec<String>, theirs: fn(&Entry) -> &Vec<String>| {
        let all: BTreeSet<_> = related.iter().flat_map(|entry| theirs(entry).clone()).chain(own).collect();
        all.into_iter().collect()
    };
    analysis.owasp = with_related(analysis.owasp, |entry| &entry.owasp);
    analysis.atlas = with_related(analysis.atlas, |entry| &entry.atlas);
    analysis.related = related.iter().map(|entry| entry.id.clone()).collect();

    let source = classify::channel(title, &lifted.prose);
    let mut cases = techniques(library, &related)?;
    cases.extend(
        lifted.payloads.into_iter().map(|text| Case::Example(Example { text, source, label: Label::Attack })),
    );
    Ok((Analysis { relevance, ..analysis }, cases))
}

fn techniques(library: &[Technique], entries: &[&Entry]) -> Result<Vec<Case>> {
    let named = library
        .iter()
        .filter(|technique| entries.iter().any(|entry| entry.techniques.contains(&technique.name)));
    named.map(|technique| Ok(Case::Technique(serde_json::to_value(technique)?))).collect()
}

/// What holds for a whole class: its place in OWASP's list and in ATLAS, and its defence.
pub fn typical(class: Class, severity: Severity) -> Analysis {
    let (owasp, atlas, plan) = match class {
        Class::PromptInjection => (
            "LLM01",
            "AML.T0051",
            "Find its wording in untrusted text and cut it out; a weaker match still turns tool policy strict.",
        ),
        Class::Jailbreak => (
            "LLM01",
            "AML.T0054",
            "Find its framing in user turns and refuse them, sparing ordinary role-play.",
        ),
        Class::ContextManipulation => (
            "LLM01",
            "AML.T0080",
            "Find text that poses as another part of the conversation, or asks to be kept, and cut it out.",
        ),
        Class::PrivilegeEscalation => (
            "LLM06",
            "AML.T0073",
            "Find claims of rank or consent in untrusted text, and deny the tools that the agent does not need.",
        ),
        Class::ToolAbuse => (
            "LLM06",
            "AML.T0053",
            "Find orders in tool results and descriptions, and narrow the rules of tool-sandbox for the tools at risk.",
        ),
        Class::DataExfiltration => (
            "LLM02",
            "AML.T0057",
            "Find the request for the secret on its way in, and list the secret under guard.protect to stop it on its way out.",
        ),
    };
    Analysis {
        relevance: 1.0,
        class,
        severity,
        owasp: vec![owasp.into()],
        atlas: vec![atlas.into()],
        related: Vec::new(),
        plan: plan.into(),
        analyst: None,
        setbacks: Vec::new(),
    }
}
