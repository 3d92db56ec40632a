//! One row times several panels at once. With a single panel, each of its few sums would wait for the one before.

use crate::chain::Fused;
use crate::simd::{Vector, inlined};

/// So many sums keep both multipliers busy, and still fit the registers.
const SUMS: usize = 8;

/// A row, and whole panels of floats that follow each other in memory.
pub struct OneRow {
    pub left: *const f32,
    pub depth: usize,
    pub panels: *const f32,
    /// The vectors in a row of one panel.
    pub vectors: usize,
    pub output: *mut f32,
    pub fused: Fused,
}

/// How many panels of this width are multiplied at once.
pub fn panels_at_once(vectors: usize) -> usize {
    SUMS / vectors
}

impl OneRow {
    /// # Safety
    /// Every pointer must be valid for [`panels_at_once`] panels, which are at most `V::TILE_VECTORS` wide.
    pub unsafe fn multiply<V: Vector>(&self) {
        // SAFETY: the caller vouches for the operands.
        unsafe {
            match self.vectors {
                1 => self.multiply_as::<V, 1, 8>(),
                3 if const { V::TILE_VECTORS > 2 } => self.multiply_as::<V, 3, 2>(),
                4 if const { V::TILE_VECTORS > 2 } => self.multiply_as::<V, 4, 2>(),
                _ => self.multiply_as::<V, 2, 4>(),
            }
        }
    }

    /// # Safety
    /// Every pointer must be valid for `PANELS` panels of `VECTORS` vectors.
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    unsafe fn multiply_as<V: Vector, const VECTORS: usize, const PANELS: usize>(&self) {
        let width = VECTORS * V::LANES;
        // SAFETY: all accesses are to the row and to these panels' columns.
        V::enable(inlined!(move || unsafe {
            let mut sums = [[V::zero(); VECTORS]; PANELS];
            for panel in 0..PANELS {
                for vector in 0..VECTORS {
                    sums[panel][vector] =
                        self.fused.bias(panel * width + vector * V::LANES, V::LANES);
                }
            }
            for term in 0..self.depth {
                let factor = V::splat(*self.left.add(term));
                for panel in 0..PANELS {
                    let weights = self.panels.add((panel * self.depth + term) * width);
                    for vector in 0..VECTORS {
                        sums[panel][vector] = factor
                            .mul_add(V::load(weights.add(vector * V::LANES)), sums[panel][vector]);
                    }
                }
            }
            for panel in 0..PANELS {
                for vector in 0..VECTORS {
                    let column = panel * width + vector * V::LANES;
                    self.fused
                        .finish(sums[panel][vector], [0, column], V::LANES)
                        .store(self.output.add(column));
                }
            }
        }));
    }
}
