use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gateway {
    pub listen: Listen,
    pub token: Option<Token>,
    /// One origin for every format.
    pub upstream: Option<Origin>,
    pub openai: Origin,
    pub anthropic: Origin,
    /// Further paths to pass on unguarded. One that ends in `*` is a prefix.
    pub unguarded: Vec<String>,
    pub max_body_mb: NonZeroU16,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub client_timeout: Duration,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub upstream_timeout: Duration,
    pub changed_tool: ChangedTool,
    pub keep_incidents: u32,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub keep_incidents_for: Duration,
}

impl Gateway {
    /// In bytes.
    pub fn max_body(&self) -> usize {
        usize::from(self.max_body_mb.get()) << 20
    }
}

/// What becomes of an MCP tool whose definition changes after first sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangedTool {
    Block,
    Flag,
}

/// An IP address or `localhost`, and a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = text.replace("localhost:", "127.0.0.1:").parse();
        address.map(Self).map_err(|_| "expected an address and a port, such as 127.0.0.1:7878")
    }
}

/// An HTTP or HTTPS URL to which a request's path can be appended.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Origin(#[schemars(with = "String")] pub Url);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected an origin, such as http://127.0.0.1:11434")?;
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err("an origin has no user, query or fragment; the client's own key passes through");
        }
        Ok(Self(url))
    }
}

/// A secret that fits in a header.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Token(pub String);

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits.then(|| Self(text.into())).ok_or("a token is one or more ASCII letters, digits or symbols")
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Token(..)")
    }
}

macro_rules! read_as_on_the_command_line {
    ($($name:ty),+) => {$(
        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    )+};
}
read_as_on_the_command_line!(Listen, Origin, Token);
