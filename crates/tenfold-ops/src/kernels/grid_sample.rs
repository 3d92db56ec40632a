//! Samples images at the points of a grid.

use tenfold_ir::{Interpolation, PadMode, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::Number;
use crate::strides::Pace;

/// The taps of about this many are found at once, and then serve every channel.
const TAPS_IN_A_BLOCK: usize = 4096;
const MAX_TAPS_OF_A_POINT: usize = 1 << 16;
/// The offset of a tap that reads a zero.
const OUTSIDE: usize = usize::MAX;

struct Sampler {
    interpolation: Interpolation,
    padding: PadMode,
    align_corners: bool,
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
    fn taps<T: Number, G: Number>(&self, coordinate: G, size: usize, taps: &mut [(usize, T)]) {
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
            _ => self.confined(position, last),
        };
        let position = position.clamp(-1e15, 1e15);
        let below = (position as i64 - i64::from(((position as i64) as f64) > position)) as f64;
        for (index, tap) in taps.iter_mut().enumerate() {
            let next = below + index as f64;
            let (pixel, weight) = match self.interpolation {
                Interpolation::Nearest => (position.round_ties_even(), 1.0),
                Interpolation::Linear => (next, 1.0 - (position - next).abs()),
                _ => (
                    self.confined(next - 1.0, last),
                    cubic(position - next + 1.0),
                ),
            };
            *tap = (
                if (0.0..=last).contains(&pixel) {
                    pixel as usize
                } else {
                    OUTSIDE
                },
                weight.to(),
            );
        }
    }
}

pub(super) fn grid_sample<T: Number, G: Number>(
    args: &Arguments<'_>,
    interpolation: Interpolation,
    padding: PadMode,
    align_corners: bool,
) -> Result<Tensor> {
    let x = args.read::<T>(0)?;
    let grid = args.read::<G>(1)?;
    let shape = args.shape()?;
    let sizes = &args.tensor(0)?.shape()[2..];
    let sampler = Sampler {
        interpolation,
        padding,
        align_corners,
    };
    let width: usize = match interpolation {
        Interpolation::Nearest => 1,
        Interpolation::Linear => 2,
        _ => 4,
    };
    let Some(per_point @ ..=MAX_TAPS_OF_A_POINT) = width.checked_pow(sizes.len() as u32) else {
        fail!("a point would read more than {MAX_TAPS_OF_A_POINT} pixels");
    };
    if x.is_empty()
        || !matches!(
            padding,
            PadMode::Constant | PadMode::Edge | PadMode::Reflect
        )
    {
        fail!(
            "cannot sample an image of sizes {sizes:?} with the padding {}",
            padding.name()
        );
    }
    let plane: usize = sizes.iter().product();
    let points: usize = shape[2..].iter().product();
    let mut y = args.cx.filled_vec(shape.iter().product(), T::ZERO)?;
    let mut pace = Pace::new(args.cx);
    let block = TAPS_IN_A_BLOCK.div_ceil(per_point).min(points);
    let along = &mut [(0, T::ZERO); 4][..width];
    let mut taps = vec![(0usize, T::ZERO); block * per_point];
    let images = x
        .chunks(shape[1] * plane)
        .zip(y.chunks_mut(shape[1] * points));
    for ((x, y), grid) in images.zip(grid.chunks(points * sizes.len())) {
        for (first, grid) in (0..).step_by(block).zip(grid.chunks(block * sizes.len())) {
            for (point, taps) in grid.chunks(sizes.len()).zip(taps.chunks_mut(per_point)) {
                taps[0] = (0, T::ONE);
                let mut found = 1;
                for (&coordinate, &size) in point.iter().rev().zip(sizes) {
                    sampler.taps(coordinate, size, along);
                    for outer in (0..found).rev() {
                        let (row, share) = taps[outer];
                        for (tap, &(pixel, weight)) in taps[outer * width..].iter_mut().zip(&*along)
                        {
                            *tap = (
                                row.saturating_mul(size).saturating_add(pixel),
                                share.mul(weight),
                            );
                        }
                    }
                    found *= width;
                }
            }
            for (x, y) in x.chunks(plane).zip(y.chunks_mut(points)) {
                let add = |sum: T, &(at, weight): &(usize, T)| {
                    sum.add(x.get(at).map_or(T::ZERO, |&x| x).mul(weight))
                };
                for (y, taps) in y[first..].iter_mut().zip(taps.chunks_exact(per_point)) {
                    *y = taps.iter().fold(T::ZERO, add);
                }
                pace.tick(taps.len())?;
            }
        }
    }
    args.finish(y)
}
