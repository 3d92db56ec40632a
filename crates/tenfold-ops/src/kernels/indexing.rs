//! Gathers and scatters.

use crate::arguments::{Arguments, resolve_axis, resolve_index};
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::{Number, read_owned, with_number};
use crate::strides::{Around, Pace, Rows, around, contiguous};
use tenfold_ir::{RunContext, ScatterOp, Tensor};
use tenfold_tensor::element_count;

/// The slices at `positions` of an axis, as a tensor of `shape`.
pub(super) fn take_along(
    x: &Tensor,
    axis: usize,
    positions: &[usize],
    shape: &[usize],
    cx: &RunContext,
) -> Result<Tensor> {
    let mut y = Assembly::new(x.dtype(), shape, cx)?;
    if shape.contains(&0) {
        return y.finish();
    }
    let mut pace = Pace::new(cx);
    let Around { outer, size, inner } = around(x.shape(), axis);
    for block in 0..outer {
        let starts = positions.iter().map(|at| (block * size + at) * inner);
        y.copy_runs(x, starts, inner)?;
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
    take_along(x, axis, &positions, args.shape()?, args.cx)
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
                let line = row + column * rows.steps[0] as usize;
                starts.push(line + resolve_index(index, shape[axis])? * stride);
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
        if per_batch == 0 {
            return Ok(Runs { starts, len });
        }
        for batch in 0..element_count(&tuples[..batch_dims])? {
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
        y.copy_runs(args.tensor(0)?, self.starts.iter().copied(), self.len)?;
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
        let updates = args.read::<T>(2)?;
        for (&start, run) in self.starts.iter().zip(updates.chunks_exact(self.len)) {
            for (y, &update) in y[start..].iter_mut().zip(run) {
                *y = match combine {
                    ScatterOp::Replace => update,
                    ScatterOp::Add => y.add(update),
                    ScatterOp::Mul => y.mul(update),
                    ScatterOp::Min => y.minimum(update),
                    ScatterOp::Max => y.maximum(update),
                };
            }
        }
        args.finish(y)
    }
}

/// Of two values for one position, the last wins.
pub(super) fn sparse_to_dense(args: &Arguments<'_>) -> Result<Tensor> {
    let shape = args.shape()?;
    let indices = args.read::<i64>(0)?;
    let values = args.tensor(2)?;
    let mut y = args.assembly()?;
    y.repeat(args.tensor(3)?, element_count(shape)?)?;
    for entry in 0..args.tensor(0)?.shape().first().copied().unwrap_or(1) {
        let index = &indices[entry * shape.len()..][..shape.len()];
        let inside = |at: usize, (&index, &size): (&i64, &usize)| {
            usize::try_from(index)
                .ok()
                .filter(|&index| index < size)
                .map(|index| at * size + index)
        };
        let Some(at) = index.iter().zip(shape).try_fold(0, inside) else {
            fail!("index {index:?} is out of range for shape {shape:?}");
        };
        y.overwrite(at, values, if values.rank() == 0 { 0 } else { entry }, 1)?;
        args.cx.check()?;
    }
    y.finish()
}
