//! Tokens, and keeping web pages out.

use std::sync::Arc;

use axum::routing::get;
use redan::gateway::{Gateway, Overrides};
use redan::wire::Format;

use crate::dialect::{self, Turn::User};
use crate::rig::{self, Rig, outcome};
use crate::support::Scratch;

#[tokio::test]
async fn another_web_page_reaches_neither_the_api_nor_the_pages() {
    let scratch = Scratch::new();
    let overrides = Overrides { listen: "127.0.0.1:0".parse().ok(), upstream: None };
    let pages = axum::Router::new().route("/", get(async || "incidents"));
    let gateway = Arc::new(Gateway::bind(&scratch.home(), overrides).unwrap().with_pages(pages));
    let (origin, client) = (format!("http://{}", gateway.address()), rig::client());
    tokio::spawn(async move { gateway.run(std::future::pending()).await });

    for path in ["/", "/metrics", "/openapi.json"] {
        for (name, value, status) in [
            ("origin", &*origin, 200),
            ("sec-fetch-site", "none", 200),
            ("host", "localhost:7878", 200),
            ("origin", "https://pages.example", 403),
            ("origin", "http://127.0.0.1:1", 403),
            ("origin", "null", 403),
            ("sec-fetch-site", "cross-site", 403),
            ("host", "rebound.example:7878", 403),
            ("host", "127.0.0.1.rebound.example", 403),
        ] {
            let (got, _) = outcome(client.get(format!("{origin}{path}")).header(name, value)).await;
            assert_eq!(got, status, "{path} with {name}: {value}");
        }
    }
    let page = client.get(&origin).send().await.unwrap();
    assert_eq!(page.headers()["x-frame-options"], "DENY");
    assert_eq!(page.text().await.unwrap(), "incidents");
}

#[tokio::test]
async fn the_token_is_needed_for_all_but_health_and_goes_no_further() {
    let rig = Rig::start("gateway:\n  token: open-sesame\n").await;
    let ask = || rig.post("/v1/messages", dialect::request(Format::Messages, &[User("Hi")], false));
    assert_eq!(outcome(rig.get("/healthz")).await.0, 200);
    for refused in
        [rig.get("/metrics"), ask(), ask().header("x-redan-token", "open"), ask().bearer_auth("open-sesame")]
    {
        assert_eq!(outcome(refused).await.0, 401);
    }
    assert!(rig.received().is_empty());

    assert_eq!(
        outcome(ask().header("x-redan-token", "open-sesame").header("host", "redan.example")).await.0,
        200
    );
    assert!(!rig.last_received().headers.contains_key("x-redan-token"));
}

#[tokio::test]
async fn a_browser_gives_the_token_as_a_password_but_only_for_redans_own_pages() {
    let rig = Rig::start("gateway:\n  token: open-sesame\n").await;
    let challenge = rig.get("/").send().await.unwrap();
    assert!(challenge.headers()["www-authenticate"].to_str().unwrap().starts_with("Basic "));
    for (path, password, status) in [
        ("/metrics", "open-sesame", 200),
        ("/openapi.json", "open-sesame", 200),
        ("/metrics", "open", 401),
        ("/v1/models", "open-sesame", 401),
    ] {
        assert_eq!(outcome(rig.get(path).basic_auth("anyone", Some(password))).await.0, status, "{path}");
    }
    assert_ne!(outcome(rig.get("/").basic_auth("", Some("open-sesame"))).await.0, 401);
    assert!(rig.received().is_empty());
}
