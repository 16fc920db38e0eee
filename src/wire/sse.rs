//! Server-sent events, read from chunks cut anywhere.

use super::json::Malformed;

/// One event.
#[derive(Default)]
pub struct Frame {
    /// Its lines other than `data`, each ending in a line feed.
    head: String,
    pub data: String,
}

impl Frame {
    /// The value of its `event` line.
    pub fn name(&self) -> &str {
        self.head.lines().rev().find_map(|line| line.strip_prefix("event:")).unwrap_or_default().trim()
    }

    /// Writes it as it came.
    pub fn pass(&self, out: &mut String) {
        self.pass_with(&self.data, out);
    }

    /// Writes it with other data.
    pub fn pass_with(&self, data: &str, out: &mut String) {
        out.push_str(&self.head);
        for line in data.lines() {
            out.extend(["data: ", line, "\n"]);
        }
        out.push('\n');
    }
}

/// Writes an event of Redan's own. An empty name leaves the `event` line out.
pub fn write(name: &str, data: &str, out: &mut String) {
    let head = if name.is_empty() { String::new() } else { format!("event: {name}\n") };
    Frame { head, data: String::new() }.pass_with(data, out);
}

#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    frame: Frame,
    after_return: bool,
}

impl Reader {
    /// The next event that `chunk` completes, which is then advanced past it.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Result<Option<Frame>, Malformed> {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) {
            let (line, ending) = (&chunk[..end], chunk[end]);
            *chunk = &chunk[end + 1..];
            let completes_crlf =
                self.after_return && ending == b'\n' && line.is_empty() && self.line.is_empty();
            self.after_return = ending == b'\r';
            if completes_crlf {
                continue;
            }
            self.line.extend_from_slice(line);
            if !self.line.is_empty() {
                self.end_line()?;
            } else if let Some(frame) = self.take() {
                return Ok(Some(frame));
            }
        }
        self.line.extend_from_slice(std::mem::take(chunk));
        Ok(None)
    }

    /// The size of the event that is not yet whole.
    pub fn pending(&self) -> usize {
        self.line.len() + self.frame.head.len() + self.frame.data.len()
    }

    /// A last event that lacks its blank line.
    pub fn finish(&mut self) -> Result<Option<Frame>, Malformed> {
        if !self.line.is_empty() {
            self.end_line()?;
        }
        Ok(self.take())
    }

    fn end_line(&mut self) -> Result<(), Malformed> {
        let line = str::from_utf8(&self.line).map_err(|_| Malformed("invalid UTF-8 in an event".into()))?;
        let line = line.trim_start_matches('\u{feff}');
        match line.strip_prefix("data:") {
            Some(data) => self.frame.data.extend([data.strip_prefix(' ').unwrap_or(data), "\n"]),
            None if [":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field)) => {
                self.frame.head.extend([line, "\n"]);
            }
            // No field of the standard: a client would skip it, and no layer has read it.
            None => {}
        }
        self.line.clear();
        Ok(())
    }

    fn take(&mut self) -> Option<Frame> {
        let mut frame = std::mem::take(&mut self.frame);
        frame.data.pop();
        (!frame.head.is_empty() || !frame.data.is_empty()).then_some(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_for_every_line_ending_and_cut() {
        let expected = "event: a\ndata: é\ndata: 2\n\n: comment\n\ndata: last\n\n";
        for ending in ["\n", "\r\n", "\r"] {
            let text = expected.trim_end().replace('\n', ending);
            for size in 1..text.len() {
                let (mut reader, mut out) = (Reader::default(), String::new());
                for mut chunk in text.as_bytes().chunks(size) {
                    while let Some(frame) = reader.next(&mut chunk).unwrap() {
                        frame.pass(&mut out);
                    }
                }
                reader.finish().unwrap().unwrap().pass(&mut out);
                assert_eq!(out, expected);
            }
        }
    }
}
