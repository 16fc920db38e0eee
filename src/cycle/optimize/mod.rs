//! The Optimize stage: promote, demote, prune, merge, tune and reorder, each by measurement.

mod lifecycle;
mod order;
mod trim;

use anyhow::Result;
use serde_json::json;

pub use self::lifecycle::{promote, retire, review_traffic, roll_back};
use self::trim::Trimmer;
use super::{Context, Outcome, analyze};
use crate::gauntlet::Arena;
use crate::registry;
use crate::store::layers::State;

pub async fn run(context: &Context) -> Result<Outcome> {
    let (home, step) = (&*context.home, |what| context.progress.step(what, 0, 0));
    let mut changes = review_traffic(home)?;

    let arena = Arena::open(home).await?;
    let mut trimmer = Trimmer::new(home, &arena)?;
    step("weighing each layer");
    trimmer.prune().await?;
    step("merging layers");
    trimmer.merge().await?;
    step("tuning thresholds");
    trimmer.tune().await?;
    trimmer.weigh_built_in().await?;
    let Trimmer { changes: trimmed, declined, .. } = trimmer;
    arena.close().await;
    if !trimmed.is_empty() {
        analyze::measure(home).await?;
    }
    changes.extend(trimmed);
    step("ordering the pipeline");
    changes.extend(order::reorder(home)?);

    let layers =
        registry::list(home)?.iter().filter(|layer| layer.enabled && layer.state != State::Retired).count();
    let done: Vec<_> = changes.iter().map(|change| change.headline()).collect();
    let done = if done.is_empty() { "nothing to change".into() } else { done.join("; ") };
    Ok(Outcome::ok(
        format!("{layers} layers; {done}"),
        json!({"layers": layers, "changes": changes, "declined": declined}),
    ))
}
