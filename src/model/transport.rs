//! One HTTP exchange with a provider, tried again while the fault may pass.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use serde_json::Value;

use crate::config::models::{Model, Provider};
use crate::net;

const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(120);

pub struct Fault {
    pub message: String,
    retry: bool,
    timed_out: bool,
    wait: Option<Duration>,
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let timed_out = error.is_timeout();
        let message = format!("{:#}", anyhow::Error::from(error.without_url()));
        Self { message, retry: true, timed_out, wait: None }
    }
}

/// `on_timeout` hears of each attempt that times out, and says whether another may follow.
pub async fn post(
    http: &reqwest::Client,
    model: &Model,
    key: Option<&str>,
    body: &Value,
    retries: usize,
    mut on_timeout: impl FnMut() -> bool,
) -> Result<Value, Fault> {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_jitter();
    (|| attempt(http, model, key, body))
        .retry(backoff.with_max_times(retries))
        .when(|fault| if fault.timed_out { on_timeout() } else { fault.retry })
        .adjust(|fault, planned| planned.map(|planned| fault.wait.unwrap_or(planned).min(MAX_WAIT)))
        .await
}

async fn attempt(
    http: &reqwest::Client,
    model: &Model,
    key: Option<&str>,
    body: &Value,
) -> Result<Value, Fault> {
    let mut request = http.post(model.endpoint()).json(body);
    if model.provider == Provider::Anthropic {
        request = request.header("anthropic-version", "2023-06-01");
    }
    request = match (key, model.provider) {
        (Some(key), Provider::Anthropic) => request.header("x-api-key", key),
        (Some(key), Provider::Openai) => request.bearer_auth(key),
        (None, _) => request,
    };
    let mut response = request.send().await?;
    let status = response.status();
    let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
    let wait = net::retry_after(response.headers());
    let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429);
    let retry = header("x-should-retry").map_or(passing, |value| value == "true");
    let fault = |message: String| Fault { message, retry, timed_out: false, wait };

    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_ANSWER_BYTES {
            return Err(fault(format!("the answer is longer than {MAX_ANSWER_BYTES} bytes")));
        }
    }
    let parsed = serde_json::from_slice::<Value>(&bytes);
    if status.is_success() {
        return parsed.map_err(|error| fault(format!("the answer is not JSON: {error}")));
    }
    let detail = parsed.ok().and_then(|body| Some(format!(": {}", body["error"]["message"].as_str()?)));
    Err(fault(format!("HTTP {status}{}", detail.unwrap_or_default())))
}
