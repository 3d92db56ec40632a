//! Running totals along an axis.

use tenfold_ir::{ReduceOp, Tensor};

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Number, read_owned};
use crate::strides::{Pace, around};

fn add_logarithms(a: f64, b: f64) -> f64 {
    // Equal infinities have no difference.
    if a == b {
        a + std::f64::consts::LN_2
    } else {
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    }
}

/// Running products, or running sums of numbers that are given by their logarithms.
pub(super) fn cumulate<T: Number>(
    args: &Arguments<'_>,
    kind: ReduceOp,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let dtype = args.dtype(0)?;
    match kind {
        ReduceOp::Prod => accumulate(args, T::ONE, T::mul, exclusive, reverse),
        ReduceOp::LogSumExp if dtype.is_float() => {
            accumulate(args, f64::NEG_INFINITY, add_logarithms, exclusive, reverse)
        }
        other => fail!("a running {} of {dtype} has no kernel", other.name()),
    }
}

pub(super) fn accumulate<T: Number>(
    args: &Arguments<'_>,
    initial: T,
    combine: impl Fn(T, T) -> T,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let axis = resolve_axis(args.scalar(1)?.unwrap_or(0), x.rank())?;
    let lines = around(x.shape(), axis);
    let mut y = read_owned::<T>(x, args.cx)?;
    let mut pace = Pace::new(args.cx);
    for start in lines.line_starts() {
        let mut total = initial;
        for step in 0..lines.size {
            let position = if reverse { lines.size - 1 - step } else { step };
            let element = &mut y[start + position * lines.inner];
            let next = combine(total, *element);
            *element = if exclusive { total } else { next };
            total = next;
        }
        pace.tick(lines.size)?;
    }
    args.finish(y)
}
