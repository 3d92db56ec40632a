//! Casts and quantization.

use tenfold_ir::CompareOp::{Greater, GreaterEqual};
use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op, Tensor};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};
use crate::types;

/// An element of a byte-wide type, by its bits.
fn coded(beside: Expr<'_>, to: DType, code: u8) -> Expr<'_> {
    beside.constant(Tensor::scalar(code)).bitcast(to)
}

/// A cast that makes what is too large NaN or infinite, if the type has either.
fn overflowing(x: Expr<'_>, to: DType) -> Expr<'_> {
    // The limit lies halfway past the greatest number, and a tie goes to the even code.
    let (test, limit, [positive, negative]) = match to {
        DType::F8E4M3FN => (Greater, 464.0, [0x7f, 0xff]),
        DType::F8E4M3FNUZ => (GreaterEqual, 248.0, [0x80, 0x80]),
        DType::F8E5M2 => (GreaterEqual, 61440.0, [0x7c, 0xfc]),
        DType::F8E5M2FNUZ => (GreaterEqual, 61440.0, [0x80, 0x80]),
        _ => return x.cast(to),
    };
    let x = x.widened();
    let beyond = coded(x, to, positive).unless(x.less(0.0), coded(x, to, negative));
    x.cast(to).unless(x.abs().compare(test, limit), beyond)
}

/// A cast to `f8e8m0`. It rounds down what is less than this share of the power of two above it.
fn to_power(x: Expr<'_>, share: f64, saturates: bool) -> Expr<'_> {
    let to = DType::F8E8M0;
    let x = x.cast(DType::F64).abs();
    let above = x.cast(to).cast(DType::F64);
    let power = above.unless(x.less(above * share), above * 0.5).cast(to);
    let is_outside = || x.less(2f64.powi(-127)).or(x.greater(2f64.powi(127)));
    if saturates {
        power
    } else {
        power.unless(is_outside(), coded(x, to, 0xff))
    }
}

pub fn cast(call: &mut Call<'_, '_>) -> Outcome {
    let saturates = call.attributes.or("saturate", true)?;
    let shares = &[("up", 0.0), ("nearest", 0.75), ("down", 1.0)];
    let share = call
        .attributes
        .choice("round_mode", "up", |word| crate::names::find(shares, word))?;
    let is_like = call.operator() == "CastLike";
    let to = if is_like {
        call.dtype(1)?
    } else {
        types::dtype(call.attributes.required::<i64>("to")?)?
    };
    let count = 1 + usize::from(is_like);
    call.expect_inputs(count, count)?;
    if to == DType::F8E8M0 && (share > 0.0 || !saturates) {
        return call.composite(1, |[x], _| vec![to_power(x, share, saturates)]);
    }
    if to.is_minifloat() && !saturates {
        return call.composite(1, |[x], _| vec![overflowing(x, to)]);
    }
    call.inputs.truncate(1);
    call.add(Op::Cast { to })
}

pub fn bitcast(call: &mut Call<'_, '_>) -> Outcome {
    let from = call.dtype(0)?;
    let to = types::dtype(call.attributes.required::<i64>("to")?)?;
    if from.bits() != to.bits() {
        refuse!("{from} and {to} differ in width");
    }
    call.function(|x| {
        x.bitcast(if to == DType::Bool { DType::U8 } else { to })
            .cast(to)
    })
}

/// A scale or a zero point, spread so that it broadcasts to `x`. `block` indices of the axis share an entry.
pub fn spread<'b>(parameter: Expr<'b>, x: Expr<'b>, axis: i64, block: i64) -> Expr<'b> {
    if block > 0 {
        return parameter.gather(axis, x.size(axis).iota() / x.integer(block));
    }
    match (parameter.ty().rank(), parameter.known_size(0)) {
        (Some(0), _) => parameter,
        (Some(1), Some(1)) => parameter.scalar(),
        _ => {
            let one = x.integer(1).expand(&[x.sizes(axis, None).size(0) - 1.0]);
            parameter.reshape_to(&[x.integer(-1), one])
        }
    }
}

pub fn quantization(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let is_standard = crate::names::domain(&call.node.domain).is_empty();
    let axis = given.or("axis", 1)?;
    let block_size = given.or("block_size", 0)?;
    let stated = given.dtype("output_dtype")?;
    let is_minifloat =
        |call: &Call<'_, '_>, index| call.ty(index).dtype().is_some_and(DType::is_minifloat);
    let add = |call: &mut Call<'_, '_>, op| match is_standard {
        true => call.add(op),
        false => call.composite(1, |[x, scale], zero| x.node(op, &[Some(scale), zero[0]], 1)),
    };
    if call.operator() == "DequantizeLinear" {
        let to = stated
            .or((is_standard && call.opset < 19).then_some(DType::F32))
            .map_or_else(|| call.dtype(1), Ok)?;
        if !is_minifloat(call, 0) && !is_minifloat(call, 1) {
            return add(
                call,
                Op::Dequantize {
                    to,
                    axis,
                    block_size,
                    allows_rounding: false,
                },
            );
        }
        return call.composite(1, |[x, scale], zero| {
            let real = |parameter| spread(Expr::widened(parameter), x, axis, block_size as i64);
            vec![
                (zero[0].map_or(x.widened(), |zero| x.widened() - real(zero)) * real(scale))
                    .cast(to),
            ]
        });
    }
    let saturates = call.attributes.or("saturate", true)?;
    let precision = call.attributes.dtype("precision")?;
    let to = stated
        .or(call.input(2).is_none().then_some(DType::U8))
        .map_or_else(|| call.dtype(2), Ok)?;
    let op = Op::Quantize {
        to,
        axis,
        block_size,
    };
    if !to.is_minifloat()
        && !is_minifloat(call, 1)
        && precision.is_none_or(|dtype| Some(dtype) == call.ty(1).dtype())
    {
        return add(call, op);
    }
    call.composite(1, |[x, scale], zero| {
        let precision = precision
            .or(Some(scale.dtype()))
            .filter(|dtype| dtype.is_float())
            .unwrap_or(DType::F32);
        let [x, scale] = [x, scale].map(|operand| operand.cast(precision));
        let scaled = (x / spread(scale, x, axis, block_size as i64)).widened();
        let zero =
            zero[0].map(|zero| spread(zero.cast(scaled.dtype()), x, axis, block_size as i64));
        if !to.is_minifloat() {
            let whole = scaled.round().plus(zero);
            return vec![whole.apply(
                Op::Quantize {
                    to,
                    axis: 1,
                    block_size: 0,
                },
                &[whole.number(1.0)],
            )];
        }
        // Adding zero would lose the sign of a negative zero, which the 8-bit types keep.
        let shifted = zero.map_or(scaled, |zero| {
            if to.bits() < 8 {
                scaled + zero
            } else {
                (scaled + zero).unless(zero.equal(0.0), scaled)
            }
        });
        vec![if saturates {
            shifted.cast(to)
        } else {
            overflowing(shifted, to)
        }]
    })
}
