//! Convolutions of any rank, as matrix products over a few positions at a time.

use std::ops::Range;

use smallvec::smallvec;
use tenfold_ir::geometry::{self, WindowAxis, channel_axis};
use tenfold_ir::{Layout, RunContext, Tensor, Window};
use tenfold_tensor::Shape;

use super::movement::{from_channels_first, move_axis, to_channels_first};
use super::products::add_product;
use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::{Number, read, write};
use crate::strides::advance;

/// The positions that one product takes. Their patches stay in the cache.
const TILE: usize = 64;

/// Where the taps of sliding windows fall.
struct Taps {
    axes: Vec<WindowAxis>,
    /// The shape of the windows' positions.
    positions: Shape,
    /// The shape that the taps fall on.
    image: Shape,
}

impl Taps {
    fn tiles(&self) -> impl Iterator<Item = Range<usize>> {
        let count: usize = self.positions.iter().product();
        (0..count)
            .step_by(TILE)
            .map(move |start| start..count.min(start + TILE))
    }

    /// For each tap, and within that for each window of `tile`, the offset in the image, or `None` in the padding.
    fn offsets(&self, tile: Range<usize>, cx: &RunContext) -> Result<Vec<Option<usize>>> {
        let kernel: Shape = self.axes.iter().map(|axis| axis.kernel).collect();
        let taps: usize = kernel.iter().product();
        let mut first = self.positions.clone();
        let mut rest = tile.start;
        for (position, &size) in first.iter_mut().zip(&self.positions).rev() {
            *position = rest % size;
            rest /= size;
        }
        let mut offsets = cx.vec_with_capacity(taps.saturating_mul(tile.len()))?;
        let mut tap: Shape = smallvec![0; kernel.len()];
        for _ in 0..taps {
            let mut window = first.clone();
            for _ in tile.clone() {
                offsets.push(self.offset(&window, &tap));
                advance(&mut window, &self.positions);
            }
            advance(&mut tap, &kernel);
        }
        Ok(offsets)
    }

    fn offset(&self, window: &[usize], tap: &[usize]) -> Option<usize> {
        let mut offset = 0;
        for (index, axis) in self.axes.iter().enumerate() {
            let padded = window[index] * axis.stride + tap[index] * axis.dilation;
            let at = padded.checked_add_signed(-axis.before)?;
            if at >= self.image[index] {
                return None;
            }
            offset = offset * self.image[index] + at;
        }
        Some(offset)
    }
}

/// The first output's shape with the channels first, and its elements before any product is added.
fn biased_output<T: Number>(
    args: &Arguments<'_>,
    bias: Option<&Tensor>,
    layout: Layout,
) -> Result<(Shape, Vec<T>)> {
    let mut shape = Shape::from_slice(args.shape()?);
    let channels = shape.remove(channel_axis(layout, shape.len()));
    shape.insert(1, channels);
    let mut y = args.filled(T::ZERO)?;
    if let Some(bias) = bias {
        let planes = y.chunks_exact_mut(shape[2..].iter().product());
        for (plane, &bias) in planes.zip(read::<T>(bias, args.cx)?.iter().cycle()) {
            plane.fill(bias);
        }
    }
    Ok((shape, y))
}

/// The sums of a convolution, with the channels first.
pub(super) fn convolve<T: Number>(
    args: &Arguments<'_>,
    x: &Tensor,
    weights: &Tensor,
    bias: Option<&Tensor>,
    window: &Window,
    groups: usize,
) -> Result<(Shape, Vec<T::Wide>)> {
    let cx = args.cx;
    let (shape, mut y) = biased_output::<T::Wide>(args, bias, window.layout)?;
    if x.is_empty() || weights.is_empty() {
        return Ok((shape, y));
    }
    let axes = geometry::window_axes(window, x.shape(), args.shape()?, &weights.shape()[2..]);
    let x = to_channels_first(x, window.layout, cx)?;
    let taps = Taps {
        axes,
        positions: shape[2..].into(),
        image: x.shape()[2..].into(),
    };
    let plane: usize = taps.image.iter().product();
    let y_plane: usize = taps.positions.iter().product();
    let inputs = x.shape()[1] / groups;
    let outputs = shape[1] / groups;
    let depth = weights.len() / shape[1];
    let x = read::<T>(&x, cx)?;
    let weights = read::<T>(weights, cx)?;
    let mut patches = cx.vec_with_capacity(depth.saturating_mul(TILE.min(y_plane)))?;
    let mut sums = cx.vec_with_capacity(outputs * TILE.min(y_plane))?;
    for tile in taps.tiles() {
        let offsets = taps.offsets(tile.clone(), cx)?;
        let images = x
            .chunks_exact(inputs * plane)
            .zip(y.chunks_exact_mut(outputs * y_plane));
        for ((x, y), filters) in images.zip(weights.chunks_exact(outputs * depth).cycle()) {
            patches.clear();
            for channel in x.chunks_exact(plane) {
                let pixel = |offset: &Option<usize>| offset.map_or(T::ZERO, |at| channel[at]);
                patches.extend(offsets.iter().map(pixel));
            }
            sums.clear();
            for channel in y.chunks_exact(y_plane) {
                sums.extend_from_slice(&channel[tile.clone()]);
            }
            add_product(&mut sums, filters, &patches, depth, cx)?;
            let channels = y.chunks_exact_mut(y_plane);
            for (channel, sums) in channels.zip(sums.chunks_exact(tile.len())) {
                channel[tile.clone()].copy_from_slice(sums);
            }
        }
        cx.check()?;
    }
    Ok((shape, y))
}

pub(super) fn conv<T: Number>(
    args: &Arguments<'_>,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let weights = args.tensor(1)?;
    let (shape, sums) = convolve::<T>(args, x, weights, args.optional(2), window, groups)?;
    let y = write(x.dtype(), &shape, sums, args.cx)?;
    from_channels_first(&y, window.layout, args.cx)
}

pub(super) fn conv_transpose<T: Number>(
    args: &Arguments<'_>,
    window: &Window,
    groups: usize,
    output_padding: &[usize],
    has_output_shape: bool,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let weights = args.tensor(1)?;
    let cx = args.cx;
    let (shape, mut y) = biased_output::<T::Wide>(args, args.optional(2), window.layout)?;
    if !x.is_empty() && !weights.is_empty() {
        let shapes = (x.shape(), args.shape()?);
        let kernel = &weights.shape()[2..];
        let axes = geometry::transposed_window_axes(
            window,
            output_padding,
            has_output_shape,
            shapes,
            kernel,
        );
        let x = to_channels_first(x, window.layout, cx)?;
        let taps = Taps {
            axes,
            positions: x.shape()[2..].into(),
            image: shape[2..].into(),
        };
        let plane: usize = taps.positions.iter().product();
        let y_plane: usize = taps.image.iter().product();
        let inputs = x.shape()[1] / groups;
        let outputs = shape[1] / groups;
        let rows = weights.len() / x.shape()[1];
        let weights = move_axis(&weights.reshape(&[groups, inputs, rows])?, 2, 1, cx)?;
        let x = read::<T>(&x, cx)?;
        let weights = read::<T>(&weights, cx)?;
        let mut columns = cx.vec_with_capacity(inputs * TILE.min(plane))?;
        for tile in taps.tiles() {
            let offsets = taps.offsets(tile.clone(), cx)?;
            let images = x
                .chunks_exact(inputs * plane)
                .zip(y.chunks_exact_mut(outputs * y_plane));
            for ((x, y), filters) in images.zip(weights.chunks_exact(rows * inputs).cycle()) {
                columns.clear();
                for channel in x.chunks_exact(plane) {
                    columns.extend_from_slice(&channel[tile.clone()]);
                }
                let mut patches = cx.filled_vec(rows.saturating_mul(tile.len()), T::Wide::ZERO)?;
                add_product(&mut patches, filters, &columns, inputs, cx)?;
                let channels = y.chunks_exact_mut(y_plane);
                for (channel, patch) in channels.zip(patches.chunks_exact(offsets.len())) {
                    add_at(channel, &offsets, patch);
                }
            }
            cx.check()?;
        }
    }
    from_channels_first(&write(args.dtype_of(0)?, &shape, y, cx)?, window.layout, cx)
}

/// Adds each term at its offset, unless it falls in the padding.
fn add_at<T: Number>(channel: &mut [T], offsets: &[Option<usize>], terms: &[T]) {
    for (&offset, &term) in offsets.iter().zip(terms) {
        if let Some(at) = offset {
            channel[at] = channel[at].add(term);
        }
    }
}
