//! Gathers, scatters and selections by a condition.

use std::borrow::Cow;

use smallvec::smallvec;
use tenfold_ir::{DType, RunContext, ScatterOp, Tensor};
use tenfold_tensor::{Shape, element_count};

use super::cast::cast;
use crate::arguments::{Arguments, resolve_axis, resolve_index};
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::{Number, read_owned, with_number};
use crate::strides::{Pace, Rows, advance, around, contiguous};

/// Appends the runs of `len` elements that start at `starts`.
fn take(
    y: &mut Assembly,
    x: &Tensor,
    mut starts: impl ExactSizeIterator<Item = usize>,
    len: usize,
) -> Result<()> {
    if len == 1 {
        y.pick(x, starts)
    } else {
        starts.try_for_each(|start| y.copy(x, start, len))
    }
}

pub(super) fn take_along(
    x: &Tensor,
    axis: usize,
    positions: &[usize],
    shape: &[usize],
    cx: &RunContext,
) -> Result<Tensor> {
    let mut y = Assembly::new(x.dtype(), shape, cx)?;
    let mut pace = Pace::new(cx);
    let (outer, size, inner) = around(x.shape(), axis);
    for block in 0..if shape.contains(&0) { 0 } else { outer } {
        take(
            &mut y,
            x,
            positions
                .iter()
                .map(|position| (block * size + position) * inner),
            inner,
        )?;
        pace.tick(positions.len() * inner)?;
    }
    y.finish()
}

pub(super) fn gather(args: &Arguments<'_>, axis: i64) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let indices = args.read::<i64>(1)?;
    let axis = resolve_axis(axis, x.rank())?;
    let mut positions = args.cx.vec_with_capacity(indices.len())?;
    for &index in indices.iter() {
        positions.push(resolve_index(index, x.shape()[axis])?);
    }
    take_along(x, axis, &positions, &args.shape()?, args.cx)
}

/// The parts of the first operand that the second one names.
pub(super) struct Runs {
    starts: Vec<usize>,
    len: usize,
}

impl Runs {
    /// One element for each index, which stands in for its own position along `axis`.
    pub fn elements(args: &Arguments<'_>, axis: i64) -> Result<Runs> {
        let shape = args.tensor(0)?.shape();
        let index_shape = args.tensor(1)?.shape();
        let indices = args.read::<i64>(1)?;
        let axis = resolve_axis(axis, shape.len())?;
        if (0..shape.len()).any(|other| other != axis && index_shape[other] > shape[other]) {
            fail!("indices of shape {index_shape:?} reach outside shape {shape:?}");
        }
        let mut strides = contiguous(shape);
        let stride = std::mem::take(&mut strides[axis]) as usize;
        let rows = Rows::new(index_shape, [&strides]);
        let mut starts = args.cx.vec_with_capacity(indices.len())?;
        rows.for_each([0], args.cx, |[row]| {
            for (column, &index) in indices[starts.len()..][..rows.len].iter().enumerate() {
                starts.push(
                    row + column * rows.steps[0] as usize
                        + resolve_index(index, shape[axis])? * stride,
                );
            }
            Ok(())
        })?;
        Ok(Runs { starts, len: 1 })
    }

    /// One slice for each tuple of indices.
    pub fn slices(args: &Arguments<'_>, batch_dims: usize) -> Result<Runs> {
        let shape = args.tensor(0)?.shape();
        let indices = args.read::<i64>(1)?;
        let Some((&arity, tuples)) = args.tensor(1)?.shape().split_last() else {
            fail!("the indices are a scalar")
        };
        let (indexed, rest) = shape[batch_dims..].split_at(arity);
        let len = element_count(rest)?;
        let per_batch = element_count(&tuples[batch_dims..])?;
        let mut starts = args.cx.vec_with_capacity(element_count(tuples)?)?;
        for batch in 0..if per_batch == 0 {
            0
        } else {
            element_count(&tuples[..batch_dims])?
        } {
            for _ in 0..per_batch {
                let mut slice = batch;
                for (&index, &size) in indices[starts.len() * arity..].iter().zip(indexed) {
                    slice = slice * size + resolve_index(index, size)?;
                }
                starts.push(slice * len);
            }
        }
        Ok(Runs { starts, len })
    }

    pub fn gather(&self, args: &Arguments<'_>) -> Result<Tensor> {
        let mut y = args.assembly()?;
        take(
            &mut y,
            args.tensor(0)?,
            self.starts.iter().copied(),
            self.len,
        )?;
        y.finish()
    }

    /// Updates apply in their order, so the last one to a position wins.
    pub fn scatter(&self, args: &Arguments<'_>, combine: ScatterOp) -> Result<Tensor> {
        let x = args.tensor(0)?;
        let updates = args.tensor(2)?;
        if Some(updates.len()) != self.starts.len().checked_mul(self.len) {
            fail!(
                "updates of shape {:?} do not fit the indices",
                updates.shape()
            );
        }
        if combine != ScatterOp::Replace {
            return with_number!(x.dtype(), T => self.combine::<<T as Number>::Wide>(args, combine));
        }
        let mut y = args.assembly()?;
        y.copy(x, 0, x.len())?;
        for (run, &start) in self.starts.iter().enumerate() {
            y.overwrite(start, updates, run * self.len, self.len)?;
        }
        y.finish()
    }

    fn combine<T: Number>(&self, args: &Arguments<'_>, combine: ScatterOp) -> Result<Tensor> {
        let mut y = read_owned::<T>(args.tensor(0)?, args.cx)?;
        for (&start, updates) in self
            .starts
            .iter()
            .zip(args.read::<T>(2)?.chunks_exact(self.len))
        {
            for (y, &update) in y[start..].iter_mut().zip(updates) {
                *y = match combine {
                    ScatterOp::Add => y.add(update),
                    ScatterOp::Mul => y.mul(update),
                    ScatterOp::Min => y.minimum(update),
                    ScatterOp::Max => y.maximum(update),
                    other => fail!("scattering by {} has no kernel", other.name()),
                };
            }
        }
        args.finish(y)
    }
}

pub(super) fn non_zero(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let mask = truth(args.tensor(0)?, args.cx)?;
    let count = mask.iter().filter(|&&holds| holds).count();
    let mut y = args
        .cx
        .filled_vec(element_count(&[x.rank(), count])?, 0i64)?;
    let mut index: Shape = smallvec![0; x.rank()];
    let mut found = 0;
    for &holds in mask.iter() {
        if holds {
            index
                .iter()
                .enumerate()
                .for_each(|(axis, &position)| y[axis * count + found] = position as i64);
            found += 1;
        }
        advance(&mut index, x.shape());
    }
    Ok(Tensor::new(&[x.rank(), count], y)?)
}

/// Which elements are not zero, or not empty strings.
fn truth<'a>(x: &'a Tensor, cx: &RunContext) -> Result<Cow<'a, [bool]>> {
    Ok(match x.dtype() {
        DType::Bool => x.as_slice()?.into(),
        DType::String => x
            .as_slice::<String>()?
            .iter()
            .map(|text| !text.is_empty())
            .collect(),
        _ => cast(x, DType::Bool, cx)?.as_slice()?.to_vec().into(),
    })
}

pub(super) fn compress(args: &Arguments<'_>, axis: Option<i64>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let x = if axis.is_some() {
        x.clone()
    } else {
        x.reshape(&[x.len()])?
    };
    let axis = resolve_axis(axis.unwrap_or(0), x.rank())?;
    let condition = truth(args.tensor(1)?, args.cx)?;
    let mut shape = Shape::from_slice(x.shape());
    let positions: Vec<usize> = (0..condition.len().min(shape[axis]))
        .filter(|&at| condition[at])
        .collect();
    shape[axis] = positions.len();
    take_along(&x, axis, &positions, &shape, args.cx)
}

/// Of two values for one position, the last wins.
pub(super) fn sparse_to_dense(args: &Arguments<'_>) -> Result<Tensor> {
    let shape = args.shape()?;
    let indices = args.read::<i64>(0)?;
    let values = args.tensor(2)?;
    let mut y = args.assembly()?;
    y.stride(args.tensor(3)?, 0, 0, element_count(&shape)?)?;
    for entry in 0..args.tensor(0)?.shape().first().copied().unwrap_or(1) {
        let index = &indices[entry * shape.len()..][..shape.len()];
        let inside = |at: usize, (&index, &size): (&i64, &usize)| {
            usize::try_from(index)
                .ok()
                .filter(|&index| index < size)
                .map(|index| at * size + index)
        };
        let Some(at) = index.iter().zip(&shape).try_fold(0, inside) else {
            fail!("index {index:?} is out of range for shape {shape:?}");
        };
        y.overwrite(at, values, if values.rank() == 0 { 0 } else { entry }, 1)?;
        args.cx.check()?;
    }
    y.finish()
}
