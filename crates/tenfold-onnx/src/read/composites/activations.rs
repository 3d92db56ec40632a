//! Rare functions of each element.

use tenfold_ir::expr::decompose::{self, swish};
use tenfold_ir::{DType, Op, UnaryOp};

use crate::names::{self, find};
use crate::read::call::{Call, Outcome, Stop};

pub fn translate(call: &mut Call<'_, '_>) -> Outcome {
    let name = call.operator();
    let mut number = |name, default: f32| call.attributes.or(name, default).map(f64::from);
    match name {
        "Selu" => {
            let alpha = number("alpha", 1.673_263_2)? as f32;
            let gamma = number("gamma", 1.050_701)?;
            call.function(|x| x.apply(Op::Elu { alpha }, &[]) * gamma)
        }
        "Celu" => {
            let alpha = number("alpha", 1.0)?;
            call.function(|x| decompose::celu(x, alpha))
        }
        "Log1p" => call.function(decompose::log1p),
        "Expm1" => call.function(decompose::expm1),
        "Mish" => call.function(|x| x * x.unary(UnaryOp::Softplus).tanh()),
        "Softsign" => call.function(decompose::softsign),
        "ThresholdedRelu" => {
            let alpha = number("alpha", 1.0)?;
            call.function(|x| x.number(0.0).unless(x.greater(alpha), x))
        }
        "Shrink" => {
            let bias = number("bias", 0.0)?;
            let limit = number("lambd", 0.5)?;
            call.function(|x| {
                let real = x.widened();
                let above = real.number(0.0).unless(real.greater(limit), real - bias);
                above.unless(real.less(-limit), real + bias).cast(x.dtype())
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
            let low = sought("detect_negative", f64::NEG_INFINITY)?;
            let high = sought("detect_positive", f64::INFINITY)?;
            call.function(|x| x.widened().equal(low).or(x.widened().equal(high)))
        }
        "IsNaN" => match call.ty(0).dtype().is_some_and(DType::is_minifloat) {
            true => call.function(|x| x.widened().is_nan()),
            false => call.add(Op::unary(UnaryOp::IsNan)),
        },
        _ => Err(Stop::Unknown),
    }
}
