//! Rules of the operators that make a tensor from a description.

use std::borrow::Cow;

use tenfold_tensor::{DType, Tensor};

use super::site::tensor;
use super::sizes::{self, ceil_div};
use super::{Result, Site, ensure, fail};
use crate::Dim;
use crate::op::Class;

pub fn fill(site: &Site<'_>, value: &Tensor) -> Result {
    ensure!(
        value.len() == 1,
        "the value has {} elements, expected one",
        value.len()
    );
    let ty = tensor(Some(value.dtype()), site.list(0)?.map(Cow::into_owned));
    Ok(site.track(ty, |shape| {
        let element = Dim::from(value.to_i64s().ok()?[0]);
        Some(vec![element; shape.iter().product()])
    }))
}

pub fn random(site: &Site<'_>, dtype: DType) -> Result {
    ensure!(dtype.is_float(), "random numbers cannot be {dtype}");
    Ok(tensor(Some(dtype), site.list(0)?.map(Cow::into_owned)))
}

fn number(site: &Site<'_>, index: usize) -> Option<f64> {
    site.constant(index)?.to_f64s().ok()?.first().copied()
}

pub fn range(site: &Site<'_>) -> Result {
    let dtype = site.common(0..3, Class::Number)?;
    (0..3).try_for_each(|index| site.expect_single(index))?;
    ensure!(number(site, 2) != Some(0.0), "the step is 0");
    if dtype.is_none_or(|dtype| dtype.is_float() || dtype == DType::U64) {
        let mut length = Dim::UNKNOWN;
        if let [Some(start), Some(limit), Some(step)] = [0, 1, 2].map(|index| number(site, index)) {
            let steps = ((limit - start) / step).ceil();
            ensure!(
                !steps.is_nan(),
                "the range from {start} to {limit} by {step} has no length"
            );
            length = (steps.max(0.0) as i64).into();
        }
        return Ok(tensor(dtype, Some(vec![length])));
    }
    let start = site.scalar(0)?;
    let limit = site.scalar(1)?;
    let step = site.scalar(2)?;
    let length = match [&start, &limit, &step].map(Dim::as_i64) {
        [.., None | Some(0)] => Dim::UNKNOWN,
        [Some(start), Some(limit), Some(step)] => {
            let span = if (limit > start) == (step > 0) {
                limit.abs_diff(start)
            } else {
                0
            };
            i64::try_from(span.div_ceil(step.unsigned_abs()))
                .unwrap_or(i64::MAX)
                .into()
        }
        [.., Some(step)] => {
            let span = if step > 0 {
                &limit - &start
            } else {
                &start - &limit
            };
            ceil_div(&span.max(&0.into()), step.saturating_abs())
        }
    };
    let element = |index: usize| &start + &(&step * &index.into());
    Ok(site.track(tensor(dtype, Some(vec![length])), |shape| {
        Some((0..shape[0]).map(element).collect())
    }))
}

pub fn one_hot(site: &Site<'_>, axis: i64) -> Result {
    site.expect(0, Class::Number)?;
    site.expect_single(1)?;
    site.expect_shape(2, &[2.into()])?;
    let depth = match site.expect(1, Class::Number)? {
        Some(dtype) if dtype.is_float() || dtype == DType::U64 => {
            number(site, 1).map_or(Dim::UNKNOWN, |depth| (depth as i64).into())
        }
        _ => site.scalar(1)?,
    };
    let mut shape = site.shape(0).map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        shape.insert(sizes::axis(axis, shape.len() + 1)?, depth);
    }
    Ok(site.like(2, shape))
}

pub fn sparse_to_dense(site: &Site<'_>) -> Result {
    site.common([0, 1], Class::Index)?;
    site.expect_single(3)?;
    let dtype = site.common([2, 3], Class::Any)?;
    let shape = site.list(1)?.map(Cow::into_owned);
    let (count, rank) = match site.shape(0) {
        None => (Dim::UNKNOWN, Dim::UNKNOWN),
        Some([]) => (1.into(), 1.into()),
        Some([count]) => (count.clone(), 1.into()),
        Some([count, rank]) => (count.clone(), rank.clone()),
        Some(_) => fail!("input `indices` is {}, expected rank 2 or less", site.ty(0)),
    };
    if let Some(shape) = &shape {
        let fits =
            !count.provably_differs(&0.into()) || !rank.provably_differs(&shape.len().into());
        ensure!(
            fits,
            "input `indices` is {}, which does not index shape {shape:?}",
            site.ty(0)
        );
    }
    if site.ty(2).rank() != Some(0) {
        site.expect_shape(2, &[count])?;
    }
    Ok(tensor(dtype, shape))
}
