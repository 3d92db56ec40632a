//! The transforms of Winograd's F(4,3), F(4,4) and F(4,5), which have 6, 7 and 8 points.
//!
//! The first six points are ±½, ±1 and ±2. The seventh is infinity, and the eighth is 0.

use crate::simd::Vector;
use crate::winograd::transform::plus;

/// The outputs of a tile.
pub const OUTPUTS: usize = 4;
/// The most points of any transform. Shorter ones leave the rest of an array alone.
pub const MAX_POINTS: usize = 8;
const INFINITY: usize = 6;
const ZERO: usize = 7;

pub type Line<V> = [V; MAX_POINTS];

/// The points `±root`, and the polynomial `x⁴ - sum x² + product` that is 0 at the other four.
struct Pair {
    root: f32,
    sum: f32,
    product: f32,
}

const PAIRS: [Pair; 3] = [
    Pair {
        root: 0.5,
        sum: 5.0,
        product: 4.0,
    },
    Pair {
        root: 1.0,
        sum: 4.25,
        product: 1.0,
    },
    Pair {
        root: 2.0,
        sum: 1.25,
        product: 0.25,
    },
];

/// `x⁶ - 5.25 x⁴ + 5.25 x² - 1`, which is 0 at all six, with the inputs from `first` on for the powers.
#[inline(always)]
fn of_all_pairs<V: Vector>(d: &Line<V>, first: usize) -> V {
    plus(d[first + 6] - d[first], 5.25, d[first + 2] - d[first + 4])
}

/// `POINTS` inputs to as many points.
#[inline(always)]
pub fn input<V: Vector, const POINTS: usize>(d: Line<V>) -> Line<V> {
    // With a point at 0, each other polynomial has one more factor `x`.
    let first = usize::from(POINTS > ZERO);
    let mut points = d;
    for (index, pair) in PAIRS.iter().enumerate() {
        let low = plus(
            plus(d[first + 4], -pair.sum, d[first + 2]),
            pair.product,
            d[first],
        );
        let high = plus(
            plus(d[first + 5], -pair.sum, d[first + 3]),
            pair.product,
            d[first + 1],
        );
        points[2 * index] = plus(high, pair.root, low);
        points[2 * index + 1] = plus(high, -pair.root, low);
    }
    if POINTS > INFINITY {
        points[INFINITY] = of_all_pairs(&d, first);
    }
    if POINTS > ZERO {
        points[ZERO] = of_all_pairs(&d, 0);
    }
    points
}

/// `POINTS - 3` taps, with zeros after them, to `POINTS` points.
#[inline(always)]
pub fn filter<V: Vector, const POINTS: usize>(g: Line<V>) -> Line<V> {
    let mut points = g;
    for (index, pair) in PAIRS.iter().enumerate() {
        let square = pair.root * pair.root;
        let even = plus(g[0], square, plus(g[2], square, g[4]));
        let odd = plus(g[1], square, g[3]);
        for (offset, x) in [(0, pair.root), (1, -pair.root)] {
            let for_zero = if POINTS > ZERO { x } else { 1.0 };
            let divisor = 2.0 * x * for_zero * (square * square - pair.sum * square + pair.product);
            points[2 * index + offset] = plus(even, x, odd) * V::splat(1.0 / divisor);
        }
    }
    points[INFINITY] = g[POINTS - OUTPUTS];
    points[ZERO] = V::zero() - g[0];
    points
}

/// `POINTS` products to the outputs.
#[inline(always)]
pub fn output<V: Vector, const POINTS: usize>(m: Line<V>) -> [V; OUTPUTS] {
    let sums = [m[0] + m[1], m[2] + m[3], m[4] + m[5]];
    let differences = [m[0] - m[1], m[2] - m[3], m[4] - m[5]];
    let mut outputs = [
        sums[0] + sums[1] + sums[2],
        weighted(differences, 2.0),
        weighted(sums, 4.0),
        weighted(differences, 8.0),
    ];
    if POINTS > INFINITY {
        outputs[OUTPUTS - 1] = outputs[OUTPUTS - 1] + m[INFINITY];
    }
    if POINTS > ZERO {
        outputs[0] = outputs[0] + m[ZERO];
    }
    outputs
}

/// Each pair's term times one power of its root, given that power of 2.
#[inline(always)]
fn weighted<V: Vector>([of_half, of_one, of_two]: [V; 3], power: f32) -> V {
    plus(plus(of_one, 1.0 / power, of_half), power, of_two)
}
