//! Rules of normalizations.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{self, attribute, exact_div};
use super::windows::channels;
use super::{Result, Site};
use crate::op::Class;
use crate::{Dim, Layout, Type};

/// Batch and group normalization. The operands after the first may be floats of another width.
pub fn per_channel(site: &Site<'_>, layout: Layout, groups: Option<usize>) -> Result {
    let channels = site
        .at_least(0, 2)?
        .map_or(Dim::UNKNOWN, |x| channels(layout, x).clone());
    let groups = attribute("`groups`", groups.unwrap_or(1), 1)?;
    exact_div(&channels, &groups, "the channels and the groups")?;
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
    let at_least_f32 = |dtype| match dtype {
        DType::F64 => DType::F64,
        _ => DType::F32,
    };
    let statistic = tensor(dtype.map(at_least_f32), shape);
    Ok(vec![site.shaped(0, dtype), statistic.clone(), statistic])
}

pub fn lrn(site: &Site<'_>, size: usize) -> Result {
    attribute("`size`", size, 1)?;
    site.at_least(0, 2)?;
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}

pub fn softmax(site: &Site<'_>, axis: i64) -> Result {
    if let Some(x) = site.shape(0) {
        sizes::axis(axis, x.len())?;
    }
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}
