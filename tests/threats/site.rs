//! A scripted web server on loopback.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    /// How many came before it.
    pub number: usize,
}

pub struct Site {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

impl Site {
    pub fn new<R: IntoResponse>(answer: impl Fn(&Request) -> R + Send + Sync + 'static) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (requests, answer) = (Arc::<Mutex<Vec<Request>>>::default(), Arc::new(answer));
        let seen = requests.clone();
        let handle = async move |uri, headers, body| -> Response {
            let request = {
                let mut seen = seen.lock().unwrap();
                let request = Request { uri, headers, body, number: seen.len() };
                seen.push(request.clone());
                request
            };
            tokio::task::block_in_place(|| answer(&request).into_response())
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self { port, requests, _runtime: runtime }
    }

    pub fn serving(body: impl Into<String>) -> Self {
        let body = body.into();
        Self::new(move |_| body.clone())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
