//! Rare functions of each element.

use tenfold_ir::CompareOp::{Equal, Greater, Less};
use tenfold_ir::{BinaryOp, DType, Op, UnaryOp};

use crate::names::{self, find};
use crate::read::call::{Call, Outcome, Stop};
use crate::read::expression::Expr;

pub fn swish(x: Expr<'_>, alpha: f64) -> Expr<'_> {
    if alpha == 1.0 {
        x.unary(UnaryOp::Silu)
    } else {
        x * (x * alpha).unary(UnaryOp::Sigmoid)
    }
}

/// For a function that is close to `x` near 0: `rough` is its value at `rounded`, so scaling that back to `x` makes up
/// for the rounding.
fn corrected<'b>(rough: Expr<'b>, x: Expr<'b>, rounded: Expr<'b>) -> Expr<'b> {
    let near_zero = (rough * (x / rounded)).unless(rounded.is(Equal, 0.0), x);
    rough.unless(x.unary(UnaryOp::Abs).is(Less, 0.5), near_zero)
}

pub fn translate(call: &mut Call<'_, '_>) -> Outcome {
    let name = call.operator();
    let mut number = |name, default: f32| call.attributes.or(name, default).map(f64::from);
    match name {
        "Selu" => {
            let (alpha, gamma) = (
                number("alpha", 1.673_263_2)? as f32,
                number("gamma", 1.050_701)?,
            );
            call.function(|x| x.apply(Op::Elu { alpha }, &[]) * gamma)
        }
        "Celu" => {
            let alpha = number("alpha", 1.0)?;
            call.function(|x| {
                x.unless(
                    x.is(Less, 0.0),
                    ((x.widened() / alpha).unary(UnaryOp::Exp) * alpha - alpha).cast(x.dtype()),
                )
            })
        }
        "Log1p" => call.function(|x| {
            let small = x.cast(DType::F64);
            let sum = small + 1.0;
            corrected(sum.unary(UnaryOp::Log), small, sum - 1.0).cast(x.dtype())
        }),
        "Expm1" => call.function(|x| {
            let small = x.cast(DType::F64);
            let power = small.unary(UnaryOp::Exp);
            corrected(power - 1.0, small, power.unary(UnaryOp::Log)).cast(x.dtype())
        }),
        "Mish" => call.function(|x| x * x.unary(UnaryOp::Softplus).unary(UnaryOp::Tanh)),
        "Softsign" => call.function(|x| x / (x.unary(UnaryOp::Abs) + 1.0)),
        "ThresholdedRelu" => {
            let alpha = number("alpha", 1.0)?;
            call.function(|x| x.number(0.0).unless(x.is(Greater, alpha), x))
        }
        "Shrink" => {
            let (bias, limit) = (number("bias", 0.0)?, number("lambd", 0.5)?);
            call.function(|x| {
                let real = x.widened();
                let above = real
                    .number(0.0)
                    .unless(real.is(Greater, limit), real - bias);
                above
                    .unless(real.is(Less, -limit), real + bias)
                    .cast(x.dtype())
            })
        }
        "Swish" => {
            let alpha = number("alpha", 1.0)?;
            call.function(|x| swish(x, alpha))
        }
        "SwiGLU" => {
            let alpha = number("alpha", 1.0)?;
            call.composite(0, |[gate, x], _| vec![swish(gate, alpha) * x])
        }
        "GeGLU" => {
            let gelu = call
                .attributes
                .choice("approximate", "none", |word| find(names::GELUS, word))?;
            call.composite(0, |[gate, x], _| {
                vec![(gate.widened().unary(gelu) * x.widened()).cast(x.dtype())]
            })
        }
        "IsInf" => {
            // Nothing equals NaN, so that stands for a side that is not looked for.
            let mut sought = |name, value| {
                call.attributes
                    .or(name, true)
                    .map(|is_on| if is_on { value } else { f64::NAN })
            };
            let (low, high) = (
                sought("detect_negative", f64::NEG_INFINITY)?,
                sought("detect_positive", f64::INFINITY)?,
            );
            call.function(|x| {
                x.widened()
                    .is(Equal, low)
                    .binary(BinaryOp::Or, x.widened().is(Equal, high))
            })
        }
        "IsNaN" => match call.ty(0).dtype().is_some_and(DType::is_minifloat) {
            true => call.function(|x| x.widened().unary(UnaryOp::IsNan)),
            false => call.add(Op::unary(UnaryOp::IsNan)),
        },
        _ => Err(Stop::KeepOpaque),
    }
}
