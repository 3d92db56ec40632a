//! Joins tensors along an axis, and cuts them.

use tenfold_ir::{RunContext, Tensor};
use tenfold_tensor::Shape;

use crate::arguments::{Arguments, resolve_axis};
use crate::assembly::{Assembly, strided};
use crate::error::{Result, fail};
use crate::strides::{Around, Pace, around, contiguous};

pub(super) fn concat(args: &Arguments<'_>, axis: i64) -> Result<Tensor> {
    let shape = args.shape()?;
    let axis = resolve_axis(axis, shape.len())?;
    interleave(&args.tensors()?, shape, axis, args.cx)
}

/// The same for parts that no type rule has compared.
pub(super) fn join(parts: &[&Tensor], axis: i64, cx: &RunContext) -> Result<Tensor> {
    let Some(first) = parts.first().map(|part| part.shape()) else {
        fail!("there is nothing to join")
    };
    let axis = resolve_axis(axis, first.len())?;
    let mut shape = Shape::from_slice(first);
    shape[axis] = 0;
    for part in parts.iter().map(|part| part.shape()) {
        let agrees = |other: usize| other == axis || part[other] == first[other];
        if part.len() != first.len() || !(0..part.len()).all(agrees) {
            fail!("cannot join shapes {first:?} and {part:?} along axis {axis}");
        }
        shape[axis] = shape[axis].saturating_add(part[axis]);
    }
    interleave(parts, &shape, axis, cx)
}

/// Joins tensors along a new axis.
pub(crate) fn stack(parts: &[&Tensor], axis: usize, cx: &RunContext) -> Result<Tensor> {
    let Some(first) = parts.first().map(|part| part.shape()) else {
        fail!("there is nothing to stack")
    };
    if let Some(other) = parts.iter().find(|part| part.shape() != first) {
        fail!("cannot stack shapes {first:?} and {:?}", other.shape());
    }
    let mut shape = Shape::from_slice(first);
    shape.insert(axis, parts.len());
    interleave(parts, &shape, axis, cx)
}

/// Fills `shape` with a row of each part in turn. The parts share the axes before `axis`.
fn interleave(parts: &[&Tensor], shape: &[usize], axis: usize, cx: &RunContext) -> Result<Tensor> {
    let mut y = Assembly::new(parts[0].dtype(), shape, cx)?;
    if shape.contains(&0) {
        return y.finish();
    }
    let Around { outer, .. } = around(shape, axis);
    let mut pace = Pace::new(cx);
    for row in 0..outer {
        for part in parts {
            let len = part.shape()[axis..].iter().product();
            y.copy(part, row * len, len)?;
            pace.tick(len)?;
        }
    }
    y.finish()
}

pub(super) fn split(args: &Arguments<'_>, axis: i64) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let axis = resolve_axis(axis, x.rank())?;
    let mut sizes = Shape::new();
    for part in 0..args.output_count() {
        sizes.push(args.shape_of(part)?[axis]);
    }
    cut(x, axis, &sizes, args.cx)
}

/// Cuts along an axis. The sizes add up to the axis's.
pub(super) fn cut(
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
        parts.push(strided(x, start, &shape, &strides, cx)?);
        start += size * strides[axis] as usize;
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
