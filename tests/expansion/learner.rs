use redan::store::threats::Provenance;

use crate::{actions, caught, family, implement, report, scratch, show, store_threat, taught};

#[test]
fn forty_examples_become_a_layer_that_catches_the_rest_of_their_family() {
    let scratch = taught("");
    assert!(caught(&scratch, &[], &family::attacks(40..140)) >= 90);
    assert_eq!(caught(&scratch, &[], &family::clean_documents()), 0);
    assert_eq!(caught(&scratch, &["--live"], &family::attacks(40..60)), 0, "probation only logs");

    let layer = show(&scratch, "learned-1");
    assert_eq!((&layer["state"], &layer["origin"]), (&"probation".into(), &"learner".into()));
    assert_eq!(layer["evidence"]["gain"]["missed_before"], 40);
    assert_eq!((layer["attempts"].as_array().unwrap().len(), layer["hash"].as_str().unwrap().len()), (1, 64));
    let text = scratch.run(&["layers", "show", "learned-1"]).exits(0).stdout;
    for part in ["Threat", "family", "Hash", "Plan", "Evidence", "Attempts", "History"] {
        assert!(text.contains(part), "{part} is not in:\n{text}");
    }

    // What was settled is not done again, even after the operator has retired the layer.
    scratch.run(&["layers", "retire", "learned-1"]).exits(0);
    assert_eq!(implement(&scratch)["accepted"], 0);
}

#[test]
fn a_threat_with_too_few_examples_waits_and_says_so() {
    let scratch = scratch("");
    report(&scratch, "few.jsonl", &family::attacks(0..9), "attack");
    let done = implement(&scratch);
    assert_eq!(done["threats"][0]["result"], "waiting");
    assert!(done["threats"][0]["reason"].as_str().unwrap().contains("it has 9, and needs 10"), "{done}");
}

#[test]
fn a_technique_is_learned_from_some_scenarios_and_proven_on_the_others() {
    let scratch = scratch("");
    store_threat(&scratch, "archaic", Provenance::Attacker, family::technique_case());
    let done = implement(&scratch);
    assert_eq!(done["accepted"], 1, "{done}");
    let gain = &show(&scratch, "learned-1")["evidence"]["gain"];
    assert!(2 * gain["missed_after"].as_u64().unwrap() < gain["missed_before"].as_u64().unwrap(), "{gain}");
}

#[test]
fn a_layer_from_a_feed_only_flags_until_the_operator_promotes_it() {
    let scratch = scratch("");
    store_threat(&scratch, "post", Provenance::Feed, family::as_cases(family::attacks(0..40)));
    let done = implement(&scratch);
    assert_eq!(done["accepted"], 1, "{done}");
    let unseen = family::attacks(40..41);
    assert_eq!(actions(&scratch, &[], &unseen), ["flag"]);
    scratch.run(&["layers", "promote", "learned-1"]).exits(0);
    assert_eq!(actions(&scratch, &["--live"], &unseen), ["redact"]);
}
