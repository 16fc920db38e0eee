//! Small helpers for names and lists of words.

/// The words of `sendEmail`, `send_email` or `send-email`, in lower case.
pub fn of_name(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphabetic()).filter(|part| !part.is_empty()) {
        let bytes = part.as_bytes();
        let mut start = 0;
        for at in (1..bytes.len()).filter(|at| bytes[*at].is_ascii_uppercase()) {
            if bytes[at - 1].is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) {
                words.push(part[start..at].to_lowercase());
                start = at;
            }
        }
        words.push(part[start..].to_lowercase());
    }
    words
}

/// Whether `word` is among the space-separated words of `list`.
pub fn listed(list: &str, word: &str) -> bool {
    !word.is_empty() && !word.contains(' ') && occurrences(list, word, |c| c == ' ').next().is_some()
}

/// Like [`listed`], for a noun that may be in the plural.
pub fn listed_noun(list: &str, word: &str) -> bool {
    listed(list, word) || word.strip_suffix('s').is_some_and(|singular| listed(list, singular))
}

/// Where `phrase` stands in `text` as whole words. Scripts from Thai on have no word boundaries.
pub fn whole<'a>(text: &'a str, phrase: &'a str) -> impl Iterator<Item = usize> + 'a {
    occurrences(text, phrase, |c| !c.is_alphanumeric() || c >= '\u{e00}')
}

pub fn mentions(text: &str, phrase: &str) -> bool {
    whole(text, phrase).next().is_some()
}

fn occurrences<'a>(
    text: &'a str,
    phrase: &'a str,
    parts: fn(char) -> bool,
) -> impl Iterator<Item = usize> + 'a {
    let first = phrase.as_bytes().first().copied().unwrap_or_default();
    memchr::memchr_iter(first, text.as_bytes()).filter(move |&at| {
        text.as_bytes()[at..].starts_with(phrase.as_bytes())
            && text[..at].chars().next_back().is_none_or(parts)
            && text[at + phrase.len()..].chars().next().is_none_or(parts)
    })
}

/// At most `most` characters of one line, fit to stand in a notice.
pub fn clipped(text: &str, most: usize) -> String {
    let safe = |c: char| if c.is_control() || matches!(c, '[' | ']' | '<' | '>' | '`') { ' ' } else { c };
    let ellipsis = text.chars().nth(most).map(|_| '…');
    text.chars().take(most).map(safe).chain(ellipsis).collect()
}
