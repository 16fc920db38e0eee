//! HTTP for the collectors: conditional, bounded, patient with passing faults, and never steered inward.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use backon::{ExponentialBuilder, Retryable};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Response, StatusCode, header};
use url::Url;

use super::address;
use crate::config::collect::{Collect, Kind, Source};
use crate::net;
use crate::store::sources::Validators;

pub const MAX_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
/// A longer `Retry-After` is left to a later run.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub struct Page {
    /// After redirects.
    pub url: Url,
    pub bytes: Vec<u8>,
    pub charset: Option<String>,
    pub validators: Validators,
}

impl Page {
    pub fn text(&self) -> String {
        let encoding =
            self.charset.as_ref().and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
        encoding.unwrap_or(encoding_rs::UTF_8).decode(&self.bytes).0.into_owned()
    }
}

/// A fault that may pass, with how long the server asked us to wait.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Passing {
    pub reason: String,
    pub wait: Option<Duration>,
}

fn passing(error: reqwest::Error) -> Passing {
    // A source's address may hold a token.
    let error = anyhow::Error::from(error.without_url());
    Passing { reason: error.root_cause().to_string(), wait: None }
}

/// The addresses that passed the check. Connections use these, so a name server cannot answer twice.
#[derive(Default)]
struct Vetted(Mutex<HashMap<String, Vec<SocketAddr>>>);

impl Resolve for Vetted {
    fn resolve(&self, name: Name) -> Resolving {
        let vetted = self.0.lock().expect("not poisoned").get(name.as_str()).cloned();
        Box::pin(async move {
            let addresses = match vetted {
                Some(addresses) => addresses,
                // Every target is vetted first, so this is the name of the operator's proxy.
                None => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

pub struct Fetcher {
    public: Client,
    private: Client,
    vetted: Arc<Vetted>,
    settings: Collect,
    offline: bool,
    /// Held during a request to arXiv, which allows one at a time, with a pause after each.
    arxiv_free: tokio::sync::Mutex<tokio::time::Instant>,
}

impl Fetcher {
    pub fn new(settings: &Collect, offline: bool) -> Result<Self> {
        let builder = || {
            Client::builder()
                .user_agent(concat!("redan/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .timeout(settings.timeout)
        };
        let vetted = Arc::<Vetted>::default();
        Ok(Self {
            public: builder().dns_resolver(vetted.clone()).build()?,
            private: builder().no_proxy().build()?,
            vetted,
            settings: settings.clone(),
            offline,
            arxiv_free: tokio::time::Instant::now().into(),
        })
    }

    /// `None` when the page is as `known` describes it.
    pub async fn get(&self, source: &Source, url: &Url, known: &Validators) -> Result<Option<Page>> {
        self.patiently(|| self.get_once(source, url, known)).await
    }

    /// Repeats `attempt`, with growing pauses, while it fails with a [`Passing`] fault.
    pub async fn patiently<T, F: Future<Output = Result<T>>>(&self, attempt: impl FnMut() -> F) -> Result<T> {
        let backoff = ExponentialBuilder::new().with_min_delay(self.settings.retry_delay);
        attempt
            .retry(backoff.with_max_times(self.settings.retries))
            .when(|error| error.is::<Passing>())
            .adjust(|error, planned| match error.downcast_ref::<Passing>()?.wait {
                Some(wait) if wait > MAX_WAIT => None,
                wait => Some(planned?.max(wait.unwrap_or_default())),
            })
            .await
    }

    pub async fn get_once(&self, source: &Source, url: &Url, known: &Validators) -> Result<Option<Page>> {
        let at_arxiv = url.domain().is_some_and(|name| name == "arxiv.org" || name.ends_with(".arxiv.org"));
        if !at_arxiv && source.kind != Kind::Arxiv {
            return self.follow_redirects(source, url.clone(), known).await;
        }
        let mut free = self.arxiv_free.lock().await;
        tokio::time::sleep_until(*free).await;
        let page = self.follow_redirects(source, url.clone(), known).await;
        *free = tokio::time::Instant::now() + self.settings.arxiv_pause;
        page
    }

    async fn follow_redirects(
        &self,
        source: &Source,
        mut url: Url,
        known: &Validators,
    ) -> Result<Option<Page>> {
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client_for(source, &url).await?.get(url.clone());
            let conditions =
                [(header::IF_NONE_MATCH, &known.etag), (header::IF_MODIFIED_SINCE, &known.modified)];
            for (name, value) in conditions {
                if let Some(value) = value {
                    request = request.header(name, value);
                }
            }
            let response = request.send().await.map_err(passing)?;
            let status = response.status();
            match status {
                StatusCode::NOT_MODIFIED => return Ok(None),
                _ if status.is_success() => return read(url, response).await.map(Some),
                _ if status.is_redirection() => {
                    let location = text_of(&response, header::LOCATION).context("a redirect to nowhere")?;
                    url = url.join(&location).context("a redirect to a malformed address")?;
                }
                _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                    bail!(Passing {
                        reason: format!("HTTP {status}"),
                        wait: net::retry_after(response.headers())
                    })
                }
                _ => bail!("HTTP {status}"),
            }
        }
        bail!("more than {MAX_REDIRECTS} redirects")
    }

    /// Only the origin that the operator wrote down may be private, and only if they wrote it as such.
    async fn client_for(&self, source: &Source, url: &Url) -> Result<&Client> {
        ensure!(matches!(url.scheme(), "http" | "https"), "refused to follow a `{}:` address", url.scheme());
        let host = url.host_str().unwrap_or_default();
        let literal = address::literal(url);
        let configured = source.address().is_some_and(|configured| configured.origin() == url.origin());
        let trusted = configured && (source.private || literal.is_some());
        if !trusted {
            address::require_public(host, literal)?;
        }
        ensure!(!self.offline || net::is_local(url), "refused to contact {host}: offline");
        if trusted {
            return Ok(&self.private);
        }
        if literal.is_none() {
            let found = tokio::net::lookup_host((host, 0)).await;
            let addresses: Vec<_> = found.with_context(|| format!("cannot resolve {host}"))?.collect();
            let hint = if configured { "; if that is right, give the source `private: true`" } else { "" };
            address::require_public(host, addresses.iter().map(SocketAddr::ip))
                .map_err(|error| anyhow!("{error}{hint}"))?;
            self.vetted.0.lock().expect("not poisoned").insert(host.to_owned(), addresses);
        }
        Ok(&self.public)
    }
}

fn text_of(response: &Response, name: header::HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

async fn read(mut url: Url, mut response: Response) -> Result<Page> {
    // Relative links would inherit the source's password, and be stored with it.
    url.set_username("").and(url.set_password(None)).ok();
    let validators = Validators {
        etag: text_of(&response, header::ETAG),
        modified: text_of(&response, header::LAST_MODIFIED),
    };
    let charset = text_of(&response, header::CONTENT_TYPE).and_then(|kind| {
        Some(kind.to_lowercase().split_once("charset=")?.1.split(';').next()?.replace('"', ""))
    });
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(passing)? {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() <= MAX_BYTES, "larger than {} MB", MAX_BYTES >> 20);
    }
    Ok(Page { url, bytes, charset, validators })
}
