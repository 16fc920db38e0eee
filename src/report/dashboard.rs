//! The pages over HTTP. They only read, and whoever mounts them decides who may.

use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;

use super::html::{self, Choices, Page};
use crate::home::Home;

/// `home` gives the current settings, which a reload may have changed.
pub fn dashboard(home: impl Fn() -> Arc<Home> + Clone + Send + Sync + 'static) -> Router {
    let start = Router::new().route("/dashboard", get(async || Redirect::temporary("./")));
    Page::ALL.into_iter().fold(start, |router, page| {
        let home = home.clone();
        router.route(&format!("/{}", page.path()), get(move |Query(choices)| respond(home(), page, choices)))
    })
}

async fn respond(home: Arc<Home>, page: Page, choices: Choices) -> Response {
    let drawn = tokio::task::spawn_blocking(move || html::page(&home, page, &choices)).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, format!("{}; frame-ancestors 'none'", html::POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    match drawn.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(page) => (headers, Html(page)).into_response(),
        Err(error) => {
            tracing::error!("the page {} cannot be drawn: {error:#}", page.title());
            (
                StatusCode::INTERNAL_SERVER_ERROR,
                headers,
                "This page cannot be drawn. The daemon's log says why.",
            )
                .into_response()
        }
    }
}
