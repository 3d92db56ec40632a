//! Finds the tiles in which one input is so large that its rounding errors would drown outputs that do not read it.
//!
//! Errors grow with the root of the *energy* that is summed over, which is the sum of the squares: a whole tile's by
//! Winograd's method, and only its own window's by a direct sum. A NaN or an infinity makes the energy one too.

use super::inputs::TileInputs;
use crate::simd::{Vector, for_each_vector, inlined};

/// The most energy of a tile, over that of one of its pixels. In an even image it is 36 or 16.
const MAX_RATIO: f32 = 8192.0;

impl TileInputs<'_> {
    /// Whether a tile of `POINTS` inputs a side, with this energy, needs direct sums.
    ///
    /// Every window holds one of the tile's four middle pixels, moved into the image. So none is weaker than those.
    #[inline(always)]
    pub fn has_outlier<V: Vector, const POINTS: usize>(&self, energy: f32) -> bool {
        let middle = |index: usize| {
            let axis = self.axes[index];
            let first = (self.corner[index] + POINTS / 2 - 1).saturating_sub(axis.before);
            let second = (first + 1).min(axis.input - 1);
            [second.saturating_sub(1), second]
        };
        let mut has_outlier = !energy.is_finite();
        for y in middle(1) {
            for x in middle(2) {
                has_outlier |= self.energy::<V>(y, x) < energy / MAX_RATIO;
            }
        }
        has_outlier
    }

    /// That of one position in all frames of the window.
    #[inline(always)]
    fn energy<V: Vector>(&self, y: usize, x: usize) -> f32 {
        let [frames, down, across] = &self.axes;
        let mut squares = V::zero();
        for tap in 0..frames.kernel {
            let Some(frame) = self.frame(tap) else {
                continue;
            };
            let pixel = &self.image[frame + y * down.step + x * across.step..][..self.channels];
            for_each_vector::<V>(
                self.channels,
                inlined!(|at, lanes| {
                    let value = V::read(&pixel[at..at + lanes]);
                    squares = value.mul_add(value, squares);
                }),
            );
        }
        squares.across(inlined!(|a: V, b: V| a + b)).lanes()[0]
    }
}
