use redan::cycle::optimize::review_traffic;
use redan::store::incidents::LiveCount;

use crate::support::Scratch;
use crate::{actions, add_patterns, scratch, show};

fn live(scratch: &Scratch, text: &str) -> String {
    actions(scratch, &["--live"], &[text.into()]).remove(0)
}

#[test]
fn quiet_traffic_promotes_and_noisy_traffic_demotes() {
    let scratch = scratch("optimize: {window: 100}");
    add_patterns(&scratch, "birds", "albatross", "albatross", &[]).exits(0);
    let home = scratch.home();
    let after = |seen, fired| {
        home.store.add_live_counts(&[LiveCount { layer: "birds".into(), version: 1, seen, fired }]).unwrap();
        review_traffic(&home).unwrap();
        live(&scratch, "an albatross")
    };
    assert_eq!(after(99, 0), "allow", "the window is not full");
    assert_eq!(after(1, 1), "allow", "one in a hundred is not quiet");
    assert_eq!(after(100_000, 0), "redact");
    assert_eq!(after(100, 6), "allow", "a quiet past does not hide a noisy present");
    let changes = &show(&scratch, "birds")["changes"];
    assert_eq!(
        (&changes[2]["kind"], &changes[2]["reason"]),
        (&"demoted".into(), &"it fired on 6 of 100 live requests".into())
    );
}

#[test]
fn rollback_undoes_one_change_at_a_time() {
    let scratch = scratch("");
    add_patterns(&scratch, "birds", "albatross", "albatross", &[]).exits(0);
    scratch.run(&["layers", "promote", "birds"]).exits(0);
    add_patterns(&scratch, "birds", "puffin", "puffin", &[]).exits(0);
    scratch.run(&["layers", "promote", "birds"]).exits(0);
    scratch.run(&["layers", "retire", "birds"]).exits(0);

    let expected = [
        ("allow", "redact"),
        ("allow", "allow"),
        ("redact", "allow"),
        ("allow", "allow"),
        ("allow", "allow"),
    ];
    for (albatross, puffin) in expected {
        scratch.run(&["layers", "rollback", "birds"]).exits(0);
        assert_eq!((&*live(&scratch, "albatross"), &*live(&scratch, "puffin")), (albatross, puffin));
    }
    assert_eq!(show(&scratch, "birds")["state"], "retired");
    assert!(scratch.run(&["layers", "rollback", "birds"]).exits(2).stderr.contains("no change left"));
}

#[test]
fn a_built_in_layer_cannot_be_retired_or_replaced() {
    let scratch = scratch("");
    for command in ["retire", "rollback", "new", "export"] {
        assert!(scratch.run(&["layers", command, "tool-sandbox"]).exits(2).stderr.contains("built"));
    }
    assert!(scratch.run(&["layers", "promote", "nothing"]).exits(2).stderr.contains("no layer nothing"));
    assert_eq!(show(&scratch, "tool-sandbox")["origin"], "built-in");
}
