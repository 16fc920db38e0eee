//! Syntax that is newer than the grammar, put in older words of the same length, so that every offset holds.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// In turn: a lazy import, the start of a list of type parameters, and `{**mapping for ...}`.
static NEWER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[ \t]*(?<lazy>lazy +(?<keyword>import|from)) ",
        r"^[ \t]*(?:class|type|(?:async +)?def) +\w+ *(?<parameters>\[)",
        r"\{\s*(?<stars>\*\*)[\w.]+\s+(?:async +)?for\b",
    ];
    Regex::new(&format!("(?m){}", forms.join("|"))).expect("a valid pattern")
});
const MAX_PARAMETER_BYTES: usize = 2000;

/// `None` if the text has no such syntax.
pub fn respelled(text: &str) -> Option<String> {
    let mut older = text.as_bytes().to_vec();
    for (start, length, word) in NEWER.captures_iter(text).filter_map(|found| replacement(text, &found)) {
        older[start..start + length].copy_from_slice(format!("{word:length$}").as_bytes());
    }
    String::from_utf8(older).ok().filter(|older| older != text)
}

/// The start and length of what to replace, and the word to put there.
fn replacement<'t>(text: &str, found: &Captures<'t>) -> Option<(usize, usize, &'t str)> {
    if let Some(lazy) = found.name("lazy") {
        return Some((lazy.start(), lazy.len(), found.name("keyword")?.as_str()));
    }
    if let Some(stars) = found.name("stars") {
        return Some((stars.start(), stars.len(), "*"));
    }
    // The grammar knows no defaults for type parameters, and the analysis needs none of the list.
    let (start, mut depth) = (found.name("parameters")?.start(), 0);
    let last = text[start..].bytes().take(MAX_PARAMETER_BYTES).position(|byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    })?;
    Some((start, last + 1, ""))
}
