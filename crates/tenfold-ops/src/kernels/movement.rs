//! Operators that rearrange elements without looking at them.

use smallvec::smallvec;
use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BlockOrder, Layout, RunContext, Tensor, geometry};
use tenfold_tensor::Shape;

use crate::EvalError;
use crate::arguments::{Arguments, resolve_axis};
use crate::assembly::strided;
use crate::error::{Result, fail};

use crate::strides::{Around, Pace, Strides, advance, around, broadcast, contiguous};

/// Output axis `i` is input axis `perm[i]`.
pub(super) fn permute(x: &Tensor, perm: &[usize], cx: &RunContext) -> Result<Tensor> {
    let strides = contiguous(x.shape());
    let (shape, strides): (Shape, Strides) = perm
        .iter()
        .map(|&axis| (x.shape()[axis], strides[axis]))
        .unzip();
    strided(x, 0, &shape, &strides, cx)
}

pub(super) fn transpose(x: &Tensor, perm: Option<&[usize]>, cx: &RunContext) -> Result<Tensor> {
    match perm {
        Some(perm) => permute(x, perm, cx),
        None => permute(x, &(0..x.rank()).rev().collect::<Shape>(), cx),
    }
}

/// Takes an axis out, and puts it back so that it becomes axis `to`.
pub(super) fn move_axis(x: &Tensor, from: usize, to: usize, cx: &RunContext) -> Result<Tensor> {
    let mut perm: Shape = (0..x.rank()).filter(|&axis| axis != from).collect();
    perm.insert(to, from);
    permute(x, &perm, cx)
}

pub(super) fn to_channels_first(x: &Tensor, layout: Layout, cx: &RunContext) -> Result<Tensor> {
    move_axis(x, channel_axis(layout, x.rank()), 1, cx)
}

pub(super) fn from_channels_first(x: &Tensor, layout: Layout, cx: &RunContext) -> Result<Tensor> {
    move_axis(x, 1, channel_axis(layout, x.rank()), cx)
}

pub(super) fn expand(x: &Tensor, shape: &[usize], cx: &RunContext) -> Result<Tensor> {
    strided(x, 0, shape, &broadcast(x.shape(), shape)?, cx)
}

pub(super) fn tile(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let shape = args.shape()?;
    let split: Shape = shape
        .iter()
        .zip(x.shape())
        .flat_map(|(&tiled, &size)| [tiled / size, size])
        .collect();
    let strides: Strides = contiguous(x.shape())
        .into_iter()
        .flat_map(|stride| [0, stride])
        .collect();
    Ok(strided(x, 0, &split, &strides, args.cx)?.reshape(shape)?)
}

/// The axes that an operand lists, or else the first `count`.
pub(super) fn listed_axes(args: &Arguments<'_>, operand: usize, count: usize) -> Result<Shape> {
    let rank = args.tensor(0)?.rank();
    match args.read_optional::<i64>(operand)? {
        Some(axes) => axes.iter().map(|&axis| resolve_axis(axis, rank)).collect(),
        None => Ok((0..count).collect()),
    }
}

pub(super) fn slice(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let starts = args.read::<i64>(1)?;
    let ends = args.read::<i64>(2)?;
    let steps = args.read_optional::<i64>(4)?;
    let mut strides = contiguous(x.shape());
    let mut start = 0;
    for (index, axis) in listed_axes(args, 3, starts.len())?.into_iter().enumerate() {
        let step = steps.as_ref().map_or(1, |steps| steps[index]);
        let (first, len) = geometry::slice_range(x.shape()[axis], starts[index], ends[index], step);
        start += first * strides[axis] as usize;
        // A step that is never taken may be too large to multiply.
        strides[axis] *= if len > 1 { step as isize } else { 1 };
    }
    strided(x, start, args.shape()?, &strides, args.cx)
}

pub(super) fn depth_to_space(
    args: &Arguments<'_>,
    block: usize,
    order: BlockOrder,
    layout: Layout,
) -> Result<Tensor> {
    let x = to_channels_first(args.tensor(0)?, layout, args.cx)?;
    let &[batch, channels, height, width] = x.shape() else {
        fail!("expected an image of rank 4")
    };
    let depth = channels / block / block;
    let (split, perm) = match order {
        BlockOrder::DepthColumnRow => (
            [batch, block, block, depth, height, width],
            [0, 3, 4, 1, 5, 2],
        ),
        BlockOrder::ColumnRowDepth => (
            [batch, depth, block, block, height, width],
            [0, 1, 4, 2, 5, 3],
        ),
    };
    let y = permute(&x.reshape(&split)?, &perm, args.cx)?;
    let y = y.reshape(&[batch, depth, height * block, width * block])?;
    from_channels_first(&y, layout, args.cx)
}

pub(super) fn space_to_depth(
    args: &Arguments<'_>,
    block: usize,
    order: BlockOrder,
    layout: Layout,
) -> Result<Tensor> {
    let x = to_channels_first(args.tensor(0)?, layout, args.cx)?;
    let &[batch, depth, height, width] = x.shape() else {
        fail!("expected an image of rank 4")
    };
    let height = height / block;
    let width = width / block;
    let split = [batch, depth, height, block, width, block];
    let perm = match order {
        BlockOrder::DepthColumnRow => [0, 3, 5, 1, 2, 4],
        BlockOrder::ColumnRowDepth => [0, 1, 3, 5, 2, 4],
    };
    let y = permute(&x.reshape(&split)?, &perm, args.cx)?;
    let y = y.reshape(&[batch, depth * block * block, height, width])?;
    from_channels_first(&y, layout, args.cx)
}

pub(super) fn trilu(args: &Arguments<'_>, upper: bool) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let diagonal = args.scalar::<i64>(1)?.unwrap_or(0);
    let &[.., rows, columns] = x.shape() else {
        fail!("expected matrices")
    };
    let mut y = args.assembly()?;
    let mut pace = Pace::new(args.cx);
    for (start, row) in (0..x.len()).step_by(columns).zip((0..rows).cycle()) {
        let edge = diagonal
            .saturating_add(row as i64 + i64::from(!upper))
            .clamp(0, columns as i64) as usize;
        let kept = if upper { edge..columns } else { 0..edge };
        y.zeros(kept.start);
        y.copy(x, start + kept.start, kept.len())?;
        y.zeros(columns - kept.end);
        pace.tick(columns)?;
    }
    y.finish()
}

pub(super) fn reverse_sequence(
    args: &Arguments<'_>,
    batch_axis: usize,
    time_axis: usize,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let lengths = sequence_lengths(&args.read(1)?, x.shape()[time_axis])?;
    let last = batch_axis.max(time_axis);
    let Around { outer, size, inner } = around(x.shape(), last);
    let time_stride = contiguous(x.shape())[time_axis] as usize;
    let mut y = args.assembly()?;
    let mut index: Shape = smallvec![0; last + 1];
    for start in (0..outer * size).map(|slice| slice * inner) {
        let length = lengths[index[batch_axis]];
        let time = index[time_axis];
        let source = if time < length {
            length - 1 - time
        } else {
            time
        };
        y.copy(x, start - time * time_stride + source * time_stride, inner)?;
        advance(&mut index, &x.shape()[..=last]);
    }
    y.finish()
}

/// Checks that each length lies within `0..=steps`.
pub(super) fn sequence_lengths(lengths: &[i64], steps: usize) -> Result<Vec<usize>> {
    let checked = |&length: &i64| {
        let fits = usize::try_from(length)
            .ok()
            .filter(|&length| length <= steps);
        fits.ok_or_else(|| {
            EvalError::new(format!("length {length} is out of range for {steps} steps"))
        })
    };
    lengths.iter().map(checked).collect()
}
