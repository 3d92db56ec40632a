//! Functions of one element.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tenfold_ir::{Tensor, UnaryOp};

use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::{Number, collect, with_float, with_number};
use crate::strides::WORK_BETWEEN_CHECKS;

fn map<T: Number>(args: &Arguments<'_>, f: impl Fn(T) -> T) -> Result<Tensor> {
    let mut y = args.buffer()?;
    for chunk in args.read::<T>(0)?.chunks(WORK_BETWEEN_CHECKS) {
        args.cx.check()?;
        y.extend(chunk.iter().map(|&x| f(x)));
    }
    args.finish(y)
}

/// Computes in `f64`, whatever the element type.
fn map_real(args: &Arguments<'_>, f: &dyn Fn(f64) -> f64) -> Result<Tensor> {
    with_float!(args.tensor(0)?.dtype(), T => map(args, |x: T| f(x.to()).to()))
}

fn test<T: Number>(args: &Arguments<'_>, holds: impl Fn(T) -> bool) -> Result<Tensor> {
    let y = collect(args.read::<T>(0)?.iter().map(|&x| holds(x)), args.cx)?;
    Ok(Tensor::new(args.shape()?, y)?)
}

pub(super) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub(super) fn unary(args: &Arguments<'_>, kind: UnaryOp) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let f: fn(f64) -> f64 = match kind {
        UnaryOp::Abs => return with_number!(x.dtype(), T => map(args, <T as Number>::abs)),
        UnaryOp::Neg => return with_number!(x.dtype(), T => map(args, T::neg)),
        UnaryOp::Sign => return with_number!(x.dtype(), T => map(args, sign::<T>)),
        UnaryOp::Relu => return with_number!(x.dtype(), T => map(args, relu::<T>)),
        UnaryOp::BitNot => return map(args, |x: i64| !x),
        UnaryOp::Not => {
            let y = collect(x.bytes().iter().map(|&flag| flag == 0), args.cx)?;
            return Ok(Tensor::new(x.shape(), y)?);
        }
        UnaryOp::IsNan => return with_float!(x.dtype(), T => test(args, T::is_nan)),
        UnaryOp::Ceil => f64::ceil,
        UnaryOp::Floor => f64::floor,
        UnaryOp::Trunc => f64::trunc,
        UnaryOp::Round => f64::round_ties_even,
        UnaryOp::Reciprocal => f64::recip,
        UnaryOp::Sqrt => f64::sqrt,
        UnaryOp::Rsqrt => |x| x.sqrt().recip(),
        UnaryOp::Exp => f64::exp,
        UnaryOp::Log => f64::ln,
        UnaryOp::Erf => libm::erf,
        UnaryOp::Sin => f64::sin,
        UnaryOp::Cos => f64::cos,
        UnaryOp::Tan => f64::tan,
        UnaryOp::Asin => f64::asin,
        UnaryOp::Acos => f64::acos,
        UnaryOp::Atan => f64::atan,
        UnaryOp::Sinh => f64::sinh,
        UnaryOp::Cosh => f64::cosh,
        UnaryOp::Tanh => f64::tanh,
        UnaryOp::Asinh => libm::asinh,
        UnaryOp::Acosh => libm::acosh,
        UnaryOp::Atanh => libm::atanh,
        UnaryOp::Sigmoid => sigmoid,
        UnaryOp::Softplus => |x| x.max(0.0) + (-x.abs()).exp().ln_1p(),
        UnaryOp::Gelu => |x| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        UnaryOp::GeluTanh => gelu_tanh,
        UnaryOp::Silu => |x| x * sigmoid(x),
        UnaryOp::HardSwish => |x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
    };
    map_real(args, &f)
}

fn sign<T: Number>(x: T) -> T {
    if x > T::ZERO {
        T::ONE
    } else if x < T::ZERO {
        T::ONE.neg()
    } else {
        // A zero loses its sign, and a NaN stays.
        x.abs()
    }
}

fn relu<T: Number>(x: T) -> T {
    x.maximum(T::ZERO)
}

fn gelu_tanh(x: f64) -> f64 {
    /// Part of the approximation's definition.
    const CUBIC_TERM: f64 = 0.044715;
    let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + CUBIC_TERM * x * x * x);
    0.5 * x * (1.0 + inner.tanh())
}

pub(super) fn leaky_relu(args: &Arguments<'_>, alpha: f64) -> Result<Tensor> {
    map_real(args, &|x| if x < 0.0 { alpha * x } else { x })
}

pub(super) fn elu(args: &Arguments<'_>, alpha: f64) -> Result<Tensor> {
    map_real(args, &|x| if x < 0.0 { alpha * x.exp_m1() } else { x })
}

pub(super) fn hard_sigmoid(args: &Arguments<'_>, alpha: f64, beta: f64) -> Result<Tensor> {
    map_real(args, &|x| (alpha * x + beta).clamp(0.0, 1.0))
}

pub(super) fn clip<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    let min = args.scalar::<T>(1)?;
    let max = args.scalar::<T>(2)?;
    map(args, |x: T| {
        let x = min.filter(|&min| x < min).unwrap_or(x);
        max.filter(|&max| x > max).unwrap_or(x)
    })
}
