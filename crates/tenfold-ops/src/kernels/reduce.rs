//! Reductions along axes.

use tenfold_ir::geometry::order_by;
use tenfold_ir::{DType, ReduceOp, Tensor};
use tenfold_tensor::element_count;

use super::movement::permute;
use crate::arguments::{Arguments, resolve_axis};
use crate::error::Result;
use crate::number::{Limits, Number, read};
use crate::strides::Pace;

pub(super) fn reduce<T: Number>(
    args: &Arguments<'_>,
    kind: ReduceOp,
    empty_is_none: bool,
) -> Result<Tensor> {
    let rank = args.tensor(0)?.rank();
    let axes = args.read_optional::<i64>(1)?.unwrap_or_default();
    let mut is_reduced = vec![axes.is_empty() && !empty_is_none; rank];
    for &axis in axes.iter() {
        is_reduced[resolve_axis(axis, rank)?] = true;
    }
    reduce_axes::<T>(args, kind, &is_reduced)
}

pub(super) fn reduce_axes<T: Number>(
    args: &Arguments<'_>,
    kind: ReduceOp,
    is_reduced: &[bool],
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let count = element_count(args.shape()?)?;
    let perm = order_by(is_reduced.len(), &|axis| is_reduced[axis].into());
    let rows = permute(x, &perm, args.cx)?;
    let rows = read::<T>(&rows, args.cx)?;
    let len = x.len() / count;
    let mut y = args.buffer()?;
    let mut pace = Pace::new(args.cx);
    for row in 0..count {
        y.push(reduce_row(&rows[row * len..][..len], kind, x.dtype()));
        pace.tick(len)?;
    }
    args.finish(y)
}

fn reduce_row<T: Number>(row: &[T], kind: ReduceOp, dtype: DType) -> T::Wide {
    let wide = row.iter().map(|x| x.to::<T::Wide>());
    let real = row.iter().map(|x| x.to::<f64>());
    let zero = T::Wide::ZERO;
    match kind {
        ReduceOp::Sum => wide.fold(zero, Number::add),
        ReduceOp::Mean if row.is_empty() => f64::NAN.to(),
        ReduceOp::MeanOrZero if row.is_empty() => zero,
        ReduceOp::Mean | ReduceOp::MeanOrZero => {
            wide.fold(zero, Number::add).div((row.len() as u64).to())
        }
        ReduceOp::Min => wide.fold(Limits::of(dtype).greatest, Number::minimum),
        ReduceOp::Max => wide.fold(Limits::of(dtype).least, Number::maximum),
        ReduceOp::Prod => wide.fold(T::Wide::ONE, Number::mul),
        ReduceOp::L1 => wide.map(Number::abs).fold(zero, Number::add),
        ReduceOp::SumSquare => wide.map(|x| x.mul(x)).fold(zero, Number::add),
        ReduceOp::L2 => real.fold(0.0, |sum, x| sum + x * x).sqrt().to(),
        ReduceOp::LogSum => real.sum::<f64>().ln().to(),
        ReduceOp::LogSumExp => {
            let max = real.clone().fold(f64::NEG_INFINITY, f64::max);
            let shift = if max.is_finite() { max } else { 0.0 };
            let sum: f64 = real.map(|x| (x - shift).exp()).sum();
            (sum.ln() + shift).to()
        }
    }
}
