//! Transcendental functions of one `f64`, without branches or tables, so that a loop over them can be vectorized.
//!
//! Each sums a Taylor series on a short interval. With few terms they serve the functions of `f32` whose errors would
//! grow too much in its own precision.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Added to this, a small number is rounded to an integer, which lies in the low bits of the sum.
const ROUNDER: f64 = (3u64 << (FRACTION_BITS - 1)) as f64;

/// Up to here, taking multiples of π off an angle loses no digit that an `f32` has.
pub(crate) const MAX_ANGLE: f32 = 1e6;

/// A constant as two parts, of which the first has so few bits that its product with up to 2²¹ halves is exact.
const fn in_two_parts(rounded: f64, rounding_error: f64) -> [f64; 2] {
    let high = f64::from_bits(rounded.to_bits() >> 22 << 22);
    [high, rounded - high + rounding_error]
}

const PI_PARTS: [f64; 2] = in_two_parts(PI, 1.224_646_799_147_353_2e-16);
const LN_2_PARTS: [f64; 2] = in_two_parts(LN_2, 2.319_046_813_846_299_6e-17);

/// `1 / 1!`, `1 / (1 + step)!`, `1 / (1 + 2 * step)!` and so on.
const fn inverse_factorials<const N: usize>(step: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut factorial = 1.0;
    let mut number = 1;
    while number <= (N - 1) * step {
        factorial *= (number + 1) as f64;
        terms[number / step] = if number % step == 0 {
            1.0 / factorial
        } else {
            terms[number / step]
        };
        number += 1;
    }
    terms
}

/// `1`, `1 / 3`, `1 / 5` and so on.
const fn inverse_odds<const N: usize>() -> [f64; N] {
    let mut terms = [1.0; N];
    let mut index = 0;
    while index < N {
        terms[index] /= (2 * index + 1) as f64;
        index += 1;
    }
    terms
}

/// The even and the odd terms are summed apart, which halves the wait for each other's results.
#[inline(always)]
fn series<const N: usize>(x: f64, lowest_first: [f64; N]) -> f64 {
    const { assert!(N.is_multiple_of(2)) };
    let square = x * x;
    let mut even = lowest_first[N - 2];
    let mut odd = lowest_first[N - 1];
    for pair in (0..N / 2 - 1).rev() {
        even = even * square + lowest_first[2 * pair];
        odd = odd * square + lowest_first[2 * pair + 1];
    }
    even + odd * x
}

/// Keeps a NaN.
#[inline(always)]
fn within(x: f64, low: f64, high: f64) -> f64 {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

#[inline(always)]
fn round(x: f64) -> f64 {
    x + ROUNDER - ROUNDER
}

/// For a whole exponent from -1022 to 1023.
#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits(((exponent + ROUNDER).to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits()))
}

/// Gives `(n, m)` with `exp(x) = 2^n * (1 + m)`.
#[inline(always)]
fn split_exp<const TERMS: usize>(x: f64) -> (f64, f64) {
    let n = round(x * LOG2_E);
    let rest = x - n * LN_2_PARTS[0] - n * LN_2_PARTS[1];
    (
        n,
        rest * series(rest, const { inverse_factorials::<TERMS>(1) }),
    )
}

/// `exp(x)`, within two units in the last place.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Beyond these it is 0 or infinite.
    let (n, m) = split_exp::<14>(within(x, -746.0, 710.0));
    // Two steps, because the power of two may itself be out of range where the result is not.
    let half = round(n * 0.5);
    (m + 1.0) * power_of_two(half) * power_of_two(n - half)
}

/// `tanh(x)`, within four units in the last place.
#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    // Beyond this it is 1.
    let (n, m) = split_exp::<14>(within(-2.0 * x.abs(), -50.0, 0.0));
    let power = power_of_two(n);
    let less_one = m * power + (power - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

/// `exp(x)`, as far as an `f32` can hold it.
#[inline(always)]
fn short_exp<const TERMS: usize>(x: f64) -> f64 {
    let (n, m) = split_exp::<TERMS>(within(x, -120.0, 120.0));
    (m + 1.0) * power_of_two(n)
}

/// `ln(1 + x)`, from the series of `atanh`. The nearer `x` is to 0, the fewer terms it needs.
#[inline(always)]
fn ln_one_plus<const TERMS: usize>(x: f64) -> f64 {
    let ratio = x / (x + 2.0);
    2.0 * ratio * series(ratio * ratio, const { inverse_odds::<TERMS>() })
}

/// The logarithm of a magnitude that came from an `f32`, and so is not subnormal.
#[inline(always)]
fn ln_of_magnitude<const TERMS: usize>(x: f64) -> f64 {
    // This carries into the exponent from √2 on, so that what is left lies around 1.
    let shifted = x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = shifted >> FRACTION_BITS;
    let exponent =
        f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + f64::from(f64::MAX_EXP - 1));
    let fraction = shifted - (biased << FRACTION_BITS);
    let rest = f64::from_bits(fraction + FRAC_1_SQRT_2.to_bits());
    let logarithm = exponent * LN_2 + ln_one_plus::<TERMS>(rest - 1.0);
    let logarithm = if x == 0.0 {
        f64::NEG_INFINITY
    } else {
        logarithm
    };
    if x < f64::INFINITY { logarithm } else { x }
}

#[inline(always)]
pub(crate) fn log(x: f32) -> f32 {
    let logarithm = ln_of_magnitude::<6>(x.abs().into()) as f32;
    if x < 0.0 { f32::NAN } else { logarithm }
}

#[inline(always)]
pub(crate) fn softplus(x: f32) -> f32 {
    let x = f64::from(x);
    (within(x, 0.0, f64::INFINITY) + ln_one_plus::<8>(short_exp::<8>(-x.abs()))) as f32
}

/// Whether [`pow`] knows the rules for these.
#[inline(always)]
pub(crate) fn is_usual_power(base: f32, exponent: f32) -> bool {
    base.is_finite() & (exponent.abs() < i32::MAX as f32)
}

/// It has enough terms that a power which an `f32` can hold is exact.
#[inline(always)]
pub(crate) fn pow(base: f32, exponent: f32) -> f32 {
    let base = f64::from(base);
    let exponent = f64::from(exponent);
    let magnitude = short_exp::<10>(exponent * ln_of_magnitude::<8>(base.abs()));
    let is_whole = round(exponent) == exponent;
    let is_odd = is_whole & (round(exponent * 0.5) != exponent * 0.5);
    let power = if is_odd {
        magnitude.copysign(base)
    } else {
        magnitude
    };
    let power = if !is_whole & (base < 0.0) {
        f64::NAN
    } else {
        power
    };
    (if exponent == 0.0 { 1.0 } else { power }) as f32
}

/// `sin(x + shift * π)`, for a shift of 0 or a half, and an angle up to [`MAX_ANGLE`].
#[inline(always)]
pub(crate) fn shifted_sin(x: f32, shift: f64) -> f32 {
    let x = f64::from(x);
    let rounded = x * FRAC_1_PI + shift + ROUNDER;
    let half_turns = rounded - ROUNDER - shift;
    let rest = x - half_turns * PI_PARTS[0] - half_turns * PI_PARTS[1];
    let sine = rest * series(-rest * rest, const { inverse_factorials::<8>(2) });
    // An odd number of half turns changes the sign.
    f64::from_bits(sine.to_bits() ^ rounded.to_bits() << 63) as f32
}
