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

pub fn flush<V: Vector>(weights: &mut [f32]) {
    V::enable(inlined!(|| weights
        .iter_mut()
        .for_each(|weight| *weight = flushed(*weight))));
}
