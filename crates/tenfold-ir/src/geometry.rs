//! Index arithmetic on concrete shapes, which every engine must do alike. Each function expects arguments that the
//! operator's type rule has accepted.

use tenfold_tensor::Shape;

use crate::{Layout, PadMode, Padding, Window};

/// A window along one spatial axis, with every size known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    /// The input's size.
    pub input: usize,
    /// The output's size.
    pub output: usize,
    /// The number of taps.
    pub kernel: usize,
    /// The distance between windows.
    pub stride: usize,
    /// The distance between taps.
    pub dilation: usize,
    /// The padding before the input. When transposed, what is cut from the start of the output, which may be negative.
    pub before: isize,
    /// The same at the end.
    pub after: isize,
}

/// The index of an axis that may count from the end.
pub fn axis_index(axis: i64, rank: usize) -> Option<usize> {
    let index = if axis < 0 {
        axis.checked_add(rank as i64)?
    } else {
        axis
    };
    usize::try_from(index).ok().filter(|&index| index < rank)
}

/// The axis of an image's channels.
pub fn channel_axis(layout: Layout, rank: usize) -> usize {
    if layout == Layout::ChannelsFirst {
        1
    } else {
        rank.saturating_sub(1)
    }
}

/// An image's axes, with that of its channels moved to the end.
pub fn channels_last(layout: Layout, rank: usize) -> Shape {
    let channels = channel_axis(layout, rank);
    (0..rank)
        .filter(|&axis| axis != channels)
        .chain([channels])
        .collect()
}

/// The order of a row-major array's axes.
pub fn row_major(rank: usize) -> Shape {
    (0..rank).collect()
}

/// The indices below `len` in the order of their keys. It is not generic, since each copy of a sort takes kilobytes.
pub fn order_by(len: usize, key: &dyn Fn(usize) -> usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    order.sort_by_key(|&index| key(index));
    order
}

/// The permutation that undoes another.
pub fn inverse(perm: &[usize]) -> Vec<usize> {
    order_by(perm.len(), &|place| perm[place])
}

/// The spatial dimensions of an image's shape.
pub fn spatial<T>(layout: Layout, shape: &[T]) -> &[T] {
    let start = if layout == Layout::ChannelsFirst {
        2
    } else {
        1
    };
    shape
        .get(start..start + shape.len().saturating_sub(2))
        .unwrap_or(&[])
}

/// The axes of a convolution or pool between these whole shapes. Tap `k` of output `o` reads input
/// `o * stride + k * dilation - before`.
pub fn window_axes(
    window: &Window,
    input: &[usize],
    output: &[usize],
    kernel: &[usize],
) -> Vec<WindowAxis> {
    axes(window, input, output, kernel, |_, axis| {
        let covered = (axis.output as isize - 1) * axis.stride as isize + extent(axis);
        (window.padding != Padding::Explicit).then_some((covered - axis.input as isize).max(0))
    })
}

/// The axes of a transposed convolution between these whole shapes. Tap `k` of input `i` adds to output
/// `i * stride + k * dilation - before`.
pub fn transposed_window_axes(
    window: &Window,
    output_padding: &[usize],
    has_output_shape: bool,
    (input, output): (&[usize], &[usize]),
    kernel: &[usize],
) -> Vec<WindowAxis> {
    axes(window, input, output, kernel, |index, axis| {
        let extra = output_padding.get(index).copied().unwrap_or(0) as isize;
        let covered = (axis.input as isize - 1) * axis.stride as isize + extent(axis) + extra;
        (has_output_shape || window.padding != Padding::Explicit)
            .then_some((covered - axis.output as isize).max(0))
    })
}

fn extent(axis: &WindowAxis) -> isize {
    (axis.kernel as isize - 1) * axis.dilation as isize + 1
}

fn axes(
    window: &Window,
    input: &[usize],
    output: &[usize],
    kernel: &[usize],
    derived_padding: impl Fn(usize, &WindowAxis) -> Option<isize>,
) -> Vec<WindowAxis> {
    let input = spatial(window.layout, input);
    let output = spatial(window.layout, output);
    let pad = |index| window.pads.get(index).map_or(0, |&pad| pad as isize);
    let axis = |index: usize| {
        let axis = WindowAxis {
            input: input[index],
            output: output[index],
            kernel: kernel[index],
            stride: window.strides.get(index).copied().unwrap_or(1),
            dilation: window.dilations.get(index).copied().unwrap_or(1),
            before: pad(index),
            after: pad(index + kernel.len()),
        };
        derived_padding(index, &axis).map_or(axis, |total| {
            let before = if window.padding == Padding::SameUpper {
                total / 2
            } else {
                total - total / 2
            };
            WindowAxis {
                before,
                after: total - before,
                ..axis
            }
        })
    };
    (0..kernel.len()).map(axis).collect()
}

/// The first index and the length of one axis of a `slice`. The step is not 0.
pub fn slice_range(size: usize, start: i64, end: i64, step: i64) -> (usize, usize) {
    if size == 0 {
        return (0, 0);
    }
    let size = size as i128;
    let from_end = |index: i64| i128::from(index) + if index < 0 { size } else { 0 };
    let (first, span) = if step > 0 {
        let first = from_end(start).clamp(0, size);
        (first, from_end(end).clamp(0, size) - first)
    } else {
        let first = from_end(start).clamp(0, size - 1);
        (first, first - from_end(end).clamp(-1, size - 1))
    };
    (
        first as usize,
        (span.max(0) as u64).div_ceil(step.unsigned_abs().max(1)) as usize,
    )
}

/// The index that `pad` reads for `position`, which may lie outside `0..size`. `None` stands for the constant.
pub fn pad_source(mode: PadMode, size: usize, position: i64) -> Option<usize> {
    let size = i128::try_from(size).ok().filter(|&size| size > 0)?;
    let position = i128::from(position);
    let mirrored = |period: i128, fold: i128| {
        let phase = position.rem_euclid(period.max(1));
        if phase < size { phase } else { fold - phase }
    };
    let index = match mode {
        PadMode::Constant => Some(position).filter(|position| (0..size).contains(position))?,
        PadMode::Edge => position.clamp(0, size - 1),
        PadMode::Wrap => position.rem_euclid(size),
        PadMode::Reflect => mirrored(2 * size - 2, 2 * size - 2),
        PadMode::Symmetric => mirrored(2 * size, 2 * size - 1),
    };
    Some(index as usize)
}

/// The shapes to which an `attention` stretches its query, key and value, where its type rule accepts them.
pub fn attention_shapes(
    [query, key, value]: [&[usize]; 3],
    mask: &[usize],
) -> Option<[[usize; 4]; 3]> {
    let [query, key, value]: [[usize; 4]; 3] = [
        query.try_into().ok()?,
        key.try_into().ok()?,
        value.try_into().ok()?,
    ];
    let common = |axis: usize, sizes: &[usize]| {
        let masked = mask.iter().rev().nth(3 - axis);
        sizes
            .iter()
            .chain(masked)
            .copied()
            .find(|&size| size != 1)
            .unwrap_or(1)
    };
    let batch = common(0, &[query[0], key[0], value[0]]);
    let heads = common(1, &[query[1]]);
    let queries = common(2, &[query[2]]);
    let keys = common(3, &[key[2], value[2]]);
    Some([
        [batch, heads, queries, query[3]],
        [batch, key[1], keys, key[3]],
        [batch, value[1], keys, value[3]],
    ])
}
