//! Finds the tiles in which one input is so large that its rounding errors would drown outputs that do not read it.
//!
//! Errors grow with the root of the *energy* that is summed over, which is the sum of the squares: a whole tile's by
//! Winograd's method, and only its own window's by a direct sum. A NaN or an infinity makes the energy one too.

use super::inputs::TileInputs;
use crate::simd::{Vector, for_each_vector, inlined};

/// The most energy of a tile, over that of one of its pixels. In an even image it is 36 or 16.
const MAX_RATIO: f32 = 8192.0;

/// Whether a pixel with this energy is lost in a tile with that.
#[inline(always)]
pub fn is_drowned(pixel: f32, tile: f32) -> bool {
    pixel < tile / MAX_RATIO
}

/// That of some pixels together.
#[inline(always)]
pub fn energy<'a, V: Vector>(pixels: impl IntoIterator<Item = &'a [f32]>) -> f32 {
    let mut squares = V::zero();
    for pixel in pixels {
        for_each_vector::<V>(
            pixel.len(),
            inlined!(|at, lanes| {
                let value = V::read(&pixel[at..at + lanes]);
                squares = value.mul_add(value, squares);
            }),
        );
    }
    squares.across(inlined!(|a: V, b: V| a + b)).lanes()[0]
}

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
                has_outlier |= is_drowned(self.energy::<V>(y, x), energy);
            }
        }
        has_outlier
    }

    /// That of one position in all frames of the window.
    #[inline(always)]
    fn energy<V: Vector>(&self, y: usize, x: usize) -> f32 {
        let [frames, down, across] = &self.axes;
        let pixel =
            |frame: usize| &self.image[frame + y * down.step + x * across.step..][..self.channels];
        energy::<V>(
            (0..frames.kernel)
                .filter_map(|tap| self.frame(tap))
                .map(pixel),
        )
    }
}
