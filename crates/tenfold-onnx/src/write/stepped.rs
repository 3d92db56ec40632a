//! Nearest resizing by another format's arithmetic, which may pick other pixels than `Resize` does.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::resizing::{FIXED_POINT_ONE, Picks};
use tenfold_ir::{AspectRatio, Coordinates, DType, Interpolation, Op, Rounding, Tensor};

use super::attributes::with;
use super::site::Site;
use super::{Result, layers};
use crate::error::inexpressible;

/// Writes a `Resize` where that is sure to pick the same pixels, and else a `Gather` along each axis.
pub fn resize(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let mut counterpart = op.clone();
    let Op::Resize {
        interpolation: Interpolation::Nearest,
        aspect_ratio: AspectRatio::Stretch,
        coordinates,
        rounding,
        axes,
        ..
    } = &mut counterpart
    else {
        inexpressible!("ONNX has no such kind of resizing");
    };
    let Some(picks) = Picks::of(site.writer.graph, site.node) else {
        return of_any_size(site, *coordinates, *rounding, axes.as_deref());
    };
    match coordinates {
        Coordinates::SteppedCenters => {
            (*coordinates, *rounding) = (Coordinates::HalfPixel, Rounding::HalfUp)
        }
        Coordinates::SteppedCorners => *coordinates = Coordinates::AlignCorners,
        _ => *coordinates = Coordinates::Asymmetric,
    }
    if picks
        .iter()
        .all(|picks| picks.agree_with(*coordinates, *rounding))
    {
        return layers::resize(site, &counterpart);
    }
    let mut y = site.input(0);
    for picks in picks {
        let pixels = site.writer.integers(&picks.pixels);
        y = site.emit("Gather", &[&y, &pixels], with("axis", picks.axis))?;
    }
    Ok(y)
}

/// Where only a run tells the sizes, the file computes the pixels.
fn of_any_size(
    site: &mut Site<'_, '_>,
    coordinates: Coordinates,
    rounding: Rounding,
    axes: Option<&[i64]>,
) -> Result<String> {
    if !site.has(3) || !matches!(rounding, Rounding::Floor | Rounding::HalfUp) {
        inexpressible!("ONNX has no such kind of resizing");
    }
    let input = site.shape()?;
    let output = site
        .writer
        .graph
        .ty(site.node.outputs()[0])
        .shape()
        .unwrap_or_default();
    let axes = axes.map_or_else(|| (0..input.len() as i64).collect(), <[i64]>::to_vec);
    let mut y = site.input(0);
    let old_sizes = site.plain("Shape", &[&y])?;
    let new_sizes = site.input(3);
    for (place, axis) in axes
        .into_iter()
        .filter_map(|axis| axis_index(axis, input.len()))
        .enumerate()
    {
        if output.get(axis) != Some(&input[axis]) {
            let old = with_integer(site, "Gather", &old_sizes, axis as i64)?;
            let new = with_integer(site, "Gather", &new_sizes, place as i64)?;
            let pixels = pixels(site, coordinates, rounding, &old, &new)?;
            y = site.emit("Gather", &[&y, &pixels], with("axis", axis))?;
        }
    }
    Ok(y)
}

fn with_integer(site: &mut Site<'_, '_>, operator: &str, x: &str, integer: i64) -> Result<String> {
    let integer = site.writer.constant(&Tensor::scalar(integer));
    site.plain(operator, &[x, &integer])
}

/// The pixel for each output of an axis that goes from the size `old` to the size `new`.
fn pixels(
    site: &mut Site<'_, '_>,
    coordinates: Coordinates,
    rounding: Rounding,
    old: &str,
    new: &str,
) -> Result<String> {
    let [zero, one] = [0i64, 1].map(|integer| site.writer.constant(&Tensor::scalar(integer)));
    let indices = site.plain("Range", &[&zero, new, &one])?;
    let last = site.plain("Sub", &[old, &one])?;
    let mut halves = match coordinates {
        Coordinates::SteppedFixedPoint => {
            let parts = with_integer(site, "Mul", old, FIXED_POINT_ONE)?;
            let step = site.plain("Div", &[&parts, new])?;
            let step = site.plain("Add", &[&step, &one])?;
            let positions = site.plain("Mul", &[&indices, &step])?;
            with_integer(site, "Div", &positions, FIXED_POINT_ONE / 2)?
        }
        Coordinates::SteppedCorners => {
            let gaps = site.plain("Sub", &[new, &one])?;
            let gaps = site.plain("Max", &[&gaps, &one])?;
            half_pixels(site, &indices, 0, &last, &gaps)?
        }
        _ => half_pixels(
            site,
            &indices,
            (coordinates == Coordinates::SteppedCenters).into(),
            old,
            new,
        )?,
    };
    if rounding == Rounding::HalfUp {
        halves = site.plain("Add", &[&halves, &one])?;
    }
    let pixels = with_integer(site, "Div", &halves, 2)?;
    site.plain("Min", &[&pixels, &last])
}

/// The whole half pixels in `(indices + offset / 2) * (span / count)`. Doubling a float is exact, and lets integers
/// do the rounding.
fn half_pixels(
    site: &mut Site<'_, '_>,
    indices: &str,
    offset: i64,
    span: &str,
    count: &str,
) -> Result<String> {
    let doubled = with_integer(site, "Mul", indices, 2)?;
    let doubled = with_integer(site, "Add", &doubled, offset)?;
    let [doubled, span, count] =
        [&doubled, span, count].map(|x| site.emit("Cast", &[x], with("to", DType::F32)));
    let step = site.plain("Div", &[&span?, &count?])?;
    let positions = site.plain("Mul", &[&doubled?, &step])?;
    site.emit("Cast", &[&positions], with("to", DType::I64))
}
