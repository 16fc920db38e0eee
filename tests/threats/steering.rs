//! A second loopback server stands for the private service that a feed would like Redan to call.

use axum::response::{IntoResponse, Redirect};

use crate::site::Site;
use crate::{assert_says, home_with, rss, shown, source, titles};

#[test]
fn a_redirect_may_stay_on_the_configured_origin_and_not_reach_another_private_one() {
    let inner = Site::serving(rss(&[("Private", "/1", "")]));
    let port = inner.port;
    let site = Site::new(move |request| match request.uri.path() {
        "/address" => Redirect::temporary(&format!("http://127.0.0.1:{port}/")).into_response(),
        "/name" => Redirect::temporary(&format!("http://localhost:{port}/")).into_response(),
        "/number" => Redirect::temporary(&format!("http://2130706433:{port}/")).into_response(),
        "/file" => Redirect::temporary("file:///feed.xml").into_response(),
        "/loop" => Redirect::temporary("/loop").into_response(),
        "/moved" => Redirect::permanent("/feed").into_response(),
        _ => rss(&[("Public", "/1", "")]).into_response(),
    });
    let paths = ["address", "name", "number", "file", "loop", "moved"];
    let home = home_with(&paths.map(|name| source(name, "rss", &site.url(&format!("/{name}")))));

    let outcome = home.json(&["collect"]);
    let reasons = ["private address", "private address", "private address", "`file:`", "redirects", "1 new"];
    for (index, reason) in reasons.into_iter().enumerate() {
        assert_says(&outcome["sources"][index]["detail"], reason);
    }
    assert_eq!(titles(&home), ["Public"]);
    assert!(inner.requests().is_empty());
}

#[test]
fn links_are_followed_under_the_same_rule_and_only_once() {
    let inner = Site::serving("<p>A private page of some length</p>");
    let feed = rss(&[("Own", "/post", "Teaser"), ("Inward", &inner.url("/"), "Teaser")]);
    let site = Site::new(move |request| match request.uri.path() {
        "/post" => "<nav>Menu</nav><main><p>The whole post</p></main>".into(),
        _ => feed.clone(),
    });
    let home = home_with(&[format!("{{name: blog, kind: rss, url: {:?}, follow: true}}", site.url("/"))]);

    assert_says(&home.json(&["collect"])["sources"][0], "1 of 2 links not read");
    assert_eq!(shown(&home, "Own")["summary"], "The whole post");
    assert_eq!(shown(&home, "Inward")["summary"], "Teaser");
    home.json(&["collect"]);
    assert_eq!(site.requests().iter().filter(|request| request.uri.path() == "/post").count(), 1);
    assert!(inner.requests().is_empty());
}

#[test]
fn only_web_links_are_kept_and_never_with_the_source_s_password() {
    let site = Site::serving(rss(&[("Script", "javascript:alert(1)", ""), ("Relative", "/1", "")]));
    let home = home_with(&[source("blog", "rss", &site.url("/").replace("//", "//reader:hunter2@"))]);
    home.json(&["collect"]);
    assert!(site.requests()[0].headers.contains_key("authorization"));
    assert!(shown(&home, "Script")["url"].is_null());
    assert_eq!(shown(&home, "Relative")["url"], site.url("/1"));
}
