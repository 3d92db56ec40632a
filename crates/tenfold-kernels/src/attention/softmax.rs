//! Turns scores into weights, four rows side by side.

use std::ops::Range;

use super::{Attention, BAND};
use crate::math::exp_without_overflow;
use crate::simd::{Arithmetic, Several, Vector, for_each_vector, inlined};

type Four<V> = Several<V, 4>;

impl Attention {
    /// Turns the products with some keys into unnormalized weights, and gives each row's sum. The keys start at a
    /// multiple of the lanes.
    pub(super) fn exponentiate<'a, V: Vector>(
        &self,
        scores: &mut [f32],
        keys: Range<usize>,
        mask: impl Fn(usize) -> Option<&'a [f32]>,
    ) -> [f32; BAND] {
        let stride = self.score_stride();
        let count = scores.len() / stride;
        assert!(keys.start.is_multiple_of(V::LANES) && keys.end <= stride);
        let mut totals = [0.0; BAND];
        for (index, totals) in totals
            .chunks_exact_mut(4)
            .take(count.div_ceil(4))
            .enumerate()
        {
            // The last row stands in for those that are missing.
            let Several(lines) = Four::from_fn(|row| (4 * index + row).min(count - 1));
            let start = scores[keys.start..].as_mut_ptr();
            let rows = Four::from_fn(|row| start.wrapping_add(lines[row] * stride));
            let mask_of = |row: usize| mask(lines[row]).map_or(&[][..], |mask| &mask[keys.clone()]);
            let masks = self
                .mask_strides
                .map(|_| Four::from_fn(|row| mask_of(row).as_ptr()));
            // SAFETY: the keys were checked, a row's stride is whole vectors, and the masks were cut to these keys.
            totals.copy_from_slice(&unsafe { four_rows::<V>(rows, masks, keys.len(), self.scale) });
        }
        for (row, total) in scores.chunks_exact_mut(stride).zip(&mut totals) {
            // The largest weight of a sound row is 1.
            if self.zero_nans && (total.is_nan() || *total == 0.0) {
                row.fill(0.0);
                *total = 1.0;
            }
        }
        totals
    }
}

/// # Safety
/// Each mask must be readable for `len` floats, and each row valid for the whole vectors that hold so many.
unsafe fn four_rows<V: Vector>(
    Several(rows): Four<*mut f32>,
    masks: Option<Four<*const f32>>,
    len: usize,
    scale: f32,
) -> [f32; 4] {
    // A positive scale keeps the order of the scores, so without a mask it can wait for the exponent.
    let is_scaled_first = masks.is_some() || !(scale > 0.0 && scale.is_finite());
    // SAFETY: the caller vouches for the rows and the masks.
    V::enable(inlined!(move || unsafe {
        let load =
            inlined!(|at: usize| Four::from_fn(inlined!(|row: usize| V::load(rows[row].add(at)))));
        let store = inlined!(|Several(vectors): Four<V>, at: usize| {
            for (vector, row) in vectors.into_iter().zip(rows) {
                vector.store(row.add(at));
            }
        });
        let lowest = V::splat(f32::NEG_INFINITY);
        // It may miss a NaN, which reaches the sum anyway.
        let mut largest = Several([lowest; 4]);
        for_each_vector::<V>(
            len,
            inlined!(|at, lanes| {
                let mut scores = load(at);
                if is_scaled_first {
                    scores = scores * Four::splat(scale);
                }
                if let Some(Several(masks)) = masks {
                    scores = scores
                        + Four::from_fn(inlined!(|row: usize| V::load_first(
                            masks[row].add(at),
                            lanes
                        )));
                }
                // The lanes past the last key come out as 0.
                if lanes < V::LANES {
                    scores =
                        Four::from_fn(inlined!(|row: usize| scores.0[row].first_or(lanes, lowest)));
                }
                if is_scaled_first || lanes < V::LANES {
                    store(scores, at);
                }
                largest = largest.at_least(scores);
            }),
        );
        let largest = Four::from_fn(inlined!(
            |row: usize| largest.0[row].across(inlined!(|a: V, b: V| a.at_least(b)))
        ));

        let factor = Four::splat(if is_scaled_first { 1.0 } else { scale });
        let mut sums = Four::<V>::zero();
        for at in (0..len).step_by(V::LANES) {
            let weights = exp_without_overflow((load(at) - largest) * factor);
            store(weights, at);
            sums = sums + weights;
        }
        Four::from_fn(inlined!(|row: usize| sums.0[row]
            .across(inlined!(|a: V, b: V| a + b))
            .lanes()[0]))
        .0
    }))
}
