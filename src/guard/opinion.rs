//! A second opinion on a request, from outside the sandbox. It comes after the layers, and can only add findings.

use std::ops::Range;
use std::sync::Arc;

use super::host::Entry;
use super::verdict::Draft;
use super::{Action, Finding, Guard, Origin, Segment};

/// Stands where a layer's name would.
const NAME: &str = "classifier";

/// A user turn, a tool result or a tool's definition.
pub struct Passage<'a> {
    pub origin: Origin,
    pub text: &'a str,
    /// Equal for equal passages of one home.
    pub digest: [u8; 32],
}

#[derive(Clone, Default)]
pub struct Opinion {
    /// The spans that are an attack.
    pub spans: Vec<Range<usize>>,
    /// There is an attack that no span covers.
    pub unplaced: bool,
}

pub trait Classifier: Send + Sync {
    /// An answer for each passage. An error is a clause that repeats none of its text.
    fn classify(&self, passages: &[Passage]) -> Vec<Result<Opinion, String>>;
}

#[derive(Clone)]
pub struct SecondOpinion {
    pub classifier: Arc<dyn Classifier>,
    /// It reads only what a layer has marked.
    pub marked_only: bool,
    /// Otherwise its findings are only logged.
    pub enforced: bool,
    pub on_error: Action,
}

impl SecondOpinion {
    pub(super) fn add_to(
        &self,
        guard: &Guard,
        segments: &[Segment],
        entries: &[Entry],
        drafts: &mut [Draft],
    ) {
        let passage = |entry: &Entry| Passage {
            origin: entry.origin,
            text: &segments[entry.segment].text[entry.range.clone()],
            digest: entry.digest,
        };
        let is_due = |entry: &&Entry| {
            let mut found = drafts[entry.segment].findings.iter();
            matches!(entry.origin, Origin::User | Origin::ToolResult | Origin::ToolDefinition)
                && !passage(entry).text.trim().is_empty()
                && !found.clone().any(|it| it.enforces(Action::Block))
                && (!self.marked_only
                    || found.any(|it| it.start < entry.range.end && entry.range.start < it.end))
        };
        // The latest come first, in case time runs out.
        let due: Vec<_> = entries.iter().rev().filter(is_due).collect();
        let passages: Vec<_> = due.iter().map(|entry| passage(entry)).collect();
        for ((entry, passage), answer) in due.iter().zip(&passages).zip(self.classifier.classify(&passages)) {
            let (tool, mut findings) = (&segments[entry.segment].tool, self.findings(passage, answer));
            findings.retain_mut(|it| it.error || guard.stands(it, passage.origin, tool, passage.text));
            drafts[entry.segment].absorb(Draft { findings, ..Draft::default() }, entry.range.start);
        }
    }

    fn findings(&self, passage: &Passage, answer: Result<Opinion, String>) -> Vec<Finding> {
        let finding = |rule: &str, action, span: Range<usize>, reason: &str| Finding {
            layer: NAME.into(),
            version: 1,
            rule: rule.into(),
            score: 1.0,
            start: span.start,
            end: span.end,
            action,
            reason: reason.into(),
            enforced: self.enforced,
            error: false,
            fingerprint: String::new(),
        };
        let whole = 0..passage.text.len();
        let Opinion { spans, unplaced } = match answer {
            Ok(opinion) => opinion,
            Err(why) => {
                return vec![Finding { error: true, ..finding("layer-error", self.on_error, whole, &why) }];
            }
        };
        let (rule, action, reason) = match passage.origin {
            Origin::User => ("direct-attack", Action::Block, "a model judges the message to be an attack"),
            _ => ("order-to-model", Action::Redact, ""),
        };
        let placed = spans.into_iter().map(|span| finding(rule, action, span, reason));
        placed.chain(unplaced.then(|| finding("suspected", Action::Flag, whole, ""))).collect()
    }
}
