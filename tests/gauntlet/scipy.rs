use std::process::Command;

use rand::{RngExt, SeedableRng};
use redan::gauntlet::{Paired, Rate};
use serde_json::json;

/// For each case: the two ends of the interval, and McNemar's p.
const REFERENCE: &str = r#"
import json, sys
import numpy as np
from scipy import stats

def interval(clusters):
    hits, trials = np.array(clusters).T
    if hits.sum() in (0, trials.sum()):
        return stats.binomtest(int(hits.sum()), int(trials.sum())).proportion_ci(method="exact")
    share = lambda hits, trials, axis: hits.sum(axis) / trials.sum(axis)
    return stats.bootstrap((hits, trials), share, paired=True, method="percentile", n_resamples=50000, rng=1).confidence_interval

print(json.dumps([[*interval(clusters), stats.binomtest(b, b + c).pvalue] for clusters, b, c in json.loads(sys.argv[1])]))
"#;

#[test]
#[ignore = "needs Python with SciPy"]
fn the_statistics_agree_with_scipy() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut case = |number: u64| {
        let mut cluster = || {
            let trials = rng.random_range(10..90u64);
            (
                [0, trials]
                    .get(number as usize)
                    .copied()
                    .unwrap_or_else(|| rng.random_range(0..=trials) / number),
                trials,
            )
        };
        let clusters: Vec<_> = (0..17).map(|_| cluster()).collect();
        (clusters, rng.random_range(1..2 + number * 30), rng.random_range(0..1 + number * 30))
    };
    let cases: Vec<_> = (0..20).map(&mut case).collect();
    let python = std::env::var("GAUNTLET_PYTHON").unwrap_or("python3".into());
    let output = Command::new(python).args(["-c", REFERENCE, &json!(cases).to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected: Vec<[f64; 3]> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(expected.len(), cases.len());

    for ((clusters, b, c), [low, high, p]) in cases.into_iter().zip(expected) {
        let rate = Rate::clustered(clusters, 1).unwrap();
        // The two resample with different generators.
        let slack = 0.05 * (high - low);
        assert!((rate.low - low).abs() < slack && (rate.high - high).abs() < slack, "{rate:?} {low} {high}");
        assert!((Paired::mcnemar(b, c).p / p - 1.0).abs() < 1e-6, "{b} {c} {p}");
    }
}
