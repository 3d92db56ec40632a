//! The rule of `resize`.

use super::sizes::{distinct_axes, mul, unknown_dims};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{AspectRatio, Coordinates, Dim};

pub fn resize(
    site: &Site<'_>,
    axes: Option<&[i64]>,
    aspect_ratio: AspectRatio,
    coordinates: Coordinates,
) -> Result {
    site.expect(1, Class::Float)?;
    site.expect(2, Class::Float)?;
    let is_given = |index| site.has(index) && site.count(index) != Some(0);
    let is_ambiguous = is_given(2) && is_given(3);
    let is_open = is_ambiguous && (site.count(2).is_none() || site.count(3).is_none());
    ensure!(
        is_given(2) != is_given(3) || is_open,
        "exactly one of `scales` and `sizes` must be given"
    );
    let sizes = site.list(3)?.filter(|_| is_given(3));
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axes = match axes {
        Some(axes) => distinct_axes(axes, x.len())?,
        None => (0..x.len()).collect(),
    };
    if !is_open {
        site.expect_shape(if is_given(2) { 2 } else { 3 }, &[axes.len().into()])?;
    }
    if coordinates == Coordinates::TfCropAndResize && is_given(1) {
        site.expect_shape(1, &[(2 * axes.len()).into()])?;
    }

    let old: Vec<Dim> = axes.iter().map(|&axis| x[axis].clone()).collect();
    let scales = site
        .constant(2)
        .filter(|_| is_given(2))
        .and_then(|scales| scales.to_f64s().ok());
    let new = match (scales, sizes) {
        (Some(scales), _) => old
            .iter()
            .zip(scales)
            .map(|(size, scale)| scaled(size, scale))
            .collect::<Result<_>>()?,
        (_, Some(sizes)) if aspect_ratio == AspectRatio::Stretch => sizes.into_owned(),
        (_, Some(sizes)) => {
            fitted(&old, &sizes, aspect_ratio).unwrap_or_else(|| unknown_dims(old.len()))
        }
        _ => unknown_dims(old.len()),
    };
    let mut shape = x.to_vec();
    for (&axis, size) in axes.iter().zip(new) {
        let is_invented = x[axis].as_i64() == Some(0) && size.provably_differs(&0.into());
        ensure!(!is_invented, "an empty axis cannot be resized to {size}");
        shape[axis] = size;
    }
    Ok(site.like(0, Some(shape)))
}

/// The product is rounded to `f32` first, as in ONNX's own shape rule: 10 times 0.7 is 7.
fn scaled(size: &Dim, scale: f64) -> Result<Dim> {
    ensure!(
        scale > 0.0 && scale <= f64::from(i32::MAX),
        "a scale of {scale} is out of range"
    );
    let inverse = scale.recip();
    Ok(match size.as_i64() {
        _ if scale.fract() == 0.0 => mul(size, &(scale as i64).into())?,
        _ if inverse.fract() == 0.0 && (inverse as u64).is_power_of_two() => {
            size.floor_div(&(inverse as i64).into())
        }
        Some(size) => ((size as f32 * scale as f32) as i64).into(),
        None => Dim::UNKNOWN,
    })
}

/// The sizes at the one scale that just stays within the limits, or just covers them.
fn fitted(old: &[Dim], limits: &[Dim], aspect_ratio: AspectRatio) -> Option<Vec<Dim>> {
    let floats = |dims: &[Dim]| {
        dims.iter()
            .map(|dim| Some(dim.as_i64()? as f64))
            .collect::<Option<Vec<_>>>()
    };
    let old = floats(old)?;
    let limits = floats(limits)?;
    let ratios = limits.iter().zip(&old).map(|(limit, size)| limit / size);
    let scale = match aspect_ratio {
        AspectRatio::NotLarger => ratios.reduce(f64::min)?,
        _ => ratios.reduce(f64::max)?,
    };
    let scaled = |size: &f64| Dim::from((scale * size).round() as i64);
    Some(old.iter().map(scaled).collect())
}
