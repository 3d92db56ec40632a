//! Resizing of images with channels last. It works on the stored numbers, whatever their scale.

use tenfold_ir::{AspectRatio, Coordinates, DType, Interpolation, Op, Rounding, UnaryOp};

use super::{Call, Definition, Expr, Result, plain};
use crate::error::refuse;
use crate::resizing::Flags;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "RESIZE_BILINEAR" => plain(bilinear).plain_if(|call| call.stored(0).is_ok_and(|x| x.dtype().is_float())),
        "RESIZE_NEAREST_NEIGHBOR" => plain(nearest).plain_if(|call| Flags::of(&call.operator.options).is_some()),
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
    Ok(call.canvas.op(op, &[Some(x), None, None, Some(call.index(1)?)]))
}

fn bilinear<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let Some(flags) = Flags::of(&call.operator.options) else {
        refuse!("it has both `align_corners` and `half_pixel_centers`");
    };
    call.on_stored_numbers(|x| match call.output_dtype(0)? {
        DType::I16 => coarsely_blended(call, x, flags),
        _ => resize(call, x, Interpolation::Linear, flags.linear(), Rounding::HalfDown),
    })
}

/// For 16-bit images LiteRT rounds the step to 1,024ths of a pixel, and the error adds up along an axis.
fn coarsely_blended<'c>(call: &Call<'c>, mut x: Expr<'c>, flags: Flags) -> Result<Expr<'c>> {
    const ONE: i64 = 1024;
    for axis in [1, 2] {
        let last = x.size(axis) - 1;
        let (span, count) = spans(call, x, axis)?;
        let step = (span * ONE + count / 2) / count;
        let mut positions = call.index(1)?.entry(axis - 1).count() * step;
        if flags == Flags::HalfPixelCenters {
            positions = (positions + step / 2 - ONE / 2).max(0);
        }
        let below = (positions / ONE).min(last);
        let share = (positions - below * ONE).cast(DType::F32) / ONE;
        let share = share.unsqueeze(&Vec::from_iter(1..4 - axis));
        let first = x.gather(axis, below);
        x = first + (x.gather(axis, (below + 1).min(last)) - first) * share;
    }
    Ok(x)
}

/// The lengths of an axis in the input and in the output, whose ratio is the step.
fn spans<'c>(call: &Call<'c>, x: Expr<'c>, axis: i64) -> Result<(Expr<'c>, Expr<'c>)> {
    let output = call.index(1)?.entry(axis - 1);
    let corner = (output - 1).min(i64::from(call.flag("align_corners")));
    Ok((x.size(axis) - corner, output - corner))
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
        let centers = call.index(1)?.entry(axis - 1).count().cast(DType::F32) + 0.5;
        let positions = centers * (span.cast(DType::F32) / count.cast(DType::F32));
        let halves = (positions * 2.0).unary(UnaryOp::Floor).cast(DType::I64);
        x = x.gather(axis, ((halves + 1) / 2).min(x.size(axis) - 1));
    }
    Ok(x)
}
