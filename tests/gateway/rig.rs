//! `redan serve` in front of a mock provider.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Response, Uri};
use redan::wire::Format;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::dialect::{self, Heard, Part, Turn};
use crate::support::{Scratch, Service};

/// A request as the provider got it.
#[derive(Clone)]
pub struct Received {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

type Script = Box<dyn FnMut(&Received) -> Response<Body> + Send>;

struct Provider {
    script: Script,
    received: Vec<Received>,
}

pub struct Rig {
    pub service: Service,
    pub scratch: Scratch,
    pub origin: String,
    #[allow(dead_code, reason = "read by the tests of tool policy, which share this rig")]
    pub upstream: String,
    pub client: reqwest::Client,
    provider: Arc<Mutex<Provider>>,
}

impl Rig {
    pub async fn start(settings: &str) -> Self {
        Self::start_in(Scratch::with_settings(settings)).await
    }

    pub async fn start_in(scratch: Scratch) -> Self {
        let provider = Provider { script: Box::new(|_| unreachable!()), received: Vec::new() };
        let provider = Arc::new(Mutex::new(provider));
        let shared = provider.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: Body| async move {
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let received = Received { uri, headers, body: String::from_utf8(body.into()).unwrap() };
            let mut provider = shared.lock().unwrap();
            provider.received.push(received.clone());
            (provider.script)(&received)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());

        let (service, origin) = serve(&scratch, &["--upstream", &upstream]);
        let rig = Self { client: client(), service, scratch, origin, upstream, provider };
        rig.says(&[dialect::text("Done.")]);
        rig
    }

    pub fn script(&self, script: impl FnMut(&Received) -> Response<Body> + Send + 'static) {
        self.provider.lock().unwrap().script = Box::new(script);
    }

    /// From now on the model gives this reply, in whichever format it is asked.
    pub fn says(&self, parts: &[Part]) {
        let parts = parts.to_vec();
        self.script(move |received| answer(received, &parts));
    }

    /// The model's next reply is a stream of whatever is sent here.
    pub fn streams(&self) -> mpsc::UnboundedSender<String> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut receiver = Some(receiver);
        self.script(move |_| {
            let mut receiver = receiver.take().unwrap();
            let frames = futures_util::stream::poll_fn(move |cx| {
                receiver.poll_recv(cx).map(|frame| frame.map(Ok::<String, Infallible>))
            });
            event_stream(Body::from_stream(frames))
        });
        sender
    }

    /// Takes the requests that have reached the provider.
    pub fn received(&self) -> Vec<Received> {
        std::mem::take(&mut self.provider.lock().unwrap().received)
    }

    pub fn last_received(&self) -> Received {
        self.received().pop().expect("a request upstream")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.origin)).body(body.to_string())
    }

    pub fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.get(format!("{}{path}", self.origin))
    }

    /// The body of the answer to a request that must succeed.
    pub async fn send(&self, format: Format, request: &Value) -> String {
        let (status, body) = outcome(self.post(dialect::path(format), request)).await;
        assert_eq!(status, 200, "{body}");
        body
    }

    pub async fn ask(&self, format: Format, streamed: bool, turns: &[Turn<'_>]) -> Heard {
        dialect::hear(format, streamed, &self.send(format, &dialect::request(format, turns, streamed)).await)
    }

    /// Opens a streamed reply to a greeting.
    pub async fn open(&self, format: Format) -> reqwest::Response {
        self.post(dialect::path(format), dialect::request(format, &[Turn::User("Hello")], true))
            .send()
            .await
            .unwrap()
    }

    pub async fn metrics(&self) -> String {
        outcome(self.get("/metrics")).await.1
    }
}

/// Starts `redan serve` on a free port, and returns it with its origin.
pub fn serve(scratch: &Scratch, options: &[&str]) -> (Service, String) {
    let service = scratch.spawn(&[&["serve", "--listen", "127.0.0.1:0"], options].concat());
    let origin = origin(&service);
    (service, origin)
}

/// Where a gateway listens, once it does.
pub fn origin(service: &Service) -> String {
    service.wait_for_log("listening on");
    service.log().split_whitespace().find(|word| word.starts_with("http://")).unwrap().to_owned()
}

pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.tls_certs_only([]).timeout(Duration::from_secs(120)).build().unwrap()
}

pub async fn outcome(request: reqwest::RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// A reply in the format of the request, streamed if that asks for it.
pub fn answer(received: &Received, parts: &[Part]) -> Response<Body> {
    let format =
        Format::ALL.into_iter().find(|format| dialect::path(*format) == received.uri.path()).unwrap();
    if received.json()["stream"] == true {
        event_stream(dialect::frames(format, parts, |text| dialect::pieces(text, 5)).concat())
    } else {
        json_response(200, &dialect::reply(format, parts))
    }
}

pub fn json_response(status: u16, body: &Value) -> Response<Body> {
    let body = Body::from(Bytes::from(body.to_string()));
    Response::builder().status(status).header("content-type", "application/json").body(body).unwrap()
}

pub fn event_stream(body: impl Into<Body>) -> Response<Body> {
    Response::builder().header("content-type", "text/event-stream; charset=utf-8").body(body.into()).unwrap()
}

/// Every format, whole and streamed.
pub fn routes() -> impl Iterator<Item = (Format, bool)> {
    Format::ALL.into_iter().flat_map(|format| [(format, false), (format, true)])
}

/// Waits until `probe` finds something.
pub async fn until<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let found = async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), found).await.expect("it never happened")
}
