//! Operators that make a tensor out of a few numbers.

use tenfold_ir::Tensor;

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Number, collect};
use crate::strides::around;

pub(super) fn shape(args: &Arguments<'_>, start: i64, end: Option<i64>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let (first, len) =
        tenfold_ir::geometry::slice_range(x.rank(), start, end.unwrap_or(i64::MAX), 1);
    Ok(Tensor::vector(
        x.shape()[first..][..len]
            .iter()
            .map(|&size| size as i64)
            .collect(),
    ))
}

pub(super) fn range<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    let (Some(start), Some(step)) = (args.scalar::<T>(0)?, args.scalar::<T>(2)?) else {
        fail!("an operand is missing")
    };
    args.finish(collect(
        (0..args.shape()?[0]).map(|index| start.add(step.mul((index as u64).to()))),
        args.cx,
    )?)
}

/// An index out of range is off everywhere.
pub(super) fn one_hot(args: &Arguments<'_>, axis: i64) -> Result<Tensor> {
    let indices = args.read::<i64>(0)?;
    let values = args.tensor(2)?;
    let shape = args.shape()?;
    let (_, depth, inner) = around(&shape, resolve_axis(axis, shape.len())?);
    let mut y = args.assembly()?;
    y.stride(values, 0, 0, indices.len() * depth)?;
    for (block, indices) in indices.chunks_exact(inner).enumerate() {
        for (column, &index) in indices.iter().enumerate() {
            if let Some(position) = tenfold_ir::geometry::axis_index(index, depth) {
                y.overwrite((block * depth + position) * inner + column, values, 1, 1)?;
            }
        }
    }
    y.finish()
}
