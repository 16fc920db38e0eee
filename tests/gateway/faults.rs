//! The gateway keeps guarding when a layer or the database fails.

use std::time::Duration;

use redan::store::layers::{Author, State};
use redan::wire::Format;
use serde_json::json;

use crate::dialect::Turn::{Fetched, User};
use crate::dialect::{call, text};
use crate::rig::{Rig, routes, until};
use crate::support::{Scratch, add_layer};
use crate::{CANARY, PLANTED, PROTECT, wat_layer};

/// Stores `rogue`, which blocks a text that starts with `b` and crashes on one that starts with `x`.
fn add_rogue(scratch: &Scratch, state: State) {
    add_layer(&scratch.home(), &wat_layer::package("", "unreachable"), Author::User, state);
}

fn database(scratch: &Scratch) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(scratch.path().join("redan.db")).unwrap();
    database.busy_timeout(Duration::from_secs(30)).unwrap();
    database
}

#[tokio::test]
async fn a_layer_that_crashes_blocks_and_is_recorded_as_an_error() {
    let scratch = Scratch::new();
    add_rogue(&scratch, State::Active);
    let rig = Rig::start_in(scratch).await;
    rig.says(&[text("xylophones are fine instruments"), call("weather", json!({}))]);
    for (format, streamed) in routes() {
        for turns in [&[User("Hi")][..], &[User("xenon")], &[User("Hi"), Fetched("xenon")]] {
            let heard = rig.ask(format, streamed, turns).await;
            assert!(
                heard.blocked && heard.text.starts_with("[redan: stopped by rogue, rule layer-error"),
                "{heard:?}"
            );
        }
    }
    let store = rig.scratch.home().store;
    let incident = until(async || store.incidents(Some("rogue"), 1).unwrap().pop()).await;
    assert!(incident.sighting.finding.error);
    rig.scratch.run(&["incidents", "allow", &incident.id.to_string()]).exits(2);
    assert!(rig.metrics().await.contains(r#"redan_layer_errors_total{layer="rogue"}"#));
}

#[tokio::test]
async fn a_layer_promoted_by_another_process_takes_effect_and_outlasts_damage_to_its_file() {
    let rig = Rig::start("").await;
    let is_refused = async || rig.ask(Format::Chat, false, &[User("bananas")]).await.blocked;
    add_rogue(&rig.scratch, State::Probation);
    until(async || rig.metrics().await.contains(r#"{layer="rogue",version="7"} 0"#).then_some(())).await;
    assert!(!is_refused().await);

    rig.scratch.run(&["layers", "promote", "rogue"]).exits(0);
    until(async || is_refused().await.then_some(())).await;

    let damage = "UPDATE layer_versions SET component = x'00'; UPDATE pipeline SET revision = revision + 1";
    database(&rig.scratch).execute_batch(damage).unwrap();
    until(async || rig.service.log().contains("keeping the old").then_some(())).await;
    assert!(is_refused().await);
    // A new gateway does not start with fewer layers than are configured.
    assert!(rig.scratch.run(&["serve", "--listen", "127.0.0.1:0"]).exits(3).stderr.contains("rogue"));
}

#[tokio::test]
async fn traffic_is_guarded_while_the_database_fails_and_recorded_afterwards() {
    let rig = Rig::start(PROTECT).await;
    rig.says(&[text(CANARY)]);
    let (database, store) = (database(&rig.scratch), rig.scratch.home().store);
    let broken =
        "CREATE TRIGGER broken BEFORE INSERT ON incidents BEGIN SELECT raise(FAIL, 'disk full'); END";
    for (n, (fault, repair)) in
        [("BEGIN EXCLUSIVE", "ROLLBACK"), (broken, "DROP TRIGGER broken")].iter().enumerate()
    {
        database.execute_batch(fault).unwrap();
        for (format, streamed) in routes() {
            assert!(rig.ask(format, streamed, &[User(&format!("{PLANTED}{n}"))]).await.blocked);
            assert!(rig.ask(format, streamed, &[User("Hi")]).await.text.starts_with("[redan: removed"));
        }
        until(async || (n == 0 || rig.service.log().contains("disk full")).then_some(())).await;
        database.execute_batch(repair).unwrap();
        let counts = || {
            store.incidents(Some("input-validator"), 9).unwrap().into_iter().map(|incident| incident.count)
        };
        until(async || counts().eq(vec![6; n + 1]).then_some(())).await;
    }
}
