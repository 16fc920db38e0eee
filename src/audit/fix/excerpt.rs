//! The lines around a patch's edits, so that reading a patch costs its own size and not its file's.

use std::collections::BTreeMap;

use super::patch::{self, Edit, Patch};
use super::unified;
use crate::audit::tree::{Source, Tree};

/// A diff's three lines of context, and room for it to slide a change along repeated lines.
const MARGIN: usize = 8;

pub struct Excerpt<'t> {
    lines_before: usize,
    pub ends_file: bool,
    pub old: &'t str,
    pub new: String,
}

/// The excerpts of each file that a patch changes, in order.
pub fn of<'t>(tree: &'t Tree, patch: &'t Patch) -> BTreeMap<&'t str, Vec<Excerpt<'t>>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (file, edits) in patch::by_file([patch]) {
        let empty = Source::new(file, "");
        let (source, text) = (tree.get(file).unwrap_or(&empty), patch::text_of(tree, file));
        let first = |edit: &Edit| source.line(edit.range.start).saturating_sub(MARGIN).max(1);
        let last = |edit: &Edit| source.line(edit.range.end) + MARGIN;
        let mut rest = &edits[..];
        while let [head, ..] = rest {
            let mut end = last(head);
            let near = rest.iter().take_while(|edit| {
                let is_near = first(edit) <= end;
                if is_near {
                    end = end.max(last(edit));
                }
                is_near
            });
            let group;
            (group, rest) = rest.split_at(near.count());
            let range = source.lines(first(head), end);
            let (lines_before, ends_file) = (first(head) - 1, range.end == text.len());
            let (old, new) = (&text[range.clone()], patch::edited(text, range, group));
            if old != new {
                files.entry(file).or_default().push(Excerpt { lines_before, ends_file, old, new });
            }
        }
    }
    files
}

/// One file's excerpts as a unified diff, with the line numbers of the whole file.
pub fn diff(file: &str, excerpts: &[Excerpt]) -> String {
    let (mut text, mut added, mut removed) = (unified::header(file), 0, 0);
    for Excerpt { lines_before, old, new, .. } in excerpts {
        text += &unified::hunks(old, new, [*lines_before, lines_before + added - removed]);
        (added, removed) = (added + new.lines().count(), removed + old.lines().count());
    }
    text
}
