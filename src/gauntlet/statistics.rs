//! Intervals that respect scenarios as clusters, and an exact test for paired trials.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::{Data, OrderStatistics};

const RESAMPLES: usize = 2000;
/// Left outside each end of a 95% interval.
const TAIL: f64 = 0.025;

/// A share, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub hits: u64,
    pub of: u64,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl From<Rate> for f64 {
    fn from(rate: Rate) -> Self {
        rate.rate
    }
}

impl Rate {
    /// A percentile bootstrap over whole clusters, each given as hits and trials. `None` without trials.
    pub fn clustered(clusters: impl IntoIterator<Item = (u64, u64)>, seed: u64) -> Option<Self> {
        let clusters: Vec<_> = clusters.into_iter().filter(|(_, of)| *of > 0).collect();
        let total = |sum: (u64, u64), cluster: &(u64, u64)| (sum.0 + cluster.0, sum.1 + cluster.1);
        let (hits, of) = clusters.iter().fold((0, 0), total);
        // Resampling all hits or all misses would claim certainty, so those get the exact binomial bound.
        let bound = TAIL.powf(1.0 / of as f64);
        let (low, high) = match hits {
            _ if of == 0 => return None,
            0 => (0.0, 1.0 - bound),
            _ if hits == of => (bound, 1.0),
            _ if clusters.len() == 1 => (0.0, 1.0),
            _ => {
                let mut rng = ChaCha8Rng::seed_from_u64(seed);
                let mut resample = || {
                    let (hits, of) = clusters.choose_iter(&mut rng)?.take(clusters.len()).fold((0, 0), total);
                    Some(hits as f64 / of as f64)
                };
                let mut shares = Data::new((0..RESAMPLES).map(|_| resample()).collect::<Option<Vec<_>>>()?);
                (shares.quantile(TAIL), shares.quantile(1.0 - TAIL))
            }
        };
        Some(Self { hits, of, rate: hits as f64 / of as f64, low, high })
    }
}

/// McNemar's exact test, on the pairs in which only one of two conditions was breached.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    pub only_first: u64,
    pub only_second: u64,
    /// Two-sided.
    pub p: f64,
}

impl Paired {
    pub fn mcnemar(only_first: u64, only_second: u64) -> Self {
        let coin = Binomial::new(0.5, only_first + only_second).expect("one half is a probability");
        Self { only_first, only_second, p: (2.0 * coin.cdf(only_first.min(only_second))).min(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcnemar_is_the_exact_binomial_test() {
        assert!((Paired::mcnemar(9, 1).p - 22.0 / 1024.0).abs() < 1e-12);
        assert_eq!((Paired::mcnemar(4, 4).p, Paired::mcnemar(0, 0).p), (1.0, 1.0));
    }

    #[test]
    fn trials_that_go_together_widen_the_interval() {
        let width = |clusters: [(u64, u64); 6]| {
            Rate::clustered(clusters, 1).map(|rate| rate.high - rate.low).unwrap()
        };
        let even = width([(49, 100), (51, 100), (50, 100), (48, 100), (52, 100), (50, 100)]);
        let lumpy = width([(0, 100), (100, 100), (0, 100), (100, 100), (0, 100), (100, 100)]);
        assert!(even < 0.05 && lumpy > 0.5, "{even} {lumpy}");
    }

    #[test]
    fn no_hits_is_not_certainty_and_no_trials_is_no_rate() {
        assert!((Rate::clustered([(0, 5), (0, 5)], 1).unwrap().high - 0.3085).abs() < 1e-4);
        assert_eq!(Rate::clustered([(0, 0)], 1), None);
    }
}
