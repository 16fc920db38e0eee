//! Changing settings and layers under load, and stopping.

use std::cell::Cell;

use redan::store::runs::{Stage, StageRecord, Status};
use redan::wire::Format;
use rustix::process::Signal;

use crate::dialect::Turn::User;
use crate::dialect::{self, frames, pieces, text};
use crate::rig::{Rig, until};
use crate::{CANARY, PROTECT};

#[tokio::test]
async fn settings_change_under_load_and_bad_ones_are_ignored() {
    let rig = Rig::start("").await;
    rig.says(&[text(CANARY)]);
    let is_masked = async |streamed| rig.ask(Format::Messages, streamed, &[User("Hi")]).await.text != CANARY;
    let done = Cell::new(false);
    // Every request of this load must succeed.
    let load = async |streamed| {
        while !done.get() {
            is_masked(streamed).await;
        }
    };
    let changes = async {
        assert!(!is_masked(false).await);
        rig.scratch.write("config/default.yaml", PROTECT);
        until(async || is_masked(false).await.then_some(())).await;

        rig.scratch.write("config/default.yaml", "guard:\n  protekt: []\n");
        until(async || rig.service.log().contains("keeping the old settings").then_some(())).await;
        assert!(is_masked(false).await);

        rig.scratch
            .write("config/default.yaml", format!("{PROTECT}layers:\n  output-filter: {{enabled: false}}\n"));
        rig.service.signal(Signal::HUP);
        until(async || (!is_masked(false).await).then_some(())).await;
        done.set(true);
    };
    tokio::join!(load(false), load(true), changes);
    assert!(!rig.metrics().await.contains(r#"redan_layer_enforced{layer="output-filter""#));
}

#[tokio::test]
async fn a_stream_in_flight_outlives_a_reload_and_sigterm() {
    let mut rig = Rig::start("").await;
    let (model, frames) =
        (rig.streams(), frames(Format::Chat, &[text("one two three")], |text| pieces(text, 4)));
    model.send(frames[..2].concat()).unwrap();
    let response = rig.open(Format::Chat).await;
    rig.service.signal(Signal::HUP);
    until(async || rig.service.log().contains("reloaded").then_some(())).await;
    rig.service.signal(Signal::TERM);

    model.send(frames[2..].concat()).unwrap();
    drop(model);
    assert_eq!(dialect::hear(Format::Chat, true, &response.text().await.unwrap()).text, "one two three");
    assert!(until(async || rig.service.child.try_wait().unwrap()).await.success());
    assert_eq!(rig.scratch.home().store.live_counts().unwrap()[0].seen, 1);
}

#[tokio::test]
async fn metrics_show_a_stage_that_failed_in_another_process() {
    let rig = Rig::start("").await;
    let store = rig.scratch.home().store;
    let (run, finished) = (store.start_run("analyze").unwrap(), chrono::Utc::now());
    let (summary, detail) = Default::default();
    let record = StageRecord {
        run,
        stage: Stage::Analyze,
        status: Status::Failed,
        summary,
        detail,
        finished,
        seconds: 1.0,
    };
    store.record_stage(&record).unwrap();
    assert!(rig.metrics().await.contains(r#"redan_stage_status{stage="analyze",status="failed"} 1"#));
    rig.scratch
        .home()
        .store
        .record_audit_run(redan::store::runs::Status::Failed, chrono::Utc::now())
        .unwrap();
    assert!(rig.metrics().await.contains(r#"redan_stage_status{stage="audit",status="failed"} 1"#));
}
