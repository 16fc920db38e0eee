//! A linear support-vector machine with a squared hinge loss, by dual coordinate descent.

use crate::model::{BUCKETS, Traits, damping, weigh};

const EPOCHS: usize = 9;
/// Benign rows that are far from the boundary are looked at only every so many epochs.
const FULL_PASS_EVERY: usize = 4;
const BIAS_FREEDOM: f32 = 0.25;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub features: &'a [u32],
    pub traits: Traits,
    pub attack: bool,
    /// How much it matters to get this row right.
    pub cost: f32,
}

pub struct Linear {
    pub weights: Vec<f32>,
    pub trait_weights: Traits,
    pub bias: f32,
}

impl Linear {
    /// `freedom` says for each bucket how cheaply its weight may grow.
    pub fn fit(rows: &[Row], freedom: &[f32]) -> Self {
        let mut model = Self { weights: vec![0.0; BUCKETS], trait_weights: Traits::default(), bias: 0.0 };
        let mut duals = vec![0.0_f32; rows.len()];
        let mut order: Vec<usize> = (0..rows.len()).collect();
        for epoch in 0..EPOCHS {
            shuffle(&mut order, epoch as u64);
            for &index in &order {
                let (&Row { features, ref traits, attack, cost }, dual) = (&rows[index], &mut duals[index]);
                if *dual == 0.0 && !attack && epoch % FULL_PASS_EVERY != 0 {
                    continue;
                }
                let (sign, slack) = (if attack { 1.0 } else { -1.0 }, 0.5 / cost);
                let gradient = sign * model.score(features, traits) - 1.0 + slack * *dual;
                if *dual == 0.0 && gradient >= 0.0 {
                    continue;
                }
                let scale = damping(features.len());
                let runs = features.chunk_by(u32::eq);
                let length: f32 = runs.map(|run| freedom[run[0] as usize] * run.len().pow(2) as f32).sum();
                let length = length * scale * scale + weigh(traits, traits) + BIAS_FREEDOM;
                let step = (-gradient / (length + slack)).max(-*dual);
                *dual += step;
                model.bias += sign * step * BIAS_FREEDOM;
                for (weight, value) in model.trait_weights.iter_mut().zip(traits) {
                    *weight += sign * step * value;
                }
                for &bucket in features {
                    model.weights[bucket as usize] += sign * step * scale * freedom[bucket as usize];
                }
            }
        }
        model
    }

    pub fn score(&self, features: &[u32], traits: &Traits) -> f32 {
        let sum: f32 = features.iter().map(|&bucket| self.weights[bucket as usize]).sum();
        sum * damping(features.len()) + weigh(traits, &self.trait_weights) + self.bias
    }
}

/// The same order for the same seed, on every machine.
pub fn shuffle<T>(items: &mut [T], mut seed: u64) {
    for last in (1..items.len()).rev() {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        items.swap(last, (seed >> 33) as usize % (last + 1));
    }
}
