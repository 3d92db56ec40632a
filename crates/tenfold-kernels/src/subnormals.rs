//! Weights too small for a normal float are packed as 0. Many processors take a hundred times as long to multiply by one.

use crate::simd::{Vector, inlined};

#[inline(always)]
pub fn flushed(weight: f32) -> f32 {
    if weight.to_bits() & f32::INFINITY.to_bits() == 0 {
        0.0
    } else {
        weight
    }
}

#[inline(always)]
pub fn flushed_vector<V: Vector>(weights: V) -> V {
    V::select(
        weights.abs().less(V::splat(f32::MIN_POSITIVE)),
        V::zero(),
        weights,
    )
}

/// Also says whether all the weights are finite.
pub fn flush<V: Vector>(weights: &mut [f32]) -> bool {
    V::enable(inlined!(|| {
        let mut are_finite = true;
        for weight in &mut *weights {
            are_finite &= weight.is_finite();
            *weight = flushed(*weight);
        }
        are_finite
    }))
}
