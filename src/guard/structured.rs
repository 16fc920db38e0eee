//! Cuts that leave a reply in JSON valid: a marker that falls outside a string becomes one.

use std::ops::Range;

/// What a JSON parser would be reading after some text.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Place {
    #[default]
    Start,
    /// In an object or array, outside any string.
    Structure,
    String,
    /// Just after a backslash.
    Escape,
    /// The text is not JSON.
    Prose,
}

impl Place {
    pub fn after(mut self, text: &str) -> Self {
        for byte in text.bytes() {
            self = match (self, byte) {
                (Self::String, b'"') => Self::Structure,
                (Self::String, b'\\') => Self::Escape,
                (Self::String | Self::Escape, _) | (Self::Structure, b'"') => Self::String,
                (Self::Start | Self::Structure, b'{' | b'[') => Self::Structure,
                (Self::Start | Self::Structure, _) if byte.is_ascii_whitespace() => self,
                (Self::Structure, _) if in_number(byte) || b"}],:truefalsn".contains(&byte) => self,
                _ => return Self::Prose,
            };
        }
        self
    }

    /// Widens `cuts` to whole numbers and escapes, and quotes their markers where needed. `text` starts here.
    pub fn fit(mut self, text: &str, cuts: Vec<(Range<usize>, String)>) -> Vec<(Range<usize>, String)> {
        let (mut fitted, mut done) = (Vec::<(Range<usize>, String)>::new(), 0);
        let mut cuts = cuts.into_iter().peekable();
        while let Some((Range { mut start, mut end }, mut marker)) = cuts.next() {
            let first = self.after(&text[done..start]);
            (self, done) = (first, start);
            loop {
                end += match self.after(&text[done..end]) {
                    Self::Structure => text[end..].bytes().take_while(|byte| in_number(*byte)).count(),
                    Self::Escape => text[end..].chars().next().map_or(0, char::len_utf8),
                    _ => 0,
                };
                (self, done) = (self.after(&text[done..end]), end);
                let Some((next, _)) = cuts.next_if(|(next, _)| next.start <= end) else { break };
                end = end.max(next.end);
            }
            match first {
                _ if self == Self::Prose => {}
                Self::Structure => {
                    start -= text[..start].bytes().rev().take_while(|byte| in_number(*byte)).count();
                    marker.insert(0, '"');
                }
                Self::Escape => start = start.saturating_sub(1),
                _ => {}
            }
            if self == Self::Structure {
                marker.push('"');
            }
            fitted.push((start..end, marker));
        }
        fitted
    }
}

fn in_number(byte: u8) -> bool {
    byte.is_ascii_digit() || b"+-.eE".contains(&byte)
}
