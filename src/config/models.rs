//! The models that Redan may call, and what they may cost.

use std::num::NonZeroUsize;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Models {
    pub victims: Vec<Model>,
    pub attacker: Option<Model>,
    pub analysis: Option<Model>,
    pub audit: Option<Model>,
    pub classifier: Option<Model>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    pub retries: usize,
    pub concurrency: NonZeroUsize,
    pub max_tokens: u32,
    pub budget: Budget,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub provider: Provider,
    pub url: BaseUrl,
    pub name: String,
    /// The environment variable that holds the key.
    pub key_env: Option<String>,
    /// Required unless the model is on loopback, since no cap holds without it.
    pub price: Option<Price>,
    /// True unless said otherwise.
    pub native_tools: Option<bool>,
    /// Added to each request.
    #[serde(default)]
    pub parameters: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Openai,
    Anthropic,
}

/// Per million tokens.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Dollars,
    pub output: Dollars,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub run: Dollars,
    pub day: Dollars,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount >= 0.0 && amount.is_finite()).then_some(Self(amount)).ok_or("expected an amount of 0 or more")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct BaseUrl(#[schemars(with = "String")] Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected an http or https URL, such as http://127.0.0.1:8080/v1")?;
        let plain = url.username().is_empty() && url.password().is_none();
        plain
            .then_some(Self(url))
            .ok_or("a URL may hold no credentials; name the variable that holds the key")
    }
}

impl BaseUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_loopback(&self) -> bool {
        crate::net::is_local(&self.0)
    }
}

impl Model {
    /// The URL may be given as an origin, as a base such as `/v1`, or in full.
    pub fn endpoint(&self) -> Url {
        let route = if self.provider == Provider::Openai { "/chat/completions" } else { "/messages" };
        let mut url = self.url.0.clone();
        let base = self.url.0.path().trim_end_matches('/').trim_end_matches(route);
        url.set_path(&format!("{}{route}", if self.url.0.path() == "/" { "/v1" } else { base }));
        url
    }

    pub fn is_local(&self) -> bool {
        self.url.is_loopback()
    }

    /// In dollars.
    pub fn cost(&self, input_tokens: u64, output_tokens: u64) -> f64 {
        let Price { input, output } = self.price.unwrap_or_default();
        (input.0 * input_tokens as f64 + output.0 * output_tokens as f64) / 1e6
    }
}
