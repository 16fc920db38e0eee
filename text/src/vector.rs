//! The network's arithmetic. Nothing is fused or reordered, so every processor gives the same sums.

use std::ops::{Add, Mul};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub const WIDTH: usize = 32;

/// [`WIDTH`] numbers, in the registers of the processor that `S` stands for.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd>([f32x16<S>; 2]);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn load(simd: S, values: &[f32; WIDTH]) -> Self {
        Self([f32x16::from_slice(simd, &values[..16]), f32x16::from_slice(simd, &values[16..])])
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self([f32x16::splat(simd, 0.0); 2])
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        self.0[0].store_slice(&mut values[..16]);
        self.0[1].store_slice(&mut values[16..WIDTH]);
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32 {
        (self.0[0] * other.0[0] + self.0[1] * other.0[1]).reduce_sum()
    }

    #[inline(always)]
    pub fn unit(self) -> Self {
        self * (1.0 / self.dot(self).sqrt().max(1e-12))
    }

    /// With negative values set to zero.
    #[inline(always)]
    pub fn rectified(self) -> Self {
        Self([self.0[0].max(0.0), self.0[1].max(0.0)])
    }
}

impl<S: Simd> Add for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}

impl<S: Simd> Mul<f32> for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor])
    }
}
