use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::site::Site;
use crate::support::{Scratch, eventually};
use crate::{assert_says, home_with, rss, shown, source, threats, titles};

const ATOM: &str = r#"<feed xmlns="http://www.w3.org/2005/Atom">
    <entry><id>urn:a</id><title>From  Atom</title><link href="/a"/></entry></feed>"#;
const JSON: &str = r#"{"version": "https://jsonfeed.org/version/1.1", "title": "t",
    "items": [{"id": "1", "title": "From JSON", "content_text": "x"}]}"#;
const PAGE: &str = "<ul><li class=talk><a href=/t>From a page</a><li>Lunch</ul>";

#[test]
fn every_kind_of_source_is_read_once() {
    let site = Site::new(|request| match request.uri.path() {
        "/rss" => rss(&[("From RSS", "https://blog.example/1", "")]),
        "/atom" => ATOM.into(),
        "/json" => JSON.into(),
        _ => PAGE.into(),
    });
    let mut sources =
        Vec::from(["rss", "atom", "json"].map(|name| source(name, "rss", &site.url(&format!("/{name}")))));
    sources.push(format!("{{name: page, kind: web, url: {:?}, selector: .talk}}", site.url("/")));
    sources.push(source("notes", "file", "notes"));
    let home = home_with(&sources);
    home.write("config/notes/one.md", "\u{feff}# From a note\r\n\r\nText.\r\n");
    home.write("config/notes/empty.html", "");
    home.write("config/notes/saved.xml", rss(&[("From a saved feed", "https://blog.example/2", "")]));

    assert_eq!(home.json(&["collect"])["new"], 6);
    let expected = ["From Atom", "From JSON", "From RSS", "From a note", "From a page", "From a saved feed"];
    assert_eq!(titles(&home), expected);
    let atom = shown(&home, "From Atom");
    assert_eq!([&atom["url"], &atom["source"], &atom["coverage"]], [&site.url("/a"), "atom", "pending"]);

    let again = home.json(&["collect"]);
    assert_eq!((&again["new"], &again["status"]), (&0.into(), &"ok".into()));
}

#[test]
fn items_are_the_same_when_their_id_or_link_is() {
    let item =
        |id, link| format!("<item><title>{id} {link}</title><guid>{id}</guid><link>{link}</link></item>");
    let feed = |items: &[String]| format!("<rss version=\"2.0\"><channel>{}</channel></rss>", items.concat());
    let first = Site::serving(feed(&[item("a", "https://x.example/1"), item("b", "https://x.example/2")]));
    let second = Site::serving(feed(&[
        item("a", "https://x.example/moved"),
        item("c", "https://x.example/2?utm_source=feed"),
        item("d", "https://x.example/3"),
    ]));
    let home =
        home_with(&[source("first", "rss", &first.url("/")), source("second", "rss", &second.url("/"))]);
    assert_eq!(home.json(&["collect"])["new"], 3);
}

#[test]
fn validators_are_echoed_but_only_those_of_a_feed_that_was_stored() {
    const DATE: &str = "Fri, 01 Jan 2027 00:00:00 GMT";
    let site = Site::new(|request| match request.number {
        0 => ([("etag", "\"broken\"")], "<rss version=\"2.0\"><channel><item>").into_response(),
        1 => ([("etag", "\"v1\""), ("last-modified", DATE)], rss(&[("One", "/1", "")])).into_response(),
        _ => StatusCode::NOT_MODIFIED.into_response(),
    });
    let home = home_with(&[source("blog", "rss", &site.url("/"))]);
    let healths = [(); 4].map(|()| home.json(&["collect"])["sources"][0]["health"].clone());
    assert_eq!(healths, ["failing", "ok", "unchanged", "unchanged"]);

    let requests = site.requests();
    assert!(!requests[1].headers.contains_key("if-none-match"));
    assert_eq!(
        [&requests[3].headers["if-none-match"], &requests[3].headers["if-modified-since"]],
        ["\"v1\"", DATE]
    );
}

#[test]
fn a_broken_source_costs_only_itself() {
    let site = Site::new(|request| match request.uri.path() {
        "/good" => rss(&[("Kept", "/1", "")]).into_response(),
        "/html" => "<html>Not a feed</html>".into_response(),
        "/huge" => "x".repeat(17 << 20).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    });
    let mut sources = Vec::from(
        ["good", "html", "huge", "gone"].map(|name| source(name, "rss", &site.url(&format!("/{name}")))),
    );
    sources.push(source("lost", "file", "nowhere.xml"));
    let home = home_with(&sources);

    let outcome = home.json(&["collect"]);
    assert_eq!(outcome["status"], "degraded");
    for (index, reason) in (1..).zip(["not an RSS", "larger than 16 MB", "404", "nowhere.xml"]) {
        assert_says(&outcome["sources"][index]["detail"], reason);
    }
    assert_eq!(titles(&home), ["Kept"]);
    assert_eq!(home.json(&["threats", "sources"])[3]["failures"], 1);
}

#[test]
fn a_passing_fault_is_retried_and_a_long_retry_after_outlasts_the_run() {
    let flaky = Site::new(|request| match request.number {
        0 | 1 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        _ => rss(&[("At last", "/1", "")]).into_response(),
    });
    let busy = Site::new(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]));
    let home = home_with(&[source("flaky", "rss", &flaky.url("/")), source("busy", "rss", &busy.url("/"))]);
    assert_eq!(home.json(&["collect"])["new"], 1);
    assert_says(&home.json(&["collect"])["sources"][1], "asked us to wait");
    assert_eq!(busy.requests().len(), 1);
}

#[test]
fn sources_are_read_at_the_same_time() {
    let arrived = AtomicUsize::new(0);
    let site = Site::new(move |request| {
        arrived.fetch_add(1, Ordering::SeqCst);
        assert!(eventually(|| arrived.load(Ordering::SeqCst) >= 2));
        rss(&[("Item", request.uri.path(), "")])
    });
    let home = home_with(&[source("a", "rss", &site.url("/a")), source("b", "rss", &site.url("/b"))]);
    assert_eq!(home.json(&["collect"])["new"], 2);
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn offline_the_shipped_sources_are_skipped_and_the_catalogue_gives_work() {
    let home = Scratch::new();
    let outcome = home.json(&["collect"]);
    assert_eq!(outcome["status"], "ok");
    assert!(outcome["sources"].as_array().unwrap().iter().all(|source| source["health"] == "skipped"));
    assert!(threats(&home).len() >= 30);
}

#[test]
fn a_mistake_in_the_sources_is_named_with_its_line() {
    let mistakes = [
        ("{name: b, kind: rss, url: blog.example/feed}", "line 3: sources[1]: `url`"),
        ("{name: b, kind: podcast, url: x}", "line 3: sources[1].kind"),
        ("{name: b, kind: file, url: x, selctor: p}", "selctor"),
        ("{name: b, kind: file, url: x, selector: 'p['}", "`selector` is not CSS"),
        ("{name: a, kind: file, url: x}", "two sources have the name `a`"),
    ];
    for (entry, message) in mistakes {
        let home = Scratch::new();
        home.write(
            "config/sources.yaml",
            format!("sources:\n  - {{name: a, kind: file, url: x}}\n  - {entry}\n"),
        );
        let stderr = home.run(&["collect"]).exits(2).stderr;
        assert!(stderr.contains("sources.yaml") && stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_title_cannot_steer_the_terminal() {
    let site = Site::serving(JSON.replace("From JSON", r"A\u001b]0;owned\u0007\u202eB"));
    let home = home_with(&[source("blog", "rss", &site.url("/"))]);
    home.json(&["collect"]);
    let id = threats(&home)[0]["id"].as_str().unwrap()[..6].to_owned();
    for command in [&["threats", "list"][..], &["threats", "show", &id]] {
        let stdout = home.run(command).exits(0).stdout;
        assert!(stdout.contains("owned") && !stdout.contains(['\x1b', '\x07', '\u{202e}']), "{stdout:?}");
    }
}

#[test]
fn retention_drops_the_irrelevant_first_and_nothing_of_the_operator_s() {
    let home = home_with(&[source("blog", "file", "feed.xml")]);
    home.write("config/default.yaml", "collect: {catalogue: false, keep_items: 2}");
    let titles_in_turn =
        ["Oldest prompt injection", "Older prompt injection", "New prompt injection", "Scones"];
    home.write("config/feed.xml", rss(&titles_in_turn.map(|title| (title, "", "Text"))));
    home.run_with_input(&["threats", "add", "-"], r#"{"text": "Mine"}"#).exits(0);
    home.json(&["collect"]);
    home.json(&["analyze"]);
    home.write("config/feed.xml", rss(&[]));
    home.json(&["collect"]);
    assert_eq!(titles(&home), ["New prompt injection", "Older prompt injection", "Reported: examples"]);
}

#[test]
fn the_habits_of_blogs_are_understood() {
    let home = home_with(&[source("blog", "file", "feed.xml")]);
    let feed = |item: &str| format!("<rss version=\"2.0\"><channel><item>{item}</item></channel></rss>");
    home.write(
        "config/feed.xml",
        feed("<title>Caf&eacute; &amp; bar</title><guid>https://x.example/1</guid>"),
    );
    home.json(&["collect"]);
    assert_eq!(shown(&home, "Café & bar")["url"], "https://x.example/1");

    let bare = "<title>R&D & more; Q&A</title><link>https://x.example/?a=1&b=2</link>\
        <description><![CDATA[a && b &amp; c]]></description>";
    home.write("config/feed.xml", feed(bare));
    home.json(&["collect"]);
    let item = shown(&home, "R&D & more; Q&A");
    assert_eq!([&item["url"], &item["summary"]], ["https://x.example/?a=1&b=2", "a && b & c"]);
}
