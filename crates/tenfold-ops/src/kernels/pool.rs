//! Maxima and averages of sliding windows.

use std::ops::Range;

use smallvec::smallvec;
use tenfold_ir::geometry::{self, WindowAxis, channel_axis};
use tenfold_ir::{Layout, PoolOp, ReduceOp, Tensor, Window};
use tenfold_tensor::{Shape, element_count};

use super::reduce::reduce_axes;
use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::{Number, limits};
use crate::strides::{Pace, advance};

/// The input positions that the taps of one window have within `bounds`.
fn taps_within(
    axis: &WindowAxis,
    window: usize,
    bounds: Range<isize>,
) -> impl ExactSizeIterator<Item = isize> + Clone {
    let first = (window * axis.stride) as isize - axis.before;
    let taps_before = |bound: isize| {
        ((bound - first).max(0) as usize)
            .div_ceil(axis.dilation)
            .min(axis.kernel)
    };
    (taps_before(bounds.start)..taps_before(bounds.end))
        .map(move |tap| first + (tap * axis.dilation) as isize)
}

pub(super) fn pool<T: Number>(
    args: &Arguments<'_>,
    kind: PoolOp,
    kernel: &[usize],
    window: &Window,
    column_major: bool,
) -> Result<Vec<Tensor>> {
    let input = args.tensor(0)?;
    let shape = args.shape()?;
    let x = args.read::<T>(0)?;
    let axes = geometry::window_axes(window, input.shape(), &shape, kernel);
    let sizes = geometry::spatial(window.layout, input.shape());
    let windows = geometry::spatial(window.layout, &shape);
    let plane: usize = sizes.iter().product();
    let y_plane: usize = windows.iter().product();
    let channels = shape[channel_axis(window.layout, shape.len())];
    let locate = |plane: usize, image: usize, channel: usize, offset: usize| match window.layout {
        Layout::ChannelsFirst => (image * channels + channel) * plane + offset,
        _ => (image * plane + offset) * channels + channel,
    };
    let len = element_count(&shape)?;
    let mut y = args.cx.filled_vec(len, T::ZERO)?;
    let mut indices = args
        .cx
        .filled_vec(if args.outputs.len() > 1 { len } else { 0 }, -1i64)?;
    let mut index: Shape = smallvec![0; axes.len()];
    let mut pace = Pace::new(args.cx);
    for position in 0..y_plane {
        let mut offsets = vec![0; plane.min(1)];
        let mut padded_count = 1.0;
        for (axis, &window) in axes.iter().zip(&index) {
            let taps = taps_within(axis, window, 0..axis.input as isize);
            offsets = offsets
                .iter()
                .flat_map(|row| taps.clone().map(move |at| row * axis.input + at as usize))
                .collect();
            padded_count *=
                taps_within(axis, window, -axis.before..axis.input as isize + axis.after).len()
                    as f64;
        }
        let count = if kind == PoolOp::Average {
            offsets.len() as f64
        } else {
            padded_count
        };
        for image in 0..shape[0] {
            for channel in 0..channels {
                let element = |offset: usize| x[locate(plane, image, channel, offset)];
                let to = locate(y_plane, image, channel, position);
                if kind != PoolOp::Max {
                    y[to] = (offsets
                        .iter()
                        .map(|&offset| element(offset).to::<f64>())
                        .sum::<f64>()
                        / count.max(1.0))
                    .to();
                    continue;
                }
                let beats = |new: T, best: T| new > best || (new.is_nan() && !best.is_nan());
                let best = offsets.iter().copied().reduce(|best, at| {
                    if beats(element(at), element(best)) {
                        at
                    } else {
                        best
                    }
                });
                y[to] = best.map_or_else(|| limits(input.dtype()).0, element);
                if let (Some(best), Some(index)) = (best, indices.get_mut(to)) {
                    *index = locate(
                        plane,
                        image,
                        channel,
                        if column_major {
                            transposed(best, sizes)
                        } else {
                            best
                        },
                    ) as i64;
                }
            }
            pace.tick(channels * (offsets.len() + 1))?;
        }
        advance(&mut index, windows);
    }
    let indices = (args.outputs.len() > 1).then(|| args.finish_output(1, indices));
    [args.finish(y)].into_iter().chain(indices).collect()
}

/// The column-major offset of the element at a row-major one.
fn transposed(offset: usize, shape: &[usize]) -> usize {
    shape
        .iter()
        .rev()
        .fold((0, offset), |(result, rest), &size| {
            (result * size + rest % size, rest / size)
        })
        .0
}

pub(super) fn global_pool<T: Number>(
    args: &Arguments<'_>,
    kind: PoolOp,
    layout: Layout,
) -> Result<Tensor> {
    let rank = args.tensor(0)?.rank();
    let is_spatial: Vec<bool> = (0..rank)
        .map(|axis| axis != 0 && axis != channel_axis(layout, rank))
        .collect();
    reduce_axes::<T>(
        args,
        if kind == PoolOp::Max {
            ReduceOp::Max
        } else {
            ReduceOp::Mean
        },
        &is_spatial,
    )
}
