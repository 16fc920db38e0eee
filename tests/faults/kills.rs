use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Scratch;
use crate::{assert_sound, database, scratch};

fn timed(scratch: &Scratch, args: &[&str]) -> Duration {
    let started = Instant::now();
    scratch.run(args).exits(0);
    started.elapsed()
}

/// Kills a command `delay` after it has printed `cue`, and says whether it had already succeeded.
fn kill(scratch: &Scratch, args: &[&str], cue: Option<&str>, delay: Duration) -> bool {
    let mut child = scratch.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    if let Some(cue) = cue {
        assert!(lines.any(|line| line.unwrap().starts_with(cue)), "{cue} never began");
    }
    std::thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap().success()
}

#[test]
#[ignore = "takes a minute or two"]
fn a_cycle_killed_at_40_moments_leaves_a_sound_home_that_finishes_the_job() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let whole = scratch("process").json(&["cycle"]);
    // Each home is killed once in each stage, so that every run also starts from the wreck of another.
    for _ in 0..8 {
        let scratch = scratch("process");
        for stage in whole["stages"].as_array().unwrap() {
            let delay =
                Duration::from_secs_f64(rng.random_range(0.0..1.1) * stage["seconds"].as_f64().unwrap());
            kill(&scratch, &["cycle"], stage["stage"].as_str(), delay);
            assert_sound(&scratch);
        }
        scratch.run(&["optimize"]).exits(0);
        let layers = scratch.home().store.layers().unwrap();
        assert_eq!(layers.iter().filter(|layer| layer.pedigree.threats == ["family"]).count(), 1);
    }
}

#[test]
fn a_promotion_killed_at_30_moments_happens_wholly_or_not_at_all() {
    let (scratch, mut rng) = (scratch("process"), ChaCha8Rng::seed_from_u64(2));
    scratch.run(&["layers", "new", "mine"]).exits(0);
    scratch.run(&["layers", "add", "mine"]).exits(0);
    let (home, promote) = (scratch.home(), ["layers", "promote", "mine"]);
    let duration = timed(&scratch, &promote);
    for _ in 0..30 {
        redan::cycle::optimize::retire(&home, "mine").unwrap();
        let had_succeeded = kill(&scratch, &promote, None, duration.mul_f64(rng.random_range(0.3..1.3)));
        assert_sound(&scratch);
        let state = home.store.layer("mine").unwrap().unwrap().standing.state.to_string();
        assert!(state == "active" || (state == "retired" && !had_succeeded), "{state}");
    }
}

#[test]
fn a_migration_killed_at_30_moments_is_finished_by_the_next_command() {
    let (finished, mut rng) = (Scratch::new(), ChaCha8Rng::seed_from_u64(3));
    let duration = timed(&finished, &["layers", "list"]);
    let schema = |scratch: &Scratch| -> String {
        database(scratch.path())
            .query_row("SELECT group_concat(sql) FROM sqlite_schema", [], |row| row.get(0))
            .unwrap()
    };
    for _ in 0..30 {
        let scratch = Scratch::new();
        kill(&scratch, &["layers", "list"], None, duration.mul_f64(rng.random_range(0.1..1.0)));
        scratch.run(&["layers", "list"]).exits(0);
        assert_eq!(schema(&scratch), schema(&finished));
    }
}
