//! Sums the outputs of one tile directly.

use std::sync::Arc;

use super::Points;
use super::inputs::TileInputs;
use crate::product::{Block, Left};
use crate::simd::Vector;
use crate::{Cpu, MatrixLayout, PackedMatrix};

const TAPS_OF_A_FRAME: usize = 9;

/// Gives the floats that the [`WinogradWeights`](super::WinogradWeights) were made from.
pub type FilterSource = Arc<dyn Fn() -> Vec<u8> + Send + Sync>;

/// The filters as they were before their transform. Most models never need them, so they are packed at first use.
pub struct PlainFilters {
    matrix: PackedMatrix,
    /// What padding reads.
    zeros: Vec<f32>,
}

impl PlainFilters {
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [filters, channels, frames]: [usize; 3],
    ) -> Option<PlainFilters> {
        let taps = frames * TAPS_OF_A_FRAME;
        let depth = taps * channels;
        let layout = MatrixLayout {
            depth,
            columns: filters,
            strides: [1, depth],
            taps,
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
        let (taps, outputs) = (tile.axes[0].kernel * TAPS_OF_A_FRAME, side * side);
        let padding = self.zeros.as_ptr();
        let mut table = vec![padding; taps * outputs];
        for (tap, runs) in table.chunks_mut(outputs).enumerate() {
            let frame = tile.frame(tap / TAPS_OF_A_FRAME);
            for (output, run) in runs.iter_mut().enumerate() {
                let (row, column) = (output / side + tap / 3 % 3, output % side + tap % 3);
                if let Some(start) = tile.pixel(frame, row, column) {
                    *run = tile.image[start..].as_ptr();
                }
            }
        }
        let windows = Left::Gathered {
            table: table.as_ptr(),
            stride: outputs,
            taps,
            offset: 0,
            padding,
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
