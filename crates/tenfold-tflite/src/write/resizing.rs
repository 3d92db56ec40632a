//! Resizing, as one of the two operators where that keeps the pixels.

use tenfold_ir::resizing::Picks;
use tenfold_ir::{AspectRatio, DType, Dim, Interpolation, Op, Type};

use super::draft::{Id, options};
use super::site::Site;
use super::{Result, inexpressible};
use crate::resizing::Flags;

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
            theirs == (coordinates, rounding) || picks.as_ref().is_some_and(agree)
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
    let scales = site.constant(2).and_then(|scales| scales.to_f64s().ok());
    site.optional(3).is_some()
        || scales.is_some_and(|scales| scales.iter().all(|scale| scale.fract() == 0.0))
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
    match op {
        Op::Resize {
            axes: Some(axes), ..
        } if axes == &[1, 2] && site.optional(3).is_some() => site.narrow(3),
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
