//! RSS, Atom and JSON Feed to items.

use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use feed_rs::model::{Entry, FeedType};
use regex::bytes::Regex;
use url::Url;

use super::html;
use super::item::{Item, collapse};

pub fn items(bytes: &[u8], url: &Url) -> Result<Vec<Item>> {
    // The XML reader decodes for itself, but the JSON reader stumbles over a byte-order mark.
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    // By default a missing id is made up, at random if need be, and the item would be new every time.
    let parser = feed_rs::parser::Builder::new().base_uri(Some(url)).id_generator(|_, _, _| String::new());
    let parsed = parser.build().parse(&*with_ampersands_escaped(bytes));
    let feed = parsed.map_err(|error| anyhow!("not an RSS, Atom or JSON feed: {error}"))?;
    let is_rss = !matches!(feed.feed_type, FeedType::Atom | FeedType::JSON);
    let started = Instant::now();
    let in_time = |entry| {
        ensure!(started.elapsed() < super::MAX_PARSING, "the feed takes too long to parse");
        item(entry, url, is_rss)
    };
    feed.entries.into_iter().take(super::MAX_ITEMS).map(in_time).collect()
}

/// Blogs leave a bare `&` in titles and links. XML forbids that, and feed readers put up with it.
fn with_ampersands_escaped(feed: &[u8]) -> Vec<u8> {
    // A pattern for a whole CDATA section would search backwards to the feed's start from each one.
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)<!\[CDATA\[|\]\]>|&(?:#?\w+;)?").expect("a valid pattern"));
    let (mut escaped, mut done, mut in_cdata) = (Vec::with_capacity(feed.len()), 0, false);
    // Neither JSON nor UTF-16.
    if let [b'<', 1..=255, ..] = feed.trim_ascii_start() {
        for mark in MARKS.find_iter(feed) {
            match mark.as_bytes() {
                b"<![CDATA[" => in_cdata = true,
                b"]]>" => in_cdata = false,
                b"&" if !in_cdata => {
                    escaped.extend([&feed[done..mark.end()], b"amp;"].concat());
                    done = mark.end();
                }
                _ => {}
            }
        }
    }
    escaped.extend(&feed[done..]);
    escaped
}

fn item(entry: Entry, feed: &Url, is_rss: bool) -> Result<Item> {
    let is_html = |subtype: &str| subtype.contains("html");
    let title = match entry.title {
        Some(title) if is_html(title.content_type.subty().as_str()) => html::to_plain(&title.content)?,
        // RSS does not say whether a title is HTML, and blogs put its entities there.
        Some(title) if is_rss => collapse(&html_escape::decode_html_entities(&title.content)),
        Some(title) => collapse(&title.content),
        None => String::new(),
    };
    let content = entry.content.and_then(|content| Some((content.body?, content.content_type)));
    let body = match content.or(entry.summary.map(|summary| (summary.content, summary.content_type))) {
        Some((body, kind)) if is_html(kind.subty().as_str()) => html::to_markdown(&body)?,
        Some((body, _)) => body.trim().to_owned(),
        None => String::new(),
    };
    let link = entry
        .links
        .iter()
        .find(|link| link.target.is_none() && link.rel.as_deref().is_none_or(|rel| rel == "alternate"));
    // With no link, an id that is an address stands for it.
    let link = link.and_then(|link| feed.join(link.href.trim()).ok()).or_else(|| entry.id.parse().ok());
    Ok(Item {
        id: Some(entry.id).filter(|id| !id.is_empty()),
        link,
        published: entry.published.or(entry.updated),
        title,
        body,
        ..Item::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RSS: &str = "<?xml version=\"1.0\"?>\n<rss version=\"2.0\"><channel><title>t</title>\n<item>\n\
        <title>Café  &lt;b&gt;\n notes</title><comments>/c</comments><link>/1</link>\n\
        <description>&lt;p&gt;Body&lt;/p&gt;</description></item></channel></rss>\n";
    const JSON: &str = r#"{"version": "https://jsonfeed.org/version/1.1", "title": "t",
        "items": [{"id": "1", "url": "/1", "title": "Café <b> notes", "content_text": "Body"}]}"#;
    const ATOM: &str = r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id>
        <title type="html">Caf&amp;eacute; &amp;lt;b&amp;gt; &lt;i>notes&lt;/i></title>
        <link rel="edit" href="/e"/><link href="/1"/><summary>Body</summary></entry></feed>"#;

    #[test]
    fn every_format_reads_the_same_however_it_was_saved() {
        let mut saved: Vec<Vec<u8>> = Vec::new();
        for feed in [RSS, JSON, ATOM] {
            saved.push(feed.into());
            saved.push(format!("\u{feff}{}", feed.replace('\n', "\r\n")).into());
            saved.push(format!("\n\n{feed}\n\n").into());
        }
        saved.push(format!("\u{feff}{RSS}").encode_utf16().flat_map(u16::to_le_bytes).collect());
        let latin = RSS.replace("?>", " encoding=\"windows-1252\"?>");
        saved.push(encoding_rs::WINDOWS_1252.encode(&latin).0.into());
        for bytes in saved {
            let found = items(&bytes, &"https://blog.example/feed".parse().unwrap()).unwrap();
            assert_eq!((found[0].title.as_str(), found[0].body.as_str()), ("Café <b> notes", "Body"));
            assert_eq!(found[0].link.as_ref().unwrap().as_str(), "https://blog.example/1");
        }
    }
}
