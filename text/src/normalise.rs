//! Brings text to one spelling: escapes resolved, lower case, no accents, no invisible characters.

use std::borrow::Cow;
use std::sync::LazyLock;

use unicode_normalization::char::decompose_compatible;

use crate::Disguise;
use crate::split::Tag;

/// Resolves backslash, percent and HTML escapes, and drops inline tags.
pub fn unescape(raw: &str) -> Cow<'_, str> {
    let has_backslash = memchr::memchr(b'\\', raw.as_bytes()).is_some();
    let text = if has_backslash { Cow::Owned(resolve_backslashes(raw)) } else { Cow::Borrowed(raw) };
    if memchr::memchr3(b'<', b'%', b'&', text.as_bytes()).is_none() {
        return text;
    }
    let text = drop_tags(&text);
    let text = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
    Cow::Owned(html_escape::decode_html_entities(&text).into_owned())
}

fn resolve_backslashes(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    let number = |digits: Option<&str>| u32::from_str_radix(digits?, 16).ok();
    while let Some((before, escape)) = rest.split_once('\\') {
        text.push_str(before);
        let coded = |length: usize| Some((number(escape.get(1..length))?, length));
        let resolved = match escape.as_bytes().first() {
            Some(b'u') => coded(5).map(|(high, length)| match number(escape.get(7..11)) {
                Some(low @ 0xdc00..0xe000) if (0xd800..0xdc00).contains(&high) => {
                    (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 11)
                }
                _ => (high, length),
            }),
            Some(b'U') => coded(9),
            Some(b'x') => coded(3),
            Some(b'n' | b'r' | b't' | b'\n') => Some((u32::from(b' '), 1)),
            Some(&byte @ (b'"' | b'\'' | b'/' | b'\\' | b' ')) => Some((u32::from(byte), 1)),
            _ => None,
        };
        let (code, length) = resolved.unwrap_or((u32::from(b'\\'), 0));
        text.extend(char::from_u32(code));
        rest = &escape[length..];
    }
    text + rest
}

fn drop_tags(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = rest.find('<') {
        let tag = Tag::parse(&rest.as_bytes()[at..]);
        text.push_str(&rest[..at + usize::from(tag.is_none())]);
        rest = &rest[at + tag.map_or(1, |tag| tag.length)..];
    }
    text + rest
}

/// Folds case, accents and compatibility forms. Runs of white space are kept, as spaces.
pub fn fold(text: &str) -> (String, Disguise) {
    if text.is_ascii() {
        let folded = text.bytes().map(|byte| byte.max(b' ').to_ascii_lowercase()).collect();
        return (String::from_utf8(folded).expect("ASCII stays ASCII"), Disguise::None);
    }
    let simple = &*SIMPLE;
    let mut folded = String::with_capacity(text.len());
    let mut smuggled = 0;
    for c in text.chars() {
        match c {
            '\u{e0020}'..='\u{e007e}' | '\u{e0110}'..='\u{e016e}' => {
                let offset = if c < '\u{e0100}' { 0xe0000 } else { 0xe0100 - 16 };
                folded.push(char::from((u32::from(c) - offset) as u8).to_ascii_lowercase());
                smuggled += 1;
            }
            '\u{3041}'..='\u{30ff}' | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' => folded.push(c),
            _ => match simple.get(c as usize) {
                Some(&Some(plain)) => folded.push(plain),
                _ => fold_char(c, |plain| folded.push(plain)),
            },
        }
    }
    // The flag of a region is spelled with up to six tag characters.
    let disguised = smuggled > 8 && smuggled * 2 > folded.len();
    (folded, if disguised { Disguise::Invisible } else { Disguise::None })
}

/// What each character of the alphabetic scripts folds to, where that is one character.
static SIMPLE: LazyLock<Vec<Option<char>>> = LazyLock::new(|| {
    let single = |c| {
        let (mut last, mut count) = (c, 0);
        fold_char(c, |plain| (last, count) = (plain, count + 1));
        (count == 1).then_some(last)
    };
    ('\0'..'\u{2100}').map(single).collect()
});

fn fold_char(c: char, mut push: impl FnMut(char)) {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";
    decompose_compatible(c, |part| match part {
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{61c}' | '\u{640}' | '\u{64b}'..='\u{652}' | '\u{180e}' => {}
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' => {}
        '\u{1160}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}' => {}
        '\0'..=' ' | '\u{85}' | '\u{2028}' | '\u{2029}' | '\u{2800}' => push(' '),
        '‘' | '’' => push('\''),
        '“' | '”' | '„' | '«' | '»' => push('"'),
        '‐'..='―' => push('-'),
        'ı' => push('i'),
        'ß' => "ss".chars().for_each(&mut push),
        '\u{250}'..='\u{2af}' | '\u{1d00}'..='\u{1d22}' | 'ꜰ' | 'ꜱ' => {
            push(
                SMALL_CAPITALS.chars().zip('a'..='z').find(|pair| pair.0 == part).map_or(part, |pair| pair.1),
            );
        }
        _ => part.to_lowercase().for_each(&mut push),
    });
}

/// Leaves single spaces between words, and none around them.
pub fn squeeze(text: String) -> String {
    if !(text.starts_with(' ') || text.ends_with(' ') || text.contains("  ")) {
        return text;
    }
    // Without a branch on each byte, which no processor could predict.
    let (mut bytes, mut kept, mut after_space) = (text.into_bytes(), 0, true);
    for at in 0..bytes.len() {
        let byte = bytes[at];
        bytes[kept] = byte;
        kept += usize::from(!(after_space && byte == b' '));
        after_space = byte == b' ';
    }
    bytes.truncate(kept.saturating_sub(after_space.into()));
    String::from_utf8(bytes).expect("only spaces were taken out")
}

/// The words and punctuation marks of normalised text. Each Chinese, Japanese or Thai character is a word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let joins = |c: char| c.is_ascii_alphanumeric() || matches!(c, 'À'..'\u{e00}' | '\u{ac00}'..='\u{d7a3}');
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let first = rest.chars().next()?;
        let length =
            if joins(first) { rest.find(|c| !joins(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let word;
        (word, rest) = rest.split_at(length);
        Some(word)
    })
}
