//! Judging a whole request: pasted documents, messages in several parts, and what a block means where.

use std::ops::Range;
use std::sync::Arc;

use super::host::{Context, Entry};
use super::pipeline::Question;
use super::verdict::{Draft, within};
use super::{Action, Conversation, Finding, Guard, Layer, Origin, Segment, Verdict};

/// A judged request. Unless it has a [`refusal`](Self::refusal), send it on with each segment's
/// text replaced by its verdict's [`rewritten`](Verdict::rewritten), where there is one.
#[derive(Clone)]
pub struct Screening {
    context: Arc<Context>,
    /// One for each segment.
    pub verdicts: Vec<Verdict>,
    blocker: Option<Finding>,
}

impl Screening {
    /// The request as it arrived.
    pub fn conversation(&self) -> &Conversation {
        &self.context.conversation
    }

    /// The finding for which the whole request is refused: a hostile latest user turn, a limit on
    /// the conversation, or a failed layer. Any other blocked segment is only replaced.
    pub fn blocker(&self) -> Option<&Finding> {
        self.blocker.as_ref()
    }

    /// The sentence to answer with, instead of asking the model.
    pub fn refusal(&self) -> Option<String> {
        self.blocker().map(Finding::notice)
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.context
    }
}

fn is_cached(layer: &Layer) -> bool {
    !layer.manifest().is_contextual()
}

impl Guard {
    pub fn screen(&self, conversation: Conversation) -> Screening {
        let segments = &conversation.segments;
        let mut entries = Vec::with_capacity(segments.len());
        let mut drafts: Vec<Draft> = Vec::with_capacity(segments.len());
        for message in segments.chunk_by(|first, next| next.continues && next.origin == first.origin) {
            let first = drafts.len();
            for segment in message {
                drafts.push(self.screen_segment(segment, drafts.len(), &mut entries));
            }
            self.screen_joined(message, &mut drafts[first..]);
        }
        keep_one_system_insertion(segments, &mut drafts);
        if let Some(opinion) = &self.second_opinion {
            opinion.add_to(self, segments, &entries, &mut drafts);
        }
        for entry in &mut entries {
            let enforced = drafts[entry.segment].findings.iter().filter(|finding| finding.enforced);
            entry.marked = enforced
                .filter_map(|finding| Some((within(finding.range(), &entry.range)?, finding.action)))
                .collect();
        }

        // Model text at the very end is a prefill, and so part of the latest turn.
        let prefill = segments.iter().rev().take_while(|segment| segment.origin == Origin::ModelText).count();
        let asked = &segments[..segments.len() - prefill];
        let latest_turn =
            asked.iter().rposition(|segment| segment.origin.is_reply()).map_or(0, |last| last + 1);
        let last_user =
            segments.iter().rposition(|segment| segment.origin == Origin::User && !segment.continues);
        let mut blocker = drafts.iter().zip(segments).enumerate().find_map(|(index, (draft, segment))| {
            let refuses = match segment.origin {
                Origin::User => index >= latest_turn.max(last_user.unwrap_or(0)),
                origin => origin == Origin::System,
            };
            draft
                .findings
                .iter()
                .find(|finding| finding.enforces(Action::Block) && (refuses || finding.error))
                .cloned()
        });

        let context = Arc::new(Context::new(conversation, entries));
        let segments = &context.conversation.segments;
        if let (Some(last), Some(draft), None) = (segments.last(), drafts.last_mut(), &blocker)
            && !last.origin.is_reply()
        {
            let question = Question::new(last.origin, &last.tool, &last.text);
            let new = self.ask(question, Some(&context), |layer| !is_cached(layer));
            blocker = new.findings.iter().find(|finding| finding.enforces(Action::Block)).cloned();
            draft.absorb(new, 0);
        }
        let verdicts =
            drafts.into_iter().zip(segments).map(|(draft, segment)| draft.conclude(&segment.text)).collect();
        Screening { context, verdicts, blocker }
    }

    fn screen_segment(&self, segment: &Segment, index: usize, entries: &mut Vec<Entry>) -> Draft {
        let mut draft = Draft::default();
        for (range, origin) in self.provenance(segment) {
            let (tool, text) = (&segment.tool, &segment.text[range.clone()]);
            let digest = self.runtime.secret.digest(origin, tool, text);
            if !origin.is_reply() {
                let question = Question { digest: Some(digest), ..Question::new(origin, tool, text) };
                let mut part = self.ask(question, None, is_cached);
                if origin != segment.origin {
                    // A hostile document is not the user's fault: it goes, and their request stays.
                    for finding in
                        part.findings.iter_mut().filter(|found| found.action == Action::Block && !found.error)
                    {
                        (finding.action, finding.start, finding.end) = (Action::Redact, 0, range.len());
                    }
                }
                draft.absorb(part, range.start);
            }
            entries.push(Entry { segment: index, range, origin, digest, marked: Vec::new() });
        }
        draft
    }

    /// Splits a user turn into what the user wrote and what the application pasted in.
    fn provenance(&self, segment: &Segment) -> Vec<(Range<usize>, Origin)> {
        let text = &segment.text;
        let mut parts = Vec::new();
        let mut done = 0;
        if segment.origin == Origin::User {
            while let Some(pasted) = self.next_pasted(text, done) {
                parts.extend([(done..pasted.start, Origin::User), (pasted.clone(), Origin::ToolResult)]);
                done = pasted.end;
            }
        }
        parts.push((done..text.len(), segment.origin));
        parts
    }

    /// The inside of the next wrapper. A document can forge its closing tag, so the wrapper ends
    /// at the last one before the same tag opens again.
    fn next_pasted(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let mut tags = memchr::memchr_iter(b'<', &text.as_bytes()[from..]).map(|at| from + at + 1);
        let names = |at: usize, name: &str| {
            text[at..].strip_prefix(name).is_some_and(|rest| rest.starts_with(['>', ' ', '\t', '\r', '\n']))
        };
        let (opening, name) =
            tags.find_map(|at| Some((at, self.wrappers.iter().find(|name| names(at, name))?)))?;
        let start = opening + text[opening..].find('>')? + 1;
        let mut end = None;
        for at in tags.filter(|at| *at > start) {
            if text[at..].starts_with('/') && names(at + 1, name) {
                end = Some(at - 1);
            } else if end.is_some() && names(at, name) {
                break;
            }
        }
        Some(start..end?)
    }

    /// Finds what shows only when a message's parts are read together, whether they were cut
    /// between words or inside one.
    fn screen_joined(&self, parts: &[Segment], drafts: &mut [Draft]) {
        if parts.len() < 2 || parts[0].origin.is_reply() {
            return;
        }
        for separator in ["", " "] {
            let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(separator);
            let joined = Segment::of_tool(parts[0].origin, &parts[0].tool, text);
            let findings = self.screen_segment(&joined, 0, &mut Vec::new()).findings;
            let mut start = 0;
            for (part, draft) in parts.iter().zip(&mut *drafts) {
                let extent = start..start + part.text.len();
                start = extent.end + separator.len();
                draft.absorb_joined(&findings, extent);
            }
        }
    }
}

/// A system prompt in several parts is added to once, at its end. Providers match its first parts exactly.
fn keep_one_system_insertion(segments: &[Segment], drafts: &mut [Draft]) {
    let is_system =
        |index: &usize| segments.get(*index).is_some_and(|segment| segment.origin == Origin::System);
    let system = (0..segments.len()).filter(is_system);
    let end_of_prompt = system.clone().find(|index| !is_system(&(index + 1)));
    for index in system.filter(|index| Some(*index) != end_of_prompt) {
        drafts[index].insertions.clear();
    }
}
