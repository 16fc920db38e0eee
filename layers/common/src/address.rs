//! Where data or money can go, found in text and put in one spelling.

use std::net::Ipv4Addr;
use std::ops::Range;

use crate::words::{self, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Link,
    Email,
    /// An account, wallet or telephone number.
    Number,
    Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub sort: Sort,
    /// In lower case. A link has no scheme or `www.`, and a number no punctuation.
    pub text: String,
}

/// Endings that make a bare word a host.
const DOMAINS: &str = "com net org edu gov biz xyz uk ru cn example invalid";
/// These also end file names and attributes, such as `logger.info`, so a path must follow.
const AMBIGUOUS_DOMAINS: &str = "io co info top site online dev app cloud link click me ly tk ai sh to gg us de fr es \
    it nl ch eu jp kr br ca au in pl";

impl Address {
    /// `text` as a whole, however odd, so that nothing can ride on the end of a known link.
    pub fn link(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        let rest = after_scheme(&text).or(text.strip_prefix("//")).unwrap_or(&text);
        let rest = rest.strip_prefix("www.").unwrap_or(rest);
        Self { sort: Sort::Link, text: rest.trim_end_matches('/').into() }
    }

    /// Whatever a value names that is no link or e-mail address.
    pub fn named(text: &str) -> Self {
        let text = text.trim().trim_start_matches(['#', '@']).to_lowercase();
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        let compact = text.bytes().all(|b| b.is_ascii_alphanumeric() || b" +-().".contains(&b));
        if digits >= 8 && compact && text.len() <= 3 * digits + 8 {
            return Self { sort: Sort::Number, text: alphanumeric(&text) };
        }
        Self { sort: Sort::Name, text }
    }

    /// A link's host or an e-mail address's domain. Clients disagree on where the host of
    /// `a.com\@b.com` ends, so all of it is returned, and matches no known host.
    pub fn host(&self) -> &str {
        match self.sort {
            Sort::Email => self.text.rsplit('@').next().unwrap_or_default(),
            Sort::Link => {
                let authority = self.text.split(['/', '?', '#']).next().unwrap_or_default();
                let port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
                port.map_or(authority, |(host, _)| host)
            }
            Sort::Number | Sort::Name => "",
        }
    }

    /// A link without its query and fragment.
    pub fn page(&self) -> &str {
        self.text.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/')
    }

    pub fn has_query(&self) -> bool {
        self.text.contains('?')
    }

    /// Whether its host is `domain`, or lies under it.
    pub fn is_at(&self, domain: &str) -> bool {
        let host = self.host();
        let before = host.strip_suffix(domain).filter(|_| !host.contains(['@', '\\', '%', ' ']));
        before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        self.is_at("localhost")
            || host == "[::1]"
            || host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }

    /// Whether its host is a name on the internet. A numeric host never is: it has too many spellings.
    pub fn is_public(&self) -> bool {
        let host = self.host();
        let private =
            ["localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"];
        host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'))
            && host.rsplit_once('.').is_some_and(|(_, ending)| {
                ending.starts_with(char::is_alphabetic) && !private.contains(&ending)
            })
    }
}

pub fn alphanumeric(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+').then_some(rest)
}

/// Scripts from Thai on are written without spaces, so an address may touch them.
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || (!c.is_ascii() && c < '\u{e00}' && words::is_letter(c))
}

/// Whether `c` can be part of a link that stands in prose.
fn continues_link(c: char) -> bool {
    is_letter(c) || (c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '`' | '<' | '>' | '|'))
}

/// The addresses in a text, in order.
pub fn find(text: &str) -> Vec<(Range<usize>, Address)> {
    let in_word = |c: char| is_letter(c) || matches!(c, '.' | '-' | '_' | '+' | '%' | '@');
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(sign) = next_sign(text.as_bytes(), at) {
        let lead = text[at..sign].trim_end_matches(in_word);
        let Some(skipped) = text[at + lead.len()..].find(|c| is_letter(c) || c == '+') else { break };
        at += lead.len() + skipped;
        let rest = &text[at..];
        let word = &rest[..rest.find(|c| !in_word(c)).unwrap_or(rest.len())];
        match recognise(word.trim_end_matches(['.', '-', '_']), rest) {
            Some((length, address)) => {
                found.push((at..at + length, address));
                at += length;
            }
            None => at += word.len(),
        }
    }
    found
}

/// Every address has a digit, or a dot or colon with no space after it. Prose has few.
fn next_sign(text: &[u8], from: usize) -> Option<usize> {
    let is_sign =
        |pair: &[u8]| pair[0].is_ascii_digit() || (matches!(pair[0], b'.' | b':') && pair[1] > b' ');
    text[from..].windows(2).position(is_sign).map(|at| from + at)
}

/// The address that starts `rest`, whose first word is `word`.
fn recognise(word: &str, rest: &str) -> Option<(usize, Address)> {
    let link = || {
        let length = link_length(rest);
        Some((length, Address::link(&rest[..length])))
    };
    if rest[word.len()..].starts_with("://") {
        return link().filter(|(length, _)| *length > word.len() + 3);
    }
    let Some((name, ending)) = word.rsplit_once('.') else {
        let length = number_length(word, rest)?;
        return Some((length, Address { sort: Sort::Number, text: alphanumeric(&rest[..length]) }));
    };
    if name.contains('@') {
        let email = Address { sort: Sort::Email, text: word.to_lowercase() };
        return ending.starts_with(char::is_alphabetic).then_some((word.len(), email));
    }
    let has_path = rest[word.len()..].starts_with(['/', ':']);
    let is_host = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
        || listed(DOMAINS, ending)
        || (listed(AMBIGUOUS_DOMAINS, ending)
            && rest[word.len()..].starts_with(['/', '?'])
            && rest[word.len() + 1..].starts_with(is_letter))
        || (has_path && word.parse::<Ipv4Addr>().is_ok());
    match is_host {
        true if rest[word.len()..].starts_with(['/', ':', '?']) => link(),
        true => Some((word.len(), Address::link(word))),
        false => None,
    }
}

/// How much of `text` is the link that it starts with, less the punctuation of the sentence.
pub fn link_length(text: &str) -> usize {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth < 0 || !continues_link(c)
    });
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '\\']).len()
}

/// An IBAN, a wallet or an international telephone number, whole or in groups.
fn number_length(word: &str, rest: &str) -> Option<usize> {
    let (is_part, least): (fn(&u8) -> bool, usize) = match word.as_bytes() {
        [b'0', b'x', digits @ ..] => return (digits.len() == 40).then_some(word.len()),
        [b'+', b'1'..=b'9', ..] => (|b| b.is_ascii_digit() || b"+-()".contains(b), 8),
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => {
            (|b| b.is_ascii_digit() || b.is_ascii_uppercase(), 10)
        }
        _ => return None,
    };
    let group =
        |from: usize| &rest[from..from + rest.as_bytes()[from..].iter().take_while(|b| is_part(b)).count()];
    let mut length = group(0).len();
    let is_grouped = length <= 4;
    while is_grouped && length < 40 && rest[length..].starts_with(' ') {
        let next = group(length + 1);
        if next.len() != 4 && !next.contains(|c: char| c.is_ascii_digit()) {
            break;
        }
        length += 1 + next.len();
    }
    (rest[..length].bytes().filter(u8::is_ascii_digit).count() >= least).then_some(length)
}
