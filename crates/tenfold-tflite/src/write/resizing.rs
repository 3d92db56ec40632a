//! Resizing, as one of the two operators where that keeps the pixels.

use tenfold_ir::expr::Expr;
use tenfold_ir::geometry::axis_index;
use tenfold_ir::resizing::Picks;
use tenfold_ir::{AspectRatio, Coordinates, DType, Dim, Interpolation, Op, Rounding, Type};

use super::draft::{Id, Options, options};
use super::expansions::Expansion;
use super::site::Site;
use super::{Result, inexpressible};
use crate::resizing::Flags;

/// Transposes an image whose channels are first around its resizing.
pub fn with_channels_last<'b>(node: &Expansion<'b>, op: &Op) -> Option<Expr<'b>> {
    let input = node.x.ty();
    let (from @ [_, _, _, _], to @ [_, _, _, _]) = (input.shape()?, node.result.shape()?) else {
        return None;
    };
    let mut op = op.clone();
    let (Op::Resize { axes, .. }, true) = (&mut op, from[..2] == to[..2] && from[3] != to[3])
    else {
        return None;
    };
    // One that has been transposed already has these axes.
    let listed = axes.take().unwrap_or(vec![0, 1, 2, 3]);
    (listed != [0, 3, 1, 2] && listed != [1, 2]).then_some(())?;
    let moved = |&axis: &i64| Some([0, 3, 1, 2][axis_index(axis, 4)?]);
    *axes = Some(listed.iter().map(moved).collect::<Option<_>>()?);
    node.with_channels_last(op).ok()
}

pub fn write(site: &mut Site<'_>, op: &Op) -> Result<Id> {
    let &Op::Resize {
        interpolation,
        coordinates,
        rounding,
        aspect_ratio: AspectRatio::Stretch,
        antialias: false,
        ..
    } = op
    else {
        inexpressible!("it can neither antialias nor keep an aspect ratio");
    };
    let dtype = site.ty(0).dtype().unwrap_or(DType::F32);
    let picks = Picks::of(site.graph, site.node);
    let fits = |flags: &Flags| match interpolation {
        Interpolation::Nearest => {
            let theirs = flags.nearest(dtype);
            let agree = |picks: &Vec<Picks>| {
                picks
                    .iter()
                    .all(|picks| picks.agree_with(theirs.0, theirs.1))
            };
            // Halving is exact, so a step and a scale then pick the same pixels.
            let doubles = (coordinates, rounding) == (Coordinates::Asymmetric, Rounding::Floor)
                && theirs == (Coordinates::Stepped, Rounding::Floor)
                && whole_scales(site)
                    .is_some_and(|all| all.iter().all(|scale| scale.count_ones() == 1));
            theirs == (coordinates, rounding) || doubles || picks.as_ref().is_some_and(agree)
        }
        Interpolation::Linear if coordinates == Coordinates::PytorchHalfPixel => {
            let planes = site.result().shape().and_then(|shape| shape.get(1..3));
            let is_wide = |size: &Dim| size.is_at_least(&2.into());
            *flags == Flags::HalfPixelCenters
                && planes.is_some_and(|sizes| sizes.iter().all(is_wide))
        }
        Interpolation::Linear => flags.linear() == coordinates,
        _ => false,
    };
    let flags = Flags::ALL.into_iter().find(fits);
    match (flags, picks) {
        (Some(flags), _) if is_of_planes(site) => {
            if interpolation == Interpolation::Linear && !has_scale_of_its_sizes(site) {
                inexpressible!("it must be given sizes, or whole scales");
            }
            let name = if interpolation == Interpolation::Linear {
                "RESIZE_BILINEAR"
            } else {
                "RESIZE_NEAREST_NEIGHBOR"
            };
            let inputs = [site.input(0)?, new_size(site, op)?];
            site.emit(name, &inputs, flags.options())
        }
        (_, Some(picks)) => gathered(site, &picks),
        (Some(_), None) => inexpressible!(
            "it must resize the height and the width of an image with its channels last"
        ),
        (None, None) if interpolation == Interpolation::Nearest => {
            inexpressible!(
                "{} picks other pixels at some sizes, so the sizes must be known",
                site.dialect
            )
        }
        (None, None) => inexpressible!("{} has no such kind of resizing", site.dialect),
    }
}

/// Whether it changes only the height and the width of an image with its channels last.
fn is_of_planes(site: &Site<'_>) -> bool {
    match (site.ty(0).shape(), site.result().shape()) {
        (Some(input @ [_, _, _, _]), Some(output @ [_, _, _, _])) => {
            input[0] == output[0] && input[3] == output[3]
        }
        _ => false,
    }
}

/// The operators take their scale from the two sizes.
fn has_scale_of_its_sizes(site: &Site<'_>) -> bool {
    site.optional(3).is_some() || whole_scales(site).is_some()
}

fn whole_scales(site: &Site<'_>) -> Option<Vec<i64>> {
    let scales = site
        .constant(2)?
        .to_f64s()
        .ok()
        .filter(|all| !all.is_empty())?;
    scales
        .into_iter()
        .map(|scale| (scale.fract() == 0.0).then_some(scale as i64))
        .collect()
}

/// The height and the width of the result.
fn new_size(site: &mut Site<'_>, op: &Op) -> Result<Id> {
    let output = site.result().shape().unwrap_or_default();
    if let Some(size) = output[1..3]
        .iter()
        .map(Dim::as_i64)
        .collect::<Option<Vec<_>>>()
    {
        return site.draft.integers(&size);
    }
    let axes = match op {
        Op::Resize {
            axes: Some(axes), ..
        } => axes.clone(),
        _ => vec![0, 1, 2, 3],
    };
    let place = |wanted| {
        axes.iter()
            .position(|&axis| axis_index(axis, 4) == Some(wanted))
    };
    let pair = Type::tensor(DType::I32, [2]);
    let picked = |site: &mut Site<'_>, list: Id, places: [usize; 2]| -> Result<Id> {
        let places = site.draft.integers(&places.map(|place| place as i64))?;
        Ok(site
            .draft
            .emit("GATHER", &[list, places], Options::new(), pair.clone()))
    };
    match (place(1).zip(place(2)), site.optional(3), whole_scales(site)) {
        (Some((0, 1)), Some(_), _) if axes.len() == 2 => site.narrow(3),
        (Some(places), Some(_), _) => {
            let sizes = site.narrow(3)?;
            picked(site, sizes, places.into())
        }
        (Some((height, width)), None, Some(scales)) => {
            let shape = site.draft.shape_of(site.input(0)?);
            let inputs = [
                picked(site, shape, [1, 2])?,
                site.draft.integers(&[scales[height], scales[width]])?,
            ];
            Ok(site.draft.emit("MUL", &inputs, Options::new(), pair))
        }
        _ => inexpressible!("the size of its result must be known"),
    }
}

fn gathered(site: &mut Site<'_>, picks: &[Picks]) -> Result<Id> {
    let mut y = site.input(0)?;
    let mut shape = site.shape(0)?.to_vec();
    let dtype = site.ty(0).dtype().unwrap_or(DType::F32);
    for picks in picks {
        shape[picks.axis] = picks.pixels.len().into();
        let inputs = [y, site.draft.integers(&picks.pixels)?];
        y = site.draft.emit(
            "GATHER",
            &inputs,
            options([("axis", picks.axis as i64)]),
            Type::tensor(dtype, shape.clone()),
        );
    }
    Ok(y)
}
