//! Reductions, running sums and selections along axes.

use std::cmp::Ordering;

use tenfold_ir::{ArgOp, DType, ReduceOp, Tensor};
use tenfold_tensor::{Shape, element_count};

use super::movement::permute;
use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Number, limits, read, read_owned};
use crate::strides::{Pace, around};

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
    let count = element_count(&args.shape()?)?;
    let mut perm: Shape = (0..x.rank()).collect();
    perm.sort_by_key(|&axis| is_reduced[axis]);
    let rows = permute(x, &perm, args.cx)?;
    let rows = read::<T>(&rows, args.cx)?;
    let len = x.len() / count;
    let mut y = args.buffer()?;
    let mut pace = Pace::new(args.cx);
    for row in 0..count {
        y.push(reduce_row(&rows[row * len..][..len], kind, x.dtype())?);
        pace.tick(len)?;
    }
    args.finish(y)
}

fn reduce_row<T: Number>(row: &[T], kind: ReduceOp, dtype: DType) -> Result<T::Wide> {
    let wide = row.iter().map(|x| x.to::<T::Wide>());
    let real = row.iter().map(|x| x.to::<f64>());
    let zero = T::Wide::ZERO;
    Ok(match kind {
        ReduceOp::Sum => wide.fold(zero, Number::add),
        ReduceOp::Mean if row.is_empty() => f64::NAN.to(),
        ReduceOp::MeanOrZero if row.is_empty() => zero,
        ReduceOp::Mean | ReduceOp::MeanOrZero => {
            wide.fold(zero, Number::add).div((row.len() as u64).to())
        }
        ReduceOp::Min => wide.fold(limits(dtype).1, Number::minimum),
        ReduceOp::Max => wide.fold(limits(dtype).0, Number::maximum),
        ReduceOp::Prod => wide.fold(T::Wide::ONE, Number::mul),
        ReduceOp::L1 => wide.map(Number::abs).fold(zero, Number::add),
        ReduceOp::SumSquare => wide.map(|x| x.mul(x)).fold(zero, Number::add),
        ReduceOp::L2 => real.fold(0.0, |sum, x| sum + x * x).sqrt().to(),
        ReduceOp::LogSum => real.sum::<f64>().ln().to(),
        ReduceOp::LogSumExp => {
            let shift = Some(real.clone().fold(f64::NEG_INFINITY, f64::max))
                .filter(|max| max.is_finite())
                .unwrap_or(0.0);
            (real.map(|x| (x - shift).exp()).sum::<f64>().ln() + shift).to()
        }
    })
}

/// The offset of the first element of each line along an axis, in row-major order.
fn line_starts((outer, size, inner): (usize, usize, usize)) -> impl Iterator<Item = usize> {
    (0..outer).flat_map(move |block| block * size * inner..block * size * inner + inner)
}

/// A NaN is greater than any number.
fn order<T: Number>(a: T, b: T) -> Ordering {
    a.partial_cmp(&b)
        .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// As in the formats' engines, an element wins only by a comparison. So a NaN is the extreme only if it comes first.
pub(super) fn arg_reduce<T: Number>(
    args: &Arguments<'_>,
    kind: ArgOp,
    axis: i64,
    last: bool,
) -> Result<Tensor> {
    let x = args.read::<T>(0)?;
    let shape = args.tensor(0)?.shape();
    let lines @ (_, size, inner) = around(shape, resolve_axis(axis, shape.len())?);
    if size == 0 {
        fail!("an empty axis has no extreme");
    }
    let mut y = args.buffer()?;
    y.extend(line_starts(lines).map(|start| {
        (1..size).fold(0, |best, index| {
            let new = x[start + index * inner];
            let old = x[start + best * inner];
            let wins = if kind == ArgOp::Max {
                new > old
            } else {
                new < old
            };
            if wins || (last && new == old) {
                index
            } else {
                best
            }
        }) as i64
    }));
    args.finish(y)
}

pub(super) fn cumsum<T: Number>(
    args: &Arguments<'_>,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let lines @ (_, size, inner) = around(
        x.shape(),
        resolve_axis(args.scalar(1)?.unwrap_or(0), x.rank())?,
    );
    let mut y = read_owned::<T>(x, args.cx)?;
    for start in line_starts(lines) {
        let mut sum = T::ZERO;
        for step in 0..size {
            let element = &mut y[start + inner * if reverse { size - 1 - step } else { step }];
            let next = sum.add(*element);
            (*element, sum) = (if exclusive { sum } else { next }, next);
        }
    }
    args.finish(y)
}

pub(super) fn top_k<T: Number>(
    args: &Arguments<'_>,
    axis: i64,
    largest: bool,
) -> Result<Vec<Tensor>> {
    let x = args.read::<T>(0)?;
    let shape = args.shape()?;
    let cx = args.cx;
    let axis = resolve_axis(axis, shape.len())?;
    let lines @ (_, size, inner) = around(args.tensor(0)?.shape(), axis);
    let k = shape[axis];
    let len = element_count(&shape)?;
    if k > size {
        fail!("cannot take {k} of {size} elements");
    }
    let mut values = cx.filled_vec(len, T::ZERO)?;
    let mut indices = cx.filled_vec(len, 0i64)?;
    let mut ranking = cx.vec_with_capacity(size.min(2 * k + 32))?;
    let mut pace = Pace::new(cx);
    for (from, to) in line_starts(lines).zip(line_starts(around(&shape, axis))) {
        let compare = |&a: &usize, &b: &usize| {
            let ascending = order(x[from + a * inner], x[from + b * inner]);
            if largest {
                ascending.reverse()
            } else {
                ascending
            }
            .then(a.cmp(&b))
        };
        // Most elements are plainly worse than the last of the best so far, and need no closer look.
        let mut bar = None;
        ranking.clear();
        for (index, &element) in x[from..].iter().step_by(inner).take(size).enumerate() {
            if bar.is_some_and(|bar| {
                if largest {
                    element <= bar
                } else {
                    element >= bar
                }
            }) {
                continue;
            }
            ranking.push(index);
            if ranking.len() == 2 * k + 32 {
                bar = Some(x[from + *ranking.select_nth_unstable_by(k - 1, compare).1 * inner]);
                ranking.truncate(k);
            }
        }
        ranking.select_nth_unstable_by(k - 1, compare);
        ranking[..k].sort_unstable_by(compare);
        for (place, &index) in ranking[..k].iter().enumerate() {
            (values[to + place * inner], indices[to + place * inner]) =
                (x[from + index * inner], index as i64);
        }
        pace.tick(size)?;
    }
    Ok(vec![args.finish(values)?, Tensor::new(&shape, indices)?])
}
