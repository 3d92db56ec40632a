//! Operators that rearrange elements without looking at them.

use smallvec::smallvec;
use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BlockOrder, Layout, PadMode, RunContext, Tensor, geometry};
use tenfold_tensor::Shape;

use crate::EvalError;
use crate::arguments::{Arguments, resolve_axis};
use crate::assembly::{Assembly, strided};
use crate::error::{Result, fail};
use crate::number::collect;
use crate::strides::{Pace, Strides, advance, around, broadcast, contiguous};

/// Output axis `i` is input axis `perm[i]`.
pub(super) fn permute(x: &Tensor, perm: &[usize], cx: &RunContext) -> Result<Tensor> {
    let strides = contiguous(x.shape());
    let (shape, strides): (Shape, Strides) = perm
        .iter()
        .map(|&axis| (x.shape()[axis], strides[axis]))
        .unzip();
    strided(x, 0, &shape, &strides, cx)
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
    Ok(strided(x, 0, &split, &strides, args.cx)?.reshape(&shape)?)
}

pub(super) fn concat(parts: &[&Tensor], axis: i64, cx: &RunContext) -> Result<Tensor> {
    let Some(first) = parts.first() else {
        fail!("there is nothing to join")
    };
    let axis = resolve_axis(axis, first.rank())?;
    let mut shape = Shape::from_slice(first.shape());
    shape[axis] = 0;
    for part in parts {
        let agrees = |other: usize| other == axis || part.shape()[other] == shape[other];
        if part.rank() != first.rank() || !(0..part.rank()).all(agrees) {
            fail!(
                "cannot join shapes {:?} and {:?} along axis {axis}",
                first.shape(),
                part.shape()
            );
        }
        shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
    }
    let mut y = Assembly::new(first.dtype(), &shape, cx)?;
    let (outer, _, inner) = around(&shape, axis);
    let mut pace = Pace::new(cx);
    for row in 0..if shape.contains(&0) { 0 } else { outer } {
        for part in parts {
            let len = part.shape()[axis] * inner;
            y.copy(part, row * len, len)?;
            pace.tick(len)?;
        }
    }
    y.finish()
}

/// Joins tensors along a new axis.
pub(crate) fn stack(parts: &[Tensor], axis: usize, cx: &RunContext) -> Result<Tensor> {
    let with_axis = |part: &Tensor| {
        if part.shape() != parts[0].shape() {
            fail!(
                "cannot stack shapes {:?} and {:?}",
                parts[0].shape(),
                part.shape()
            );
        }
        let mut shape = Shape::from_slice(part.shape());
        shape.insert(axis, 1);
        Ok(part.reshape(&shape)?)
    };
    let parts = parts.iter().map(with_axis).collect::<Result<Vec<_>>>()?;
    concat(&parts.iter().collect::<Vec<_>>(), axis as i64, cx)
}

/// Cuts along an axis. The sizes add up to the axis's.
pub(super) fn split(
    x: &Tensor,
    axis: usize,
    sizes: &[usize],
    cx: &RunContext,
) -> Result<Vec<Tensor>> {
    let strides = contiguous(x.shape());
    let mut shape = Shape::from_slice(x.shape());
    let mut start = 0;
    let mut parts = cx.vec_with_capacity(sizes.len())?;
    for &size in sizes {
        cx.check()?;
        shape[axis] = size;
        parts.push(strided(
            x,
            start * strides[axis] as usize,
            &shape,
            &strides,
            cx,
        )?);
        start += size;
    }
    Ok(parts)
}

/// One position of an axis, without that axis.
pub(crate) fn slice_at(
    x: &Tensor,
    axis: usize,
    position: usize,
    cx: &RunContext,
) -> Result<Tensor> {
    let mut shape = Shape::from_slice(x.shape());
    let mut strides = contiguous(x.shape());
    shape.remove(axis);
    let start = position * strides.remove(axis) as usize;
    strided(x, start, &shape, &strides, cx)
}

/// The axes that an operand lists, or else the first `count`.
fn listed_axes(args: &Arguments<'_>, operand: usize, count: usize) -> Result<Shape> {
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
    strided(x, start, &args.shape()?, &strides, args.cx)
}

/// For each position of an output axis, the input position that it shows. `None` stands for a filler.
pub(super) type AxisMap = Vec<Option<usize>>;

/// Looks up each axis in its own map. The filler is zero by default.
pub(super) fn remap(
    x: &Tensor,
    maps: &[AxisMap],
    filler: Option<&Tensor>,
    cx: &RunContext,
) -> Result<Tensor> {
    let is_kept = |axis: usize| {
        maps[axis]
            .iter()
            .copied()
            .eq((0..x.shape()[axis]).map(Some))
    };
    let Some(last) = (0..x.rank()).rfind(|&axis| !is_kept(axis)) else {
        return Ok(x.clone());
    };
    let shape: Shape = maps.iter().map(Vec::len).collect();
    let strides = contiguous(x.shape());
    let mut y = Assembly::new(x.dtype(), &shape, cx)?;
    let (outer, size, inner) = around(&shape, last);
    let fill = |y: &mut Assembly, len: usize| match filler {
        Some(filler) => y.stride(filler, 0, 0, len),
        None => {
            y.zeros(len);
            Ok(())
        }
    };
    let runs: Vec<_> = maps[last]
        .chunk_by(|a, b| a.is_some() == b.is_some())
        .collect();
    let mut index: Shape = smallvec![0; last];
    let mut pace = Pace::new(cx);
    for _ in 0..outer {
        let row: Option<usize> = (0..last)
            .map(|axis| Some(maps[axis][index[axis]]? * strides[axis] as usize))
            .sum();
        for run in &runs {
            match row.filter(|_| run[0].is_some()) {
                None => fill(&mut y, run.len() * inner)?,
                Some(row) if inner == 1 => y.pick(x, run.iter().map(|at| row + at.unwrap_or(0)))?,
                Some(row) => run
                    .iter()
                    .flatten()
                    .try_for_each(|at| y.copy(x, row + at * inner, inner))?,
            }
        }
        advance(&mut index, &shape[..last]);
        pace.tick(size * inner)?;
    }
    y.finish()
}

pub(super) fn pad(args: &Arguments<'_>, mode: PadMode) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let pads = args.read::<i64>(1)?;
    let shape = args.shape()?;
    if mode != PadMode::Constant && x.is_empty() {
        fail!("cannot pad an empty tensor in mode {}", mode.name());
    }
    let mut margins = vec![(0, 0); x.rank()];
    for (index, axis) in listed_axes(args, 3, x.rank())?.into_iter().enumerate() {
        margins[axis] = (pads[index], pads[index + pads.len() / 2]);
    }
    let map = |(axis, &(before, after)): (usize, &(i64, i64))| {
        // Cropping comes first, so what is cut off is not mirrored or wrapped back in.
        let cut = before.min(0).unsigned_abs() as usize;
        let cut_after = after.min(0).unsigned_abs() as usize;
        let size = x.shape()[axis]
            .saturating_sub(cut)
            .saturating_sub(cut_after);
        let source =
            |at: usize| Some(cut + geometry::pad_source(mode, size, at as i64 - before.max(0))?);
        collect((0..shape[axis]).map(source), args.cx)
    };
    let maps = margins
        .iter()
        .enumerate()
        .map(map)
        .collect::<Result<Vec<_>>>()?;
    remap(
        x,
        &maps,
        args.optional(2).filter(|value| !value.is_empty()),
        args.cx,
    )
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
        _ => (
            [batch, depth, block, block, height, width],
            [0, 1, 4, 2, 5, 3],
        ),
    };
    let y = permute(&x.reshape(&split)?, &perm, args.cx)?;
    from_channels_first(
        &y.reshape(&[batch, depth, height * block, width * block])?,
        layout,
        args.cx,
    )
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
    let perm = if order == BlockOrder::DepthColumnRow {
        [0, 3, 5, 1, 2, 4]
    } else {
        [0, 1, 3, 5, 2, 4]
    };
    let y = permute(
        &x.reshape(&[batch, depth, height, block, width, block])?,
        &perm,
        args.cx,
    )?;
    from_channels_first(
        &y.reshape(&[batch, depth * block * block, height, width])?,
        layout,
        args.cx,
    )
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
    let (outer, size, inner) = around(x.shape(), last);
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
