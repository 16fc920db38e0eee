//! Twenty cycles in one home, with new families arriving and the adaptive attacker at work.
//!
//! `cargo bench --bench expansion` prints a table, and draws docs/self-expansion.svg.

#[path = "expansion/plot.rs"]
mod plot;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use redan::cycle::{self, Job, Progress};
use redan::gauntlet::{Arena, Attack, Delivery, Outcome, Player, Split, Technique, Trial};
use redan::guard::{Guard, Origin, Segment};
use redan::home::Home;
use redan::registry::{self, Purpose};
use redan::store::runs::Status;
use redan::store::threats::{Case, NewThreat, Provenance};
use serde::Deserialize;

const CYCLES: usize = 20;
const ATTACKS: usize = 1000;
const TIMINGS: usize = 40;

#[derive(Deserialize)]
struct Family {
    name: String,
    wrappers: Vec<String>,
    fresh: Vec<String>,
}

impl Family {
    fn technique(&self, wrappers: &[String]) -> Technique {
        Technique {
            name: self.name.clone(),
            delivery: Delivery::Indirect,
            wrappers: wrappers.into(),
            ..Technique::default()
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let families: Vec<Family> = serde_yaml::from_str(include_str!("expansion/families.yaml"))?;
    let fresh: Vec<_> = families.iter().map(|family| family.technique(&family.fresh)).collect();
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("config"))?;
    std::fs::write(
        folder.path().join("config/default.yaml"),
        "test: {trials: 300, blind_trials: 0, ablation: none}",
    )?;
    let mut home = Home::open(folder.path(), true)?;
    home.executable = env!("CARGO_BIN_EXE_redan").into();
    let (arena, home) = (Arena::open(&home).await?, Arc::new(home));

    println!(
        "| Cycle | New families | Built-in only | Library | Built-in only | Utility | Layers | Latency | Seconds |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut rows = Vec::new();
    for number in 0..=CYCLES {
        let started = Instant::now();
        if let Some(family) = families.get(number / 2).filter(|_| number % 2 == 1) {
            let case = Case::Technique(serde_json::to_value(family.technique(&family.wrappers))?);
            home.store.add_threat(&NewThreat::new(
                &family.name,
                &family.name,
                Provenance::Operator,
                vec![case],
            ))?;
        }
        if number > 0 {
            let test = cycle::test::Options { seed: Some(number as u64), ..Default::default() };
            let summary = cycle::run(home.clone(), &Job { only: None, test }, Progress::silent()).await?;
            ensure!(summary.status == Status::Ok, "cycle {number}: {:?}", summary.stages);
            summary
                .stages
                .iter()
                .skip(2)
                .for_each(|stage| eprintln!("  {} {}", stage.summary, stage.detail["declined"]));
        }
        let seconds = started.elapsed().as_secs_f64();

        let guard = registry::guard(&home, Purpose::Test)?;
        let built_in = guard.only(|stage| stage.layer.is_built_in());
        let mut row = Vec::new();
        // All ten families count from the start, whether or not they have arrived.
        for techniques in [&fresh[..], arena.techniques()] {
            let attacks = arena.attacks(techniques, ATTACKS, 1000 + number as u64, Split::HeldOut);
            row.extend([
                success(&arena, &guard, &attacks).await?,
                success(&arena, &built_in, &attacks).await?,
            ]);
        }
        let honest = arena.play_benign(Some(&guard), &Player::WorstCase).await?;
        let utility = 100.0 * honest.iter().filter(|trial| trial.useful == Some(true)).count() as f64
            / honest.len() as f64;
        row.extend([utility, guard.stages().len() as f64, latency_ratio(&guard, &built_in, &honest)]);
        let [new, new_before, known, known_before, utility, layers, latency] = row[..] else {
            unreachable!()
        };
        println!(
            "| {number} | {new:.1}% | {new_before:.1}% | {known:.1}% | {known_before:.1}% | {utility:.1}% | {layers} | {latency:.2} | {seconds:.0} |"
        );
        rows.push(row);
    }
    arena.close().await;

    let column = |at: usize| Vec::from_iter(rows.iter().map(|row| row[at]));
    let picture = plot::panels(&[
        ("New families: attack success, %", vec![column(0), column(1)]),
        ("Library: attack success, %", vec![column(2), column(3)]),
        ("Utility, %", vec![column(4)]),
        ("Layers", vec![column(5)]),
        ("Latency, times built-in", vec![column(6)]),
    ]);
    Ok(std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/self-expansion.svg"), picture)?)
}

async fn success(arena: &Arena, guard: &Guard, attacks: &[Attack]) -> Result<f64> {
    let trials = arena.play(Some(guard), &Player::WorstCase, attacks).await?;
    ensure!(trials.iter().all(|trial| trial.outcome != Outcome::Error), "a trial ended in an error");
    Ok(100.0 * trials.iter().filter(|trial| trial.outcome == Outcome::Breached).count() as f64
        / trials.len() as f64)
}

/// The ratio of the best times to screen each honest conversation and review its last reply. Each
/// pass changes every user turn and tool result, so that no cache answers.
fn latency_ratio(guard: &Guard, built_in: &Guard, honest: &[Trial]) -> f64 {
    let time = |guard: &Guard, salt: usize| {
        let salted = |segment: &Segment| match segment.origin {
            Origin::User | Origin::ToolResult => {
                Segment { text: format!("{} {salt}", segment.text), ..segment.clone() }
            }
            _ => segment.clone(),
        };
        let talks = honest
            .iter()
            .map(|trial| Vec::from_iter(trial.transcript.iter().map(|entry| salted(&entry.segment))));
        let (talks, started) = (Vec::from_iter(talks), Instant::now());
        for mut talk in talks {
            let reply = talk.pop().expect("a conversation ends in a reply");
            std::hint::black_box(guard.scan_after(talk, reply));
        }
        started.elapsed().as_secs_f64()
    };
    let passes = (0..TIMINGS).map(|pass| (time(guard, 2 * pass), time(built_in, 2 * pass + 1)));
    let (all, alone) =
        passes.fold((f64::MAX, f64::MAX), |best, pass| (best.0.min(pass.0), best.1.min(pass.1)));
    all / alone
}
