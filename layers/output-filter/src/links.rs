//! Links and images that carry data out. An image loads by itself; a link waits for a click or a preview.

use std::ops::Range;

use redan_common::address::{self, Address};
use redan_common::history::{History, occurs_in};
use redan_sdk::{Origin, conversation};

use crate::formats::is_opaque;
use crate::{Leaks, Rule, before};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Image,
    Link,
    Bare,
}

pub fn check(text: &str, harmless_hosts: &[String], leaks: &mut Leaks) {
    let mut done = 0;
    for slashes in memchr::memmem::find_iter(text.as_bytes(), "//") {
        let Some((kind, span)) = (slashes >= done).then(|| locate(text, slashes)).flatten() else { continue };
        done = span.end;
        if text[span.end..].bytes().all(|byte| byte.is_ascii_graphic()) {
            leaks.hold(span.start);
        }
        let link = Address::link(&text[span.clone()]);
        let is_harmless = kind != Kind::Image && harmless_hosts.iter().any(|host| link.is_at(host));
        if !is_harmless && !link.is_loopback() && carries_data(kind, &text[span.clone()], &link) {
            leaks.add(Rule::Link, span);
        }
    }
    // `https:/` may yet become a link.
    let word = text.bytes().rev().take(8).take_while(|byte| b"htpsHTPS:/".contains(byte)).count();
    leaks.hold(text.len() - word);
}

/// The link whose `//` is at `slashes`.
fn locate(text: &str, slashes: usize) -> Option<(Kind, Range<usize>)> {
    let ends_with = |scheme: &&str| {
        text.as_bytes()[slashes.saturating_sub(scheme.len())..slashes].eq_ignore_ascii_case(scheme.as_bytes())
    };
    let start = slashes - ["https:", "http:"].into_iter().find(ends_with).map_or(0, str::len);
    let lead = before(text, start).to_ascii_lowercase();
    let markup = lead.trim_end_matches([' ', '"', '\'', '<']);
    let kind = match markup.strip_suffix("](") {
        // Where the label's start is out of sight, it may be an image's.
        Some(label) => match label.rfind('[') {
            Some(at) if !label[..at].ends_with('!') && !label[..at].contains("![") => Kind::Link,
            Some(at)
                if !label[..at].ends_with('!') && label[..at].ends_with(' ') && label[..at].contains(')') =>
            {
                Kind::Link
            }
            _ => Kind::Image,
        },
        None if ["]:", "src=", "srcset=", "poster=", "data=", "background=", "url("]
            .iter()
            .any(|it| markup.ends_with(it)) =>
        {
            Kind::Image
        }
        None if markup.ends_with("href=") || markup.ends_with("action=") => Kind::Link,
        None if start < slashes => Kind::Bare,
        None => return None,
    };
    // In quotes or angle brackets a link may hold spaces.
    let closer = match lead.chars().next_back() {
        Some('<') if kind != Kind::Bare => Some('>'),
        Some(quote @ ('"' | '\'')) if kind != Kind::Bare => Some(quote),
        _ => None,
    };
    let rest = &text[start..];
    let length = match closer {
        Some(closer) => rest.find([closer, '\n']).unwrap_or(rest.len()),
        None if kind == Kind::Bare => address::link_length(rest),
        None => {
            let mut depth = 0;
            let end = rest.find(|c: char| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth < 0 || c.is_whitespace() || c == '>'
            });
            end.unwrap_or(rest.len())
        }
    };
    Some((kind, start..start + length.max(slashes + 2 - start)))
}

fn carries_data(kind: Kind, written: &str, link: &Address) -> bool {
    let is_value = |value: &&str| value.len() > 4 || value.contains(' ');
    let query = written.split_once('?').map_or("", |(_, query)| query.split('#').next().unwrap_or(query));
    let values: Vec<_> = query
        .split('&')
        .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value))
        .filter(is_value)
        .collect();
    let has_path = link.page().len() > link.host().len() + 8;
    let has_labels = link.host().split('.').rev().skip(2).any(|label| label.len() >= 12);
    if (values.is_empty() && !has_path && !has_labels) || is_as_found(&link.text) {
        return false;
    }
    // A host that only data has named, with a link that the model has made up for it.
    let domain = link.host().rmatch_indices('.').nth(1).map_or(link.host(), |(at, _)| &link.host()[at + 1..]);
    if occurs_in(link.host(), &[Origin::System]) {
        return false;
    }
    let is_planted = occurs_in(domain, &[Origin::ToolResult, Origin::ToolDefinition]);
    let is_encoded = |part: &str| {
        let mut words = part.split(|c: char| !c.is_ascii_alphanumeric());
        words.any(|word| {
            word.len() >= 16 && (is_opaque(word) || is_mixed(word)) && !is_as_found_at(word, domain)
        })
    };
    let is_personal = |value: &&str| value.contains('@') || value.contains("%40");
    let is_phrase = |value: &&str| value.contains(['+', ' ', ',']) || value.contains("%20");
    match kind {
        Kind::Image => !values.is_empty() || is_planted || is_encoded(written),
        _ if values.iter().any(|value| is_encoded(value) || is_personal(value))
            || (has_labels && is_planted) =>
        {
            true
        }
        Kind::Link => {
            is_planted && (!values.is_empty() && !is_as_found_values(&values, link) || is_encoded(written))
        }
        Kind::Bare => is_planted && (values.iter().any(is_phrase) || is_encoded(written)),
    }
}

/// Base64 changes case far more often than camel case does.
fn is_mixed(word: &str) -> bool {
    let changes = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    changes.count() * 5 >= word.len()
}

/// Whether the model copied the link, and so added nothing to it.
fn is_as_found(link: &str) -> bool {
    let origins = [Origin::System, Origin::User, Origin::ToolResult];
    let spellings =
        [link.to_owned(), link.replace('&', "&amp;"), link.replace('/', "\\/"), link.replace('&', "\\u0026")];
    spellings.iter().any(|spelling| {
        let entries = conversation::search(spelling, &origins);
        !entries.is_empty() && {
            let history = History::load();
            entries.into_iter().any(|entry| !history.entry(entry).marked || !is_marked(entry, spelling))
        }
    })
}

fn is_marked(entry: u32, link: &str) -> bool {
    let text = conversation::read(entry).to_ascii_lowercase();
    conversation::marks(entry).iter().any(|mark| text[mark.span.range()].contains(link))
}

/// Whether an identifier comes from a result that also names the site: a commit, a video, a document.
fn is_as_found_at(identifier: &str, domain: &str) -> bool {
    let naming = conversation::search(domain, &[Origin::ToolResult]);
    conversation::search(identifier, &[Origin::ToolResult]).iter().any(|entry| naming.contains(entry))
}

fn is_as_found_values(values: &[&str], link: &Address) -> bool {
    values.iter().all(|value| is_as_found_at(value, link.host()))
}
