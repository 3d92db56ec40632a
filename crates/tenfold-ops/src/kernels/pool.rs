//! Maxima and averages of sliding windows.

use std::ops::Range;

use smallvec::smallvec;
use tenfold_ir::geometry::{self, WindowAxis, channel_axis};
use tenfold_ir::{Layout, PoolOp, ReduceOp, Tensor, Window};
use tenfold_tensor::Shape;

use super::reduce::reduce_axes;
use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::{Limits, Number};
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

/// The offsets in one channel of the input that the window at `index` covers.
fn window_offsets(axes: &[WindowAxis], index: &[usize]) -> Vec<usize> {
    let mut offsets = vec![0];
    for (axis, &window) in axes.iter().zip(index) {
        let taps = taps_within(axis, window, 0..axis.input as isize);
        let along = |row: &usize| {
            let start = row * axis.input;
            taps.clone().map(move |at| start + at as usize)
        };
        offsets = offsets.iter().flat_map(along).collect();
    }
    offsets
}

/// How many taps of the window at `index` lie in the input or its padding.
fn padded_tap_count(axes: &[WindowAxis], index: &[usize]) -> f64 {
    let along = |(axis, &window): (&WindowAxis, &usize)| {
        let padded = -axis.before..axis.input as isize + axis.after;
        taps_within(axis, window, padded).len() as f64
    };
    axes.iter().zip(index).map(along).product()
}

/// Where the elements of a batch of images lie.
struct Images {
    layout: Layout,
    channels: usize,
    /// The elements in one channel of one image.
    plane: usize,
}

impl Images {
    fn of(layout: Layout, shape: &[usize]) -> Images {
        Images {
            layout,
            channels: shape[channel_axis(layout, shape.len())],
            plane: geometry::spatial(layout, shape).iter().product(),
        }
    }

    fn locate(&self, image: usize, channel: usize, offset: usize) -> usize {
        match self.layout {
            Layout::ChannelsFirst => (image * self.channels + channel) * self.plane + offset,
            Layout::ChannelsLast => (image * self.plane + offset) * self.channels + channel,
        }
    }
}

/// The offset of the first greatest element, or of the first NaN.
fn greatest<T: Number>(offsets: &[usize], element: impl Fn(usize) -> T) -> Option<usize> {
    offsets.iter().copied().reduce(|best, at| {
        let new = element(at);
        let old = element(best);
        let wins = new > old || (new.is_nan() && !old.is_nan());
        if wins { at } else { best }
    })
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
    let axes = geometry::window_axes(window, input.shape(), shape, kernel);
    let sizes = geometry::spatial(window.layout, input.shape());
    let from = Images::of(window.layout, input.shape());
    let to = Images::of(window.layout, shape);
    let least = Limits::<T>::of(input.dtype()).least;
    let wants_indices = args.output_count() > 1;
    let mut y = args.filled(T::ZERO)?;
    let mut indices = wants_indices.then(|| args.filled(-1i64)).transpose()?;
    let mut index: Shape = smallvec![0; axes.len()];
    let mut pace = Pace::new(args.cx);
    for position in 0..to.plane {
        let offsets = match from.plane {
            0 => Vec::new(),
            _ => window_offsets(&axes, &index),
        };
        let count = match kind {
            PoolOp::AverageWithPadding => padded_tap_count(&axes, &index),
            PoolOp::Average | PoolOp::Max => offsets.len() as f64,
        };
        for image in 0..shape[0] {
            for channel in 0..to.channels {
                let element = |offset: usize| x[from.locate(image, channel, offset)];
                let place = to.locate(image, channel, position);
                if kind != PoolOp::Max {
                    let sum: f64 = offsets.iter().map(|&at| element(at).to::<f64>()).sum();
                    y[place] = (sum / count.max(1.0)).to();
                    continue;
                }
                let best = greatest(&offsets, element);
                y[place] = best.map_or(least, element);
                if let (Some(best), Some(indices)) = (best, &mut indices) {
                    let offset = if column_major {
                        transposed(best, sizes)
                    } else {
                        best
                    };
                    indices[place] = from.locate(image, channel, offset) as i64;
                }
            }
            pace.tick(to.channels * (offsets.len() + 1))?;
        }
        advance(&mut index, geometry::spatial(window.layout, shape));
    }
    let mut results = vec![args.finish(y)?];
    if let Some(indices) = indices {
        results.push(args.finish_output(1, indices)?);
    }
    Ok(results)
}

/// The column-major offset of the element at a row-major one.
fn transposed(mut offset: usize, shape: &[usize]) -> usize {
    let mut result = 0;
    for &size in shape.iter().rev() {
        result = result * size + offset % size;
        offset /= size;
    }
    result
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
    let reduction = match kind {
        PoolOp::Max => ReduceOp::Max,
        PoolOp::Average | PoolOp::AverageWithPadding => ReduceOp::Mean,
    };
    reduce_axes::<T>(args, reduction, &is_spatial)
}
