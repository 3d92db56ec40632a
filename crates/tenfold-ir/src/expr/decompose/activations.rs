//! Activations.

use std::f64::consts::{PI, SQRT_2};

use crate::UnaryOp;
use crate::expr::{Expr, Operand};

/// `x * sigmoid(x)`.
pub fn silu(x: Expr<'_>) -> Expr<'_> {
    x * x.sigmoid()
}

/// `x * sigmoid(alpha * x)`.
pub fn swish(x: Expr<'_>, alpha: f64) -> Expr<'_> {
    if alpha == 1.0 {
        return x.unary(UnaryOp::Silu);
    }
    x * (x * alpha).sigmoid()
}

/// `x / (|x| + 1)`.
pub fn softsign(x: Expr<'_>) -> Expr<'_> {
    x / (x.abs() + 1.0)
}

/// `alpha * (exp(x / alpha) - 1)` where `x` is negative.
pub fn celu(x: Expr<'_>, alpha: f64) -> Expr<'_> {
    let is_negative = x.less(0.0);
    let curve = (x.widened() / alpha).exp() * alpha - alpha;
    x.unless(is_negative, curve.cast(x.dtype()))
}

/// `slope * x` where `x` is negative.
pub fn leaky_relu<'b>(x: Expr<'b>, slope: impl Operand<'b>) -> Expr<'b> {
    x.unless(x.less(0.0), x * slope)
}

/// `alpha * x + beta`, clipped to 0..=1.
pub fn hard_sigmoid(x: Expr<'_>, alpha: f64, beta: f64) -> Expr<'_> {
    (x * alpha + beta).clip(0.0, 1.0)
}

/// GELU by the error function, in the form that exporters write and engines fuse again.
pub fn gelu(x: Expr<'_>) -> Expr<'_> {
    x * ((x / SQRT_2).unary(UnaryOp::Erf) + 1.0) * 0.5
}

/// Its approximation by `tanh`, likewise.
pub fn gelu_tanh(x: Expr<'_>) -> Expr<'_> {
    /// The cube's weight in Hendrycks and Gimpel's fit.
    const CUBIC: f64 = 0.044715;
    let curve = ((x + x.pow(3.0) * CUBIC) * (2.0 / PI).sqrt()).tanh();
    x * (curve + 1.0) * 0.5
}

/// `cap * tanh(x / cap)`, or `x` itself unless the cap is positive.
pub fn soft_cap(x: Expr<'_>, cap: f64) -> Expr<'_> {
    if cap > 0.0 { (x / cap).tanh() * cap } else { x }
}
