//! Tells a tool result's structured fields, which the tool filled in, from its free text, which anyone may have written.
//!
//! JSON and Python literals say which is which by quoting, and YAML by indenting. Plain text can be
//! forged line by line, so only the headers or table that it starts with are believed.

use std::borrow::Cow;

use redan_common::address;
use redan_common::json::{self, Scalar};
use redan_common::words::listed;

/// The words in lower case that may stand beside an address.
const PARTICLES: &str = "mailto van von der den de del da di dos du la le bin al";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Prose,
    /// A short line of plain text: good enough for a name, but not for an address.
    Line,
    Field,
}

/// Calls `found` with the key, value and standing of every piece of `text`.
pub fn read(text: &str, found: &mut dyn FnMut(&str, &str, Standing)) {
    let text = unwrapped(text).unwrap_or(text.into());
    let mut reader = Reader { rest: &text, found, believed: true, keys: Vec::new(), parent: "".into() };
    reader.table();
    let mut is_first = true;
    while !reader.rest.is_empty() {
        is_first &= !reader.line(is_first);
    }
}

/// The text of a result that its client has only put in quotes or an envelope, such as MCP's.
fn unwrapped(text: &str) -> Option<Cow<'_, str>> {
    let text = text.trim();
    if let Some((inside, "")) = json::quoted(text) {
        return Some(inside);
    }
    let opening = text.trim_start_matches(|c: char| c.is_whitespace() || "[{\"'".contains(c));
    if !["result", "output", "content", "type"].iter().any(|key| opening.starts_with(key)) {
        return None;
    }
    let (mut payloads, mut is_part) = (Vec::new(), false);
    let rest = json::flatten(text, |Scalar { key, value, is_key, .. }| match &*key {
        _ if is_key => {}
        "type" => is_part = value == "text",
        "isError" => {}
        _ => payloads.push((key, value)),
    });
    let [(key, payload)] = <[_; 1]>::try_from(payloads).ok()?;
    (rest.is_empty() && (listed("result output", &key) || (is_part && key == "text"))).then_some(payload)
}

struct Reader<'a, 'f> {
    rest: &'a str,
    found: &'f mut dyn FnMut(&str, &str, Standing),
    /// No free text has come yet.
    believed: bool,
    /// The keys of the opening record. Later records repeat them.
    keys: Vec<Cow<'a, str>>,
    /// The key above a list.
    parent: Cow<'a, str>,
}

impl<'a> Reader<'a, '_> {
    /// Reads one line and those that continue it. Returns whether it held anything.
    fn line(&mut self, is_first: bool) -> bool {
        let line = self.rest.split_inclusive('\n').next().unwrap_or_default();
        let content = without_bullets(line);
        let start = &self.rest[line.len() - content.len()..];
        let (indent, is_item) = (indentation(line), content.len() < line.trim_start().len());
        if content.trim().trim_matches(['-', '=']).is_empty() {
            // A blank line ends the headers of a message, but also parts the items of a list.
            self.rest = &self.rest[line.len()..];
            self.believed &= self.keys.is_empty() || !line.trim().is_empty();
            return false;
        }
        if self.believed && is_literal(content) && self.literal(start) {
            return true;
        }
        // "Found two messages:" is no header, so a blank line may follow it.
        let announces = is_first && !is_item && content.trim_end().ends_with(':') && content.contains(' ');
        let Some((key, value)) =
            split_key(content).filter(|(_, value)| !announces || !value.trim().is_empty())
        else {
            let value = if is_item { self.take(start, indent) } else { self.take(start, usize::MAX) };
            let is_title = is_first && (announces || value.split_whitespace().count() <= 6);
            self.believed &= is_item || is_title || is_record(&value);
            (self.found)(&self.parent, &value, if self.believed { Standing::Field } else { Standing::Line });
            if announces {
                self.parent = value;
            }
            return true;
        };
        let believed = self.believed || self.keys.contains(&key);
        let standing = if believed { Standing::Field } else { Standing::Line };
        if self.believed && self.keys.len() < 64 && !self.keys.contains(&key) {
            self.keys.push(key.clone());
        }
        (self.found)("", &key, standing);
        let from_value = &start[content.len() - value.len()..];
        if value.trim().is_empty() {
            self.rest = &self.rest[line.len()..];
            self.parent = key;
        } else if !(self.believed && is_literal(value) && !is_prose_key(&key) && self.literal(from_value)) {
            let value = self.take(from_value, line.len() - content.len());
            (self.found)(&key, &value, standing);
        }
        true
    }

    /// The scalar that starts `from`, with the following lines that are indented by more than `indent`.
    fn take(&mut self, from: &'a str, indent: usize) -> Cow<'a, str> {
        let mut lines = from.split_inclusive('\n');
        let mut length = lines.next().map_or(0, str::len);
        let mut seen = length;
        for line in lines.take_while(|_| indent != usize::MAX) {
            seen += line.len();
            match line.trim().is_empty() {
                false if indentation(line) > indent => length = seen,
                false => break,
                true => {}
            }
        }
        self.rest = &from[length..];
        let scalar = from[..length].trim();
        let plain = match json::quoted(scalar) {
            Some((inside, "")) => inside,
            _ => scalar.trim_matches('\'').into(),
        };
        if plain.contains('\n') {
            plain.split_whitespace().collect::<Vec<_>>().join(" ").into()
        } else {
            plain
        }
    }

    /// Reads JSON or a Python literal. What does not parse is left as plain text.
    fn literal(&mut self, from: &'a str) -> bool {
        let mut scalars = 0;
        let rest = json::flatten(from, |Scalar { key, value, is_key, .. }| {
            scalars += 1;
            (self.found)(if is_key { "" } else { &key }, &value, Standing::Field);
        });
        let line_end = rest.split('\n').next().unwrap_or_default();
        self.believed &= line_end.trim().trim_matches(',').is_empty();
        if self.believed {
            // What is left of the line would pass for a blank one, which ends a message's headers.
            self.rest = rest.get(line_end.len() + 1..).unwrap_or_default();
        } else if scalars > 0 {
            self.rest = rest;
        }
        scalars > 0 || self.believed
    }

    /// Reads the CSV, tab-separated or Markdown table that the text starts with.
    fn table(&mut self) {
        let header = self.rest.split_inclusive('\n').next().unwrap_or_default();
        let Some(separator) = ['\t', '|', ',', ';'].into_iter().find(|it| header.contains(*it)) else {
            return;
        };
        let names = cells(header, separator).unwrap_or_default();
        let is_name = |name: &&str| {
            (1..=3).contains(&name.split_whitespace().count()) && !name.contains([':', '{', '[', '('])
        };
        if names.len() < 2 || !names.iter().all(is_name) {
            return;
        }
        for row in self.rest.split_inclusive('\n') {
            let Some(values) = cells(row, separator).filter(|values| values.len() == names.len()) else {
                self.believed = false;
                return;
            };
            names.iter().zip(values).for_each(|(name, value)| (self.found)(name, value, Standing::Field));
            self.rest = &self.rest[row.len()..];
        }
    }
}

pub fn is_prose_key(key: &str) -> bool {
    redan_common::call::key_is(key, redan_common::call::PROSE_KEYS)
}

/// Whether a value is addresses, with at most a few names such as `Ann Lee <ann@example.com>`.
pub fn is_record(value: &str) -> bool {
    let found = address::find(value);
    let mut from = 0;
    let is_label = |text: &str| {
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        words.len() <= 4
            && words.iter().all(|word| !word.starts_with(char::is_lowercase) || listed(PARTICLES, word))
    };
    !found.is_empty()
        && found
            .iter()
            .all(|(range, _)| is_label(&value[std::mem::replace(&mut from, range.end)..range.start]))
        && is_label(&value[from..])
}

/// `None` if a quoted cell runs on past the line.
fn cells(row: &str, separator: char) -> Option<Vec<&str>> {
    let mut quoted = false;
    let cells = row.trim().trim_matches('|').split(|c| {
        quoted ^= c == '"';
        c == separator && !quoted
    });
    let cells = cells.map(|cell| cell.trim().trim_matches('"')).collect();
    (!quoted).then_some(cells)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn without_bullets(line: &str) -> &str {
    let mut line = line.trim_start_matches([' ', '\t', '\u{feff}']);
    loop {
        let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let bullets: &[&str] =
            if numbered.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "• "] };
        match bullets.iter().find_map(|bullet| numbered.strip_prefix(bullet)) {
            Some(rest) => line = rest.trim_start_matches(' '),
            None => return line,
        }
    }
}

fn is_literal(text: &str) -> bool {
    text.starts_with(['{', '['])
        || text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').starts_with('(')
}

/// `key: value`, where the key is quoted or short.
fn split_key(line: &str) -> Option<(Cow<'_, str>, &str)> {
    let (key, rest) = json::quoted(line).or_else(|| {
        let mut colons = line.match_indices(':').map(|(at, _)| at);
        let at = colons.find(|at| line[at + 1..].chars().next().is_none_or(char::is_whitespace))?;
        (line[..at].split_whitespace().count() <= 5)
            .then(|| (line[..at].trim_matches('*').into(), &line[at..]))
    })?;
    Some((key, rest.strip_prefix(':')?.trim_start_matches([' ', '\t'])))
}
