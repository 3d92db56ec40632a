//! Finds the largest or smallest elements along an axis.

use std::cmp::Ordering;

use tenfold_ir::{ArgOp, Tensor};

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::Number;
use crate::strides::{Around, Pace, around};

/// Room for candidates beyond twice `k`, so that a small `k` does not prune at every other one.
const SPARE_CANDIDATES: usize = 32;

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
    let lines @ Around { size, inner, .. } = around(shape, resolve_axis(axis, shape.len())?);
    if size == 0 {
        fail!("an empty axis has no extreme");
    }
    let wins = |new: T, old: T| {
        let is_better = match kind {
            ArgOp::Max => new > old,
            ArgOp::Min => new < old,
        };
        is_better || (last && new == old)
    };
    let mut y = args.buffer()?;
    for start in lines.line_starts() {
        let mut best = 0;
        for index in 1..size {
            if wins(x[start + index * inner], x[start + best * inner]) {
                best = index;
            }
        }
        y.push(best as i64);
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
    let axis = resolve_axis(axis, shape.len())?;
    let lines @ Around { size, inner, .. } = around(args.tensor(0)?.shape(), axis);
    let k = shape[axis];
    if k > size {
        fail!("cannot take {k} of {size} elements");
    }
    let max_candidates = 2 * k + SPARE_CANDIDATES;
    let mut values = args.filled(T::ZERO)?;
    let mut indices = args.filled(0i64)?;
    let mut candidates = args.cx.vec_with_capacity(size.min(max_candidates))?;
    let mut pace = Pace::new(args.cx);
    for (from, to) in lines.line_starts().zip(around(shape, axis).line_starts()) {
        let element = |index: usize| x[from + index * inner];
        let best_first = |&a: &usize, &b: &usize| {
            let ascending = order(element(a), element(b));
            let by_value = if largest {
                ascending.reverse()
            } else {
                ascending
            };
            by_value.then(a.cmp(&b))
        };
        // Most elements are plainly worse than the last of the best so far, and need no closer look.
        let mut threshold = None;
        candidates.clear();
        for (index, &value) in x[from..].iter().step_by(inner).take(size).enumerate() {
            let is_worse = match threshold {
                Some(threshold) if largest => value <= threshold,
                Some(threshold) => value >= threshold,
                None => false,
            };
            if is_worse {
                continue;
            }
            candidates.push(index);
            if candidates.len() == max_candidates {
                candidates.select_nth_unstable_by(k - 1, best_first);
                candidates.truncate(k);
                threshold = Some(element(candidates[k - 1]));
            }
        }
        candidates.select_nth_unstable_by(k - 1, best_first);
        candidates[..k].sort_unstable_by(best_first);
        for (place, &index) in candidates[..k].iter().enumerate() {
            values[to + place * inner] = element(index);
            indices[to + place * inner] = index as i64;
        }
        pace.tick(size)?;
    }
    Ok(vec![args.finish(values)?, Tensor::new(shape, indices)?])
}
