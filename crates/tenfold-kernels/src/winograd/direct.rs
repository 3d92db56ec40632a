//! Sums the outputs of one tile directly.

use std::sync::Arc;

use super::Points;
use crate::product::{Block, Left};
use crate::simd::Vector;
use crate::{Cpu, MatrixLayout, PackedMatrix};

/// Gives the floats that the [`WinogradWeights`](super::WinogradWeights) were made from.
pub type FilterSource = Arc<dyn Fn() -> Vec<u8> + Send + Sync>;

/// The filters as they were before their transform. Most models never need them, so they are packed at first use.
pub struct PlainFilters {
    matrix: PackedMatrix,
    taps: usize,
    /// What padding reads.
    zeros: Vec<f32>,
}

impl PlainFilters {
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [filters, channels, taps]: [usize; 3],
    ) -> Option<PlainFilters> {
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
            taps,
            zeros: vec![0.0; channels],
        })
    }

    /// Writes the sums of a tile's outputs in place of the first of its products. `run` gives the pixel that a tap of an
    /// output reads, unless it is padding.
    ///
    /// # Safety
    /// The filters must be packed for `V`, and `products` must have room for this panel's `columns` at tile `index`.
    pub unsafe fn multiply<'a, V: Vector>(
        &self,
        outputs: usize,
        run: impl Fn(usize, usize) -> Option<&'a [f32]>,
        [panel, columns]: [usize; 2],
        (products, index): (Points, usize),
    ) {
        let taps = self.taps;
        let channels = self.zeros.len();
        let entry = |index| {
            run(index / outputs, index % outputs).unwrap_or(&self.zeros)[..channels].as_ptr()
        };
        let table = Vec::from_iter((0..taps * outputs).map(entry));
        let padding = self.matrix.skippable(self.zeros.as_ptr());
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
            [outputs, channels, columns],
            self.matrix.row(0, panel, 0),
            target,
        );
        // SAFETY: each run is a pixel of the image or zeros, and the caller vouches for the panel and the products.
        unsafe { block.multiply::<V>(|_| {}) };
    }
}
