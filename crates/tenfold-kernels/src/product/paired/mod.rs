//! Products that do some of their work on the adders, for processors whose adders are idle beside their multipliers.
//!
//! By Winograd's identity, `a·x + b·y = (a + y)(b + x) − a·b − x·y`. The last two terms belong to one row and to one
//! column, and are summed once for each. So a pair of terms costs two additions and one multiplication.
//!
//! That rounds as little as a plain sum only if all four numbers are of one order. So each row is scaled to the size of
//! the weights, by a power of two. A row that cannot be, and a block of weights that is uneven, are summed plainly.

mod left;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod tile;
mod turns;
mod weights;

use std::ops::Range;

pub(super) use left::ScaledRows;
pub(super) use weights::Survey;

use super::Block;
use crate::Axis;
use crate::simd::Vector;

/// The first two terms of each group of this many are paired. More pairs would keep the adders busier than the multipliers.
const GROUP: usize = 4;
/// The terms of one turn of the innermost loop, which are one vector of a row.
pub(super) const TURN: usize = 2 * GROUP;
/// A tile's height. Its sums take half of the registers, and a pair's operands the rest.
pub(super) const ROWS: usize = 4;
/// Enough to pay for finishing them, and few enough to be still in the first-level cache then.
const ROWS_TO_FINISH: usize = 12 * ROWS;
/// A tile's width.
const VECTORS: usize = 2;
const COLUMNS: usize = 16;

/// Whether tiles of `V` have the shape that this module is written for.
pub(super) const fn suits<V: Vector>() -> bool {
    V::TILE_VECTORS == VECTORS && V::LANES * VECTORS == COLUMNS
}

const LEAST_ROWS: usize = 24;
const LEAST_DEPTH: usize = 64;
const LEAST_COLUMNS: usize = 64;
/// The least share of taps that lie inside the input. A plain tile skips the others.
const LEAST_INSIDE: f64 = 0.8;

/// Whether pairs save more than it costs to copy the rows, given the depth of one part.
pub(super) fn pays(axes: &[Axis], [rows, depth, columns]: [usize; 3]) -> bool {
    let inside = |axis: &Axis| {
        let taps = (0..axis.kernel).map(|tap| axis.outputs_inside(tap).len());
        taps.sum::<usize>() as f64 / (axis.kernel * axis.output) as f64
    };
    rows >= LEAST_ROWS
        && depth >= LEAST_DEPTH
        && depth.is_multiple_of(TURN)
        && columns >= LEAST_COLUMNS
        && axes.iter().map(inside).product::<f64>() >= LEAST_INSIDE
}

/// Does what [`Block::multiply`] does, given the block's rows and the sum of each column's pairs.
///
/// # Safety
/// As for [`Block::multiply`]. The block is [`COLUMNS`] wide, and `scaled` was made from its left operand.
pub(super) unsafe fn multiply<V: Vector>(
    block: &Block,
    scaled: &ScaledRows,
    column_pairs: &[f32; COLUMNS],
    mut finished: impl FnMut(Range<usize>),
) {
    let mut first = 0;
    while first < block.rows {
        // SAFETY: the caller vouches for the block, and these rows are within it.
        unsafe {
            let (mut rows, is_scaled) = scaled.stretch(first);
            if is_scaled {
                rows.end = rows.end.min(first - first % ROWS + ROWS_TO_FINISH);
                tile::multiply::<V>(block, scaled, column_pairs, rows.clone());
            } else {
                block.of_rows(rows.clone()).multiply::<V>(|_| {});
            }
            first = rows.end;
            finished(rows);
        }
    }
}
