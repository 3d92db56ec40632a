//! Copies the rows of a left operand, each scaled to the size of the weights, in the order in which tiles read them.

use std::ops::{Range, RangeInclusive};

use super::{height, starts_pair};
use crate::product::Block;
use crate::simd::{MAX_LANES, Vector, for_each_vector, inlined, prefetch_soon};

/// Outside this range, a row's sum of squares or its scale could overflow or lose digits.
const SQUARES: RangeInclusive<f32> = 1e-24..=1e24;
/// A row whose terms all lack these, as small integers do, may have an exact plain sum with fixed-point weights.
const LAST_DIGITS: u32 = 0xff;

/// What a tile needs beside a row's terms.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Summary {
    /// Minus the sum of the products within its scaled pairs.
    pub negated_pairs: f32,
    /// What undoes the scale, or 0 for a row that must be summed plainly.
    pub unscale: f32,
}

/// Each tile has a turn's terms of each of its rows, then those of the next turn, and so on.
///
/// They lie in scratch space, and are valid until something else uses that.
#[derive(Clone, Copy)]
pub struct ScaledRows {
    terms: *const f32,
    summaries: *const Summary,
    rows: usize,
    are_all_scaled: bool,
    /// The terms of a row, with all its taps.
    pub(super) depth: usize,
}

impl ScaledRows {
    /// The floats that they take: whole tiles with their summaries, and one row in which taps are joined.
    pub fn len(lanes: usize, [rows, depth]: [usize; 2]) -> usize {
        rows.next_multiple_of(height(lanes)) * (depth + 2) + depth + lanes
    }

    /// Scales each of a block's rows to a root mean square near `size`.
    ///
    /// # Safety
    /// The block's left operand must be valid.
    pub unsafe fn new<V: Vector>(block: &Block, size: f32, floats: &mut [f32]) -> Self {
        let (left, rows, run_len) = (block.left, block.rows, block.depth);
        let depth = left.taps() * run_len;
        assert!(
            Self::len(V::LANES, [rows, depth]) <= floats.len() && depth.is_multiple_of(V::LANES)
        );
        let padded_rows = rows.next_multiple_of(height(V::LANES));
        let terms = floats.as_mut_ptr();
        let joined = terms.wrapping_add(padded_rows * depth);
        let summaries = joined.wrapping_add(depth + V::LANES).cast::<Summary>();
        let mut are_all_scaled = true;
        // SAFETY: the caller vouches for the rows, and all that is written lies within `len`.
        V::enable(inlined!(|| unsafe {
            let row_and_later = inlined!(|row: usize| {
                if left.taps() == 1 {
                    return [left.run(row, 0), left.run((row + 2).min(rows - 1), 0)];
                }
                for tap in 0..left.taps() {
                    let (from, to) = (left.run(row, tap), joined.add(tap * run_len));
                    for_each_vector::<V>(
                        run_len,
                        inlined!(|at, lanes| V::load_first(from.add(at), lanes).store(to.add(at))),
                    );
                }
                [joined.cast_const(); 2]
            });
            for row in 0..padded_rows {
                let place = row % height(V::LANES);
                let copy = terms.add((row - place) * depth + place * V::LANES);
                let summary = match row < rows {
                    true => scale::<V>(row_and_later(row), depth, size, copy),
                    false => None,
                };
                if summary.is_none() {
                    are_all_scaled &= row >= rows;
                    for at in (0..depth).step_by(V::LANES) {
                        V::zero().store(copy.add(at * height(V::LANES)));
                    }
                }
                summaries.add(row).write(summary.unwrap_or_default());
            }
        }));
        ScaledRows {
            terms,
            summaries,
            rows,
            are_all_scaled,
            depth,
        }
    }

    /// Those of the tile that starts with this row.
    #[inline(always)]
    pub(super) fn terms(&self, first: usize) -> *const f32 {
        self.terms.wrapping_add(first * self.depth)
    }

    /// # Safety
    /// The row must be in one of the tiles, which must be valid still.
    #[inline(always)]
    pub(super) unsafe fn summary(&self, row: usize) -> Summary {
        // SAFETY: `new` wrote it there.
        unsafe { self.summaries.add(row).read() }
    }

    /// The rows from `first` on that are all scaled or all not, and which of the two.
    ///
    /// # Safety
    /// As for [`Self::summary`].
    pub(super) unsafe fn stretch(&self, first: usize) -> (Range<usize>, bool) {
        if self.are_all_scaled {
            return (first..self.rows, true);
        }
        // SAFETY: the caller vouches for `first`, and the others are below the count.
        let is_scaled = |row: usize| unsafe { self.summary(row) }.unscale != 0.0;
        let end = (first..self.rows).find(|&row| is_scaled(row) != is_scaled(first));
        (first..end.unwrap_or(self.rows), is_scaled(first))
    }
}

/// Writes a row into its tile, unless it cannot be scaled. Asks for a `later` row meanwhile.
///
/// # Safety
/// `depth` terms must be readable, and `copy` must be a row's start in a tile of that depth.
#[inline(always)]
unsafe fn scale<V: Vector>(
    [terms, later]: [*const f32; 2],
    depth: usize,
    size: f32,
    copy: *mut f32,
) -> Option<Summary> {
    // Several sums at once, since each waits for itself.
    const SUMS: usize = 4;
    // SAFETY: the depth is whole turns, and each of those is one vector.
    unsafe {
        let (mut squares, mut neighbours) = ([V::zero(); SUMS], [V::zero(); SUMS]);
        let mut greatest = V::zero();
        let mut add = inlined!(|sum: usize, at: usize| {
            let own = V::load(terms.add(at));
            let mut next = own.lanes();
            for lane in 0..V::LANES {
                if starts_pair::<V>(lane) {
                    next[lane] = next[lane + 1];
                }
            }
            let square = own * own;
            squares[sum] = squares[sum] + square;
            greatest = greatest.at_least(square);
            neighbours[sum] = own.mul_add(V::read(&next), neighbours[sum]);
        });
        let whole = depth - depth % (SUMS * V::LANES);
        for first in (0..whole).step_by(SUMS * V::LANES) {
            for sum in 0..SUMS {
                add(sum, first + sum * V::LANES);
            }
            for line in (0..SUMS * V::LANES).step_by(MAX_LANES) {
                prefetch_soon(later.wrapping_add(first + line).cast());
            }
        }
        for at in (whole..depth).step_by(V::LANES) {
            add(0, at);
        }
        let merged = inlined!(|[a, b, c, d]: [V; SUMS]| (a + b) + (c + d));
        let squares = merged(squares).across(inlined!(|a, b| a + b)).lanes()[0];
        let greatest = greatest.across(inlined!(|a: V, b| a.at_least(b))).lanes()[0];
        // A row with one term picks out weights, and the plain sum gives those exactly.
        let has_one_term = greatest == squares;
        let is_short = (0..depth).all(|at| terms.add(at).read().to_bits() & LAST_DIGITS == 0);
        if !SQUARES.contains(&squares) || has_one_term || is_short {
            return None;
        }
        let neighbours = merged(neighbours).lanes();
        let starts = (0..V::LANES).filter(|&lane| starts_pair::<V>(lane));
        let pairs: f32 = starts.map(|lane| neighbours[lane]).sum();

        // Half the exponent of the ratio of the squares, rounded.
        let exponent = |value: f32| (value.to_bits() >> 23).cast_signed() - 127;
        let shift = (exponent(size * size * depth as f32) - exponent(squares) + 1) >> 1;
        let power = |exponent: i32| f32::from_bits((exponent + 127).cast_unsigned() << 23);
        let scale = power(shift);
        for at in (0..depth).step_by(V::LANES) {
            (V::load(terms.add(at)) * V::splat(scale)).store(copy.add(at * height(V::LANES)));
        }
        Some(Summary {
            negated_pairs: -pairs * scale * scale,
            unscale: power(-shift),
        })
    }
}
