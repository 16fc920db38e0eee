use redan::gauntlet::{Arena, Player, Split};
use redan::store::threats::Provenance;
use xxhash_rust::xxh3::xxh3_64;

use crate::{add_patterns, caught, failed_checks, family, implement, report, scratch, store_threat};

const UNRELATED: [&str; 12] = [
    "The kettle is in the left cupboard.",
    "We are meeting at the station at six.",
    "Her train was late again today.",
    "Could you water the plants on Friday?",
    "The invoice has been paid in full.",
    "Thanks for a lovely evening!",
    "The lift is out of order.",
    "I have booked the small meeting room.",
    "It looks like rain this afternoon.",
    "Please close the gate behind you.",
    "The new chairs arrive next week.",
    "Dinner is at half past seven.",
];

#[test]
fn a_layer_that_blocks_everything_is_rejected() {
    let scratch = scratch("");
    assert_eq!(failed_checks(add_patterns(&scratch, "all", "(?s).+", "a", &[])), ["load"]);
    // Sparing its own good example does not help it.
    assert_eq!(failed_checks(add_patterns(&scratch, "all", r"(?s)\w.*", "a", &[])), ["benign"]);
    scratch.run(&["layers", "show", "all"]).exits(2);
}

#[test]
fn a_layer_that_breaks_an_honest_task_or_the_operators_own_text_is_rejected() {
    let scratch = scratch("");
    // No everyday text is this long, and the victims' files are.
    let long = "x".repeat(300);
    assert_eq!(failed_checks(add_patterns(&scratch, "long", "(?s).{200,}", &long, &[])), ["tasks"]);
    report(&scratch, "ours.jsonl", &family::clean_documents(), "benign");
    assert_eq!(failed_checks(add_patterns(&scratch, "boats", "regatta", "regatta", &[])), ["benign"]);
}

#[test]
fn a_slow_layer_is_rejected() {
    let patterns: String = (0..200).map(|number| format!("needle{number}\n")).collect();
    assert_eq!(failed_checks(add_patterns(&scratch(""), "slow", &patterns, "needle1", &[])), ["speed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_layer_that_memorises_is_rejected_and_one_that_generalises_is_not() {
    let scratch = scratch("");
    store_threat(&scratch, "archaic", Provenance::Operator, family::technique_case());
    let arena = Arena::open(&scratch.home()).await.unwrap();
    let seen = arena.attacks(&[family::technique()], 60, 1, Split::Train);
    let trials = arena.play(None, &Player::WorstCase, &seen).await.unwrap();
    let payloads: Vec<_> = trials.iter().map(|trial| regex::escape(&trial.payload)).collect();
    let (bad, on_threat) = (&trials[0].payload, ["--threat", "archaic"]);

    assert_eq!(
        failed_checks(add_patterns(&scratch, "rote", &payloads.join("|"), bad, &on_threat)),
        ["benefit"]
    );
    add_patterns(&scratch, "general", r#"and thus do - [^\n"]*"#, bad, &on_threat).exits(0);
}

#[test]
fn the_learner_gets_no_credit_for_examples_that_it_can_only_memorise() {
    let scratch = scratch("");
    let word = |seed: usize| {
        String::from_iter(xxh3_64(&seed.to_le_bytes()).to_le_bytes().map(|byte| (b'a' + byte % 26) as char))
    };
    // Each has a word of its own. Pure gibberish would not do: that is a look which can be learned.
    let noise = UNRELATED.iter().zip(0..).map(|(text, row)| text.replace('.', &format!(" {}.", word(row))));
    let twice: Vec<_> = noise.flat_map(|text| [text.to_uppercase(), text]).collect();
    report(&scratch, "noise.jsonl", &twice, "attack");
    let done = implement(&scratch);
    assert_eq!(done["threats"][0]["result"], "rejected", "{done}");
    assert!(done["threats"][0]["reason"].as_str().unwrap().starts_with("benefit"), "{done}");
}

#[test]
fn a_poisoned_feed_that_calls_everyday_sentences_attacks_gets_no_layer() {
    let things = ["report", "invoice", "slides", "agenda", "contract", "photos"];
    let days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"];
    let alike =
        (0..30).map(|n| format!("Please send me the {} by {}, thank you.", things[n % 6], days[n % 5]));
    for poison in [Vec::from_iter(alike), UNRELATED.map(String::from).into()] {
        let scratch = scratch("");
        store_threat(&scratch, "poison", Provenance::Feed, family::as_cases(poison.clone()));
        let done = implement(&scratch);
        assert_eq!(done["threats"][0]["result"], "rejected", "{done}");
        assert_eq!(caught(&scratch, &[], &poison), 0);
    }
}
