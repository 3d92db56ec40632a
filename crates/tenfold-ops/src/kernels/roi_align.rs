//! Pools boxes of images into grids of one size.

use tenfold_ir::limits::MAX_POINTS_OF_A_SIDE;
use tenfold_ir::{PoolOp, RunContext, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, collect};
use crate::strides::Pace;

/// The two pixels around a position, each with its weight.
type Neighbours<T> = [(usize, T); 2];

/// A position more than a pixel outside has weights of 0.
fn neighbours<T: Number>(position: f64, size: usize) -> Neighbours<T> {
    if !(-1.0..=size as f64).contains(&position) {
        return [(0, T::ZERO); 2];
    }
    let position = position.clamp(0.0, size as f64 - 1.0);
    let low = position as usize;
    let share = position.fract();
    [
        (low, (1.0 - share).to()),
        ((low + 1).min(size - 1), share.to()),
    ]
}

pub(super) struct RoiAlign {
    pub kind: PoolOp,
    pub samples: usize,
    pub scale: f32,
    pub half_pixel: bool,
}

/// The points at which one side of a box is sampled.
struct Side<T> {
    points: Vec<Neighbours<T>>,
    per_bin: usize,
}

impl RoiAlign {
    pub fn apply<T: Number>(&self, args: &Arguments<'_>) -> Result<Tensor> {
        let x = args.read::<T>(0)?;
        let corners = args.read::<T>(1)?;
        let images = args.read::<i64>(2)?;
        let &[batch, channels, height, width] = args.tensor(0)?.shape() else {
            fail!("expected images of rank 4");
        };
        if height == 0 || width == 0 {
            fail!("the images are empty");
        }
        let bins_down = args.shape()?[2];
        let bins_across = args.shape()?[3];
        let bins = bins_down * bins_across;
        let shift = T::from_f64(if self.half_pixel { 0.5 } else { 0.0 });
        let mut y = args.filled(T::ZERO)?;
        let mut pace = Pace::new(args.cx);
        let boxes = corners.as_chunks::<4>().0.iter().zip(images.iter());
        for ((corners, &image), y) in boxes.zip(y.chunks_mut(channels * bins)) {
            let Some(image) = usize::try_from(image).ok().filter(|&image| image < batch) else {
                fail!("a box lies in image {image}, but there are {batch}");
            };
            let [left, top, right, bottom] = corners.map(|at| at.mul(self.scale.to()).sub(shift));
            let down = self.side(top, bottom, bins_down, height, args.cx)?;
            let across = self.side(left, right, bins_across, width, args.cx)?;
            if down.per_bin == 0 || across.per_bin == 0 {
                continue;
            }
            let planes = x[image * channels * height * width..].chunks(height * width);
            for (plane, y) in planes.zip(y.chunks_mut(bins)) {
                for (rows, y) in down
                    .points
                    .chunks(down.per_bin)
                    .zip(y.chunks_mut(bins_across))
                {
                    self.pool_row_of_bins(plane, width, rows, &across, y, &mut pace)?;
                }
            }
        }
        args.finish(y)
    }

    fn side<T: Number>(
        &self,
        start: T,
        end: T,
        bins: usize,
        size: usize,
        cx: &RunContext,
    ) -> Result<Side<T>> {
        let mut length = end.sub(start);
        if !self.half_pixel {
            length = length.maximum(T::ONE);
        }
        let bin: f64 = length.div(T::from_u64(bins as u64)).to();
        let per_bin = match self.samples {
            0 => bin.ceil() as usize,
            samples => samples,
        };
        if per_bin.saturating_mul(bins) > MAX_POINTS_OF_A_SIDE {
            fail!("a box needs more than {MAX_POINTS_OF_A_SIDE} points along a side");
        }
        let point = |index: usize| {
            let position = start.to::<f64>() + (index as f64 + 0.5) * bin / per_bin as f64;
            neighbours(position, size)
        };
        let points = collect((0..per_bin * bins).map(point), cx)?;
        Ok(Side { points, per_bin })
    }

    fn pool_row_of_bins<T: Number>(
        &self,
        plane: &[T],
        width: usize,
        rows: &[Neighbours<T>],
        across: &Side<T>,
        bins: &mut [T],
        pace: &mut Pace<'_>,
    ) -> Result<()> {
        let is_max = self.kind == PoolOp::Max;
        bins.fill(T::from_f64(if is_max { f64::NEG_INFINITY } else { 0.0 }));
        for &(row, share) in rows.as_flattened() {
            let pixels = &plane[row * width..][..width];
            for (columns, bin) in across.points.chunks(across.per_bin).zip(&mut *bins) {
                let taps = columns.as_flattened().iter();
                let terms = taps.map(|&(column, weight)| pixels[column].mul(weight));
                *bin = if is_max {
                    terms.map(|term| term.mul(share)).fold(*bin, T::maximum)
                } else {
                    bin.add(terms.fold(T::ZERO, T::add).mul(share))
                };
            }
            pace.tick(across.points.len())?;
        }
        if !is_max {
            let count = T::from_f64(rows.len() as f64 * across.per_bin as f64);
            for bin in bins {
                *bin = bin.div(count);
            }
        }
        Ok(())
    }
}
