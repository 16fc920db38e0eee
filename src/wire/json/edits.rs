//! Changes to a document, spliced into its original text.

use std::borrow::Cow;
use std::ops::Range;

use super::string::escape;
use super::{Json, quote};

/// Replacements are JSON text. One that lies inside a replaced or removed value has no effect.
#[derive(Default)]
pub struct Edits {
    splices: Vec<(Range<usize>, String)>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.splices.is_empty()
    }

    /// Does nothing to an absent value.
    pub fn replace(&mut self, value: Json, json: impl Into<String>) {
        if value.exists() {
            self.splices.push((value.span(), json.into()));
        }
    }

    pub fn replace_text(&mut self, value: Json, text: &str) {
        self.replace(value, quote(text));
    }

    /// Replaces a string whose text is `old`. A fence only adds to both ends of a long text, and then
    /// that need not be escaped again.
    pub fn rewrite_text(&mut self, value: Json, old: &str, new: &str) {
        let opening = &old.as_bytes()[..old.len().min(16)];
        let found = memchr::memmem::find(new.as_bytes(), opening).and_then(|at| new.split_at_checked(at));
        let Some((before, after)) = found.and_then(|(before, rest)| Some((before, rest.strip_prefix(old)?)))
        else {
            return self.replace_text(value, new);
        };
        for (at, addition) in [(value.span().start + 1, before), (value.span().end - 1, after)] {
            let mut escaped = String::new();
            escape(&mut escaped, addition);
            self.splices.push((at..at, escaped));
        }
    }

    /// Replaces an object's member, or adds it.
    pub fn set(&mut self, object: Json, key: &'static str, json: impl Into<String>) {
        let value = object.get(key);
        if value.exists() {
            self.replace(value, json);
        } else if object.is_object() {
            let end = object.span().end - 1;
            let first =
                object.members().next().is_none() && self.splices.iter().all(|(at, _)| at.start != end);
            let comma = if first { "" } else { "," };
            self.splices.push((end..end, format!("{comma}\"{key}\":{}", json.into())));
        }
    }

    /// Adds an item at the start of an array.
    pub fn prepend(&mut self, array: Json, json: &str) {
        let start = array.span().start + 1;
        let comma = if array.items().next().is_some() { "," } else { "" };
        self.splices.push((start..start, format!("{json}{comma}")));
    }

    /// Puts JSON text before and after a value.
    pub fn wrap(&mut self, value: Json, before: &str, after: &str) {
        let Range { start, end } = value.span();
        self.splices.extend([(start..start, before.into()), (end..end, after.into())]);
    }

    /// Removes an array's other items, and returns how many are left.
    pub fn retain<'a>(&mut self, array: Json<'a>, mut keep: impl FnMut(Json<'a>) -> bool) -> usize {
        self.remove_unless(array.items().map(|item| (item.span(), keep(item))))
    }

    /// Removes a member. Not to be combined with `set` on an object that it leaves empty.
    pub fn remove(&mut self, object: Json, keys: &[&str]) {
        let members = object.members();
        self.remove_unless(
            members.map(|(key, value)| (key.span().start..value.span().end, !keys.contains(&&*key.text()))),
        );
    }

    /// Each element leaves with the comma before it or, until one is kept, the comma after it.
    fn remove_unless(&mut self, elements: impl Iterator<Item = (Range<usize>, bool)>) -> usize {
        let (mut kept, mut previous_end) = (0, None);
        for (span, keep) in elements {
            if let Some(end) = previous_end.filter(|_| !keep || kept == 0) {
                self.splices.push((end..span.start, String::new()));
            }
            previous_end = Some(span.end);
            if keep {
                kept += 1;
            } else {
                self.splices.push((span, String::new()));
            }
        }
        kept
    }

    /// The text of `value` with the edits inside it.
    pub fn render<'a>(&mut self, value: Json<'a>) -> Cow<'a, str> {
        if self.is_empty() {
            return value.raw().into();
        }
        // An insertion goes before a replacement that starts at the same place, an outer value before its parts.
        self.splices.sort_by_key(|(span, _)| (span.start, !span.is_empty(), std::cmp::Reverse(span.end)));
        let (text, Range { start: mut at, end }) = (value.document.text, value.span());
        let added: usize =
            self.splices.iter().map(|(span, json)| json.len().saturating_sub(span.len())).sum();
        let mut edited = String::with_capacity(end - at + added);
        for (span, json) in &self.splices {
            if at <= span.start && span.end <= end {
                edited.push_str(&text[at..span.start]);
                edited.push_str(json);
                at = span.end;
            }
        }
        edited.push_str(&text[at..end]);
        edited.into()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Document;
    use super::*;

    fn edited(text: &str, change: impl FnOnce(&mut Edits, Json)) -> String {
        let document = Document::parse(text.as_bytes()).unwrap();
        let mut edits = Edits::default();
        change(&mut edits, document.root());
        edits.render(document.root()).into_owned()
    }

    #[test]
    fn other_bytes_stay_as_written() {
        let result = edited(r#"{"n": 1.10, "a": "x", "o": {}}"#, |edits, root| {
            edits.replace_text(root.get("a"), "y\n");
            edits.set(root.get("o"), "p", "1");
            edits.set(root.get("o"), "q", "2");
            edits.set(root, "z", "3");
        });
        assert_eq!(result, r#"{"n": 1.10, "a": "y\n", "o": {"p":1,"q":2},"z":3}"#);
    }

    #[test]
    fn a_rewritten_text_reads_as_the_new_one() {
        for new in ["é\n", "\"<é\n>\"", "éé\n", "other", ""] {
            let result = edited(r#""\u00e9\n""#, |edits, root| edits.rewrite_text(root, "é\n", new));
            assert_eq!(serde_json::from_str::<String>(&result).unwrap(), new);
        }
    }

    #[test]
    fn any_subset_of_items_can_be_removed() {
        for kept in 0..16 {
            let keep = |n: usize| kept >> n & 1 == 1;
            let result = edited("[0, 1, 2, 3]", |edits, root| {
                edits.retain(root, |item| keep(item.index().unwrap()));
            });
            let expected: Vec<_> = (0..4).filter(|&n| keep(n)).collect();
            assert_eq!(serde_json::from_str::<Vec<usize>>(&result).unwrap(), expected);
        }
    }
}
