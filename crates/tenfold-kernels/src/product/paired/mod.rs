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

use super::{Block, PackedMatrix};
use crate::Axis;
use crate::simd::Vector;

/// A tile's width. With AVX-512 that is half a panel, since the second-level cache could not deliver a whole one.
const VECTORS: usize = 2;
/// Enough to pay for finishing them, and few enough to be still in the first-level cache then.
const VECTORS_TO_FINISH: usize = 96;

/// Whether `V` is a vector of AVX2 or AVX-512. A turn of the innermost loop has one vector of each row's terms.
pub(super) const fn suits<V: Vector>() -> bool {
    cfg!(target_arch = "x86_64") && V::LANES >= 8
}

/// A tile's height. Its sums take half of the registers, and a pair's operands the rest.
pub(super) const fn height(lanes: usize) -> usize {
    lanes / 2
}

/// Whether this term of a turn is paired with the next. More pairs would keep the adders busier than the multipliers.
#[inline(always)]
const fn starts_pair<V: Vector>(term: usize) -> bool {
    let period = if V::LANES == 8 { 4 } else { 3 };
    term.is_multiple_of(period) && term + 1 < V::LANES
}

const LEAST_TILES: usize = 6;
const LEAST_DEPTH: usize = 64;
const LEAST_VECTORS: usize = 8;
/// The least share of taps that lie inside the input. A plain tile skips the others.
const LEAST_INSIDE: f64 = 0.8;

/// Whether pairs save more than it costs to copy the rows, given the depth of one part.
pub(super) fn pays(lanes: usize, axes: &[Axis], [rows, depth, columns]: [usize; 3]) -> bool {
    let inside = |axis: &Axis| {
        let taps = (0..axis.kernel).map(|tap| axis.outputs_inside(tap).len());
        taps.sum::<usize>() as f64 / (axis.kernel * axis.output) as f64
    };
    rows >= LEAST_TILES * height(lanes)
        && depth >= LEAST_DEPTH
        && depth.is_multiple_of(lanes)
        && columns >= LEAST_VECTORS * lanes
        && axes.iter().map(inside).product::<f64>() >= LEAST_INSIDE
}

/// Where a block lies in its matrix.
pub(super) struct Place {
    /// Which of the parts into which the depth is cut.
    pub part: usize,
    pub group: usize,
    pub panel: usize,
    pub rows: Range<usize>,
}

/// One task's share of a paired product.
pub(super) struct Pairing<'a> {
    matrix: &'a PackedMatrix,
    survey: &'a Survey,
    scratch: &'a mut [f32],
    /// The rows that lie in `scratch`, with their part and their group.
    scaled: Option<([usize; 2], ScaledRows)>,
}

impl<'a> Pairing<'a> {
    pub fn new(matrix: &'a PackedMatrix, survey: &'a Survey, scratch: &'a mut [f32]) -> Self {
        Pairing {
            matrix,
            survey,
            scratch,
            scaled: None,
        }
    }

    /// Does what [`Block::multiply`] does, with pairs wherever the weights and the rows allow them.
    ///
    /// # Safety
    /// As for [`Block::multiply`]. The block lies at `place`, and all blocks have the same rows of the left operand.
    pub unsafe fn multiply<V: Vector>(
        &mut self,
        block: &Block,
        place: &Place,
        mut finished: impl FnMut(Range<usize>),
    ) {
        // SAFETY: the caller vouches for the block, and each stretch of rows is within it.
        unsafe {
            let Some(column_pairs) = self.survey.column_pairs::<V>(self.matrix, place) else {
                return block.multiply::<V>(finished);
            };
            let scaled = self.scaled::<V>(block, place);
            let most_rows = VECTORS_TO_FINISH * V::LANES / block.columns;
            let mut first = 0;
            while first < block.rows {
                let (mut rows, is_scaled) = scaled.stretch(first);
                if is_scaled {
                    rows.end = rows.end.min(first - first % height(V::LANES) + most_rows);
                    tile::multiply::<V>(block, &scaled, column_pairs, rows.clone());
                } else {
                    block.of_rows(rows.clone()).multiply::<V>(|_| {});
                }
                first = rows.end;
                finished(rows);
            }
        }
    }

    /// # Safety
    /// As for [`Pairing::multiply`].
    unsafe fn scaled<V: Vector>(&mut self, block: &Block, place: &Place) -> ScaledRows {
        let wanted = [place.part, place.group];
        let scaled = match self.scaled {
            Some((own, scaled)) if own == wanted => scaled,
            // SAFETY: the caller vouches for the block.
            _ => unsafe { ScaledRows::new::<V>(block, self.survey.size, self.scratch) },
        };
        self.scaled = Some((wanted, scaled));
        scaled
    }
}
