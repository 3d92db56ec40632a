//! Fourier transforms, and the windows and filters that go with them.

use std::f64::consts::TAU;

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op, UnaryOp};

use crate::read::call::{Call, Outcome};

fn size(given: Expr<'_>) -> Expr<'_> {
    given.to_i64().scalar()
}

pub fn window(call: &mut Call<'_, '_>) -> Outcome {
    let to = call
        .attributes
        .dtype("output_datatype")?
        .unwrap_or(DType::F32);
    let is_periodic = call.attributes.or("periodic", true)?;
    let [constant, first, second] = match call.operator() {
        "HannWindow" => [0.5, 0.5, 0.0],
        "BlackmanWindow" => [0.42, 0.5, 0.08],
        _ if call.opset < 29 => [25.0 / 46.0, 21.0 / 46.0, 0.0],
        _ => [call.number("alpha", 0.54)?, call.number("beta", 0.46)?, 0.0],
    };
    call.function(|length| {
        let period = size(length).cast(DType::F64) - f64::from(u8::from(!is_periodic));
        let angles = size(length).iota().cast(DType::F64) * TAU / period;
        ((angles * 2.0).unary(UnaryOp::Cos) * second - angles.unary(UnaryOp::Cos) * first
            + constant)
            .cast(to)
    })
}

/// Triangles whose corners are evenly spaced in the logarithm of `700 + hertz`, rounded down to bins.
pub fn mel_weights(call: &mut Call<'_, '_>) -> Outcome {
    let to = call
        .attributes
        .dtype("output_datatype")?
        .unwrap_or(DType::F32);
    call.composite(0, |[filters, length, rate, lowest, highest], _| {
        let count = size(filters) + 2.0;
        let length = size(length);
        let [lowest, highest] = [lowest, highest].map(|hertz| hertz.cast(DType::F64) + 700.0);
        let shares = count.iota().cast(DType::F64) / count.cast(DType::F64);
        let hertz = (highest / lowest).pow(shares) * lowest - 700.0;
        let corners = (hertz * (length + 1.0).cast(DType::F64) / rate.cast(DType::F64)).floor();
        let [left, peak, right] =
            [(0, -2), (1, -1), (2, i64::MAX)].map(|(start, end)| corners.slice(0, start, end));
        let bins = (length / 2.0 + 1.0).iota().cast(DType::F64).unsqueeze([1]);
        let slopes = ((right - bins) / (right - peak))
            .unless(bins.less(peak), (bins - left) / (peak - left));
        vec![slopes.unless(bins.equal(peak), 1.0).max(0.0).cast(to)]
    })
}

/// The real signal of which `[before, bins, after, 2]` is half the spectrum. Each bin also stands for its mirror image,
/// unless it is its own.
fn real_inverse<'b>(x: Expr<'b>, length: Option<Expr<'b>>) -> Expr<'b> {
    let length = length.unwrap_or_else(|| (x.size(1) - 1.0) * 2.0);
    let doubled = x.size(1).iota() * 2.0;
    let is_own_mirror = doubled.equal(0.0).or(doubled.equal(length));
    let weights = x
        .number(2.0)
        .unless(is_own_mirror, 1.0)
        .unless(doubled.greater(length), 0.0);
    (x * weights.along(1, 4))
        .apply(
            Op::Dft {
                axis: 1,
                inverse: true,
                onesided: false,
            },
            &[length],
        )
        .slice(3, 0, 1)
}

/// The axis may be computed, so the axes before it and after it are each taken as one.
pub fn dft(call: &mut Call<'_, '_>) -> Outcome {
    let inverse = call.attributes.or("inverse", false)?;
    let onesided = call.attributes.or("onesided", false)?;
    let stated = if call.opset < 20 {
        call.attributes.or("axis", 1)?
    } else {
        -2
    };
    call.composite(2, |[x], rest| {
        let shape = x.shape();
        let length = rest[0].map(size);
        let axis = rest[1].map_or(x.integer(stated), size);
        let before = shape.slice_between(0, x.integer(0), axis);
        let after = shape.slice_between(0, axis + 1.0, x.integer(-1));
        let signals = x.reshape_to(&[
            before.product(),
            shape.gather(0, axis),
            after.product(),
            x.size(-1),
        ]);
        let y = match inverse && onesided {
            true => real_inverse(signals, length),
            false => signals.apply_optional(
                Op::Dft {
                    axis: 1,
                    inverse,
                    onesided,
                },
                &[length],
            ),
        };
        vec![y.reshape_to(&[before, y.size(1), after, y.size(3)])]
    })
}

/// Gives each negative real bin the least positive imaginary part.
///
/// PyTorch exports a phase as an `atan2` that takes an imaginary part of 0 for a negative one, and so gives -π where the
/// model was trained on π. In ONNX Runtime, rounding noise hides that.
fn above_the_cut(bins: Expr<'_>) -> Expr<'_> {
    let least = match bins.dtype() {
        DType::F16 => tenfold_tensor::f16::MIN_POSITIVE_SUBNORMAL.into(),
        _ => f64::from(f32::MIN_POSITIVE),
    };
    let [real, imaginary] = [0, 1].map(|part| bins.slice(3, part, part + 1));
    let is_on_cut = real.less(0.0).and(imaginary.equal(0.0));
    real.concat(3, &[imaginary.unless(is_on_cut, least)])
}

pub fn stft(call: &mut Call<'_, '_>) -> Outcome {
    let onesided = call.attributes.or("onesided", true)?;
    // Exporters leave out the last axis of a real signal, and ONNX Runtime accepts that.
    let lacks_parts = call.ty(0).rank() == Some(2);
    call.composite(2, |[x, step], rest| {
        let x = if lacks_parts { x.unsqueeze([2]) } else { x };
        let length = rest[1]
            .map(size)
            .or(rest[0].map(|window| window.size(0)))
            .unwrap_or_else(|| x.size(1));
        let starts = ((x.size(1) - length) / size(step) + 1.0).iota() * size(step);
        let frames = x.gather(1, starts.unsqueeze([1]) + length.iota());
        let frames = rest[0].map_or(frames, |window| {
            frames * window.reshape_to(&[length, x.integer(1)])
        });
        let op = Op::Dft {
            axis: 2,
            inverse: false,
            onesided,
        };
        vec![above_the_cut(frames.apply(op, &[]))]
    })
}
