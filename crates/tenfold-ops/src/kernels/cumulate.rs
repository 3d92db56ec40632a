//! Running products, and running sums of numbers that are given by their logarithms.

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

pub(super) fn cumulate<T: Number>(
    args: &Arguments<'_>,
    kind: ReduceOp,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let (start, combine): (T, fn(T, T) -> T) = match kind {
        ReduceOp::Prod => (T::ONE, T::mul),
        ReduceOp::LogSumExp if x.dtype().is_float() => (T::from_f64(f64::NEG_INFINITY), |a, b| {
            add_logarithms(a.to(), b.to()).to()
        }),
        other => fail!("a running {} of {} has no kernel", other.name(), x.dtype()),
    };
    let (_, size, inner) = around(
        x.shape(),
        resolve_axis(args.scalar(1)?.unwrap_or(0), x.rank())?,
    );
    let mut y = read_owned::<T>(x, args.cx)?;
    let mut pace = Pace::new(args.cx);
    for slab in y.chunks_exact_mut(size * inner) {
        for lane in 0..inner {
            let mut total = start;
            for step in 0..size {
                let element =
                    &mut slab[if reverse { size - 1 - step } else { step } * inner + lane];
                let next = combine(total, *element);
                (*element, total) = (if exclusive { total } else { next }, next);
            }
            pace.tick(size)?;
        }
    }
    args.finish(y)
}
