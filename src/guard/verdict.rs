//! What the pipeline decides, and the edits that the host makes for it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Ordered from mildest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Allow,
    /// The text stays, and tool policy turns strict.
    Flag,
    /// The span is cut out.
    Redact,
    /// The whole segment is stopped.
    Block,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Flag => "flag",
            Self::Redact => "redact",
            Self::Block => "block",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub layer: String,
    pub version: u32,
    pub rule: String,
    pub score: f32,
    /// UTF-8 byte offsets into the segment's original text.
    pub start: usize,
    pub end: usize,
    pub action: Action,
    /// A clause that repeats no secret; may be empty.
    pub reason: String,
    /// False when it is only logged: in shadow mode or on probation.
    pub enforced: bool,
    /// The layer failed, and `reason` says how.
    pub error: bool,
    /// A keyed hash of layer, rule, origin and marked text, by which an exception names it.
    pub fingerprint: String,
}

impl Finding {
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// What stands in place of the span that this finding cuts out.
    pub fn marker(&self) -> String {
        format!("[redan: removed by {}, rule {}]", self.layer, self.rule)
    }

    /// What stands in place of the segment that this finding blocks.
    pub fn notice(&self) -> String {
        let separator = if self.reason.is_empty() { "" } else { ": " };
        format!("[redan: stopped by {}, rule {}{separator}{}]", self.layer, self.rule, self.reason)
    }

    pub fn enforces(&self, action: Action) -> bool {
        self.enforced && self.action == action
    }
}

/// The pipeline's decision on one segment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The strictest of the enforced findings. Fencing alone is `Allow`.
    pub action: Action,
    pub findings: Vec<Finding>,
    /// The text to pass on, if it differs from the original. For a block, the notice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewritten: Option<String>,
    /// For partial text: the findings before this offset are final.
    #[serde(skip)]
    pub settled: usize,
}

impl Verdict {
    /// The finding that blocks the segment.
    pub fn blocker(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.enforces(Action::Block))
    }

    /// For a block, the sentence that says which layer acted and why.
    pub fn notice(&self) -> Option<String> {
        self.blocker().map(Finding::notice)
    }

    /// The spans to cut, in order. Those that overlap or touch are merged under the first's finding.
    pub fn cuts(&self) -> Vec<(Range<usize>, &Finding)> {
        let mut findings: Vec<_> =
            self.findings.iter().filter(|finding| finding.enforces(Action::Redact)).collect();
        // By name among equals, so that reordering the pipeline rewrites no history.
        findings.sort_by_key(|finding| (finding.start, &finding.layer, &finding.rule));
        let mut cuts: Vec<(Range<usize>, &Finding)> = Vec::new();
        for finding in findings {
            match cuts.last_mut() {
                Some((cut, _)) if finding.start <= cut.end => cut.end = cut.end.max(finding.end),
                _ => cuts.push((finding.range(), finding)),
            }
        }
        cuts
    }

    /// The [`cuts`](Self::cuts), each with the text that takes its place.
    pub fn markers(&self) -> Vec<(Range<usize>, String)> {
        self.cuts().into_iter().map(|(cut, finding)| (cut, finding.marker())).collect()
    }
}

/// What the layers have said about one segment so far.
#[derive(Default)]
pub(super) struct Draft {
    pub findings: Vec<Finding>,
    pub insertions: Vec<(usize, String)>,
    pub settled: usize,
}

impl Draft {
    /// Adds what was said about the part of the segment that starts at `offset`.
    pub fn absorb(&mut self, part: Draft, offset: usize) {
        let moved = |finding: Finding| Finding {
            start: finding.start + offset,
            end: finding.end + offset,
            ..finding
        };
        self.findings.extend(part.findings.into_iter().map(moved));
        self.insertions.extend(part.insertions.into_iter().map(|(at, text)| (at + offset, text)));
    }

    /// Adds what is new among the findings in a longer text, of which this segment is the `extent`.
    pub fn absorb_joined(&mut self, findings: &[Finding], extent: Range<usize>) {
        for finding in findings {
            let Some(Range { start, end }) = within(finding.range(), &extent) else { continue };
            let covers = |other: &Finding| {
                other.layer == finding.layer
                    && other.action >= finding.action
                    && other.start <= start
                    && end <= other.end
            };
            if !self.findings.iter().any(covers) {
                self.findings.push(Finding { start, end, ..finding.clone() });
            }
        }
    }

    pub fn conclude(self, text: &str) -> Verdict {
        let enforced = self.findings.iter().filter(|finding| finding.enforced);
        let action = enforced.map(|finding| finding.action).max().unwrap_or_default();
        let mut verdict = Verdict { action, findings: self.findings, rewritten: None, settled: self.settled };
        verdict.rewritten = verdict.notice().or_else(|| {
            let insertions = self.insertions.into_iter().map(|(at, text)| (at..at, text));
            splice(text, insertions.chain(verdict.markers()).collect())
        });
        verdict
    }
}

/// The part of `span` that lies in `extent`, as offsets into it.
pub(super) fn within(span: Range<usize>, extent: &Range<usize>) -> Option<Range<usize>> {
    let (start, end) = (span.start.max(extent.start), span.end.min(extent.end));
    (start < end).then(|| start - extent.start..end - extent.start)
}

/// Applies replacements. One that starts inside an earlier one goes with it.
fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> Option<String> {
    if edits.is_empty() {
        return None;
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result =
        String::with_capacity(text.len() + edits.iter().map(|(_, new)| new.len()).sum::<usize>());
    let mut copied = 0;
    for (range, new) in edits {
        if range.start >= copied {
            result += &text[copied..range.start];
            result += &new;
            copied = range.end;
        }
    }
    result += &text[copied..];
    Some(result)
}
