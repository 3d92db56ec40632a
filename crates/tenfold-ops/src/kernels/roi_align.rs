//! Pools boxes of images into grids of one size.

use tenfold_ir::limits::MAX_POINTS_OF_A_SIDE;
use tenfold_ir::{PoolOp, Tensor};
use tenfold_tensor::element_count;

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, collect};
use crate::strides::Pace;

/// The two pixels around a position, and their weights. A position more than a pixel outside has none.
fn neighbours<T: Number>(position: f64, size: usize) -> [(usize, T); 2] {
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

pub(super) fn roi_align<T: Number>(
    args: &Arguments<'_>,
    kind: PoolOp,
    samples: usize,
    scale: f64,
    half_pixel: bool,
) -> Result<Tensor> {
    let x = args.read::<T>(0)?;
    let boxes = args.read::<T>(1)?;
    let images = args.read::<i64>(2)?;
    let shape = args.shape()?;
    let &[
        batch,
        channels,
        height @ 1..=usize::MAX,
        width @ 1..=usize::MAX,
    ] = args.tensor(0)?.shape()
    else {
        fail!("the images are empty");
    };
    let mut y = args.cx.filled_vec(element_count(&shape)?, T::ZERO)?;
    let mut pace = Pace::new(args.cx);
    let results = y.chunks_mut(channels * shape[2] * shape[3]);
    for ((corners, &image), y) in boxes
        .as_chunks::<4>()
        .0
        .iter()
        .zip(images.iter())
        .zip(results)
    {
        let Some(image) = usize::try_from(image).ok().filter(|&image| image < batch) else {
            fail!("a box lies in image {image}, but there are {batch}");
        };
        let [left, top, right, bottom] = corners.map(|x| {
            x.mul(scale.to())
                .sub(T::from_f64(if half_pixel { 0.5 } else { 0.0 }))
        });
        let points = |start: T, end: T, bins: usize, size: usize| {
            let side = if half_pixel {
                end.sub(start)
            } else {
                end.sub(start).maximum(T::ONE)
            };
            let bin: f64 = side.div(T::from_u64(bins as u64)).to();
            let count = if samples > 0 {
                samples
            } else {
                bin.ceil() as usize
            };
            if count.saturating_mul(bins) > MAX_POINTS_OF_A_SIDE {
                fail!("a box needs more than {MAX_POINTS_OF_A_SIDE} points along a side");
            }
            let position =
                |point: usize| start.to::<f64>() + (point as f64 + 0.5) * bin / count as f64;
            Ok((
                count,
                collect(
                    (0..count * bins).map(|point| neighbours::<T>(position(point), size)),
                    args.cx,
                )?,
            ))
        };
        let (down, rows) = points(top, bottom, shape[2], height)?;
        let (across, columns) = points(left, right, shape[3], width)?;
        if down == 0 || across == 0 {
            continue;
        }
        let planes = x[image * channels * height * width..].chunks(height * width);
        for (x, y) in planes.zip(y.chunks_mut(shape[2] * shape[3])) {
            for (rows, y) in rows.chunks(down).zip(y.chunks_mut(shape[3])) {
                y.fill(T::from_f64(if kind == PoolOp::Max {
                    f64::NEG_INFINITY
                } else {
                    0.0
                }));
                for &(row, share) in rows.as_flattened() {
                    let x = &x[row * width..][..width];
                    for (columns, y) in columns.chunks(across).zip(&mut *y) {
                        let terms = columns
                            .as_flattened()
                            .iter()
                            .map(|&(column, weight)| x[column].mul(weight));
                        *y = match kind {
                            PoolOp::Max => terms.map(|term| term.mul(share)).fold(*y, T::maximum),
                            _ => y.add(terms.fold(T::ZERO, T::add).mul(share)),
                        };
                    }
                    pace.tick(columns.len())?;
                }
            }
        }
        if kind != PoolOp::Max {
            y.iter_mut()
                .for_each(|y| *y = y.div(T::from_f64(down as f64 * across as f64)));
        }
    }
    args.finish(y)
}
