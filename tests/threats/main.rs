//! Collect and Analyze, through the binary and against servers on loopback.

mod analysis;
mod analyst;
mod arxiv;
mod feeds;
mod learning;
mod reported;
mod site;
mod steering;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::Scratch;

const SETTINGS: &str =
    "collect: {catalogue: false, retry_delay: 1ms, arxiv_pause: 1ms}\nanalyze: {trials: 2}\n";

/// A home with no catalogue, short pauses, and these entries in its `sources.yaml`.
fn home_with(sources: &[String]) -> Scratch {
    let home = Scratch::with_settings(SETTINGS);
    home.write("config/sources.yaml", format!("sources: [{}]", sources.join(", ")));
    home
}

fn source(name: &str, kind: &str, url: &str) -> String {
    format!("{{name: {name}, kind: {kind}, url: {url:?}}}")
}

/// A feed of items given as title, link and HTML.
fn rss(items: &[(&str, &str, &str)]) -> String {
    let item = |(title, link, html): &(&str, &str, &str)| {
        format!(
            "<item><title>{title}</title><link>{link}</link><description><![CDATA[{html}]]></description></item>"
        )
    };
    format!("<rss version=\"2.0\"><channel>{}</channel></rss>", items.iter().map(item).collect::<String>())
}

fn threats(home: &Scratch) -> Vec<Value> {
    serde_json::from_value(home.json(&["threats", "list"])).unwrap()
}

fn titles(home: &Scratch) -> Vec<String> {
    let mut titles: Vec<_> =
        threats(home).iter().map(|threat| threat["title"].as_str().unwrap().to_owned()).collect();
    titles.sort();
    titles
}

/// All that is known of the threat whose title starts so.
fn shown(home: &Scratch, title: &str) -> Value {
    let threat =
        threats(home).into_iter().find(|threat| threat["title"].as_str().unwrap().starts_with(title));
    home.json(&["threats", "show", threat.unwrap()["id"].as_str().unwrap()])
}

#[track_caller]
fn assert_says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{words:?} is not in {value:#}");
}
