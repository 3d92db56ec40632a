//! Samples images at the points of a grid.

use tenfold_ir::{Interpolation, PadMode, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::Number;
use crate::strides::Pace;

/// The taps of about this many are found at once, and then serve every channel.
const TAPS_IN_A_BLOCK: usize = 4096;
/// The taps multiply with the rank, so this bounds their memory.
const MAX_TAPS_OF_A_POINT: usize = 1 << 16;
/// A cubic reads this many pixels along an axis.
const MAX_WIDTH: usize = 4;
/// The offset of a tap that reads a zero.
const OUTSIDE: usize = usize::MAX;

/// Positions are held within this, so that they and their neighbours are exact as integers.
const MAX_POSITION: f64 = 1e15;

pub(super) struct Sampler {
    pub interpolation: Interpolation,
    pub padding: PadMode,
    pub align_corners: bool,
}

/// A pixel that a point reads.
#[derive(Clone, Copy)]
struct Tap<T> {
    offset: usize,
    weight: T,
}

/// The weight of a pixel at this distance, by Keys's cubic with a coefficient of -0.75.
fn cubic(distance: f64) -> f64 {
    match distance.abs() {
        near if near <= 1.0 => (1.25 * near - 2.25) * near * near + 1.0,
        far => ((-0.75 * far + 3.75) * far - 6.0) * far + 3.0,
    }
}

impl Sampler {
    /// Brings a position into an axis, as the padding says.
    #[inline]
    fn confined(&self, position: f64, last: f64) -> f64 {
        let margin = if self.align_corners { 0.0 } else { 0.5 };
        match self.padding {
            PadMode::Constant => position,
            PadMode::Reflect if last > 0.0 && !(0.0..=last).contains(&position) => {
                let span = last + 2.0 * margin;
                (span - ((position + margin).rem_euclid(2.0 * span) - span).abs() - margin)
                    .clamp(0.0, last)
            }
            _ => position.clamp(0.0, last),
        }
    }

    /// The pixels that a coordinate reads along an axis, and their weights.
    #[inline]
    fn axis_taps<T: Number, G: Number>(&self, coordinate: G, size: usize, taps: &mut [Tap<T>]) {
        // The grid's own precision decides which pixel is nearest.
        let shifted = coordinate.add(G::ONE);
        let half = G::from_f64(0.5);
        let count = G::from_u64(size as u64);
        let position: f64 = match self.align_corners {
            true => shifted.mul(half).mul(count.sub(G::ONE)).to(),
            false => shifted.mul(count).sub(G::ONE).mul(half).to(),
        };
        let last = size as f64 - 1.0;
        let position = match self.interpolation {
            Interpolation::Cubic => position,
            // A tie is settled before it is mirrored.
            Interpolation::Nearest => self.confined(position.round_ties_even(), last),
            Interpolation::Linear => self.confined(position, last),
        };
        let position = position.clamp(-MAX_POSITION, MAX_POSITION);
        // `floor` would be a call into the C library on older processors.
        let truncated = position as i64;
        let below = (truncated - i64::from(truncated as f64 > position)) as f64;
        for (index, tap) in taps.iter_mut().enumerate() {
            let next = below + index as f64;
            let (pixel, weight) = match self.interpolation {
                Interpolation::Nearest => (position.round_ties_even(), 1.0),
                Interpolation::Linear => (next, 1.0 - (position - next).abs()),
                Interpolation::Cubic => (
                    self.confined(next - 1.0, last),
                    cubic(position - next + 1.0),
                ),
            };
            let is_inside = (0.0..=last).contains(&pixel);
            tap.offset = if is_inside { pixel as usize } else { OUTSIDE };
            tap.weight = weight.to();
        }
    }

    /// How many pixels a point reads along each axis.
    fn width(&self) -> usize {
        match self.interpolation {
            Interpolation::Nearest => 1,
            Interpolation::Linear => 2,
            Interpolation::Cubic => MAX_WIDTH,
        }
    }

    /// The pixels that a point reads: each choice of one tap along every axis.
    #[inline]
    fn point_taps<T: Number, G: Number>(&self, point: &[G], sizes: &[usize], taps: &mut [Tap<T>]) {
        let origin = Tap {
            offset: 0,
            weight: T::ONE,
        };
        let along = &mut [origin; MAX_WIDTH][..self.width()];
        taps[0] = origin;
        let mut found = 1;
        for (&coordinate, &size) in point.iter().rev().zip(sizes) {
            self.axis_taps(coordinate, size, along);
            // Backward, so that no tap is overwritten before it is read.
            for index in (0..found).rev() {
                let outer = taps[index];
                for (tap, inner) in taps[index * along.len()..].iter_mut().zip(&*along) {
                    tap.offset = outer
                        .offset
                        .saturating_mul(size)
                        .saturating_add(inner.offset);
                    tap.weight = outer.weight.mul(inner.weight);
                }
            }
            found *= along.len();
        }
    }

    pub fn apply<T: Number, G: Number>(&self, args: &Arguments<'_>) -> Result<Tensor> {
        let x = args.read::<T>(0)?;
        let grid = args.read::<G>(1)?;
        let shape = args.shape()?;
        let sizes = &args.tensor(0)?.shape()[2..];
        let axes = sizes.len();
        let Some(per_point @ ..=MAX_TAPS_OF_A_POINT) = self.width().checked_pow(axes as u32) else {
            fail!("a point would read more than {MAX_TAPS_OF_A_POINT} pixels");
        };
        if x.is_empty() || matches!(self.padding, PadMode::Symmetric | PadMode::Wrap) {
            let padding = self.padding.name();
            fail!("cannot sample an image of sizes {sizes:?} with the padding {padding}");
        }
        let channels = shape[1];
        let plane: usize = sizes.iter().product();
        let points: usize = shape[2..].iter().product();
        let block = TAPS_IN_A_BLOCK.div_ceil(per_point).min(points);
        let mut y = args.filled(T::ZERO)?;
        let mut pace = Pace::new(args.cx);
        let unset = Tap {
            offset: 0,
            weight: T::ZERO,
        };
        let mut taps = vec![unset; block * per_point];
        let images = x
            .chunks(channels * plane)
            .zip(y.chunks_mut(channels * points));
        for ((x, y), grid) in images.zip(grid.chunks(points * axes)) {
            for (first, grid) in (0..).step_by(block).zip(grid.chunks(block * axes)) {
                for (point, taps) in grid.chunks(axes).zip(taps.chunks_mut(per_point)) {
                    self.point_taps(point, sizes, taps);
                }
                for (x, y) in x.chunks(plane).zip(y.chunks_mut(points)) {
                    for (y, taps) in y[first..].iter_mut().zip(taps.chunks_exact(per_point)) {
                        *y = blend(x, taps);
                    }
                    pace.tick(taps.len())?;
                }
            }
        }
        args.finish(y)
    }
}

#[inline]
fn blend<T: Number>(plane: &[T], taps: &[Tap<T>]) -> T {
    taps.iter().fold(T::ZERO, |sum, tap| {
        let pixel = plane.get(tap.offset).copied().unwrap_or(T::ZERO);
        sum.add(pixel.mul(tap.weight))
    })
}
