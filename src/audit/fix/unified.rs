//! Writes unified diffs. `similar` compares, since `diffy` takes time by the square of the changes.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

const CONTEXT: usize = 3;

/// The two lines that name a file, quoted where it needs that.
pub fn header(file: &str) -> String {
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(format!("a/{file}")).set_modified_filename(format!("b/{file}"));
    options.create_patch("", "").to_string()
}

/// With their ends. For `similar`'s own `TextDiff`, a lone carriage return ends a line too.
fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Each run of lines that differs, as its range in the old text and in the new, counted from zero.
pub fn changes(old: &str, new: &str) -> Vec<[Range<usize>; 2]> {
    let (mut changes, mut at) = (Vec::new(), [0, 0]);
    for op in similar::capture_diff_slices(Algorithm::Myers, &lines(old), &lines(new)) {
        let ranges = [at[0]..at[0] + op.old_range().len(), at[1]..at[1] + op.new_range().len()];
        at = [ranges[0].end, ranges[1].end];
        changes.extend((op.tag() != DiffTag::Equal).then_some(ranges));
    }
    changes
}

/// The hunks between two texts, which follow `skipped` lines of the old and the new file.
pub fn hunks(old: &str, new: &str, skipped: [usize; 2]) -> String {
    let (changes, old, new) = (changes(old, new), lines(old), lines(new));
    let mut text = String::new();
    for hunk in changes.chunk_by(|[a, _], [b, _]| b.start - a.end < 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (before, after) = (CONTEXT.min(first[0].start), CONTEXT.min(old.len() - last[0].end));
        let [from, to] =
            [0, 1].map(|side| place(first[side].start - before..last[side].end + after, skipped[side]));
        text += &format!("@@ -{from} +{to} @@\n");
        let mut done = first[0].start - before;
        for [removed, added] in hunk {
            write(&mut text, " ", &old[done..removed.start]);
            write(&mut text, "-", &old[removed.clone()]);
            write(&mut text, "+", &new[added.clone()]);
            done = removed.end;
        }
        write(&mut text, " ", &old[done..done + after]);
    }
    text
}

fn place(lines: Range<usize>, skipped: usize) -> String {
    let before = skipped + lines.start;
    match lines.len() {
        0 => format!("{before},0"),
        1 => format!("{}", before + 1),
        length => format!("{},{length}", before + 1),
    }
}

fn write(text: &mut String, sign: &str, lines: &[&str]) {
    for &line in lines {
        let sign = if (sign, line) == (" ", "\n") { "" } else { sign };
        text.extend([sign, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
    }
}
