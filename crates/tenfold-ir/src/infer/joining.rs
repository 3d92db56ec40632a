//! Rules of `concat` and `split`.

use super::elements::{take, trackable};
use super::site::tensor;
use super::sizes::{self, add, ceil_div, mul, unify, unknown_dims};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{Dim, Type};

pub fn concat(site: &Site<'_>, axis: i64) -> Result {
    ensure!(site.len() > 0, "there is nothing to join");
    let dtype = site.common(0..site.len(), Class::Any)?;
    let Some(first) = (0..site.len()).find_map(|index| site.shape(index)) else {
        return Ok(tensor(dtype, None));
    };
    let axis = sizes::axis(axis, first.len())?;
    let mut shape = first.to_vec();
    shape[axis] = 0.into();
    for index in 0..site.len() {
        let Some(part) = site.shape(index) else {
            shape[axis] = Dim::UNKNOWN;
            continue;
        };
        ensure!(
            part.len() == first.len(),
            "{first:?} and {part:?} differ in rank"
        );
        for (own_axis, (size, other)) in shape.iter_mut().zip(part).enumerate() {
            // Of equal sizes the last part's is kept. So a cache takes the batch of what is appended to it.
            *size = if own_axis == axis {
                add(size, other)?
            } else {
                unify(other, size, "the parts' other sizes")?
            };
        }
    }
    let ty = tensor(dtype, Some(shape));
    Ok(site.track(ty, |shape| {
        joined_elements(site, shape[..axis].iter().product())
    }))
}

/// `rows` counts the positions of the axes before the one that is joined.
fn joined_elements(site: &Site<'_>, rows: usize) -> Option<Vec<Dim>> {
    let parts = (0..site.len()).map(|index| site.elements(index));
    let parts = parts.collect::<Option<Vec<_>>>()?;
    let mut joined = Vec::new();
    for row in 0..rows {
        for part in &parts {
            let len = part.len() / rows;
            joined.extend_from_slice(&part[row * len..][..len]);
        }
    }
    Some(joined)
}

pub fn split(site: &Site<'_>, axis: i64) -> Result<Vec<Type>> {
    let count = site.outputs;
    let given = site.list(1)?;
    ensure!(count > 0, "there must be at least one part");
    ensure!(
        site.count(1).is_none_or(|length| length == count),
        "the number of sizes is not that of the {count} parts"
    );
    let Some(x) = site.shape(0) else {
        return Ok(vec![site.like(0, None); count]);
    };
    let axis = sizes::axis(axis, x.len())?;
    let whole = &x[axis];
    let parts = match given {
        Some(parts) => {
            let total = parts
                .iter()
                .try_fold(Dim::from(0), |total, part| add(&total, part))?;
            ensure!(
                !total.provably_differs(whole),
                "the sizes {parts:?} do not add up to {whole}"
            );
            parts.into_owned()
        }
        None if site.has(1) => unknown_dims(count),
        None => {
            let mut parts = vec![ceil_div(whole, count as i64); count];
            parts[count - 1] = whole - &mul(&parts[0], &(count - 1).into())?;
            parts
        }
    };
    let mut types = Vec::with_capacity(count);
    let mut start = Dim::from(0);
    for size in parts {
        let first = start.as_usize();
        start = &start + &size;
        let mut shape = x.to_vec();
        shape[axis] = size;
        let ty = site.like(0, Some(shape));
        types.push(site.track(ty, |shape| part_elements(site, axis, first?, shape[axis])));
    }
    Ok(types)
}

fn part_elements(site: &Site<'_>, axis: usize, first: usize, len: usize) -> Option<Vec<Dim>> {
    let whole = trackable(site.ty(0))?;
    let indices: Vec<_> = (first..first + len)
        .map(|index| (index < whole[axis]).then_some(index))
        .collect();
    Some(take(&site.tracked(0)?, &whole, axis, &indices))
}
