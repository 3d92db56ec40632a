//! The tiles of a paired product.

use std::ops::Range;

use super::turns::sum_turns;
use super::{COLUMNS, ROWS, ScaledRows, TURN, VECTORS};
use crate::product::Block;
use crate::simd::{Vector, inlined};

/// Computes each tile that has some of `rows`, and stores those rows.
///
/// # Safety
/// As for [`super::multiply`], and these rows must be scaled.
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
pub unsafe fn multiply<V: Vector>(
    block: &Block,
    scaled: &ScaledRows,
    column_pairs: &[f32; COLUMNS],
    rows: Range<usize>,
) {
    // SAFETY: only these tiles and the panel's rows below the depth are read, and only these rows are stored.
    V::enable(inlined!(|| unsafe {
        // Copies, which the compiler need not read again after each store.
        let (block, scaled, rows) = (*block, *scaled, rows.clone());
        let turns = scaled.depth / TURN;
        let fetch_step = (block.next.1)
            .div_ceil(block.rows.div_ceil(ROWS) * turns)
            .min(64);
        let biases: [V; VECTORS] = [
            block.fused.bias(0, V::LANES),
            block.fused.bias(V::LANES, V::LANES),
        ];

        for tile in rows.start / ROWS..rows.end.div_ceil(ROWS) {
            let first = tile * ROWS;
            block.prefetch_rows::<V, ROWS, VECTORS>(first);
            let mut starts = [[0.0; COLUMNS]; ROWS];
            for row in 0..ROWS {
                let row_pairs = V::splat(scaled.summary(first + row).negated_pairs);
                for column in [0, V::LANES] {
                    (row_pairs - V::read(&column_pairs[column..]))
                        .write(&mut starts[row][column..]);
                }
            }
            let fetch = (
                block.next.0.wrapping_add(tile * turns * fetch_step),
                fetch_step,
            );
            let scaled_sums = sum_turns(starts, [scaled.terms(first), block.panel], turns, fetch);

            let mut sums = [[V::zero(); VECTORS]; ROWS];
            for row in 0..ROWS {
                let unscale = V::splat(scaled.summary(first + row).unscale);
                for vector in 0..VECTORS {
                    let sum = V::read(&scaled_sums[row][vector * V::LANES..]);
                    sums[row][vector] = sum.mul_add(unscale, biases[vector]);
                }
            }
            if rows.start <= first && first + ROWS <= rows.end {
                block.store_tile::<V, ROWS, VECTORS>(first, sums, V::LANES);
                continue;
            }
            for row in 0..ROWS {
                if rows.contains(&(first + row)) {
                    block.store_tile::<V, 1, VECTORS>(first + row, [sums[row]], V::LANES);
                }
            }
        }
    }));
}
