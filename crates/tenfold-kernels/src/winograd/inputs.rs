//! Finds the inputs of one tile, and transforms them.

use super::Points;
use super::transform::{self, MAX_POINTS};
use crate::Axis;
use crate::simd::{Vector, for_each_vector, inlined};

/// The channels that are transformed at once.
const CHANNELS: usize = 64;
/// The floats that hold them between the two directions.
pub const SCRATCH_LEN: usize = MAX_POINTS * MAX_POINTS * CHANNELS;

static ZEROS: [f32; CHANNELS] = [0.0; CHANNELS];

/// One image, and the first output of a tile in it.
#[derive(Clone, Copy)]
pub struct TileInputs<'a> {
    pub image: &'a [f32],
    /// Through the frames, down and across.
    pub axes: [Axis; 3],
    pub corner: [usize; 3],
    pub channels: usize,
}

impl<'a> TileInputs<'a> {
    /// The image from the pixel on that a tap of one of the tile's outputs reads, unless that is padding.
    pub fn run(&self, tap: usize, [row, column]: [usize; 2]) -> Option<&'a [f32]> {
        let start = self.pixel(self.frame(tap / 9), row + tap / 3 % 3, column + tap % 3)?;
        Some(&self.image[start..])
    }

    /// Where the frame that a tap reads starts, unless it is padding.
    #[inline(always)]
    pub fn frame(&self, tap: usize) -> Option<usize> {
        let frame = self.axes[0].position(self.corner[0], tap);
        (frame < self.axes[0].input).then(|| frame * self.axes[0].step)
    }

    /// Where one of the tile's pixels starts in a frame, unless it is padding.
    #[inline(always)]
    pub fn pixel(&self, frame: Option<usize>, row: usize, column: usize) -> Option<usize> {
        let [_, down, across] = &self.axes;
        let y = down.position(self.corner[1], 0).wrapping_add(row);
        let x = across.position(self.corner[2], 0).wrapping_add(column);
        let frame = frame.filter(|_| y < down.input && x < across.input)?;
        Some(frame + y * down.step + x * across.step)
    }

    /// Writes the channels of one frame after those of the one before. Says whether the tile has an outlier.
    ///
    /// # Safety
    /// The image must hold all that its axes describe, `points` must have room for those channels at tile `index`, and
    /// `scratch` for [`SCRATCH_LEN`] floats.
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    pub unsafe fn transform<V: Vector, const POINTS: usize>(
        self,
        (points, index): (Points, usize),
        scratch: *mut f32,
    ) -> bool {
        // SAFETY: only pixels inside the image are read, and the caller vouches for what is written.
        V::enable(inlined!(move || unsafe {
            let between =
                |row: usize, column: usize| scratch.add((row * POINTS + column) * CHANNELS);
            let [_, down, across] = self.axes;
            let mut energy = V::zero();
            for tap in 0..self.axes[0].kernel {
                let frame = self.frame(tap);
                let far_corner = self.pixel(frame, POINTS - 1, POINTS - 1);
                let inside = far_corner.and(self.pixel(frame, 0, 0));
                for first in (0..self.channels).step_by(CHANNELS) {
                    let len = CHANNELS.min(self.channels - first);
                    for column in 0..POINTS {
                        let mut pixels = [ZEROS.as_ptr(); POINTS];
                        let image = self.image.as_ptr().wrapping_add(first);
                        if let Some(corner) = inside {
                            for row in 0..POINTS {
                                pixels[row] =
                                    image.add(corner + row * down.step + column * across.step);
                            }
                        } else {
                            for row in 0..POINTS {
                                if let Some(start) = self.pixel(frame, row, column) {
                                    pixels[row] = image.add(start);
                                }
                            }
                        }
                        for_each_vector::<V>(
                            len,
                            inlined!(|at, lanes| {
                                let mut line = [V::zero(); MAX_POINTS];
                                let mut squares = V::zero();
                                for row in 0..POINTS {
                                    line[row] = V::load_first(pixels[row].add(at), lanes);
                                    squares = line[row].mul_add(line[row], squares);
                                }
                                energy = energy + squares;
                                let line = transform::input::<V, POINTS>(line);
                                for row in 0..POINTS {
                                    line[row].store(between(row, column).add(at));
                                }
                            }),
                        );
                    }
                    for row in 0..POINTS {
                        let target = points.at(row * POINTS, index, tap * self.channels + first);
                        for_each_vector::<V>(
                            len,
                            inlined!(|at, lanes| {
                                let mut line = [V::zero(); MAX_POINTS];
                                for column in 0..POINTS {
                                    line[column] = V::load(between(row, column).add(at));
                                }
                                let line = transform::input::<V, POINTS>(line);
                                for column in 0..POINTS {
                                    line[column].store_first(
                                        target.add(column * points.matrix_len + at),
                                        lanes,
                                    );
                                }
                            }),
                        );
                    }
                }
            }
            self.has_outlier::<V, POINTS>(energy.across(inlined!(|a: V, b: V| a + b)).lanes()[0])
        }))
    }
}
