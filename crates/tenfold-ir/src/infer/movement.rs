//! Rules of the operators that rearrange, repeat and pad tensors.

use super::elements::trackable;
use super::site::tensor;
use super::sizes::{add, attribute, distinct_axes, exact_div, mul, unknown_dims};
use super::windows::{channels, image};
use super::{Result, Site, ensure};
use crate::geometry::spatial;
use crate::op::Class;
use crate::{Dim, Layout, PadMode};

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
    let shape = perm.iter().map(|&axis| x[axis].clone()).collect();
    let ty = site.like(0, Some(shape));
    Ok(site.track(ty, |_| transposed_elements(site, perm)))
}

fn transposed_elements(site: &Site<'_>, perm: &[usize]) -> Option<Vec<Dim>> {
    let shape = trackable(site.ty(0))?;
    let elements = site.tracked(0)?;
    let mut offsets = vec![0];
    for &axis in perm {
        let size = shape[axis];
        let stride: usize = shape[axis + 1..].iter().product();
        let along = |offset| (0..size).map(move |index| offset + index * stride);
        offsets = offsets.into_iter().flat_map(along).collect();
    }
    offsets
        .into_iter()
        .map(|offset| elements.get(offset).cloned())
        .collect()
}

pub fn tile(site: &Site<'_>) -> Result {
    let x = site.shape(0);
    let repeats = site.list(1)?;
    let Some((x, repeats)) = x.zip(repeats.as_deref()) else {
        let rank = x.or(repeats.as_deref()).map(<[Dim]>::len);
        return Ok(site.like(0, rank.map(unknown_dims)));
    };
    let is_negative = repeats.iter().filter_map(Dim::as_i64).any(i64::is_negative);
    ensure!(
        x.len() == repeats.len() && !is_negative,
        "{x:?} cannot be repeated {repeats:?} times"
    );
    let shape = x.iter().zip(repeats).map(|(size, count)| mul(size, count));
    Ok(site.like(0, Some(shape.collect::<Result<_>>()?)))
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
