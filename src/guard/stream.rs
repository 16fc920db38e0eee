//! Streamed model text, released as soon as no layer can still want to cut it.
//!
//! Each piece is judged together with what is still held and a little of what went before. What has
//! been released is gone: a secret is missed if it shows only across more than [`HOLD_BYTES`].

use std::ops::Range;

use super::structured::Place;
use super::{Guard, Origin, Screening, Segment, Verdict};

/// The most text that is held back, apart from a span that is already known to be cut.
pub const HOLD_BYTES: usize = 16 << 10;
/// How much released text the layers see again, as context.
const CONTEXT_BYTES: usize = 128;
/// Once this much is held, it is judged again only when it has grown by an eighth, which keeps cost linear.
const PATIENCE_BYTES: usize = 512;

/// One run of model text. Feed it with [`push`](Self::push), and end it with [`finish`](Self::finish).
#[derive(Default)]
pub struct TextStream {
    before: String,
    text: String,
    released: usize,
    /// Where the layers' view of the text starts, and what stands there if it is JSON.
    window: (usize, Place),
    /// The length at which the text is next judged.
    due: usize,
    edited: bool,
    /// The verdict of a layer that failed. Nothing more is released after it.
    failure: Option<Verdict>,
}

impl TextStream {
    /// Text that a client will show right after `before`. See [`Guard::review_after`].
    pub fn after(before: &str) -> Self {
        Self { before: before.into(), ..Self::default() }
    }

    pub fn before(&self) -> &str {
        &self.before
    }

    /// Adds a piece, and returns the text that may now go to the client.
    pub fn push(&mut self, guard: &Guard, request: &Screening, piece: &str) -> String {
        self.text.push_str(piece);
        if piece.is_empty() || self.text.len() < self.due || self.failure.is_some() {
            return String::new();
        }
        let start = self.text.floor_char_boundary(self.released.saturating_sub(CONTEXT_BYTES));
        let (window, from) = (&self.text[start..], self.released - start);
        let verdict = guard.review_text(request, if start == 0 { &self.before } else { "" }, window, true);
        self.window = (start, self.window.1.after(&self.text[self.window.0..start]));
        let cuts = self.window.1.fit(window, verdict.markers());

        let overdue = window.floor_char_boundary(window.len().saturating_sub(HOLD_BYTES));
        // A block waits for the whole text, since more of it may change the layer's mind.
        let mut to = if verdict.blocker().is_some() { from } else { verdict.settled.max(overdue) };
        // A cut that reaches this far may yet grow, or merge with the next.
        if let Some((cut, _)) = cuts.iter().find(|(cut, _)| cut.start < to && to <= cut.end) {
            to = cut.start;
        }
        let range = from..window.floor_char_boundary(to).max(from);
        let released = excerpt(window, range.clone(), &cuts);
        self.edited |= released != window[range.clone()];
        self.released = start + range.end;

        let held = self.text.len() - self.released;
        self.due = self.text.len() + if held < PATIENCE_BYTES { 0 } else { held / 8 };
        if verdict.blocker().is_some_and(|finding| finding.error) {
            self.failure = Some(verdict);
        }
        released
    }

    /// Judges the whole text as if it had not been streamed. Returns what is left to send, then the
    /// whole text and its verdict. The stream is then empty.
    pub fn finish(&mut self, guard: &Guard, request: &Screening) -> (String, Segment, Verdict) {
        let Self { before, text, released, edited, failure, .. } = std::mem::take(self);
        let whole = Segment::new(Origin::ModelText, text);
        let verdict = failure.unwrap_or_else(|| guard.review_after(request, &before, &whole.text));
        let rest = match verdict.notice() {
            Some(notice) if released > 0 => format!("\n\n{notice}"),
            Some(notice) => notice,
            None => {
                let cuts = Place::Start.fit(&whole.text, verdict.markers());
                excerpt(&whole.text, released..whole.text.len(), &cuts)
            }
        };
        self.edited = edited || rest != whole.text[released..];
        (rest, whole, verdict)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Whether all that was pushed has been released unchanged.
    pub fn is_verbatim(&self) -> bool {
        !self.edited && self.released == self.text.len()
    }
}

/// `text[range]`, with each of a verdict's [`markers`](Verdict::markers) whose cut reaches into it.
pub fn excerpt(text: &str, range: Range<usize>, cuts: &[(Range<usize>, String)]) -> String {
    let (mut result, mut copied) = (String::new(), range.start);
    let first = cuts.partition_point(|(cut, _)| cut.end <= range.start);
    for (cut, marker) in
        cuts[first..].iter().take_while(|(cut, _)| cut.start < range.end && !range.is_empty())
    {
        result += &text[copied..cut.start.max(copied)];
        result += marker;
        copied = cut.end.min(range.end);
    }
    result + &text[copied..range.end]
}
