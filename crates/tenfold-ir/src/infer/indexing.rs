//! Rules of gathering and scattering. Kernels check the indices themselves.

use tenfold_tensor::{DType, Tensor};

use super::elements::{take, trackable};
use super::sizes::{self, unify};
use super::{Result, Site, ensure};
use crate::geometry::axis_index;
use crate::op::Class;
use crate::{Dim, Type};

pub fn gather(site: &Site<'_>, axis: i64) -> Result {
    site.expect(1, Class::Index)?;
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axis = sizes::axis(axis, x.len())?;
    let shape = site
        .shape(1)
        .map(|indices| [&x[..axis], indices, &x[axis + 1..]].concat());
    Ok(site.track(site.like(0, shape), |_| {
        let shape = trackable(site.ty(0))?;
        let elements = site.tracked(0)?;
        let indices: Vec<_> = site
            .tracked(1)?
            .iter()
            .map(|index| axis_index(index.as_i64()?, shape[axis]))
            .collect();
        Some(take(&elements, &shape, axis, &indices))
    }))
}

fn check_element_indices(site: &Site<'_>, axis: i64) -> Result<()> {
    site.expect(1, Class::Index)?;
    let Some((x, indices)) = site.shape(0).zip(site.shape(1)) else {
        return Ok(());
    };
    let axis = sizes::axis(axis, x.len())?;
    let exceeds =
        |index: usize| index != axis && indices[index].is_at_least(&(&x[index] + &1.into()));
    ensure!(
        x.len() == indices.len() && !(0..x.len()).any(exceeds),
        "indices {indices:?} do not fit inside {x:?}"
    );
    Ok(())
}

pub fn gather_elements(site: &Site<'_>, axis: i64) -> Result {
    check_element_indices(site, axis)?;
    Ok(site.shaped(1, site.dtype(0)))
}

pub fn scatter_elements(site: &Site<'_>, axis: i64) -> Result {
    check_element_indices(site, axis)?;
    if let Some(indices) = site.shape(1) {
        site.expect_shape(2, indices)?;
    }
    Ok(site.shaped(0, site.common([0, 2], Class::Any)?))
}

/// The shape of the slices that tuples of indices name.
fn named_slices(site: &Site<'_>, batch_dims: usize) -> Result<Option<Vec<Dim>>> {
    site.expect(1, Class::Index)?;
    let least = batch_dims.saturating_add(1);
    let Some((x, indices)) = site.at_least(0, least)?.zip(site.at_least(1, least)?) else {
        return Ok(None);
    };
    let mut shape = indices.to_vec();
    let Some(depth) = shape.pop().and_then(|depth| depth.as_usize()) else {
        return Ok(None);
    };
    ensure!(
        depth <= x.len() - batch_dims,
        "tuples of {depth} indices are too long for {x:?}"
    );
    for (size, other) in shape.iter_mut().zip(&x[..batch_dims]) {
        *size = unify(size, other, "the batch sizes of the input and the indices")?;
    }
    shape.extend_from_slice(&x[batch_dims + depth..]);
    Ok(Some(shape))
}

pub fn gather_nd(site: &Site<'_>, batch_dims: usize) -> Result {
    Ok(site.like(0, named_slices(site, batch_dims)?))
}

pub fn scatter_nd(site: &Site<'_>) -> Result {
    if let Some(updates) = named_slices(site, 0)? {
        site.expect_shape(2, &updates)?;
    }
    Ok(site.shaped(0, site.common([0, 2], Class::Any)?))
}

pub fn non_zero(site: &Site<'_>) -> Type {
    let rank = site.ty(0).rank().map_or(Dim::UNKNOWN, Dim::from);
    Type::tensor(DType::I64, [rank, Dim::UNKNOWN])
}

pub fn compress(site: &Site<'_>, axis: Option<i64>) -> Result {
    site.expect(1, Class::Bool)?;
    site.ranked::<1>(1)?;

    let chosen_among = |size: Option<usize>| match site.constant(1) {
        Some(condition) => count_chosen(condition, size.unwrap_or(usize::MAX)).into(),
        None => Dim::UNKNOWN,
    };
    let Some(axis) = axis else {
        return Ok(site.like(0, Some(vec![chosen_among(site.count(0))])));
    };
    let mut shape = site.shape(0).map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        let axis = sizes::axis(axis, shape.len())?;
        shape[axis] = chosen_among(shape[axis].as_usize());
    }
    Ok(site.like(0, shape))
}

/// Flags past the `size` of the axis choose nothing.
pub fn count_chosen(condition: &Tensor, size: usize) -> usize {
    let flags = condition.bytes().iter().take(size);
    flags.filter(|&&flag| flag != 0).count()
}
