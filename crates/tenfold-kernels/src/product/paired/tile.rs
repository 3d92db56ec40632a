//! The tiles of a paired product.

use std::ops::Range;

use super::turns::{fetches_of_a_turn, sum_turns};
use super::{ScaledRows, VECTORS, height};
use crate::product::Block;
use crate::simd::{Vector, inlined};

/// Computes each tile that has some of `rows`, and stores those rows.
///
/// # Safety
/// As for [`Block::multiply`]. The block is of the full width, and these of its rows are scaled.
pub unsafe fn multiply<V: Vector>(
    block: &Block,
    scaled: &ScaledRows,
    column_pairs: &[f32],
    rows: Range<usize>,
) {
    // SAFETY: the caller vouches for all of it.
    unsafe {
        if const { V::LANES == 8 } {
            tiles::<V, { height(8) }>(block, scaled, column_pairs, rows);
        } else {
            tiles::<V, { height(16) }>(block, scaled, column_pairs, rows);
        }
    }
}

/// # Safety
/// As for [`multiply`].
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn tiles<V: Vector, const ROWS: usize>(
    block: &Block,
    scaled: &ScaledRows,
    column_pairs: &[f32],
    rows: Range<usize>,
) {
    // SAFETY: only these tiles and the panel's rows below the depth are read, and only these rows are stored.
    V::enable(inlined!(|| unsafe {
        // Copies, which the compiler need not read again after each store.
        let (whole, scaled, rows) = (*block, *scaled, rows.clone());
        let width = VECTORS * V::LANES;
        let across = V::TILE_VECTORS / VECTORS;
        let turns = scaled.depth / V::LANES;
        let fetches = turns * fetches_of_a_turn::<V>();
        let fetch_step = (whole.next.1)
            .div_ceil(whole.rows.div_ceil(ROWS) * across * fetches)
            .min(64);

        for tile in rows.start / ROWS * across..rows.end.div_ceil(ROWS) * across {
            let (first, column) = (tile / across * ROWS, tile % across * width);
            let block = whole.at_column(column);
            block.prefetch_rows::<V, ROWS, VECTORS>(first);
            let mut sums = [[V::zero(); VECTORS]; ROWS];
            for vector in 0..VECTORS {
                let of_columns = V::read(&column_pairs[column + vector * V::LANES..][..V::LANES]);
                for row in 0..ROWS {
                    sums[row][vector] =
                        V::splat(scaled.summary(first + row).negated_pairs) - of_columns;
                }
            }
            let fetch = (
                whole.next.0.wrapping_add(tile * fetches * fetch_step),
                fetch_step,
            );
            let operands = [scaled.terms(first), whole.panel.add(column)];
            sum_turns(&mut sums, operands, turns, fetch);
            for vector in 0..VECTORS {
                let bias = block.fused.bias(vector * V::LANES, V::LANES);
                for row in 0..ROWS {
                    let unscale = V::splat(scaled.summary(first + row).unscale);
                    sums[row][vector] = sums[row][vector].mul_add(unscale, bias);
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
