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

/// [`char::is_alphanumeric`], with a short cut past its tables for the commonest scripts.
pub fn is_letter(c: char) -> bool {
    matches!(c, 'à'..='ö' | 'А'..='я' | 'ぁ'..='ゖ' | '一'..='鿿' | '가'..='힣') || c.is_alphanumeric()
}

/// Whether `word` is among the space-separated words of `list`.
pub fn listed(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let (Some(&first), Some(&last), Some(room)) =
        (word.first(), word.last(), list.len().checked_sub(word.len()))
    else {
        return false;
    };
    let is_edge = |at: Option<&u8>| at.is_none_or(|byte| *byte == b' ');
    let stands_at = |at: usize| {
        list[at] == first
            && is_edge(list.get(at + word.len()))
            && is_edge(list[..at].last())
            && list[at..].starts_with(word)
    };
    // This is the layers' hottest loop. Its test of sixteen places at once compiles to vector code.
    let (firsts, lasts) = (list[..=room].as_chunks::<16>().0, list[word.len() - 1..].as_chunks::<16>().0);
    let may_stand = |firsts: &[u8; 16], lasts: &[u8; 16]| {
        (0..16).fold(false, |any, at| any | ((firsts[at] == first) & (lasts[at] == last)))
    };
    let mut blocks =
        firsts.iter().zip(lasts).enumerate().filter(|(_, (firsts, lasts))| may_stand(firsts, lasts));
    (blocks.any(|(block, _)| (16 * block..16 * block + 16).any(stands_at))
        || (16 * firsts.len()..=room).any(stands_at))
        && !word.contains(&b' ')
}

/// Like [`listed`], for a noun that may be in the plural.
pub fn listed_noun(list: &str, word: &str) -> bool {
    listed(list, word) || word.strip_suffix('s').is_some_and(|singular| listed(list, singular))
}

/// Where `phrase` stands in `text` as whole words. Scripts from Thai on have no word boundaries.
pub fn whole<'a>(text: &'a str, phrase: &'a str) -> impl Iterator<Item = usize> + 'a {
    let parts = |c: char| !c.is_alphanumeric() || c >= '\u{e00}';
    memchr::memmem::find_iter(text.as_bytes(), phrase).filter(move |&at| {
        !phrase.is_empty()
            && text[..at].chars().next_back().is_none_or(parts)
            && text[at + phrase.len()..].chars().next().is_none_or(parts)
    })
}

pub fn mentions(text: &str, phrase: &str) -> bool {
    whole(text, phrase).next().is_some()
}

/// The start of a text, fit to stand in a notice. It ends with a whole word, since the output filter
/// would not know half a secret.
pub fn clipped(text: &str) -> String {
    const LONGEST: usize = 100;
    let is_long = text.len() > LONGEST;
    let end = if is_long {
        text[..text.floor_char_boundary(LONGEST)].rfind([' ', '/']).unwrap_or(0)
    } else {
        text.len()
    };
    let safe = |c: char| if c.is_control() || matches!(c, '[' | ']' | '<' | '>' | '`') { ' ' } else { c };
    text[..end].chars().map(safe).chain(is_long.then_some('…')).collect()
}
