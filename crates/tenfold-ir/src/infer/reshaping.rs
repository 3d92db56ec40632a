//! Rules of the operators that read a shape, or give the same elements another.

use tenfold_tensor::DType;

use super::site::scalar;
use super::sizes::{broadcast, distinct_axes, is_one, product, unknown_dims};
use super::{Result, Site, elements, ensure, fail};
use crate::{Dim, Type};

pub fn shape(site: &Site<'_>, start: i64, end: Option<i64>) -> Type {
    let Some(x) = site.shape(0) else {
        return Type::tensor(DType::I64, [Dim::UNKNOWN]);
    };
    let (first, length) = crate::geometry::slice_range(x.len(), start, end.unwrap_or(i64::MAX), 1);
    site.track(Type::tensor(DType::I64, [length]), |_| {
        Some(x[first..first + length].to_vec())
    })
}

pub fn size(site: &Site<'_>) -> Result {
    let count = site.shape(0).map(product).transpose()?;
    Ok(site.track(scalar(DType::I64), |_| Some(vec![count?])))
}

pub fn reshape(site: &Site<'_>, allow_zero: bool) -> Result {
    let Some(target) = site.list(1)? else {
        return Ok(site.like(0, None));
    };
    let x = site.shape(0);
    let mut shape = target.to_vec();
    let mut open = None;
    for (axis, size) in shape.iter_mut().enumerate() {
        match (size.as_i64(), x) {
            (Some(0), Some(x)) if !allow_zero => {
                ensure!(
                    axis < x.len(),
                    "the shape {target:?} copies an axis that {x:?} lacks"
                );
                *size = x[axis].clone();
            }
            (Some(0), None) if !allow_zero => *size = Dim::UNKNOWN,
            (Some(-1), _) => {
                ensure!(
                    open.replace(axis).is_none(),
                    "the shape {target:?} has more than one -1"
                );
                *size = Dim::UNKNOWN;
            }
            (Some(..-1), _) => fail!("the shape {target:?} has a negative size"),
            (None, _) if may_be_open(size, &target, x) => *size = Dim::UNKNOWN,
            (None, _) if !allow_zero => *size = computed_size(&target, axis, x),
            _ => {}
        }
    }
    // A single unknown size takes what is left, whatever the element that gave it.
    let unknowns: Vec<usize> = (0..shape.len())
        .filter(|&axis| shape[axis].is_unknown())
        .collect();
    match (x, &unknowns[..]) {
        (Some(x), []) => {
            ensure!(
                !product(x)?.provably_differs(&product(&shape)?),
                "{x:?} cannot be reshaped to {target:?}"
            );
        }
        (Some(x), &[axis]) if open.is_some() || shape.len() == 1 => {
            // Copied axes cancel, so that an empty batch leaves the rest determined.
            let is_kept =
                |index: &usize| allow_zero || target.get(*index).and_then(Dim::as_i64) != Some(0);
            let count = product((0..x.len()).filter(is_kept).map(|index| &x[index]))?;
            let others = (0..shape.len()).filter(|index| *index != axis && is_kept(index));
            let taken = product(others.map(|index| &shape[index]))?;
            let is_uneven = count
                .as_i64()
                .zip(taken.as_i64())
                .is_some_and(|(a, b)| a.checked_rem(b) != Some(0));
            ensure!(
                !is_uneven && taken.as_i64() != Some(0),
                "{x:?} cannot be reshaped to {target:?}"
            );
            shape[axis] = count.floor_div(&taken);
        }
        _ => {}
    }
    Ok(elements::keep(site, site.like(0, Some(shape))))
}

/// Whether a computed element of a target could be -1, as `n - 1` can. One that stands for the operand's sizes cannot.
fn may_be_open(size: &Dim, target: &[Dim], x: Option<&[Dim]>) -> bool {
    let is_own = |x: &[Dim]| x.iter().any(|own| size.is_at_least(own)) || count(x) == count(target);
    !size.is_at_least(&0.into()) && !x.is_some_and(is_own)
}

fn count(shape: &[Dim]) -> Dim {
    product(shape).unwrap_or(Dim::UNKNOWN)
}

/// The size that a computed element of a target gives, if a 0 there copies the operand's size.
fn computed_size(target: &[Dim], axis: usize, x: Option<&[Dim]>) -> Dim {
    let size = &target[axis];
    let Some(x) = x else {
        return size.or(&Dim::UNKNOWN);
    };
    // With no size to copy, a 0 is an error.
    let Some(copied) = x.get(axis) else {
        return size.clone();
    };
    // So it is where it would give elements to an operand that has none.
    let is_positive = |dim: &Dim| dim.is_at_least(&1.into());
    let others_are_positive = target
        .iter()
        .enumerate()
        .all(|(other, dim)| other == axis || is_positive(dim));
    if others_are_positive && count(x).vanishes_with(size) {
        size.clone()
    } else {
        size.or(copied)
    }
}

pub fn flatten(site: &Site<'_>, axis: i64) -> Result {
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, Some(unknown_dims(2))));
    };
    let cut = if axis == x.len() as i64 {
        x.len()
    } else {
        super::sizes::axis(axis, x.len())?
    };
    let shape = vec![product(&x[..cut])?, product(&x[cut..])?];
    Ok(elements::keep(site, site.like(0, Some(shape))))
}

/// An empty list of axes drops none.
pub fn squeeze(site: &Site<'_>) -> Result {
    let axes = site.integers(1)?;
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let may_be_one = |dim: &Dim| !dim.provably_differs(&1.into());
    let shape = match axes {
        Some(axes) => {
            let axes = distinct_axes(&axes, x.len())?;
            if let Some(axis) = axes.iter().find(|&&axis| !may_be_one(&x[axis])) {
                fail!("axis {axis} of {x:?} cannot be squeezed, since its size is not 1");
            }
            let kept = (0..x.len()).filter(|axis| !axes.contains(axis));
            Some(kept.map(|axis| x[axis].clone()).collect())
        }
        None if site.has(1) => site
            .count(1)
            .and_then(|count| x.len().checked_sub(count))
            .map(unknown_dims),
        None if x.iter().any(|dim| may_be_one(dim) && !is_one(dim)) => None,
        None => Some(x.iter().filter(|dim| !is_one(dim)).cloned().collect()),
    };
    Ok(elements::keep(site, site.like(0, shape)))
}

pub fn unsqueeze(site: &Site<'_>) -> Result {
    let Some((axes, x)) = site.list(1)?.zip(site.shape(0)) else {
        return Ok(site.like(0, None));
    };
    let rank = x.len() + axes.len();
    let Some(axes) = site.integers(1)? else {
        return Ok(site.like(0, Some(unknown_dims(rank))));
    };
    let mut shape = vec![None; rank];
    for axis in distinct_axes(&axes, rank)? {
        shape[axis] = Some(Dim::from(1));
    }
    let mut rest = x.iter().cloned();
    let shape = shape
        .into_iter()
        .map(|one| one.or_else(|| rest.next()))
        .collect();
    Ok(elements::keep(site, site.like(0, shape)))
}

pub fn expand(site: &Site<'_>) -> Result {
    let ty = site.like(0, broadcast(site.shape(0), site.list(1)?.as_deref())?);
    Ok(site.track(ty, |shape| elements::stretched(site, 0, shape)))
}
