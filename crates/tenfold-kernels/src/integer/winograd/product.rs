//! The product of one point's inputs and weights.

use super::weights::Pairs;
use super::{COLUMNS, LANES, ROWS};
use crate::integer::dot::{Dot, bits};
use crate::simd::{Arithmetic, Vector, inlined, prefetch};

pub type Sums = [i32; COLUMNS];

/// Writes the sums of some squares, in whole tiles, and fetches the next point's weights meanwhile.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
pub fn multiply<D: Dot>(inputs: &[i16], matrix: &[Pairs], sums: &mut [Sums]) {
    let depth = 2 * matrix.len();
    let inputs = inputs[..sums.len() * depth].chunks_exact(ROWS * depth);
    let mut next = matrix.as_ptr_range().end.cast::<u8>();
    let fetch_step = (2 * size_of::<Pairs>()).div_ceil(inputs.len()).min(64);
    for (inputs, sums) in inputs.zip(sums.as_chunks_mut::<ROWS>().0) {
        // SAFETY: each row has an input for each weight, and a vector is half of a panel's row.
        unsafe {
            let load =
                inlined!(|row: *const f32| [D::Floats::load(row), D::Floats::load(row.add(LANES))]);
            let mut own: [[D::Sums; 2]; ROWS] = [[bits(D::Floats::zero()); 2]; ROWS];
            for (quad, both) in matrix.as_chunks::<2>().0.iter().enumerate() {
                prefetch(next);
                next = next.wrapping_add(fetch_step);
                for (half, pairs) in both.iter().enumerate() {
                    let weights = load(pairs.as_ptr().cast());
                    for row in 0..ROWS {
                        let pair = inputs.as_ptr().add(row * depth + 4 * quad + 2 * half);
                        let pair = pair.cast::<u32>().read_unaligned();
                        for vector in 0..2 {
                            own[row][vector] =
                                D::add_words(own[row][vector], pair, weights[vector]);
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..2 {
                    let target = sums[row].as_mut_ptr().add(vector * LANES);
                    bits::<_, D::Floats>(own[row][vector]).store(target.cast());
                }
            }
        }
    }
}
