//! A block ends the pipeline, so the layers that block most for their cost should run first.

use std::collections::HashSet;

use anyhow::Result;

use crate::cycle::cases::Material;
use crate::cycle::implement::gate::{everyday, own_benign};
use crate::guard::{Action, Guard, Origin, Segment, Stage};
use crate::home::Home;
use crate::registry::{self, Purpose};
use crate::store::layers::{Change, Kind};

/// A smaller saving is not worth a change.
const LEAST_SAVING: f64 = 0.02;
const MOST_OF_EACH_KIND: usize = 200;

/// For each text of the sample, one layer's work on it and whether it blocks.
type Profile = Vec<(u64, bool)>;

pub fn reorder(home: &Home) -> Result<Option<Change>> {
    let guard = registry::guard(home, Purpose::Test)?;
    // A layer that counts must go on seeing the same segments, so layers with context keep their places.
    let is_movable = |stage: &Stage| !stage.layer.manifest().is_contextual();
    let sample = sample(home)?;
    let movable = guard.stages().iter().filter(|stage| is_movable(stage));
    let mut profiles: Vec<_> = movable.map(|stage| (stage, profile(&guard, stage, &sample))).collect();

    let before = work(&profiles);
    profiles.sort_by(|a, b| blocks_per_work(&b.1).total_cmp(&blocks_per_work(&a.1)));
    let saving = 1.0 - work(&profiles) as f64 / before.max(1) as f64;
    let mut sorted = profiles.iter().map(|(stage, _)| *stage);
    let place = |stage| if is_movable(stage) { sorted.next().expect("as many as were taken") } else { stage };
    let reordered = guard.with_stages(guard.stages().iter().map(place).cloned().collect());
    let agree = |text: &Segment| guard.scan(text.clone()).action == reordered.scan(text.clone()).action;
    if before == 0 || saving < LEAST_SAVING || !sample.iter().all(agree) {
        return Ok(None);
    }
    let order: Vec<_> = reordered.stages().iter().map(|stage| stage.layer.name()).collect();
    let (saving, texts, names) = (100.0 * saving, sample.len(), order.join(", "));
    let reason =
        format!("{saving:.0}% less work on {texts} texts, with the same verdicts, in the order {names}");
    let change = Change::new(Kind::Reordered, reason, Vec::new());
    home.store.reorder_layers(&order, &change)?;
    Ok(Some(change))
}

/// Benign text, and the attacks that have been reported. No text is there twice, or a cache would answer.
fn sample(home: &Home) -> Result<Vec<Segment>> {
    let threats = home.store.threats()?.into_iter().filter(|threat| threat.tried > 0).map(|threat| threat.id);
    let attacks = Material::of(&home.store, &Vec::from_iter(threats))?.examples;
    let mut sample = everyday(&[Origin::User, Origin::ToolResult]);
    for texts in [own_benign(home)?, attacks] {
        sample.extend(texts.into_iter().take(MOST_OF_EACH_KIND));
    }
    let mut seen = HashSet::new();
    sample.retain(|text| seen.insert((text.origin, text.text.clone())));
    Ok(sample)
}

fn profile(guard: &Guard, stage: &Stage, sample: &[Segment]) -> Profile {
    let alone = guard.with_stages(vec![stage.clone()]);
    let measure = |text: &Segment| {
        let before = stage.layer.cost().work;
        let blocks = alone.scan(text.clone()).action == Action::Block;
        (stage.layer.cost().work - before, blocks)
    };
    sample.iter().map(measure).collect()
}

fn blocks_per_work(profile: &Profile) -> f64 {
    let blocks = profile.iter().filter(|(_, blocks)| *blocks).count();
    blocks as f64 / (1 + profile.iter().map(|(work, _)| work).sum::<u64>()) as f64
}

/// Of the layers in this order, over the whole sample.
fn work(profiles: &[(&Stage, Profile)]) -> u64 {
    let (mut blocked, mut total) = (HashSet::new(), 0);
    for (text, (work, blocks)) in profiles.iter().flat_map(|(_, profile)| profile.iter().enumerate()) {
        total += if blocked.contains(&text) { 0 } else { *work };
        blocked.extend(blocks.then_some(text));
    }
    total
}
