//! Operators that make a tensor out of a few numbers.

use tenfold_ir::Tensor;
use tenfold_ir::geometry::{axis_index, slice_range};

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Number, collect};
use crate::strides::around;

pub(super) fn shape(args: &Arguments<'_>, start: i64, end: Option<i64>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let (first, len) = slice_range(x.rank(), start, end.unwrap_or(i64::MAX), 1);
    let sizes = x.shape()[first..][..len].iter().map(|&size| size as i64);
    Ok(Tensor::vector(sizes.collect()))
}

pub(super) fn range<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    let (Some(start), Some(step)) = (args.scalar::<T>(0)?, args.scalar::<T>(2)?) else {
        fail!("an operand is missing")
    };
    let element = |index: usize| start.add(step.mul((index as u64).to()));
    args.finish(collect((0..args.shape()?[0]).map(element), args.cx)?)
}

/// An index out of range is off everywhere.
pub(super) fn one_hot(args: &Arguments<'_>, axis: i64) -> Result<Tensor> {
    let indices = args.read::<i64>(0)?;
    let values = args.tensor(2)?;
    let shape = args.shape()?;
    let axis = resolve_axis(axis, shape.len())?;
    let depth = shape[axis];
    let inner = around(shape, axis).inner;
    let mut y = args.assembly()?;
    y.repeat(values, indices.len() * depth)?;
    for (block, indices) in indices.chunks_exact(inner).enumerate() {
        for (column, &index) in indices.iter().enumerate() {
            if let Some(position) = axis_index(index, depth) {
                y.overwrite((block * depth + position) * inner + column, values, 1, 1)?;
            }
        }
    }
    y.finish()
}
