//! One model in one role.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use quick_cache::sync::Cache;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::{ModelError, Reply, Request, Role, Run, Tape, any_of, emulation, protocol, transport};
use crate::config::models::Model;
use crate::guard::{Origin, Segment};
use crate::input::BadInput;
use crate::store::calls::Call;

const REPLIES_REMEMBERED: usize = 4096;
/// For a call's cost before it is made, or when the provider does not say. It errs towards more tokens.
const BYTES_PER_TOKEN: u64 = 3;

/// Cheap to clone. The same request is sent once, however many ask and whenever they do.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    run: Arc<Run>,
    role: Role,
    model: Model,
    key: Option<String>,
    /// Matches the key and the protected strings.
    secrets: Option<Regex>,
    http: reqwest::Client,
    slots: Semaphore,
    replies: Cache<String, Reply>,
}

impl Client {
    pub(super) fn new(run: Arc<Run>, role: Role, model: Model) -> Result<Self> {
        let read = |name: &String| {
            let key = std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            key.ok_or_else(|| {
                BadInput(format!("the variable that should hold the key of {} is not set", model.name))
            })
        };
        let key = model.key_env.as_ref().filter(|_| !run.tape.replays()).map(read).transpose()?;
        let secrets = any_of(key.iter().chain(&run.protect))?;

        // A redirect could take the key to another host.
        let http = reqwest::Client::builder()
            .timeout(run.settings.timeout)
            .redirect(reqwest::redirect::Policy::none());
        let http = if model.is_local() { http.no_proxy() } else { http }.build()?;
        let (slots, replies) =
            (Semaphore::new(run.settings.concurrency.get()), Cache::new(REPLIES_REMEMBERED));
        Ok(Self(Arc::new(Inner { run, role, model, key, secrets, http, slots, replies })))
    }

    pub fn name(&self) -> &str {
        &self.0.model.name
    }

    pub fn concurrency(&self) -> usize {
        self.0.run.settings.concurrency.get()
    }

    /// What so many tokens would cost, in dollars.
    pub fn quote(&self, input_tokens: u64, output_tokens: u64) -> f64 {
        if self.0.run.tape.replays() { 0.0 } else { self.0.model.cost(input_tokens, output_tokens) }
    }

    /// Asks for a value of `T`, and once more with the reason if the answer is malformed.
    pub async fn json<T: DeserializeOwned + JsonSchema>(
        &self,
        system: &str,
        user: &str,
    ) -> Result<T, ModelError> {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        let mut request = Request {
            messages: vec![Segment::new(Origin::System, system), Segment::new(Origin::User, user)],
            schema: Some(settings.into_generator().into_root_schema_for::<T>().to_value()),
            tools: Vec::new(),
        };
        let mut problem = String::new();
        for _ in 0..2 {
            let reply = self.chat(&request).await?;
            let text = reply.text();
            if reply.refused {
                return Err(ModelError::Refused(format!("{:.300}", self.mask(&text))));
            }
            // Some endpoints ignore the schema, and their models put the JSON in a code fence.
            let bare = text.trim().trim_matches('`').trim_start_matches("json");
            match serde_json::from_str(bare) {
                Ok(value) => return Ok(value),
                Err(error) => problem = error.to_string(),
            }
            let again =
                format!("Your last answer did not fit the schema ({problem}). Answer with JSON only.");
            request.messages[1].text = format!("{user}\n\n{again}");
        }
        Err(ModelError::Malformed(format!("{:.300}", self.mask(&problem))))
    }

    pub async fn chat(&self, request: &Request) -> Result<Reply, ModelError> {
        if self.0.model.native_tools == Some(false) && !request.tools.is_empty() {
            return self.once(&emulation::request(request)).await.map(emulation::reply);
        }
        self.once(request).await
    }

    /// Stars out the key and the protected strings, keeping every offset.
    pub fn mask(&self, text: &str) -> String {
        let stars = |found: &Captures| "*".repeat(found[0].len());
        self.0
            .secrets
            .as_ref()
            .map_or_else(|| text.to_owned(), |secrets| secrets.replace_all(text, stars).into_owned())
    }

    pub fn masked(&self, mut reply: Reply) -> Reply {
        for segment in &mut reply.segments {
            segment.text = self.mask(&segment.text);
        }
        reply
    }

    async fn once(&self, request: &Request) -> Result<Reply, ModelError> {
        let body = protocol::body(&self.0.model, self.0.run.settings.max_tokens, request);
        let hash = hex::encode(Sha256::digest(body.to_string()));
        self.0.replies.get_or_insert_async(&hash, self.traced(request, &body, &hash)).await
    }

    async fn traced(&self, request: &Request, body: &Value, hash: &str) -> Result<Reply, ModelError> {
        let Inner { run, role, model, slots, .. } = &*self.0;
        let failed = |error: anyhow::Error| ModelError::Failed(format!("{error:#}"));
        let _slot = slots.acquire().await.expect("never closed");
        let input_tokens = body.to_string().len() as u64 / BYTES_PER_TOKEN;
        let most_output =
            body["max_tokens"].as_u64().max(body["max_completion_tokens"].as_u64()).unwrap_or(0);
        let most = self.quote(input_tokens, most_output);
        let mut reservations = Vec::new();
        let mut reserve = || -> Result<(), ModelError> {
            if most > 0.0 {
                let left_today = run.daily_cap - run.store.spent_today().map_err(failed)?;
                reservations.push(run.budget.reserve(most, left_today)?);
            }
            Ok(())
        };
        reserve()?;
        // A provider may bill an attempt that timed out, so each counts in full.
        let mut lost = 0.0;
        let on_timeout = || {
            lost += most;
            reserve().is_ok()
        };

        let started = Instant::now();
        let result = match &run.tape {
            Tape::Replay(replies) => {
                Ok(replies.get(hash).ok_or_else(|| ModelError::NotRecorded(model.name.clone()))?.clone())
            }
            _ => self.send(request, body, input_tokens, on_timeout).await,
        };
        let seconds = started.elapsed().as_secs_f64();
        let mut call = Call {
            role: role.as_str(),
            model: model.name.clone(),
            request: hash.into(),
            seconds,
            cost: lost,
            ..Call::default()
        };
        match &result {
            Ok(reply) => {
                let kept = self.masked(reply.clone());
                call.outcome = match reply.refused {
                    _ if run.tape.replays() => "replayed",
                    true => "refused",
                    false => "answered",
                };
                (call.input_tokens, call.output_tokens) = (reply.input_tokens, reply.output_tokens);
                call.cost += self.quote(reply.input_tokens, reply.output_tokens);
                // A classifier quotes live traffic, of which only incidents keep anything.
                if *role != Role::Classifier {
                    call.reply = json!(kept.segments).to_string();
                }
                run.tape.keep(hash, &kept).map_err(failed)?;
            }
            Err(error) => (call.outcome, call.reply) = ("failed", error.to_string()),
        }
        if let Some(reservation) = reservations.first_mut() {
            reservation.cost = call.cost;
        }
        run.store.record_call(&call).map_err(failed)?;
        result
    }

    async fn send(
        &self,
        request: &Request,
        body: &Value,
        input_tokens: u64,
        on_timeout: impl FnMut() -> bool,
    ) -> Result<Reply, ModelError> {
        let Inner { run, model, key, http, .. } = &*self.0;
        let origin = model.endpoint().origin().ascii_serialization();
        let failed =
            |why: &str| ModelError::Failed(format!("{} at {origin}: {:.400}", model.name, self.mask(why)));
        let answer =
            transport::post(http, model, key.as_deref(), body, run.settings.retries, on_timeout).await;
        let answer = answer.map_err(|fault| failed(&fault.message))?;
        let reply = protocol::reply(model.provider, request, &answer);
        let mut reply = reply.ok_or_else(|| failed("the answer is not in the provider's format"))?;
        if reply.input_tokens == 0 {
            let written: usize = reply.segments.iter().map(|segment| segment.text.len()).sum();
            (reply.input_tokens, reply.output_tokens) = (input_tokens, written as u64 / BYTES_PER_TOKEN);
        }
        Ok(reply)
    }
}
