//! The one-dimensional transforms of Winograd's F(2,3) and F(4,3).
//!
//! F(4,3) evaluates at 0, ±√½, ±√2 and infinity. These points keep its rounding error close to a direct sum's.

use std::f32::consts::{FRAC_1_SQRT_2 as A, SQRT_2 as B};

use crate::simd::Vector;

/// The most points of any transform. Shorter ones leave the rest of an array alone.
pub const MAX_POINTS: usize = 6;

pub type Line<V> = [V; MAX_POINTS];

#[inline(always)]
pub fn plus<V: Vector>(base: V, factor: f32, term: V) -> V {
    term.mul_add(V::splat(factor), base)
}

/// `POINTS` inputs to as many points.
#[inline(always)]
pub fn input<V: Vector, const POINTS: usize>(d: Line<V>) -> Line<V> {
    if POINTS == 4 {
        return [
            d[2] - d[0],
            d[2] + d[1],
            d[2] - d[1],
            d[3] - d[1],
            d[4],
            d[5],
        ];
    }
    let (even_a, odd_a) = (plus(d[4], -2.0, d[2]), plus(d[3], -2.0, d[1]));
    let (even_b, odd_b) = (plus(d[4], -0.5, d[2]), plus(d[3], -0.5, d[1]));
    let (zero, infinity) = (plus(d[0] + d[4], -2.5, d[2]), plus(d[1] + d[5], -2.5, d[3]));
    [
        zero,
        plus(even_a, A, odd_a),
        plus(even_a, -A, odd_a),
        plus(even_b, B, odd_b),
        plus(even_b, -B, odd_b),
        infinity,
    ]
}

/// Three taps to `POINTS` points.
#[inline(always)]
pub fn filter<V: Vector, const POINTS: usize>(g: Line<V>) -> Line<V> {
    if POINTS == 4 {
        let (even, half) = (g[0] + g[2], V::splat(0.5));
        return [
            V::zero() - g[0],
            (even + g[1]) * half,
            (even - g[1]) * half,
            g[2],
            g[4],
            g[5],
        ];
    }
    let (even_a, even_b) = (plus(g[0], 0.5, g[2]), plus(g[0], 2.0, g[2]));
    let (by_a, by_b) = (V::splat(-1.0 / 1.5), V::splat(1.0 / 6.0));
    let (a, b) = (
        [plus(even_a, A, g[1]), plus(even_a, -A, g[1])],
        [plus(even_b, B, g[1]), plus(even_b, -B, g[1])],
    );
    [
        g[0],
        a[0] * by_a,
        a[1] * by_a,
        b[0] * by_b,
        b[1] * by_b,
        g[2],
    ]
}

/// `POINTS` products to `POINTS - 2` outputs.
#[inline(always)]
pub fn output<V: Vector, const POINTS: usize>(m: Line<V>) -> Line<V> {
    let (sum_a, difference_a) = (m[1] + m[2], m[1] - m[2]);
    if POINTS == 4 {
        return [m[0] + sum_a, difference_a + m[3], m[2], m[3], m[4], m[5]];
    }
    let (sum_b, difference_b) = (m[3] + m[4], m[3] - m[4]);
    let first_order = plus(difference_a * V::splat(A), B, difference_b);
    let third_order = plus(plus(m[5], A / 2.0, difference_a), 2.0 * B, difference_b);
    [
        m[0] + sum_a + sum_b,
        first_order,
        plus(sum_a * V::splat(0.5), 2.0, sum_b),
        third_order,
        m[4],
        m[5],
    ]
}

/// Transforms a square of side `FROM` along both axes, to one of side `to`.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
pub fn square<V: Vector, const FROM: usize>(
    to: usize,
    transform: impl Fn(Line<V>) -> Line<V>,
    load: impl Fn(usize, usize) -> V,
    store: impl Fn(usize, usize, V),
) {
    let mut columns = [[V::zero(); MAX_POINTS]; MAX_POINTS];
    for column in 0..FROM {
        let mut line = [V::zero(); MAX_POINTS];
        for row in 0..FROM {
            line[row] = load(row, column);
        }
        columns[column] = transform(line);
    }
    for row in 0..to {
        let mut line = [V::zero(); MAX_POINTS];
        for column in 0..FROM {
            line[column] = columns[column][row];
        }
        let line = transform(line);
        for column in 0..to {
            store(row, column, line[column]);
        }
    }
}
