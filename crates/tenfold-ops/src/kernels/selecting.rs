//! Selections by a condition.

use smallvec::smallvec;
use tenfold_ir::{DType, RunContext, Tensor};
use tenfold_tensor::{Shape, element_count};

use super::cast::cast;
use crate::arguments::{Arguments, resolve_axis};

use crate::error::Result;
use crate::number::collect;
use crate::strides::{Around, Pace, Rows, advance, around, broadcast};

pub(super) fn select(args: &Arguments<'_>) -> Result<Tensor> {
    let condition = args.tensor(0)?;
    let a = args.tensor(1)?;
    let b = args.tensor(2)?;
    let shape = args.shape()?;
    let strides = |operand: &Tensor| broadcast(operand.shape(), shape);
    let rows = Rows::new(shape, [&strides(condition)?, &strides(a)?, &strides(b)?]);
    let flags = condition.as_slice::<bool>()?;
    let mut y = args.assembly()?;
    rows.for_each([0; 3], args.cx, |starts| {
        let mut copy = |holds: bool, done: usize, len: usize| {
            let (source, view) = if holds { (a, 1) } else { (b, 2) };
            let step = rows.steps[view];
            y.stride(source, starts[view] + done * step as usize, step, len)
        };
        if rows.steps[0] == 0 {
            return copy(flags[starts[0]], 0, rows.len);
        }
        let mut done = 0;
        for run in flags[starts[0]..][..rows.len].chunk_by(bool::eq) {
            copy(run[0], done, run.len())?;
            done += run.len();
        }
        Ok(())
    })?;
    y.finish()
}

pub(super) fn compress(args: &Arguments<'_>, axis: Option<i64>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let Around { outer, size, inner } = match axis {
        Some(axis) => around(x.shape(), resolve_axis(axis, x.rank())?),
        None => around(&[x.len()], 0),
    };
    let flags = args.tensor(1)?.bytes();
    let flags = &flags[..flags.len().min(size)];
    let mut y = args.assembly()?;
    let mut pace = Pace::new(args.cx);
    for block in 0..outer {
        let mut start = block * size * inner;
        for run in flags.chunk_by(u8::eq) {
            let len = run.len() * inner;
            if run[0] != 0 {
                y.copy(x, start, len)?;
            }
            start += len;
        }
        pace.tick(size * inner)?;
    }
    y.finish()
}

pub(super) fn non_zero(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let truth = truth(x, args.cx)?;
    let flags = truth.bytes();
    let count = flags.iter().filter(|&&flag| flag != 0).count();
    let shape = [x.rank(), count];
    let mut y = args.cx.filled_vec(element_count(&shape)?, 0i64)?;
    let mut index: Shape = smallvec![0; x.rank()];
    let mut found = 0;
    for &flag in flags {
        if flag != 0 {
            for (axis, &position) in index.iter().enumerate() {
                y[axis * count + found] = position as i64;
            }
            found += 1;
        }
        advance(&mut index, x.shape());
    }
    Ok(Tensor::new(&shape, y)?)
}

/// Which elements are not zero, or not empty strings.
fn truth(x: &Tensor, cx: &RunContext) -> Result<Tensor> {
    if x.dtype() != DType::String {
        return cast(x, DType::Bool, cx);
    }
    let flags = x.as_slice::<String>()?.iter().map(|text| !text.is_empty());
    Ok(Tensor::new(x.shape(), collect(flags, cx)?)?)
}
