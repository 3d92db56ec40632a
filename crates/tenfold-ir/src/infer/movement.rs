//! Rules of the operators that cut, join and rearrange tensors.

use super::elements::{attach, take, trackable};
use super::site::tensor;
use super::sizes::{
    self, add, attribute, ceil_div, distinct_axes, exact_div, mul, unify, unknown_dims,
};
use super::windows::{channels, image};
use super::{Result, Site, ensure};
use crate::geometry::{slice_range, spatial};
use crate::op::Class;
use crate::{Dim, Layout, PadMode, Type};

pub fn transpose(site: &Site<'_>, perm: Option<&[usize]>) -> Result {
    let reversed: Option<Vec<usize>> = site.shape(0).map(|x| (0..x.len()).rev().collect());
    let Some(perm) = perm.or(reversed.as_deref()) else {
        return Ok(site.like(0, None));
    };
    let mut sorted = perm.to_vec();
    sorted.sort_unstable();
    ensure!(
        sorted.into_iter().eq(0..perm.len()),
        "{perm:?} is not a permutation"
    );
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, Some(unknown_dims(perm.len()))));
    };
    ensure!(
        x.len() == perm.len(),
        "the permutation {perm:?} does not suit the rank of {x:?}"
    );
    Ok(attach(
        site.like(0, Some(perm.iter().map(|&axis| x[axis].clone()).collect())),
        |_| {
            let whole = trackable(site.ty(0))?;
            let elements = site.tracked(0)?;
            let offsets = perm.iter().fold(vec![0], |offsets, &axis| {
                let size = whole[axis];
                let stride = whole[axis + 1..].iter().product::<usize>();
                offsets
                    .into_iter()
                    .flat_map(|offset| (0..size).map(move |index| offset + index * stride))
                    .collect()
            });
            offsets
                .into_iter()
                .map(|offset| elements.get(offset).cloned())
                .collect()
        },
    ))
}

pub fn tile(site: &Site<'_>) -> Result {
    let shape = match (site.shape(0), site.list(1)?) {
        (Some(x), Some(repeats)) => {
            let fits = x.len() == repeats.len()
                && repeats
                    .iter()
                    .filter_map(Dim::as_i64)
                    .all(|count| count >= 0);
            ensure!(fits, "{x:?} cannot be repeated {repeats:?} times");
            Some(
                x.iter()
                    .zip(repeats.iter())
                    .map(|(size, count)| mul(size, count))
                    .collect::<Result<_>>()?,
            )
        }
        (x, repeats) => x
            .or(repeats.as_deref())
            .map(|dims| unknown_dims(dims.len())),
    };
    Ok(site.like(0, shape))
}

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
        for (index, (size, other)) in shape.iter_mut().zip(part).enumerate() {
            // Of equal sizes the last part's is kept. So a cache takes the batch of what is appended to it.
            *size = if index == axis {
                add(size, other)?
            } else {
                unify(other, size, "the parts' other sizes")?
            };
        }
    }
    Ok(attach(tensor(dtype, Some(shape)), |shape| {
        let parts = (0..site.len())
            .map(|index| site.elements(index))
            .collect::<Option<Vec<_>>>()?;
        let rows: usize = shape[..axis].iter().product();
        let mut joined = Vec::new();
        for row in 0..rows {
            parts.iter().for_each(|part| {
                joined.extend_from_slice(&part[row * part.len() / rows..][..part.len() / rows])
            });
        }
        Some(joined)
    }))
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
    let parts = match given {
        Some(parts) => {
            let total = parts
                .iter()
                .try_fold(Dim::from(0), |total, part| add(&total, part))?;
            ensure!(
                !total.provably_differs(&x[axis]),
                "the sizes {parts:?} do not add up to {}",
                x[axis]
            );
            parts.into_owned()
        }
        None if site.has(1) => unknown_dims(count),
        None => {
            let mut parts = vec![ceil_div(&x[axis], count as i64); count];
            parts[count - 1] = &x[axis] - &mul(&parts[0], &(count - 1).into())?;
            parts
        }
    };
    let mut start = Dim::from(0);
    let part = |size: Dim| {
        let first = start.as_usize();
        start = &start + &size;
        let mut shape = x.to_vec();
        shape[axis] = size;
        attach(site.like(0, Some(shape)), |shape| {
            let whole = trackable(site.ty(0))?;
            let first = first?;
            let indices: Vec<_> = (first..first + shape[axis])
                .map(|i| (i < whole[axis]).then_some(i))
                .collect();
            Some(take(&site.tracked(0)?, &whole, axis, &indices))
        })
    };
    Ok(parts.into_iter().map(part).collect())
}

/// The length of one axis of a slice.
fn slice_length(size: &Dim, start: &Dim, end: &Dim, step: i64) -> Dim {
    if let (Some(size), Some(start), Some(end)) = (size.as_usize(), start.as_i64(), end.as_i64()) {
        return slice_range(size, start, end, step).1.into();
    }
    let zero = Dim::from(0);
    let minus_one = Dim::from(-1);
    let far = i64::from(i32::MAX);
    // An index counted from the start, and clamped only on the side that it can pass.
    let resolve = |index: &Dim, lowest: &Dim, highest: &Dim| match index.as_i64() {
        Some(index) if index >= far => highest.clone(),
        Some(index) if index <= -far => lowest.min(highest),
        _ if index.is_at_least(&zero) => index.min(highest),
        _ if minus_one.is_at_least(index) => (size + index).max(lowest).min(highest),
        _ => Dim::UNKNOWN,
    };
    let span = if step > 0 {
        let is_plain = start.is_at_least(&zero) && start.as_i64().is_none_or(|start| start < far);
        &resolve(end, &zero, size)
            - &if is_plain {
                start.clone()
            } else {
                resolve(start, &zero, size)
            }
    } else {
        let last = size + &minus_one;
        &resolve(start, &zero, &last) - &resolve(end, &minus_one, &last)
    };
    ceil_div(&span.max(&zero), step.saturating_abs())
}

pub fn slice(site: &Site<'_>) -> Result {
    let lists = [site.list(1)?, site.list(2)?, site.list(3)?, site.list(4)?];
    let length = lists.iter().flatten().map(|list| list.len()).next();
    ensure!(
        lists
            .iter()
            .flatten()
            .all(|list| Some(list.len()) == length),
        "the lists of a slice differ in length"
    );
    let [starts, ends, _, steps] = &lists;
    ensure!(
        steps
            .iter()
            .flat_map(|steps| steps.iter())
            .all(|step| step.as_i64() != Some(0)),
        "a step is 0"
    );
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axes = if site.has(3) {
        site.integers(3)?
    } else {
        length.map(|length| (0..length as i64).collect())
    };
    let Some(axes) = axes else {
        return Ok(site.like(0, Some(unknown_dims(x.len()))));
    };
    let axes = distinct_axes(&axes, x.len())?;
    let bounds = |index: usize| {
        let step = if site.has(4) {
            steps.as_ref()?[index].as_i64()?
        } else {
            1
        };
        Some((&starts.as_ref()?[index], &ends.as_ref()?[index], step))
    };
    let mut shape = x.to_vec();
    for (index, &axis) in axes.iter().enumerate() {
        shape[axis] = bounds(index).map_or(Dim::UNKNOWN, |(start, end, step)| {
            slice_length(&x[axis], start, end, step)
        });
    }
    Ok(attach(site.like(0, Some(shape)), |_| {
        let mut shape = trackable(site.ty(0))?;
        let mut elements = site.tracked(0)?.into_owned();
        for (index, &axis) in axes.iter().enumerate() {
            let (start, end, step) = bounds(index)?;
            let (first, length) = slice_range(shape[axis], start.as_i64()?, end.as_i64()?, step);
            let indices: Vec<_> = (0..length as i64)
                .map(|i| Some((first as i64 + i * step) as usize))
                .collect();
            elements = take(&elements, &shape, axis, &indices);
            shape[axis] = length;
        }
        Some(elements)
    }))
}

pub fn pad(site: &Site<'_>, mode: PadMode) -> Result {
    let dtype = site.common([0, 2], Class::Any)?;
    site.expect_single(2)?;
    let pads = site.list(1)?;
    let axes = site.integers(3)?;
    let Some(x) = site.shape(0) else {
        return Ok(tensor(dtype, None));
    };
    let axes = match axes {
        Some(axes) => distinct_axes(&axes, x.len())?,
        None if site.has(3) => return Ok(tensor(dtype, Some(unknown_dims(x.len())))),
        None => (0..x.len()).collect(),
    };
    let pads = pads.unwrap_or_else(|| unknown_dims(2 * axes.len()).into());
    ensure!(
        pads.len() == 2 * axes.len(),
        "there are {} pads for {} axes",
        pads.len(),
        axes.len()
    );
    let mut shape = x.to_vec();
    for (index, &axis) in axes.iter().enumerate() {
        shape[axis] = add(&add(&x[axis], &pads[index])?, &pads[axes.len() + index])?;
        let is_invented = x[axis].as_i64() == Some(0) && shape[axis].provably_differs(&0.into());
        ensure!(
            mode == PadMode::Constant || !is_invented,
            "an empty axis can only be padded with a constant"
        );
    }
    Ok(tensor(dtype, Some(shape)))
}

/// `depth_to_space` and its inverse.
pub fn blocks(site: &Site<'_>, block: usize, layout: Layout, is_to_space: bool) -> Result {
    let side = attribute("`block`", block, 1)?;
    let x = site.ranked::<4>(0)?;
    let resized = |size: &Dim, factor: &Dim, grows| match grows {
        true => mul(size, factor),
        false => exact_div(size, factor, "the input does not divide into blocks"),
    };
    let sizes = spatial(layout, &x)
        .iter()
        .map(|size| resized(size, &side, is_to_space))
        .collect::<Result<_>>()?;
    let depth = resized(channels(layout, &x), &(&side * &side), !is_to_space)?;
    Ok(site.like(0, Some(image(layout, &x[0], depth, sizes))))
}

pub fn trilu(site: &Site<'_>) -> Result {
    site.at_least(0, 2)?;
    site.scalar(1)?;
    Ok(site.shaped(0, site.dtype(0)))
}

pub fn reverse_sequence(site: &Site<'_>, batch_axis: usize, time_axis: usize) -> Result {
    ensure!(
        batch_axis != time_axis,
        "the batch and time axes are the same"
    );
    site.expect(1, Class::Index)?;
    let x = site.at_least(0, batch_axis.max(time_axis).saturating_add(1))?;
    site.expect_shape(1, &[x.map_or(Dim::UNKNOWN, |x| x[batch_axis].clone())])?;
    Ok(site.shaped(0, site.dtype(0)))
}
