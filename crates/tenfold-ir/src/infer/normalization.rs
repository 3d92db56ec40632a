//! Rules of normalizations and reductions.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{self, attribute, exact_div, is_one, unknown_dims};
use super::windows::channels;
use super::{Result, Site, elements, ensure};
use crate::op::Class;
use crate::{Dim, Layout, ReduceOp, Type};

/// Batch and group normalization. The operands after the first may be floats of another width.
pub fn per_channel(site: &Site<'_>, layout: Layout, groups: Option<usize>) -> Result {
    let channels = site
        .at_least(0, 2)?
        .map_or(Dim::UNKNOWN, |x| channels(layout, x).clone());
    exact_div(
        &channels,
        &attribute("`groups`", groups.unwrap_or(1), 1)?,
        "the channels and the groups",
    )?;
    for index in 1..site.len() {
        site.expect(index, Class::Float)?;
        site.expect_shape(index, std::slice::from_ref(&channels))?;
    }
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}

/// Layer and RMS normalization. The statistics have the type that they are computed in.
pub fn trailing(site: &Site<'_>, axis: i64) -> Result<Vec<Type>> {
    let dtype = site.common(0..3, Class::Float)?;
    site.expect_broadcast(1, site.shape(0))?;
    site.expect_broadcast(2, site.shape(0))?;
    let mut shape = site.shape(0).map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        let first = sizes::axis(axis, shape.len())?;
        shape[first..].fill(1.into());
    }
    let statistic = tensor(
        dtype.map(|dtype| {
            if dtype == DType::F64 {
                dtype
            } else {
                DType::F32
            }
        }),
        shape,
    );
    Ok(vec![site.shaped(0, dtype), statistic.clone(), statistic])
}

pub fn lrn(site: &Site<'_>, size: usize) -> Result {
    attribute("`size`", size, 1)?;
    site.at_least(0, 2)?;
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}

pub fn softmax(site: &Site<'_>, axis: i64) -> Result {
    site.shape(0)
        .map(|x| sizes::axis(axis, x.len()))
        .transpose()?;
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}

fn reduced(shape: &[Dim], is_reduced: impl Fn(usize) -> bool, keep_dims: bool) -> Vec<Dim> {
    let dim = |(axis, dim): (usize, &Dim)| match is_reduced(axis) {
        true => keep_dims.then(|| 1.into()),
        false => Some(dim.clone()),
    };
    shape.iter().enumerate().filter_map(dim).collect()
}

pub fn reduce(site: &Site<'_>, kind: ReduceOp, keep_dims: bool, empty_is_none: bool) -> Result {
    let is_extreme = matches!(kind, ReduceOp::Min | ReduceOp::Max);
    let dtype = site.expect(
        0,
        if is_extreme {
            Class::Ordered
        } else {
            Class::Number
        },
    )?;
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
        (Some(x), None) if keep_dims => Some(
            x.iter()
                .map(|dim| {
                    if is_one(dim) {
                        dim.clone()
                    } else {
                        Dim::UNKNOWN
                    }
                })
                .collect(),
        ),
        (Some(x), None) => x
            .len()
            .checked_sub(1)
            .filter(|_| site.count(1) == Some(1))
            .map(unknown_dims),
    };
    // Only a result of one element is tracked, since `attach` drops a list of another length.
    Ok(elements::attach(tensor(dtype, shape), |_| {
        let combine: fn(&Dim, &Dim) -> Dim = match kind {
            ReduceOp::Sum => |a, b| a + b,
            ReduceOp::Prod => |a, b| a * b,
            ReduceOp::Min => Dim::min,
            ReduceOp::Max => Dim::max,
            _ => return None,
        };
        Some(vec![
            site.tracked(0)?
                .iter()
                .cloned()
                .reduce(|a, b| combine(&a, &b))?,
        ])
    }))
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
