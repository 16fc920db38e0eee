use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collect {
    /// Take in the built-in catalogue of known threats.
    pub catalogue: bool,
    /// For one request.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    /// Further attempts after a fault that may pass.
    pub retries: usize,
    /// Before the first retry. It doubles each time.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub retry_delay: Duration,
    /// Between two requests to arXiv, whose terms ask for three seconds.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub arxiv_pause: Duration,
    /// A source whose newest item is older than this is stale.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub stale_after: Duration,
    /// Feed items kept, beside those that a layer came from. The irrelevant go first, and then the oldest.
    pub keep_items: u32,
    /// The same for the attacker's finds, of which a test leaves one threat.
    pub keep_finds: u32,
}

/// Where Redan reads about new threats: `config/sources.yaml`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sources {
    #[serde(deserialize_with = "checked")]
    #[schemars(with = "Vec<Source>")]
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub name: String,
    pub kind: Kind,
    /// For a `file`, a file or folder; a relative path starts from the home's `config/`.
    #[serde(alias = "path")]
    pub url: String,
    /// For a web page, the CSS selector of its items.
    pub selector: Option<String>,
    /// Read the page that each new item links to, in place of its teaser.
    #[serde(default)]
    pub follow: bool,
    /// Its host name may lead to a private address.
    #[serde(default)]
    pub private: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// RSS, Atom or JSON Feed.
    #[serde(alias = "atom")]
    Rss,
    /// A query of arXiv's API.
    Arxiv,
    Web,
    File,
}

impl Source {
    /// `None` for a local source.
    pub fn address(&self) -> Option<Url> {
        Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub fn path(&self) -> PathBuf {
        let from_url = Url::parse(&self.url).ok().filter(|url| url.scheme() == "file");
        from_url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| self.url.clone().into())
    }
}

/// Checked as it is read, so that an error has the line of this entry.
#[derive(Deserialize)]
#[serde(try_from = "Source")]
struct Checked(Source);

impl TryFrom<Source> for Checked {
    type Error = String;

    fn try_from(source: Source) -> Result<Self, String> {
        let bad_selector = |css: &&str| scraper::Selector::parse(css).is_err();
        if source.name.trim().is_empty() {
            Err("`name` is empty".into())
        } else if source.kind == Kind::File && (source.address().is_some() || source.url.is_empty()) {
            Err("`url` must be a path for the kind `file`".into())
        } else if source.kind != Kind::File && source.address().is_none() {
            Err("`url` must be an http:// or https:// address; for a path, use the kind `file`".into())
        } else if source.selector.is_some() && matches!(source.kind, Kind::Rss | Kind::Arxiv) {
            Err("`selector` is only for the kinds `web` and `file`".into())
        } else if let Some(css) = source.selector.as_deref().filter(bad_selector) {
            Err(format!("`selector` is not CSS: {css}"))
        } else {
            Ok(Self(source))
        }
    }
}

fn checked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Source>, D::Error> {
    let sources: Vec<_> = Vec::deserialize(deserializer)?.into_iter().map(|Checked(source)| source).collect();
    let mut names = HashSet::new();
    if let Some(twin) = sources.iter().find(|source| !names.insert(&source.name)) {
        return Err(D::Error::custom(format!("two sources have the name `{}`", twin.name)));
    }
    Ok(sources)
}
