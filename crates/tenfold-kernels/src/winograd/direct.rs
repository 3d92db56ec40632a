//! Sums the outputs of one tile directly.

use std::sync::Arc;

use super::Points;
use super::outliers::TileInputs;
use crate::product::{Block, Left};
use crate::simd::Vector;
use crate::{Cpu, MatrixLayout, PackedMatrix};

const TAPS: usize = 9;
const MAX_OUTPUTS: usize = 16;

/// Gives the floats that the [`WinogradWeights`](super::WinogradWeights) were made from.
pub type FilterSource = Arc<dyn Fn() -> Vec<u8> + Send + Sync>;

/// The filters as they were before their transform. Most models never need them, so they are packed at first use.
pub struct PlainFilters {
    matrix: PackedMatrix,
    /// What padding reads.
    zeros: Vec<f32>,
}

impl PlainFilters {
    pub fn new(cpu: &Cpu, source: &[u8], [filters, channels]: [usize; 2]) -> Option<PlainFilters> {
        let depth = TAPS * channels;
        let layout = MatrixLayout {
            depth,
            columns: filters,
            strides: [1, depth],
            taps: TAPS,
            groups: 1,
        };
        Some(PlainFilters {
            matrix: PackedMatrix::new(cpu, source, layout)?,
            zeros: vec![0.0; channels],
        })
    }

    /// Writes the sums of a tile of `side` outputs a side, row by row, in place of the first of its products.
    ///
    /// # Safety
    /// The filters must have the tile's channels and be packed for `V`, the image must hold all that its axes describe,
    /// and `products` must have room for this panel's `columns` at tile `index`.
    pub unsafe fn multiply<V: Vector>(
        &self,
        tile: &TileInputs<'_>,
        side: usize,
        [panel, columns]: [usize; 2],
        (products, index): (Points, usize),
    ) {
        let ([down, across], [top, left], outputs) = (tile.axes, tile.corner, side * side);
        let mut table = [self.zeros.as_ptr(); TAPS * MAX_OUTPUTS];
        for (tap, runs) in table.chunks_mut(outputs).take(TAPS).enumerate() {
            for (output, run) in runs.iter_mut().enumerate() {
                let y = down.position(top + output / side, tap / 3);
                let x = across.position(left + output % side, tap % 3);
                if y < down.input && x < across.input {
                    *run = tile.image[y * down.step + x * across.step..].as_ptr();
                }
            }
        }
        let windows = Left::Gathered {
            table: table.as_ptr(),
            stride: outputs,
            taps: TAPS,
            offset: 0,
        };
        let target = (products.at(0, index, 0), products.matrix_len);
        let block = Block::new(
            windows,
            [outputs, tile.channels, columns],
            self.matrix.row(0, panel, 0),
            target,
        );
        // SAFETY: each run is a pixel of the image or zeros, and the caller vouches for the panel and the products.
        unsafe { block.multiply::<V>(|_| {}) };
    }
}
