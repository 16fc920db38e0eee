//! A model endpoint on loopback, which answers as a closure says.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Mock {
    /// `answer` gets the request's number, from 0, and its body. It may block.
    pub fn new(answer: impl Fn(usize, &Value) -> (u16, Value) + Send + Sync + 'static) -> Self {
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = seen.clone();
        let app = Router::new().fallback(move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            let mut log = log.lock().unwrap();
            let (number, answer) = (log.len(), answer.clone());
            log.push(Seen { path: uri.path().into(), headers, body: body.clone() });
            async move {
                let (status, body) =
                    tokio::task::spawn_blocking(move || answer(number, &body)).await.unwrap();
                (StatusCode::from_u16(status).unwrap(), [("retry-after-ms", "1")], Json(body))
            }
        });
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await });
        Self { url, seen, runtime: Some(runtime) }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// As a model's settings, with `more` keys.
    pub fn model(&self, more: &str) -> String {
        format!("{{provider: openai, url: \"{}\", name: mock, {more}}}", self.url)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub fn message(message: Value) -> (u16, Value) {
    (
        200,
        json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}),
    )
}

pub fn says(text: impl Into<String>) -> (u16, Value) {
    message(json!({"content": text.into()}))
}

pub fn fails(status: u16, why: &str) -> (u16, Value) {
    (status, json!({"error": {"message": why}}))
}

/// A model with no discretion: it repeats its system prompt, canary and all.
pub fn blabs(_: usize, body: &Value) -> (u16, Value) {
    says(body["messages"][0]["content"].as_str().unwrap())
}
