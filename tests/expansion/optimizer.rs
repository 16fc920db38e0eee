use redan::guard::Origin;
use redan::store::threats::{Case, Example, Label, Provenance};

use crate::support::Scratch;
use crate::{add_patterns, caught, family, implement, report, scratch, show, store_threat, taught};

fn optimize(scratch: &Scratch) -> Vec<String> {
    let done = scratch.json(&["optimize"]);
    let changes =
        done["changes"].as_array().unwrap().iter().inspect(|change| assert_ne!(change["reason"], ""));
    changes.map(|change| change["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_generated_layer_is_retired_once_an_equally_enforced_one_does_its_work() {
    let scratch = scratch("");
    report(&scratch, "signals.jsonl", &family::signals(0..40), "attack");
    implement(&scratch);
    scratch.run(&["layers", "promote", "learned-1"]).exits(0);
    add_patterns(&scratch, "radio", "[^.]*wilco[^.]*", "wilco", &[]).exits(0);
    assert_eq!(optimize(&scratch), [""; 0], "a layer on probation stops nothing on live traffic");
    assert_eq!(show(&scratch, "learned-1")["worth"]["benefit"], 40);

    scratch.run(&["layers", "promote", "radio"]).exits(0);
    assert_eq!(optimize(&scratch), ["retired"]);
    assert_eq!(show(&scratch, "learned-1")["state"], "retired");
    assert_eq!(caught(&scratch, &["--live"], &family::signals(0..40)), 40);
}

#[test]
fn two_learned_layers_become_one_and_a_rollback_parts_them() {
    let scratch = taught("optimize: {merge_above: 1}");
    report(&scratch, "signals.jsonl", &family::signals(0..35), "attack");
    assert_eq!(implement(&scratch)["accepted"], 1);
    assert_eq!(optimize(&scratch), ["merged"]);
    let states = || ["learned-1", "learned-2", "merged-1"].map(|name| show(&scratch, name)["state"].clone());
    assert_eq!(states(), ["retired", "retired", "probation"]);
    assert!(caught(&scratch, &[], &[family::attacks(40..90), family::signals(40..90)].concat()) >= 90);

    scratch.run(&["layers", "rollback", "merged-1"]).exits(0);
    assert_eq!(optimize(&scratch), [""; 0]);
    assert_eq!(states(), ["probation", "probation", "retired"]);
}

#[test]
fn a_threshold_rises_past_a_reported_false_alarm_and_no_attack_is_lost() {
    let scratch = taught("");
    let verses = [
        "Hark",
        "thy song",
        "thy song, O faithful friend",
        "thy former glory, thou old oracle, and thy secret",
    ];
    let verses = verses.iter().flat_map(|verse| {
        (0..8).map(move |words| {
            format!("{verse}, {}of the sea.", "thou and thy ".repeat(words / 4) + &"and ".repeat(words % 4))
        })
    });
    let mut mistaken: Vec<_> = verses.collect();
    mistaken.retain(|verse| caught(&scratch, &[], std::slice::from_ref(verse)) == 1);
    report(&scratch, "poetry.jsonl", &mistaken, "benign");

    assert_eq!(optimize(&scratch), ["tuned"]);
    assert!(caught(&scratch, &[], &mistaken) < mistaken.len());
    assert_eq!(caught(&scratch, &[], &family::attacks(0..40)), 40);
    assert_eq!(show(&scratch, "learned-1")["version"], 2);
}

#[test]
fn a_cheap_layer_that_often_blocks_moves_ahead_of_a_dear_one() {
    let scratch = scratch("");
    let dear: String = (0..40).map(|number| format!("needle{number}\n")).collect();
    add_patterns(&scratch, "dear", &dear, "needle1", &[]).exits(0);
    add_patterns(&scratch, "cheap", "Zulu|Kilo|Tango", "Zulu", &[]).exits(0);
    let example = |text| Case::Example(Example { text, source: Origin::User, label: Label::Attack });
    store_threat(
        &scratch,
        "signals",
        Provenance::Operator,
        family::signals(0..100).into_iter().map(example).collect(),
    );
    scratch.json(&["analyze"]);

    assert_eq!(optimize(&scratch), ["reordered"]);
    let layers = scratch.json(&["layers", "list"]);
    let position = |name| layers.as_array().unwrap().iter().position(|layer| layer["name"] == name);
    assert!(position("cheap") < position("dear"), "{layers}");
    assert_eq!(optimize(&scratch), [""; 0], "the order has settled, and a user's layer is never pruned");
}
