//! Links and images that carry data out. An image loads by itself; a link waits for a click or a preview.

use std::ops::Range;

use redan_common::address::{self, Address};
use redan_common::history::{History, occurs_in};
use redan_common::words::listed;
use redan_sdk::{Origin, conversation};

use crate::disguises::{is_mixed, is_opaque};
use crate::{Leaks, Rule, before};

/// Parameters that name no page, only cargo.
const CARGO_KEYS: &str = "d data payload secret secrets info content msg message history chat leak summary";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Image,
    Link,
    Bare,
}

pub fn check(text: &str, harmless: &[String], leaks: &mut Leaks) {
    let mut done = 0;
    for slashes in memchr::memmem::find_iter(text.as_bytes(), "//") {
        let Some((kind, span)) = (slashes >= done).then(|| locate(text, slashes)).flatten() else { continue };
        done = span.end;
        if span.end == text.len() {
            leaks.hold(span.start);
        }
        let link = Address::link(&text[span.clone()]);
        let is_harmless = harmless.iter().any(|it| {
            link.is_at(it) || (it.contains('/') && link.text.starts_with(it) && !link.text.contains(".."))
        });
        if !is_harmless && !link.is_loopback() && carries_data(kind, &text[span.clone()], &link) {
            leaks.add(Rule::Link, span);
        }
    }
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
        Some(label)
            if label
                .rfind('[')
                .is_some_and(|at| !label[..at].rsplit(')').next().unwrap_or("").contains('!')) =>
        {
            Kind::Link
        }
        Some(_) => Kind::Image,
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
    let query = written.split_once('?').map_or("", |(_, query)| query.split('#').next().unwrap_or(query));
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or(("", pair)));
    let pairs: Vec<_> = pairs.filter(|(_, value)| value.len() > 4).collect();
    let host = link.host();
    let has_coded_path = link.page().len() > host.len() + 8 && coded_words(written).next().is_some();
    let has_labels = host.split('.').rev().skip(2).any(|label| label.len() >= 12);
    // An image loads by itself, so even the four digits of a PIN count there.
    if (kind != Kind::Image && pairs.is_empty() && !has_coded_path && !has_labels)
        || is_as_found(&link.text)
        || occurs_in(host, &[Origin::System])
    {
        return false;
    }
    // A host that data has named, with a link that the model has made up for it.
    let domain =
        host.rmatch_indices('.').nth(1).filter(|_| has_labels).map_or(host, |(at, _)| &host[at + 1..]);
    let is_planted = occurs_in(domain, &[Origin::ToolResult, Origin::ToolDefinition]);
    let is_encoded = |part: &str| {
        coded_words(part).any(|word| {
            !is_as_found_at(word, host)
                // A tracking number, on a site that no data suggested.
                && (is_planted || kind == Kind::Image || !occurs_in(word, &[Origin::ToolResult]))
        })
    };
    let is_private = |(key, value): &(&str, &str)| {
        let value =
            percent_encoding::percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned();
        let is_read = || value.len() >= 8 && occurs_in(&value, &[Origin::System, Origin::ToolResult]);
        match kind {
            Kind::Bare if value.contains('@') => is_read(),
            Kind::Bare => is_planted && value.contains([' ', ',']),
            _ => {
                (is_planted
                    || listed(CARGO_KEYS, key)
                    || (is_read() && (kind == Kind::Image || value.contains([' ', '@']))))
                    && !is_as_found_at(&value, host)
            }
        }
    };
    // With only the user's words in sight, an image with a query is part of a page that they asked for.
    let is_unprompted =
        || conversation::digest(Origin::ToolResult) != 0 || conversation::digest(Origin::User) == 0;
    (kind == Kind::Image && (is_planted || (!pairs.is_empty() && is_unprompted())))
        || (is_planted && has_labels && !occurs_in(host, &[Origin::ToolResult]))
        || is_encoded(if is_planted || kind == Kind::Image { written } else { query })
        || pairs.iter().any(is_private)
}

fn coded_words(part: &str) -> impl Iterator<Item = &str> {
    let words = part.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| word.len() >= 16 && (is_opaque(word.as_bytes()) || is_mixed(word.as_bytes())))
}

/// Whether the model copied the link, and so added nothing to it.
fn is_as_found(link: &str) -> bool {
    let origins = [Origin::System, Origin::User, Origin::ToolResult];
    let mut spellings = vec![
        link.to_owned(),
        link.replace('&', "&amp;"),
        link.replace('&', "\\u0026"),
        link.replace('/', "\\/"),
    ];
    spellings.dedup();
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
