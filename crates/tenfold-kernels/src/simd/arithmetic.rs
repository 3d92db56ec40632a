//! What is done to each lane by itself, on one vector or on several at once.

use std::ops::{Add, Div, Mul, Sub};

use super::inlined;

pub trait Arithmetic:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Mask: Copy;

    fn splat(value: f32) -> Self;
    /// `self * factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// Keeps a NaN in `self`.
    fn at_least(self, bound: Self) -> Self;
    /// Keeps a NaN in `self`.
    fn at_most(self, bound: Self) -> Self;
    fn abs(self) -> Self;
    /// `self`, which is not negative, with the sign of `sign`.
    fn with_sign_of(self, sign: Self) -> Self;
    fn sqrt(self) -> Self;
    /// Halves go to the even neighbour.
    fn round(self) -> Self;
    fn floor(self) -> Self;
    /// Shifts each lane's bits up, so that the lowest eight become its exponent.
    fn low_bits_as_exponent(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// The same. The compiler is asked to compute the values that pass here in the order in which they do.
    #[inline(always)]
    fn kept_in_order(self) -> Self {
        self
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// A NaN on either side gives NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.equal(other), self.at_least(other), other)
    }

    /// A NaN on either side gives NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(other.equal(other), self.at_most(other), other)
    }
}

/// Several vectors that take each step of a function together.
///
/// In a long function such as `exp`, each instruction waits for the one before. A processor does not look far enough
/// ahead to find the next vector's, so it is given them in turn.
#[derive(Clone, Copy)]
pub struct Several<V, const N: usize>(pub [V; N]);

impl<V: Copy, const N: usize> Several<V, N> {
    /// Not `array::from_fn`, which is not always inlined.
    #[inline(always)]
    pub fn from_fn(part: impl Fn(usize) -> V) -> Self {
        let mut parts = [part(0); N];
        for (index, own) in parts.iter_mut().enumerate().skip(1) {
            *own = part(index);
        }
        Several(parts)
    }
}

/// Declares methods that call the same method of each vector.
macro_rules! each_in_turn {
    ($($method:ident($($operand:ident),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(self, $($operand: Self),*) -> $result {
            Several::from_fn(inlined!(|index: usize| self.0[index].$method($($operand.0[index]),*)))
        }
    )*};
}

macro_rules! operators_in_turn {
    ($($operator:ident $method:ident),*) => {$(
        impl<V: Arithmetic, const N: usize> $operator for Several<V, N> {
            type Output = Self;

            each_in_turn!($method(other) -> Self;);
        }
    )*};
}

operators_in_turn!(Add add, Sub sub, Mul mul, Div div);

impl<V: Arithmetic, const N: usize> Arithmetic for Several<V, N> {
    type Mask = Several<V::Mask, N>;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Several([V::splat(value); N])
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Several::from_fn(inlined!(|index: usize| V::select(
            mask.0[index],
            yes.0[index],
            no.0[index]
        )))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        let part = inlined!(|index: usize| self.0[index]
            .mul_add(factor.0[index], addend.0[index])
            .kept_in_order());
        Several::from_fn(part)
    }

    each_in_turn! {
        at_least(bound) -> Self;
        at_most(bound) -> Self;
        abs() -> Self;
        with_sign_of(sign) -> Self;
        sqrt() -> Self;
        round() -> Self;
        floor() -> Self;
        low_bits_as_exponent() -> Self;
        less(other) -> Self::Mask;
        equal(other) -> Self::Mask;
    }
}
