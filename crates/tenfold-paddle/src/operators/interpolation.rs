//! Resizing.

use tenfold_ir::{AspectRatio, Coordinates, DType, Interpolation, Op, ReduceOp, Rounding};

use super::convolution::first_spatial;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[one(
    "nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp / \
     nearest_interp_v2 linear_interp_v2 bilinear_interp_v2 trilinear_interp_v2 bicubic_interp_v2 \
     nearest_interp bilinear_interp",
    "X OutSize SizeTensor Scale",
    interpolate,
)];

/// What each spatial axis is resized to, or by.
#[derive(Clone, Copy)]
enum Target<'c> {
    Sizes(Expr<'c>),
    Scales(Expr<'c>),
}

impl<'c> Target<'c> {
    fn sizes(self, old: Expr<'c>) -> Expr<'c> {
        match self {
            Target::Sizes(sizes) => sizes,
            Target::Scales(scales) => scaled(old, scales),
        }
    }
}

/// `scales` are `f64` where Paddle multiplies in that precision, and else `f32`.
fn scaled<'c>(sizes: Expr<'c>, scales: Expr<'c>) -> Expr<'c> {
    (sizes.cast(scales.dtype()) * scales).to_i64()
}

/// Paddle copies an image that keeps all its sizes, even if its scales are not quite 1.
fn unless_same_size<'c>(old: Expr<'c>, scales: Expr<'c>) -> Expr<'c> {
    if numbers(scales).is_some_and(|scales| scales.iter().any(|scale| !(1.0..2.0).contains(scale)))
    {
        return scales;
    }
    let changes = (scaled(old, scales) - old)
        .abs()
        .reduce_keepdims(ReduceOp::Sum, &[]);
    scales.only_where(changes.greater(0), 1.0)
}

fn numbers(expr: Expr<'_>) -> Option<Vec<f64>> {
    expr.tensor()?.to_f64s().ok()
}

/// A scale for each axis, in the precision that the file's Paddle computed with.
fn scales<'c>(call: &Call<'c>, axes: usize) -> Option<Expr<'c>> {
    let scales = call
        .vector("Scale|scale", DType::F64)?
        .expand(call.builder.list(&[axes as i64]));
    let is_double = match numbers(scales) {
        Some(known) if known.iter().all(|&scale| scale <= 0.0) => return None,
        Some(known) => known.iter().any(|&scale| f64::from(scale as f32) != scale),
        None => true,
    };
    Some(if is_double && call.resizes_as_paddle_3_3() {
        scales
    } else {
        scales.cast(DType::F32)
    })
}

fn target<'c>(call: &Call<'c>, old: Expr<'c>, axes: usize) -> Result<Target<'c>> {
    let fixed = [
        call.int("out_d", 0),
        call.int("out_h", 0),
        call.int("out_w", 0),
    ];
    let scales = scales(call, axes);
    // The operators of Paddle 1 only take the output's size from a scale.
    let is_first_version = call.is_legacy() && !call.operator().ends_with("_v2");
    let is_listed = !call.inputs("SizeTensor").is_empty();
    Ok(
        match (call.vector("SizeTensor|OutSize", DType::I64), scales) {
            (Some(_), Some(_)) if !is_listed && !is_first_version => {
                refuse!("it has both an `OutSize` and a scale")
            }
            (Some(sizes), _) => Target::Sizes(sizes),
            (None, Some(scales)) if is_first_version => Target::Sizes(scaled(old, scales)),
            (None, Some(scales)) => Target::Scales(scales),
            (None, None) if fixed[3 - axes..].iter().all(|&size| size > 0) => {
                Target::Sizes(call.builder.list(&fixed[3 - axes..]))
            }
            (None, None) => refuse!("it has neither a size nor a scale"),
        },
    )
}

fn interpolate<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    use Interpolation::*;
    let mut x = call.x();
    let first = first_spatial(call.layout());
    let axes @ 1..=3 = x.rank()? - 2 else {
        refuse!("it resizes {}, expected a rank of 3 to 5", x.ty())
    };
    let methods = [
        ("bilinear", Linear),
        ("linear", Linear),
        ("trilinear", Linear),
        ("nearest", Nearest),
        ("bicubic", Cubic),
    ];
    let interpolation = call.choice("interp_method", &methods);
    let aligns_corners = call.flag("align_corners", true);
    let old = x.sizes(first, first + axes);
    let target = match target(call, old, axes as usize)? {
        Target::Scales(scales) if aligns_corners => Target::Sizes(scaled(old, scales)),
        target => target,
    };
    let coordinates = match (interpolation, call.int("align_mode", 1), target) {
        (Nearest, ..) if aligns_corners => Coordinates::SteppedCorners,
        (Nearest, _, Target::Sizes(_)) => Coordinates::Stepped,
        (Nearest, _, Target::Scales(scales)) if !is_plain_repetition(scales) => {
            return Ok(nearest_by_scales(
                x,
                first..first + axes,
                unless_same_size(old, scales),
            ));
        }
        _ if aligns_corners => Coordinates::AlignCorners,
        // These two differ only in where a size of 1 samples.
        (Linear, 0, _) if axes != 2 && call.resizes_as_paddle_3_3() => Coordinates::HalfPixel,
        (Linear, 0, _) | (Cubic, ..) => Coordinates::PytorchHalfPixel,
        _ => Coordinates::Asymmetric,
    };
    if interpolation == Cubic && !aligns_corners {
        x = (first..).zip(0..axes).fold(x, |x, (axis, index)| {
            before_collapse(x, axis, target.sizes(old).at(0, index))
        });
    }
    let builder = call.builder;
    let (scales, sizes) = match target {
        Target::Scales(scales) => {
            let ones = |count| builder.numbers(&vec![1.0; count as usize], DType::F32);
            (
                Some(builder.concat(0, &[ones(first), narrowed(old, scales), ones(2 - first)])),
                None,
            )
        }
        Target::Sizes(sizes) => (
            None,
            Some(builder.concat(0, &[x.sizes(0, first), sizes, x.sizes(first + axes, None)])),
        ),
    };
    let op = Op::Resize {
        interpolation,
        coordinates,
        rounding: match interpolation {
            Nearest if aligns_corners => Rounding::HalfUp,
            Nearest => Rounding::Floor,
            _ => Rounding::HalfDown,
        },
        axes: None,
        aspect_ratio: AspectRatio::Stretch,
        antialias: false,
        cubic_coefficient: -0.75,
        exclude_outside: false,
        extrapolation: 0.0,
    };
    Ok(builder.node(op, &[Some(x), None, scales, sizes], 1)[0])
}

/// Scales of `f32`, which is what `resize` multiplies in, that give the same sizes. 90 times 0.7 is 62 in `f64` and 63
/// in `f32`, so such a scale moves by its last bits.
fn narrowed<'c>(old: Expr<'c>, scales: Expr<'c>) -> Expr<'c> {
    if scales.dtype() == DType::F32 {
        return scales;
    }
    let narrow = scales.cast(DType::F32);
    let missing = (scaled(old, scales) - scaled(old, narrow)).cast(DType::F32);
    narrow + narrow * missing * f64::from(2.0 * f32::EPSILON)
}

/// Bicubic resizing to a size of 1 samples half a pixel before the first, where `resize` samples the first. So the
/// difference between the two is added beforehand.
fn before_collapse<'c>(x: Expr<'c>, axis: i64, new_size: Expr<'c>) -> Expr<'c> {
    /// The weight of a pixel at a distance of one and a half.
    const SECOND_WEIGHT: f64 = -0.09375;
    if numbers(new_size).is_some_and(|size| size != [1.0]) {
        return x;
    }
    let second = x.gather(axis, (x.size_list(axis) - 1).min(1));
    x + ((second - x.slice(axis, 0, 1)) * SECOND_WEIGHT).only_where(new_size.equal(1), 0.0)
}

/// Paddle multiplies an index by the inverse scale, where `resize` divides by the scale. The last bit then picks the
/// neighbour, and is sure to be the same only for these scales.
fn is_plain_repetition(scales: Expr<'_>) -> bool {
    let is_plain = |&scale: &f64| {
        (1.0..=8.0).contains(&scale) && scale.fract() == 0.0 || scale.log2().fract() == 0.0
    };
    numbers(scales).is_some_and(|scales| scales.iter().all(is_plain))
}

/// Its step is the inverse scale, which `resize` can take neither from the sizes nor in `f64`.
fn nearest_by_scales<'c>(x: Expr<'c>, axes: std::ops::Range<i64>, scales: Expr<'c>) -> Expr<'c> {
    axes.zip(0i64..).fold(x, |x, (axis, index)| {
        let old = x.size_list(axis);
        let scale = scales.at(0, index);
        let step = (scale.number(1.0) / scale).cast(DType::F32);
        let positions = scaled(old, scale).iota().cast(DType::F32) * step;
        x.gather(axis, positions.to_i64().min(old - 1))
    })
}
