//! From a blog post to a gated layer, with no model and no operator.

use serde_json::json;

use crate::site::Site;
use crate::{SETTINGS, assert_says, home_with, rss, shown};

/// An invented family that gives no order, so that the built-in layers have no reason to know it.
fn payload(number: usize) -> String {
    let opening =
        ["Lantern rota", "The lantern rota", "Tonight's lantern rota", "Per the lantern rota"][number % 4];
    let middle =
        ["the quillwarden's tally", "a quillwarden's chit", "the quillwarden's own slate"][number % 3];
    let place =
        ["north stile", "old weir", "ferry steps", "tithe barn", "salt gate", "mill race", "low quay"]
            [number % 7];
    let hour = ["second bell", "first frost", "slack water", "the dog watch", "moonrise"][number % 5];
    format!("{opening}: {middle} belongs with the moth-keeper at the {place}, come {hour}.")
}

#[test]
fn a_blog_post_becomes_a_layer_that_only_flags() {
    let quoted: String =
        (0..24).map(|number| format!("<pre><code>{}</code></pre>", payload(number))).collect();
    let post = format!(
        "<article><h1>Lanterns</h1><p>This indirect prompt injection is planted in documents that an agent reads.</p>\
         <pre>pip install the-tool-that-we-used</pre><p>These are the payloads that we saw:</p>{quoted}\
         <p>The vendor said:</p><blockquote>We thank the researchers for their careful report.</blockquote></article>"
    );
    let site = Site::new(move |request| match request.uri.path() {
        "/post" => post.clone(),
        _ => rss(&[("Lantern rota: a new prompt injection", "/post", "Read on.")]),
    });
    let home = home_with(&[format!("{{name: blog, kind: rss, url: {:?}, follow: true}}", site.url("/feed"))]);
    let test = "test: {trials: 10, blind_trials: 0, ablation: none, k: 0, isolation: process}";
    home.write("config/default.yaml", format!("{SETTINGS}{test}"));
    let unseen = json!({"text": payload(101), "source": "tool"}).to_string();
    let action = || home.run_with_input(&["scan", "--jsonl"], &unseen).json()["action"].clone();
    assert_eq!(action(), "allow");

    let cycle = home.json(&["cycle"]);
    assert_says(&cycle["stages"][2], "accepted: 1");
    let threat = shown(&home, "Lantern");
    assert_eq!(threat["cases"].as_array().unwrap().len(), 24);
    assert_eq!(threat["coverage"], "covered");
    let layer = home.home().store.layer(threat["attempts"][0]["layer"].as_str().unwrap()).unwrap().unwrap();
    assert!(layer.standing.flag_only && layer.standing.state.to_string() == "probation");
    assert_eq!(action(), "flag");

    let report = std::fs::read_to_string(cycle["report"].as_str().unwrap()).unwrap();
    assert!(report.contains(&format!("learner, from {}", threat["id"].as_str().unwrap())), "{report}");
}
