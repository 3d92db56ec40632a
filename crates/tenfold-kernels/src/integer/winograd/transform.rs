//! The transforms of Winograd's method in whole numbers. Their fractions are gathered into one divisor at the end.

use std::num::Wrapping;
use std::ops::{Add, Mul};

/// A way to compute a square of outputs from a square of `POINTS` inputs a side.
pub trait Square<const POINTS: usize, const SIDE: usize> {
    const INPUTS: [[i16; POINTS]; POINTS];
    const WEIGHTS: [[i16; 3]; POINTS];
    const OUTPUTS: [[i16; POINTS]; SIDE];
    /// The outputs come multiplied by an odd number and by `2^SHIFT`.
    const SHIFT: u32;
    /// What undoes that odd number among numbers that wrap at 32 bits.
    const ODD_INVERSE: i32;
}

/// Points 0, 1, -1 and infinity.
pub struct Two;

impl Square<4, 2> for Two {
    const INPUTS: [[i16; 4]; 4] = [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]];
    const WEIGHTS: [[i16; 3]; 4] = [[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]];
    const OUTPUTS: [[i16; 4]; 2] = [[1, 1, 1, 0], [0, 1, -1, -1]];
    const SHIFT: u32 = 2;
    const ODD_INVERSE: i32 = 1;
}

/// Points 0, 1, -1, 2, -2 and infinity. An input grows 100 times at most and a weight 49 times, so both fit 16 bits.
pub struct Four;

impl Square<6, 4> for Four {
    const INPUTS: [[i16; 6]; 6] = [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ];
    const WEIGHTS: [[i16; 3]; 6] = [
        [6, 0, 0],
        [-2, -2, -2],
        [-2, 2, -2],
        [1, 2, 4],
        [1, -2, 4],
        [0, 0, 6],
    ];
    const OUTPUTS: [[i16; 6]; 4] = [
        [1, 2, 2, 1, 1, 0],
        [0, 2, -2, 2, -2, 0],
        [0, 2, 2, 4, 4, 0],
        [0, 2, -2, 8, -8, 4],
    ];
    const SHIFT: u32 = 6;
    const ODD_INVERSE: i32 = 0x38e3_8e39;
}

/// Multiplies each column of a square of vectors by a matrix, and then each row.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
pub fn transform<T, const FROM: usize, const TO: usize, const LANES: usize>(
    matrix: &[[i16; FROM]; TO],
    load: impl Fn([usize; 2]) -> [T; LANES],
    mut store: impl FnMut([usize; 2], [T; LANES]),
) where
    T: Copy + From<i16>,
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    let zeros = [T::from(0); LANES];
    let mut halfway = [[zeros; FROM]; TO];
    for column in 0..FROM {
        let mut line = [zeros; FROM];
        for row in 0..FROM {
            line[row] = load([row, column]);
        }
        for row in 0..TO {
            halfway[row][column] = combine(&matrix[row], &line);
        }
    }
    for row in 0..TO {
        for column in 0..TO {
            store([row, column], combine(&matrix[column], &halfway[row]));
        }
    }
}

#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
fn combine<T, const TERMS: usize, const LANES: usize>(
    factors: &[i16; TERMS],
    terms: &[[T; LANES]; TERMS],
) -> [T; LANES]
where
    T: Copy + From<i16>,
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    let mut sums = [T::from(0); LANES];
    for lane in 0..LANES {
        for term in 0..TERMS {
            let product = Wrapping(terms[term][lane]) * Wrapping(T::from(factors[term]));
            sums[lane] = (Wrapping(sums[lane]) + product).0;
        }
    }
    sums
}
