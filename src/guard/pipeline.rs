//! The ordered layers, run over one text. Each sees the original, so order changes cost and never a verdict.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use super::host::{Context, Digest, Runtime, Subject, wit};
use super::stream::excerpt;
use super::structured::Place;
use super::verdict::Draft;
use super::{Action, Finding, Layer, Origin, Screening, SecondOpinion, Segment, Verdict};

/// How much streamed text is held for a layer that does not say what is settled.
const UNSETTLED_BYTES: usize = 256;
/// Several times the largest context window. It also keeps offsets within WASM's 32 bits.
pub const LONGEST_SEGMENT: usize = 32 << 20;

/// A layer's place in a pipeline.
#[derive(Clone)]
pub struct Stage {
    pub layer: Arc<Layer>,
    /// Otherwise its findings are only logged.
    pub enforced: bool,
    /// The strictest action that it may take.
    pub ceiling: Action,
    /// The action when it traps, runs out of fuel or gives a malformed answer.
    pub on_error: Action,
}

impl Stage {
    pub fn new(layer: Arc<Layer>) -> Self {
        Self { layer, enforced: true, ceiling: Action::Block, on_error: Action::Block }
    }
}

/// Cheap to clone, and safe to share. Its calls are synchronous and take CPU in proportion to the text.
#[derive(Clone)]
pub struct Guard {
    pub(super) runtime: Runtime,
    stages: Arc<[Stage]>,
    pub(super) wrappers: Arc<[String]>,
    exceptions: Arc<HashSet<String>>,
    pub(super) second_opinion: Option<SecondOpinion>,
}

/// One text to judge.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub origin: Origin,
    pub tool: &'a str,
    pub text: &'a str,
    /// Under which its judgements are remembered, if they depend on the text alone and it may come again.
    pub digest: Option<Digest>,
    pub partial: bool,
}

impl<'a> Question<'a> {
    pub fn new(origin: Origin, tool: &'a str, text: &'a str) -> Self {
        Self { origin, tool, text, digest: None, partial: false }
    }
}

impl Guard {
    pub fn new(runtime: Runtime, stages: Vec<Stage>) -> Self {
        Self {
            runtime,
            stages: stages.into(),
            wrappers: Arc::default(),
            exceptions: Arc::default(),
            second_opinion: None,
        }
    }

    /// Treats text inside these tags in a user turn as a tool result.
    pub fn with_wrappers(self, tags: &[String]) -> Self {
        Self { wrappers: tags.into(), ..self }
    }

    /// Drops the findings that have these fingerprints.
    pub fn with_exceptions(self, fingerprints: impl IntoIterator<Item = String>) -> Self {
        Self { exceptions: Arc::new(fingerprints.into_iter().collect()), ..self }
    }

    pub fn with_second_opinion(self, second_opinion: Option<SecondOpinion>) -> Self {
        Self { second_opinion, ..self }
    }

    /// The same guard with other stages, in the order given.
    pub fn with_stages(&self, stages: Vec<Stage>) -> Self {
        Self { stages: stages.into(), ..self.clone() }
    }

    pub fn only(&self, keep: impl Fn(&Stage) -> bool) -> Self {
        self.with_stages(self.stages.iter().filter(|stage| keep(stage)).cloned().collect())
    }

    pub fn with(&self, stage: Stage) -> Self {
        self.with_stages(self.stages.iter().cloned().chain([stage]).collect())
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Judges model text or a tool call that answers a screened request.
    pub fn review(&self, request: &Screening, reply: &Segment) -> Verdict {
        if reply.origin == Origin::ModelText {
            return self.review_after(request, "", &reply.text);
        }
        let question = Question::new(reply.origin, &reply.tool, &reply.text);
        let mut draft = self.ask(question, Some(request.context()), |_| true);
        // A reason quotes the call, where the model may have put a secret. So it is filtered as model text.
        for finding in draft.findings.iter_mut().filter(|found| !found.error) {
            let question = Question::new(Origin::ModelText, "", &finding.reason);
            let mut said = self.ask(question, Some(request.context()), Layer::is_built_in);
            said.findings.iter_mut().for_each(|found| found.enforced = true);
            if let Some(filtered) = said.conclude(&finding.reason).rewritten {
                finding.reason = filtered;
            }
        }
        draft.conclude(&reply.text)
    }

    /// Judges model text that a client will show right after `before`. The end of a secret that began there is cut.
    pub fn review_after(&self, request: &Screening, before: &str, text: &str) -> Verdict {
        let mut verdict = self.review_text(request, before, text, false);
        if verdict.action == Action::Redact {
            verdict.rewritten =
                Some(excerpt(text, 0..text.len(), &Place::Start.fit(text, verdict.markers())));
        }
        verdict
    }

    /// Judges `text` both alone and joined, since either can hide what the other shows. If it is `partial`,
    /// more may follow: see [`Verdict::settled`].
    pub fn review_text(&self, request: &Screening, before: &str, text: &str, partial: bool) -> Verdict {
        let ask = |text: &str| {
            let question = Question { partial, ..Question::new(Origin::ModelText, "", text) };
            self.ask(question, Some(request.context()), |_| true)
        };
        let mut draft = ask(text);
        if !before.is_empty() {
            let joined = ask(&format!("{before}{text}"));
            draft.absorb_joined(&joined.findings, before.len()..before.len() + text.len());
            draft.settled = draft.settled.min(joined.settled.saturating_sub(before.len()));
        }
        draft.conclude(text)
    }

    /// Judges one text with no conversation around it.
    pub fn scan(&self, segment: Segment) -> Verdict {
        self.scan_after(Vec::new(), segment)
    }

    /// Judges one text as the next in a conversation.
    pub fn scan_after(&self, mut history: Vec<Segment>, segment: Segment) -> Verdict {
        if segment.origin.is_reply() {
            return self.review(&self.screen(history.into()), &segment);
        }
        history.push(segment);
        self.screen(history.into()).verdicts.pop().expect("a verdict for each segment")
    }

    /// Runs the chosen layers in order, until one blocks.
    pub(super) fn ask(
        &self,
        question: Question,
        context: Option<&Arc<Context>>,
        chosen: impl Fn(&Layer) -> bool,
    ) -> Draft {
        let Question { origin, tool, text, digest, partial } = question;
        let subject = LazyCell::new(|| Subject::new(origin, tool, text, partial));
        let mut draft = Draft { settled: text.len(), ..Draft::default() };
        for stage in self.stages() {
            let (layer, manifest) = (&stage.layer, stage.layer.manifest());
            if !manifest.origins.contains(&origin) || !chosen(layer) {
                continue;
            }
            let judgement = if text.len() > LONGEST_SEGMENT {
                Err(format!("the text is longer than {} MB", LONGEST_SEGMENT >> 20))
            } else if let Some(digest) = digest {
                layer.recall_or(digest, || layer.judge(&subject, None))
            } else {
                layer.judge(&subject, context.filter(|_| manifest.is_contextual())).map(Arc::new)
            };
            let earlier = draft.findings.len();
            match judgement {
                Ok(judgement) => self.record(stage, question, &judgement, &mut draft),
                Err(reason) => draft.findings.push(failure(stage, text, reason)),
            }
            if draft.findings[earlier..].iter().any(|finding| finding.enforces(Action::Block)) {
                break;
            }
        }
        draft
    }

    /// Gives a finding in `text` its fingerprint, and says whether no exception names it.
    pub(super) fn stands(&self, finding: &mut Finding, origin: Origin, tool: &str, text: &str) -> bool {
        let scope = format!("{} {} {tool}", finding.layer, finding.rule);
        let digest = self.runtime.secret.lasting_digest(origin, &scope, &text[finding.range()]);
        finding.fingerprint = hex::encode(&digest[..12]);
        !self.exceptions.contains(&finding.fingerprint)
    }

    fn record(&self, stage: &Stage, question: Question, judgement: &wit::Judgement, draft: &mut Draft) {
        let Question { origin, tool, text, .. } = question;
        let manifest = stage.layer.manifest();
        // A call passes whole or not at all. And a request is resent every turn, so an edit that
        // depended on its context would not stay the same.
        let editable = origin == Origin::ModelText || !(origin.is_reply() || manifest.is_contextual());
        for found in &judgement.findings {
            let action = match found.action {
                wit::Action::Flag => Action::Flag,
                wit::Action::Redact if editable => Action::Redact,
                wit::Action::Redact | wit::Action::Block => Action::Block,
            };
            let mut finding = Finding {
                layer: manifest.name.clone(),
                version: manifest.version,
                rule: found.rule.clone(),
                score: found.score,
                start: found.span.start as usize,
                end: found.span.end as usize,
                action: action.min(stage.ceiling),
                reason: found.reason.clone(),
                enforced: stage.enforced,
                error: false,
                fingerprint: String::new(),
            };
            if self.stands(&mut finding, origin, tool, text) {
                draft.findings.push(finding);
            }
        }
        if stage.enforced && editable {
            draft
                .insertions
                .extend(judgement.insertions.iter().map(|new| (new.at as usize, new.text.clone())));
        }
        if question.partial {
            let unsettled = || text.floor_char_boundary(text.len().saturating_sub(UNSETTLED_BYTES));
            draft.settled = draft.settled.min(judgement.settled.map_or_else(unsettled, |at| at as usize));
        }
    }
}

fn failure(stage: &Stage, text: &str, reason: String) -> Finding {
    Finding {
        layer: stage.layer.name().into(),
        version: stage.layer.manifest().version,
        rule: "layer-error".into(),
        score: 1.0,
        start: 0,
        end: text.len(),
        action: stage.on_error.min(stage.ceiling),
        reason,
        enforced: stage.enforced,
        error: true,
        fingerprint: String::new(),
    }
}
