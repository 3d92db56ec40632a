//! Resizing of images with channels last. It works on the stored numbers, whatever their scale.

use tenfold_ir::{AspectRatio, Coordinates, DType, Interpolation, Op, Rounding};

use super::{Call, Definition, Expr, Result, plain};
use crate::error::refuse;
use crate::resizing::Flags;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "RESIZE_BILINEAR" => plain(bilinear).plain_if(|call| call.takes_floats()),
        "RESIZE_NEAREST_NEIGHBOR" => {
            plain(nearest).plain_if(|call| Flags::of(&call.operator.options).is_some())
        }
        _ => return None,
    })
}

fn resize<'c>(
    call: &Call<'c>,
    x: Expr<'c>,
    interpolation: Interpolation,
    coordinates: Coordinates,
    rounding: Rounding,
) -> Result<Expr<'c>> {
    let op = Op::Resize {
        interpolation,
        coordinates,
        rounding,
        axes: Some(vec![1, 2]),
        aspect_ratio: AspectRatio::Stretch,
        antialias: false,
        cubic_coefficient: -0.75,
        exclude_outside: false,
        extrapolation: 0.0,
    };
    Ok(x.apply_optional(op, &[None, None, Some(call.index(1)?)]))
}

fn bilinear<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let Some(flags) = Flags::of(&call.operator.options) else {
        refuse!("it has both `align_corners` and `half_pixel_centers`");
    };
    call.on_stored_numbers(|[x]| match call.output_dtype(0)? {
        DType::I8 | DType::I16 if !has_round_steps(call, x) => coarsely_blended(call, x, flags),
        _ => resize(
            call,
            x,
            Interpolation::Linear,
            flags.linear(),
            Rounding::HalfDown,
        ),
    })
}

/// For signed integers LiteRT rounds the step to parts of a pixel. This is how many make one.
const ONE: i64 = 1024;

/// Whether half of each step is known to be a whole number of those parts.
fn has_round_steps<'c>(call: &Call<'c>, x: Expr<'c>) -> bool {
    let sizes = call
        .stored(1)
        .ok()
        .and_then(Expr::integers)
        .unwrap_or_default();
    let corner = i64::from(call.flag("align_corners"));
    let is_round = |axis: usize| {
        let span = x.known_size(axis as i64)? - corner;
        Some(
            span.checked_mul(ONE / 2)?
                .checked_rem(sizes.get(axis - 1)?.checked_sub(corner)?)?
                == 0,
        )
    };
    is_round(1) == Some(true) && is_round(2) == Some(true)
}

/// The error of a rounded step adds up along an axis, to a good part of a pixel.
fn coarsely_blended<'c>(call: &Call<'c>, mut x: Expr<'c>, flags: Flags) -> Result<Expr<'c>> {
    for axis in [1, 2] {
        let last = x.size_list(axis) - 1;
        let (span, count) = spans(call, x, axis)?;
        let step = (span * ONE + count / 2) / count;
        let mut positions = call.index(1)?.entry(axis - 1).iota() * step;
        if flags == Flags::HalfPixelCenters {
            positions = (positions + step / 2 - ONE / 2).max(0);
        }
        let below = (positions / ONE).min(last);
        let share = (positions - below * ONE).cast(DType::F32) / ONE;
        let share = share.unsqueeze(1..4 - axis);
        let first = x.gather(axis, below);
        x = first + (x.gather(axis, (below + 1).min(last)) - first) * share;
    }
    Ok(x)
}

/// The lengths of an axis in the input and in the output, whose ratio is the step.
fn spans<'c>(call: &Call<'c>, x: Expr<'c>, axis: i64) -> Result<(Expr<'c>, Expr<'c>)> {
    let output = call.index(1)?.entry(axis - 1);
    let corner = (output - 1).min(i64::from(call.flag("align_corners")));
    Ok((x.size_list(axis) - corner, output - corner))
}

fn nearest<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let mut x = call.stored(0)?;
    if let Some(flags) = Flags::of(&call.operator.options) {
        let (coordinates, rounding) = flags.nearest(x.dtype());
        return resize(call, x, Interpolation::Nearest, coordinates, rounding);
    }
    // With both flags, it steps as between corners, but from the centres.
    for axis in [1, 2] {
        let (span, count) = spans(call, x, axis)?;
        let centers = call.index(1)?.entry(axis - 1).iota().cast(DType::F32) + 0.5;
        let positions = centers * (span.cast(DType::F32) / count.cast(DType::F32));
        let halves = (positions * 2.0).floor().to_i64();
        x = x.gather(axis, ((halves + 1) / 2).min(x.size_list(axis) - 1));
    }
    Ok(x)
}
