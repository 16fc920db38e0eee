//! Strings: how they are built, and what the text before an attacker's part leaves that part able to do.

use super::Machine;
use super::arguments::Call;
use super::checks::needing;
use super::flow::{Harms, SHELL_SYNTAX, START, Taint, URLS, bit, harms};
use super::value::{HOLE, Kind, Value};
use crate::audit::finding::Class;
use crate::audit::shell;

/// Only the start of a text tells what it is, and the last few characters where the next part goes.
const MAX_OUTLINE: usize = 240;

/// The harms that are out of reach for whatever follows this text.
pub fn settled_by(prefix: &str) -> Harms {
    let fixes_host = match prefix.split_once("://") {
        Some((_, rest)) => rest.contains(['/', '?', '#']),
        None => !matches!(prefix, "" | "/" | "//"),
    };
    (if prefix.is_empty() { 0 } else { START }) | if fixes_host { URLS } else { 0 }
}

impl<'a> Machine<'a> {
    pub(super) fn concatenate(&self, parts: &[Value<'a>]) -> Value<'a> {
        let (mut text, mut taint, mut exact) = (String::new(), Taint::default(), true);
        for part in parts {
            let held = self.deep_taint(part);
            if !held.is_clean() {
                let settled = settled_by(&text) | if text.contains("this.") { 0 } else { bit(Class::Nosql) };
                let spliced = text.trim_end_matches([' ', '%']).ends_with(['\'', '=']);
                // A longer outline may have lost a quote with its middle.
                let undoes_quoting = || text.len() < MAX_OUTLINE / 2 && !shell::quoting_protects(&text);
                taint.add(&held.map(|flow| {
                    if flow.harms & harms(Class::Command) == SHELL_SYNTAX && undoes_quoting() {
                        flow.harms |= bit(Class::Command);
                    }
                    flow.harms &= !settled;
                    flow.spliced |= spliced;
                    flow.structured = false;
                }));
            }
            exact &= matches!(part.kind, Kind::Str(_) | Kind::Int(_));
            match (&part.kind, part.kind.outline()) {
                (Kind::Int(number), _) => text += &number.to_string(),
                (_, outline) => text += outline.as_deref().unwrap_or(HOLE),
            }
            if text.len() > MAX_OUTLINE {
                let cut =
                    text.floor_char_boundary(MAX_OUTLINE / 2)..text.floor_char_boundary(text.len() - 16);
                text.replace_range(cut, HOLE);
                exact = false;
            }
        }
        Value { kind: if exact { Kind::Str(text.into()) } else { Kind::Text(text.into()) }, taint }
    }

    /// Fills a template. `next` finds the first field in a text: its start, its end and its value.
    fn fill_template(
        &mut self,
        template: &Value<'a>,
        arguments: Taint,
        mut next: impl FnMut(&mut Self, &str) -> Option<(usize, usize, Value<'a>)>,
    ) -> Value<'a> {
        let Some(outline) = template.kind.outline() else {
            return Value::text(arguments).with(&template.taint);
        };
        let (mut parts, mut rest) = (Vec::new(), &*outline);
        while let Some((start, end, value)) = next(self, rest) {
            parts.extend([Value::string(rest[..start].to_owned()), value]);
            rest = &rest[end..];
        }
        parts.push(Value::string(rest.to_owned()));
        let mut filled = self.concatenate(&parts);
        if template.as_str().is_none() {
            // The unknown stretches may hold more fields.
            filled = Value { kind: Kind::Text(filled.kind.outline().unwrap_or(outline)), ..filled }
                .with(&arguments);
        }
        filled.with(&template.taint)
    }

    pub(super) fn percent_format(&mut self, template: &Value<'a>, values: &Value<'a>) -> Value<'a> {
        let mut positional = self.items(values).unwrap_or_default().into_iter();
        self.fill_template(template, self.deep_taint(values), |machine, text| {
            let start = text.find('%')?;
            let field = &text[start + 1..];
            let name = field.strip_prefix('(').and_then(|rest| rest.split_once(')')).map(|(name, _)| name);
            let skipped = name.map_or(0, |name| name.len() + 2);
            let letter = skipped + field[skipped..].find(|c: char| c.is_ascii_alphabetic() || c == '%')?;
            let value = match name {
                _ if field[letter..].starts_with('%') => Value::string("%"),
                Some(name) => machine.item(values, &Value::string(name.to_owned()), Default::default()),
                None => positional.next().unwrap_or(values.clone()),
            };
            let is_number = field[letter..].starts_with(['d', 'i', 'f', 'x']);
            let value = if is_number { value.taint.without(super::flow::INJECTIONS).into() } else { value };
            Some((start, start + letter + 2, value))
        })
    }

    fn brace_format(&mut self, template: &Value<'a>, call: &Call<'a>) -> Value<'a> {
        let mut automatic = 0..;
        self.fill_template(template, self.argument_taint(call), |_, text| {
            let start = text.find('{')?;
            if text[start + 1..].starts_with('{') {
                return Some((start, start + 2, Value::string("{")));
            }
            let end = start + text[start..].find('}')?;
            let name = text[start + 1..end].split([':', '!', '.', '[']).next().unwrap_or("");
            let value = match if name.is_empty() { automatic.next() } else { name.parse().ok() } {
                Some(index) => call.at(index),
                None => call.keyword(name).or(call.spread.as_ref()).cloned().unwrap_or_default(),
            };
            Some((start, end + 1, value))
        })
    }

    /// The methods of strings and of `pathlib`, on anything that may be one.
    pub(super) fn text_method(&mut self, text: &Value<'a>, name: &str, call: &Call<'a>) -> Option<Value<'a>> {
        let (known, first) = (text.as_str(), call.at(0));
        let is_text = text.kind.outline().is_some();
        if !is_text && text.taint.is_clean() && !matches!(name, "format") {
            return None;
        }
        let as_text = || text.taint.map(|flow| flow.structured = false);
        Some(match name {
            "format" if text.path().is_none_or(|path| !path.starts_with("psycopg")) => {
                self.brace_format(text, call)
            }
            "join" if is_text => match self.items(&first) {
                Some(items) => {
                    let parts: Vec<_> =
                        items.into_iter().flat_map(|item| [text.clone(), item]).skip(1).collect();
                    self.concatenate(&parts)
                }
                None => Value::text(self.deep_taint(&first)).with(&text.taint),
            },
            "lower" | "upper" if known.is_some() => {
                Value::string(if name == "lower" { known?.to_lowercase() } else { known?.to_uppercase() })
            }
            "encode" | "decode" if known.is_some() => text.clone(),
            "strip" | "lstrip" | "rstrip" | "lower" | "upper" | "casefold" | "encode" | "decode" => {
                let unrooted =
                    first.as_str().is_some_and(|characters| name != "rstrip" && characters.contains('/'));
                let outline = text.kind.outline().unwrap_or(HOLE.into());
                Value {
                    kind: Kind::Text(outline),
                    taint: as_text().without(if unrooted { START } else { 0 }),
                }
            }
            "replace" => {
                let removed = first.as_str().map_or(0, |old| needing(old) * u32::from(old.len() == 1));
                let outline = text.kind.outline().unwrap_or(HOLE.into());
                Value { kind: Kind::Text(outline), taint: as_text().without(removed) }
                    .with(&self.deep_taint(&call.at(1)))
            }
            "split" | "rsplit" | "partition" | "rpartition" | "splitlines" => match (known, first.as_str()) {
                (Some(whole), Some(separator)) if name == "split" && call.positional.len() == 1 => self.list(
                    whole
                        .split(&**separator)
                        .map(|piece| Value::string(piece.to_owned()))
                        .collect::<Vec<_>>(),
                ),
                (_, Some(separator))
                    if matches!(&**separator, "/" | ".") && matches!(name, "split" | "rsplit") =>
                {
                    let piece = as_text().part(separator).without(needing(separator));
                    match call.at(1).as_int() {
                        None => self.list_of(piece.into()),
                        Some(1) if name == "rsplit" => self.list([as_text().part(0).into(), piece.into()]),
                        Some(_) => as_text().into(),
                    }
                }
                _ => as_text().into(),
            },
            "resolve" | "absolute" => Value::library("pathlib.Path", true)
                .with(&text.taint.map(|flow| flow.resolved |= name == "resolve")),
            _ => return self.text_check(text, name, &first),
        })
    }
}
