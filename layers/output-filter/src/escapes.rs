//! A reply as a program reads it. In structured output `\n` parts two words, and `\"` opens a quotation.

use redan_common::json;

pub struct Unescaped {
    pub text: String,
    /// Where each escape ends, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if the text holds no escape.
    pub fn of(original: &str) -> Option<Self> {
        let (mut text, mut ends, mut done) = (String::new(), Vec::new(), 0);
        for at in memchr::memchr_iter(b'\\', original.as_bytes()) {
            let length = match &original.as_bytes()[at + 1..] {
                _ if at < done => continue,
                [b'u', digits @ ..]
                    if digits.get(..4).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit)) =>
                {
                    6
                }
                [b'n' | b'r' | b't' | b'"' | b'/' | b'\\', ..] => 2,
                _ => continue,
            };
            text.extend([&original[done..at], &json::unescape(&original[at..at + length])]);
            done = at + length;
            ends.push((text.len(), done));
        }
        (done > 0).then(|| Self { text: text + &original[done..], ends })
    }

    /// Where an offset lies in the original.
    pub fn source(&self, at: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
        before.last().map_or(at, |(end, in_original)| at - end + in_original)
    }
}
