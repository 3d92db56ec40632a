//! Transcendental functions on vectors. Most polynomials are minimax fits; the tests state each function's error.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LOG2_E, PI, SQRT_2};

use crate::simd::{Arithmetic, Vector, inlined};

/// A small number that is added to this is rounded to a whole one, which the lowest bits then hold as a float's exponent.
const ROUNDER: f32 = (3 << 22) as f32 + 127.0;

/// A whole number from -127 to 128.
#[derive(Clone, Copy)]
struct Exponent<V>(V);

impl<V: Arithmetic> Exponent<V> {
    #[inline(always)]
    fn nearest(x: V) -> Self {
        Exponent(x + V::splat(ROUNDER))
    }

    #[inline(always)]
    fn value(self) -> V {
        self.0 - V::splat(ROUNDER)
    }

    /// Two to this power, with 0 for the lowest and infinity for the highest.
    #[inline(always)]
    fn power(self) -> V {
        self.0.low_bits_as_exponent()
    }
}

#[inline(always)]
fn polynomial<V: Arithmetic, const N: usize>(x: V, highest_first: [f32; N]) -> V {
    let mut sum = V::splat(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = sum.mul_add(x, V::splat(coefficient));
    }
    sum
}

/// Gives `(n, r, q)` with `exp(x) = 2^n * (1 + r * q)`.
#[inline(always)]
fn split_exp<V: Arithmetic>(x: V) -> (Exponent<V>, V, V) {
    let exponent = Exponent(x.mul_add(V::splat(LOG2_E), V::splat(ROUNDER)));
    let n = exponent.value();
    // ln 2 in two parts, of which the first has so few bits that its product is exact.
    let r = n.mul_add(
        V::splat(2.121_944_4e-4),
        n.mul_add(V::splat(-355.0 / 512.0), x),
    );
    let q = polynomial(
        r,
        [
            0.001_388_252_8,
            0.008_366_543,
            0.041_667_2,
            0.166_665_43,
            0.499_999_97,
            1.0,
        ],
    );
    (exponent, r, q)
}

/// `exp(x)` for `x <= 88`. Nearly all that would be subnormal, and slow to compute with, is 0.
#[inline(always)]
pub fn exp_without_overflow<V: Arithmetic>(x: V) -> V {
    let (n, r, q) = split_exp(x.at_least(V::splat(-88.0)));
    r.mul_add(q, V::splat(1.0)) * n.power()
}

#[inline(always)]
pub fn exp<V: Arithmetic>(x: V) -> V {
    let (n, r, q) = split_exp(x.at_least(V::splat(-104.0)).at_most(V::splat(89.0)));
    // Two steps, because the power of two may itself be out of range where the result is not.
    let half = Exponent::nearest(n.value() * V::splat(0.5));
    let rest = Exponent(n.0 - half.value());
    r.mul_add(q, V::splat(1.0)) * half.power() * rest.power()
}

/// `exp(x) - 1` for `x <= 0`, accurate near 0.
#[inline(always)]
pub fn exp_minus_one<V: Arithmetic>(x: V) -> V {
    let (n, r, q) = split_exp(x.at_least(V::splat(-20.0)));
    (r * q).mul_add(n.power(), n.power() - V::splat(1.0))
}

#[inline(always)]
pub fn tanh<V: Arithmetic>(x: V) -> V {
    let m = exp_minus_one(x.abs() * V::splat(-2.0));
    (m / (m + V::splat(2.0))).abs().with_sign_of(x)
}

/// With `e = exp(x)`, it is `((1 + e)² - 1) / ((1 + e)² + 1)`, which has rounded to 1 long before 20.
#[inline(always)]
pub fn tanh_of_softplus<V: Arithmetic>(x: V) -> V {
    let (e, two) = (
        exp_without_overflow(x.at_most(V::splat(20.0))),
        V::splat(2.0),
    );
    let excess = e * (e + two);
    excess / (excess + two)
}

/// `factor * sigmoid(x)`.
#[inline(always)]
pub fn times_sigmoid<V: Arithmetic>(factor: V, x: V) -> V {
    let one = V::splat(1.0);
    let (n, r, q) = split_exp(
        (V::zero() - x)
            .at_least(V::splat(-88.0))
            .at_most(V::splat(89.0)),
    );
    factor / r.mul_add(q, one).mul_add(n.power(), one)
}

#[inline(always)]
pub fn erf<V: Arithmetic>(x: V) -> V {
    let a = x.abs().at_most(V::splat(4.2));
    // A fit of ln(erfc(a)) / a.
    let slope = polynomial(
        a,
        [
            7.096_599e-6,
            -1.000_634_9e-4,
            5.764_903e-4,
            -1.576_017_2e-3,
            8.175_787e-5,
            0.019_188_62,
            -0.102_785_42,
            -0.636_618_8,
            -std::f32::consts::FRAC_2_SQRT_PI,
        ],
    );
    exp_minus_one(slope * a).abs().with_sign_of(x)
}

/// `max(x, 0) - |x| * P(normal > |x|)`, which needs no division.
#[inline(always)]
pub fn gelu<V: Arithmetic>(x: V) -> V {
    let a = x.abs().at_most(V::splat(6.5));
    // A fit of log2(2 * P(normal > a)) / a.
    let slope = polynomial(
        a,
        [
            6.460_111e-6,
            -3.612_079_3e-5,
            -4.796_736e-4,
            7.477_869_7e-3,
            -0.052_753_177,
            -0.459_136_2,
            -1.151_111_7,
        ],
    );
    let exponent = slope.mul_add(a, V::splat(-1.0));
    let n = Exponent::nearest(exponent);
    let minus_power = polynomial(
        exponent - n.value(),
        [
            -0.001_326_474_6,
            -0.009_671_52,
            -0.055_507_34,
            -0.240_222_42,
            -0.693_146_97,
            -1.0,
        ],
    );
    minus_power.mul_add(a * n.power(), x.at_least(V::zero()))
}

#[inline(always)]
pub fn gelu_tanh<V: Arithmetic>(x: V) -> V {
    const TWICE_SQRT_2_OVER_PI: f32 = 1.595_769_2;
    times_sigmoid(
        x,
        x * polynomial(
            x * x,
            [0.044_715 * TWICE_SQRT_2_OVER_PI, TWICE_SQRT_2_OVER_PI],
        ),
    )
}

#[inline(always)]
pub fn hard_swish<V: Arithmetic>(x: V) -> V {
    x * x
        .mul_add(V::splat(1.0 / 6.0), V::splat(0.5))
        .at_least(V::zero())
        .at_most(V::splat(1.0))
}

/// For `|x|` up to a half, `asin(|x|)`. Beyond that, half of `acos(|x|)`, which is the arc sine of a smaller number.
#[inline(always)]
fn small_arc<V: Vector>(x: V) -> (V::Mask, V) {
    /// Taylor's series.
    const TAIL: [f32; 9] = [
        12155.0 / 1245184.0,
        6435.0 / 557056.0,
        143.0 / 10240.0,
        231.0 / 13312.0,
        63.0 / 2816.0,
        35.0 / 1152.0,
        5.0 / 112.0,
        3.0 / 40.0,
        1.0 / 6.0,
    ];
    let is_large = V::splat(0.5).less(x.abs());
    let square = V::select(is_large, (V::splat(1.0) - x.abs()) * V::splat(0.5), x * x);
    let sine = V::select(is_large, square.sqrt(), x.abs());
    (
        is_large,
        (polynomial(square, TAIL) * square).mul_add(sine, sine),
    )
}

#[inline(always)]
pub fn asin<V: Vector>(x: V) -> V {
    let (is_large, arc) = small_arc(x);
    V::select(is_large, V::splat(FRAC_PI_2) - (arc + arc), arc).with_sign_of(x)
}

#[inline(always)]
pub fn acos<V: Vector>(x: V) -> V {
    let (is_large, arc) = small_arc(x);
    let near_the_ends = V::select(x.less(V::zero()), V::splat(PI) - (arc + arc), arc + arc);
    V::select(
        is_large,
        near_the_ends,
        V::splat(FRAC_PI_2) - arc.with_sign_of(x),
    )
}

#[inline(always)]
pub fn atan<V: Vector>(x: V) -> V {
    /// Taylor's series.
    const TAIL: [f32; 8] = [
        1.0 / 17.0,
        -1.0 / 15.0,
        1.0 / 13.0,
        -1.0 / 11.0,
        1.0 / 9.0,
        -1.0 / 7.0,
        1.0 / 5.0,
        -1.0 / 3.0,
    ];
    // The angle is measured from the nearest multiple of π/4. The bounds are the tangents of π/8 and 3π/8.
    let a = x.abs();
    let one = V::splat(1.0);
    let is_low = a.less(V::splat(SQRT_2 - 1.0));
    let is_high = V::splat(SQRT_2 + 1.0).less(a);
    let choose = inlined!(|low: V, middle: V, high: V| V::select(
        is_low,
        low,
        V::select(is_high, high, middle)
    ));
    let tangent = choose(a, a - one, V::splat(-1.0)) / choose(one, a + one, a);
    let square = tangent * tangent;
    let rest = (polynomial(square, TAIL) * square).mul_add(tangent, tangent);
    (choose(V::zero(), V::splat(FRAC_PI_4), V::splat(FRAC_PI_2)) + rest).with_sign_of(x)
}
