//! Rules of reductions, running totals and rankings.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{self, is_one, unknown_dims};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{Dim, ReduceOp, Type};

fn reduced(shape: &[Dim], is_reduced: impl Fn(usize) -> bool, keep_dims: bool) -> Vec<Dim> {
    let dim = |(axis, dim): (usize, &Dim)| match is_reduced(axis) {
        true => keep_dims.then(|| 1.into()),
        false => Some(dim.clone()),
    };
    shape.iter().enumerate().filter_map(dim).collect()
}

pub fn reduce(site: &Site<'_>, kind: ReduceOp, keep_dims: bool, empty_is_none: bool) -> Result {
    let class = match kind {
        ReduceOp::Min | ReduceOp::Max => Class::Ordered,
        _ => Class::Number,
    };
    let dtype = site.expect(0, class)?;
    let axes = if site.has(1) {
        site.integers(1)?
    } else {
        Some(Vec::new())
    };
    let shape = match (site.shape(0), axes) {
        (x, Some(axes)) if axes.is_empty() && empty_is_none => x.map(<[Dim]>::to_vec),
        (_, Some(axes)) if axes.is_empty() && !keep_dims => Some(Vec::new()),
        (None, _) => None,
        (Some(x), Some(axes)) => {
            let mut is_reduced = vec![axes.is_empty(); x.len()];
            for axis in axes {
                is_reduced[sizes::axis(axis, x.len())?] = true;
            }
            Some(reduced(x, |axis| is_reduced[axis], keep_dims))
        }
        // Whichever axes are meant, a size of 1 stays.
        (Some(x), None) if keep_dims => {
            let size = |dim: &Dim| if is_one(dim) { 1.into() } else { Dim::UNKNOWN };
            Some(x.iter().map(size).collect())
        }
        (Some(x), None) if site.count(1) == Some(1) => x.len().checked_sub(1).map(unknown_dims),
        (Some(_), None) => None,
    };
    // Only a result of one element is tracked, since a list of another length is dropped.
    Ok(site.track(tensor(dtype, shape), |_| Some(vec![total(site, kind)?])))
}

/// The reduction of all the tracked elements of the first operand.
fn total(site: &Site<'_>, kind: ReduceOp) -> Option<Dim> {
    let combine: fn(&Dim, &Dim) -> Dim = match kind {
        ReduceOp::Sum => |a, b| a + b,
        ReduceOp::Prod => |a, b| a * b,
        ReduceOp::Min => Dim::min,
        ReduceOp::Max => Dim::max,
        _ => return None,
    };
    let elements = site.tracked(0)?;
    elements.iter().cloned().reduce(|a, b| combine(&a, &b))
}

pub fn arg_reduce(site: &Site<'_>, axis: i64, keep_dims: bool) -> Result {
    site.expect(0, Class::Ordered)?;
    let Some(x) = site.shape(0) else {
        return Ok(Type::unranked(DType::I64));
    };
    let axis = sizes::axis(axis, x.len())?;
    ensure!(x[axis].as_i64() != Some(0), "an empty axis has no extreme");
    Ok(Type::tensor(
        DType::I64,
        reduced(x, |index| index == axis, keep_dims),
    ))
}

pub fn cumsum(site: &Site<'_>) -> Result {
    if let Some((axis, x)) = site.scalar(1)?.as_i64().zip(site.at_least(0, 1)?) {
        sizes::axis(axis, x.len())?;
    }
    Ok(site.shaped(0, site.expect(0, Class::Number)?))
}

pub fn top_k(site: &Site<'_>, axis: i64) -> Result<Vec<Type>> {
    let dtype = site.expect(0, Class::Number)?;
    let k = site.scalar(1)?;
    let mut shape = site.shape(0).map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        let axis = sizes::axis(axis, shape.len())?;
        let is_too_many = k.is_at_least(&shape[axis]) && k.provably_differs(&shape[axis]);
        ensure!(
            !is_too_many,
            "k is {k}, but the axis has {} elements",
            shape[axis]
        );
        shape[axis] = k;
    }
    Ok(vec![
        tensor(dtype, shape.clone()),
        tensor(Some(DType::I64), shape),
    ])
}
