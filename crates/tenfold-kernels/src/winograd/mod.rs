//! Convolution by Winograd's method, over squares or along lines.
//!
//! A task transforms a batch of tiles, multiplies them and transforms them back while they stay in the second-level
//! cache. The transforms mix all of a tile's inputs, so a tile with [an outlier](outliers) is summed directly.

mod direct;
mod inputs;
mod line;
mod outliers;
mod square;
mod transform;
mod weights;

pub use direct::FilterSource;
pub use line::LineWinograd;
pub use square::Winograd;
pub use weights::WinogradWeights;

use crate::cpu::Shared;
use crate::simd::MAX_LANES;

/// With fewer tiles than this, a product waits for its weights to come from memory.
const STREAMING_ROWS: usize = 14;
/// With fewer channels, the transforms cost more than they save.
const MIN_DEPTH: usize = 16;
/// The method has larger weights than a direct sum, so it must promise less than this share of that one's time.
const WORTHWHILE_SHARE: f64 = 0.8;

/// The outputs that are computed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WinogradTile {
    /// A square of this side: 2.25 times fewer products, from 1.8 times the weights.
    Two,
    /// A square of this side: 4 times fewer products, from 4 times the weights.
    Four,
    /// Four along a line, from 3, 4 or 5 taps at a time: 2 to 2.5 times fewer products, from up to twice the weights.
    Line(usize),
}

impl WinogradTile {
    /// The outputs along one axis.
    fn side(self) -> usize {
        if self == WinogradTile::Two { 2 } else { 4 }
    }

    /// The taps that one transform takes.
    fn taps(self) -> usize {
        match self {
            WinogradTile::Two | WinogradTile::Four => 9,
            WinogradTile::Line(taps) => taps,
        }
    }

    /// One for each point.
    fn matrices(self) -> usize {
        match self {
            WinogradTile::Two | WinogradTile::Four => (self.side() + 2).pow(2),
            WinogradTile::Line(taps) => self.side() + taps - 1,
        }
    }
}

/// How many tiles a task aims at, if each has this many floats for a point.
fn tiles_of_a_batch(weights: &WinogradWeights, row_len: usize) -> usize {
    const BATCH_FLOATS: usize = 128 << 10;
    (BATCH_FLOATS / (weights.tile.matrices() * (row_len + weights.panels.width))).clamp(24, 48)
}

/// Where the points of a batch of tiles lie: a matrix for each point, with a row for each tile.
#[derive(Clone, Copy)]
struct Points {
    start: *mut f32,
    row_len: usize,
    matrix_len: usize,
}

impl Points {
    /// Each matrix is an odd number of cache lines, so that the points of one tile fall in different cache sets.
    fn new(tiles: usize, columns: usize) -> Points {
        let row_len = columns.next_multiple_of(MAX_LANES);
        Points {
            start: std::ptr::null_mut(),
            row_len,
            matrix_len: (tiles * row_len) | MAX_LANES,
        }
    }

    #[inline(always)]
    fn at(&self, point: usize, tile: usize, column: usize) -> *mut f32 {
        self.start
            .wrapping_add(point * self.matrix_len + tile * self.row_len + column)
    }
}

struct Operands<'a> {
    input: &'a [f32],
    extras: &'a [&'a [u8]],
    output: Shared<f32>,
}
