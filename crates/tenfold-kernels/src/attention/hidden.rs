//! Finds the keys that a mask hides from a whole band of queries, so that their products can be left out.
//!
//! That changes no answer: a key counts as hidden only if its weight is sure to come out as 0, and its value is finite.

use std::ops::Range;

use crate::rows::{fold, largest, sum};
use crate::simd::{Vector, inlined};

/// A score that is this far below its row's largest has a weight of exactly 0.
const NEGLIGIBLE: f32 = 100.0;

/// The largest magnitude among the keys. It is not finite if a key or a value is not.
pub fn largest_key<V: Vector>(keys: &[f32], values: &[f32]) -> f32 {
    V::enable(inlined!(|| {
        let largest = fold(
            keys,
            0.0,
            inlined!(|x: V| x.abs()),
            inlined!(|a: V, b: V| a.max(b)),
        );
        let zero_or_nan = sum(values, inlined!(|x: V| x * V::zero()));
        (largest + zero_or_nan).lanes()[0]
    }))
}

/// What the magnitude of none of a query's scores exceeds, before the mask. It leaves room for any rounding.
#[inline(always)]
pub fn score_bound<V: Vector>(query: &[f32], largest_key: f32, scale: f32) -> f32 {
    let length = V::enable(inlined!(|| sum(query, inlined!(|x: V| x.abs())).lanes()[0]));
    2.0 * length * largest_key * scale.abs()
}

/// The keys from the first panel that any of the rows sees to the last.
pub fn seen_keys<'a, V: Vector>(
    rows: usize,
    [keys, panel]: [usize; 2],
    mask: impl Fn(usize) -> Option<&'a [f32]>,
    score_bound: impl Fn(usize) -> f32,
) -> Range<usize> {
    let (Some(top), Some(bottom)) = (mask(0), mask(rows - 1)) else {
        return 0..keys;
    };
    let is_low = |key: usize| top[key] < -NEGLIGIBLE && bottom[key] < -NEGLIGIBLE;
    if keys < 4 * panel || !(is_low(0) || is_low(keys - 1)) {
        return 0..keys;
    }
    let mut seen = Range {
        start: keys,
        end: 0,
    };
    for (row, mask) in (0..rows).filter_map(|row| Some((row, mask(row)?))) {
        let own = seen_by_row::<V>(mask, panel, score_bound(row));
        seen = seen.start.min(own.start)..seen.end.max(own.end);
    }
    seen
}

fn seen_by_row<V: Vector>(mask: &[f32], panel: usize, score_bound: f32) -> Range<usize> {
    V::enable(inlined!(|| {
        let highest = largest::<V>(mask).lanes()[0];
        // Scores are rounded in proportion to the mask that they are added to.
        let limit = highest - highest.abs() / 2.0 - 2.0 * score_bound - NEGLIGIBLE;
        let is_seen =
            inlined!(|part: &[f32]| !part.iter().fold(true, |all, &entry| all & (entry < limit)));
        let first = mask.chunks(panel).position(is_seen).unwrap_or(0);
        let last = mask.chunks(panel).rposition(is_seen).unwrap_or(mask.len());
        first * panel..mask.len().min((last + 1) * panel)
    }))
}
