//! Arithmetic on each element.

use std::f64::consts::PI;

use crate::expr::Expr;
use crate::{BinaryOp, DType, UnaryOp};

/// `log(1 + x)`, precise near 0.
pub fn log1p(x: Expr<'_>) -> Expr<'_> {
    let wide = x.cast(DType::F64);
    let sum = wide + 1.0;
    corrected(sum.log(), wide, sum - 1.0).cast(x.dtype())
}

/// `exp(x) - 1`, precise near 0.
pub fn expm1(x: Expr<'_>) -> Expr<'_> {
    let wide = x.cast(DType::F64);
    let power = wide.exp();
    corrected(power - 1.0, wide, power.log()).cast(x.dtype())
}

/// For a function that is close to `x` near 0: `rough` is its value at `rounded`, so scaling that back to `x` makes up
/// for the rounding.
fn corrected<'b>(rough: Expr<'b>, x: Expr<'b>, rounded: Expr<'b>) -> Expr<'b> {
    let near_zero = (rough * (x / rounded)).unless(rounded.equal(0.0), x);
    rough.unless(x.abs().less(0.5), near_zero)
}

/// The remainder with the divisor's sign, from that with the dividend's.
pub fn modulo<'b>(dividend: Expr<'b>, divisor: Expr<'b>) -> Expr<'b> {
    let remainder = dividend.binary(BinaryOp::Rem, divisor);
    let signs_differ = (remainder * divisor.sign()).less(0.0);
    remainder.unless(signs_differ, remainder + divisor)
}

/// The angle of each point, from `atan`.
pub fn atan2<'b>(y: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    // A number and its reciprocal have one sign, and a zero's shows in the latter.
    let is_negative = |value: Expr<'b>| (value + value.unary(UnaryOp::Reciprocal)).less(0.0);
    let is_below = is_negative(y);
    let is_left = is_negative(x);
    let height = y.abs();
    let width = x.abs();
    // Two zeros and two infinities have no quotient, but their signs tell the angle.
    let are_equal = height.equal(width);
    let slope = height.sign().only_where(are_equal, height / width);
    let acute = slope.unary(UnaryOp::Atan);
    let angle = acute.unless(is_left, acute.number(PI) - acute);
    angle.unless(is_below, angle.negated())
}

/// The nearest whole number. A half goes away from zero.
pub fn round_half_away(x: Expr<'_>) -> Expr<'_> {
    let even = x.round();
    (x + x.sign() * 0.5).only_where((x - even).abs().equal(0.5), even)
}
