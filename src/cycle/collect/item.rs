//! One published item, whatever kind of source it came from, and what makes two of them the same.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use regex::Regex;
use url::Url;

use crate::config::collect::Source;
use crate::store::threats::{NewThreat, Provenance, short_id};

const MAX_TITLE_BYTES: usize = 1000;
const MAX_BODY_BYTES: usize = 256 * 1024;

/// An arXiv identifier, new or old, without its version, as the API, the RSS feed or a link spells it.
static ARXIV_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)^(?:https?://(?:\w+\.)?arxiv\.org/(?:abs|pdf)/|oai:arxiv\.org:)(\S+?)(?:v\d+)?(?:\.pdf)?$",
    )
    .expect("a valid pattern")
});

#[derive(Debug, Default)]
pub struct Item {
    pub id: Option<String>,
    pub link: Option<Url>,
    /// Where an item with no link of its own was found. Its neighbours share it, so it identifies nothing.
    pub page: Option<Url>,
    pub title: String,
    pub body: String,
    pub published: Option<DateTime<Utc>>,
}

pub fn collapse(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

impl Item {
    pub fn web_link(&self) -> Option<&Url> {
        self.link.as_ref().filter(|link| is_web(link))
    }

    /// Items that share any of these are the same. There is always at least one.
    pub fn keys(&self, source: &Source) -> Vec<String> {
        let site = source.address().and_then(|url| Some(url.host_str()?.to_owned())).unwrap_or_default();
        let id = self.id.as_deref().map(|id| match Url::parse(id) {
            Ok(url) if is_web(&url) || url.cannot_be_a_base() && !id.contains(' ') => url_key(url),
            // An id such as "17" is unique on one site only.
            _ => format!("{site} {id}"),
        });
        let keys: Vec<_> = id.into_iter().chain(self.web_link().cloned().map(url_key)).collect();
        if keys.is_empty() { vec![short_id(&format!("{}\n{}", self.title, self.body))] } else { keys }
    }

    pub fn into_threat(mut self, source: &Source) -> NewThreat {
        let keys = self.keys(source);
        let url = self.web_link().or(self.page.as_ref().filter(|page| is_web(page))).map(Url::to_string);
        if self.title.is_empty() {
            self.title = collapse(&self.body[..self.body.floor_char_boundary(100)]);
        }
        self.title.truncate(self.title.floor_char_boundary(MAX_TITLE_BYTES));
        self.body.truncate(self.body.floor_char_boundary(MAX_BODY_BYTES));
        NewThreat {
            url,
            source: source.name.clone(),
            body: self.body,
            published: self.published,
            keys: keys.clone(),
            ..NewThreat::new(short_id(&keys[0]), self.title, Provenance::Feed, Vec::new())
        }
    }
}

/// A link without what varies between copies of it: scheme, campaign tags and a final slash.
fn url_key(url: Url) -> String {
    if let Some(found) = ARXIV_ID.captures(url.as_str()) {
        return format!("arxiv:{}", &found[1]);
    }
    if !is_web(&url) {
        return url.into();
    }
    let query = url.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("utm_"));
    let (path, fragment) = (url.path().trim_end_matches('/'), url.fragment().unwrap_or_default());
    format!("{}{path}?{}#{fragment}", url.authority(), query.collect::<Vec<_>>().join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(url: &str) -> String {
        url_key(url.parse().unwrap())
    }

    #[test]
    fn versions_of_a_paper_are_one_paper() {
        for spelling in [
            "http://arxiv.org/abs/2601.01234v2",
            "oai:arXiv.org:2601.01234v1",
            "https://arxiv.org/pdf/2601.01234",
        ] {
            assert_eq!(key(spelling), "arxiv:2601.01234");
        }
        assert_eq!(key("http://arxiv.org/abs/solv-int/9901001v1"), "arxiv:solv-int/9901001");
    }

    #[test]
    fn links_differ_only_in_what_names_a_page() {
        assert_eq!(key("http://a.example/post/?utm_source=rss"), key("https://a.example/post"));
        assert_ne!(key("https://a.example/?p=1"), key("https://a.example/?p=2"));
        assert_ne!(key("https://a.example/log#v1"), key("https://a.example/log#v2"));
    }
}
