//! What is done to each lane by itself, on one vector or on several at once.

use std::ops::{Add, Div, Mul, Sub};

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

/// Four vectors that take each step of a function together.
///
/// In a long function such as `exp`, each instruction waits for the one before. A processor does not look far enough
/// ahead to find the next vector's, so it is given them in turn.
#[derive(Clone, Copy)]
pub struct Four<V>(pub [V; 4]);

/// Written out, because `array::from_fn` is not always inlined.
macro_rules! for_all_four {
    (|$index:ident| $value:expr) => {
        Four([
            {
                let $index = 0;
                $value
            },
            {
                let $index = 1;
                $value
            },
            {
                let $index = 2;
                $value
            },
            {
                let $index = 3;
                $value
            },
        ])
    };
}

impl<V> Four<V> {
    #[inline(always)]
    pub fn from_fn(part: impl Fn(usize) -> V) -> Self {
        for_all_four!(|index| part(index))
    }
}

/// Declares methods that call the same method of each vector.
macro_rules! each_in_turn {
    ($($method:ident($($operand:ident),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(self, $($operand: Self),*) -> $result {
            for_all_four!(|index| self.0[index].$method($($operand.0[index]),*))
        }
    )*};
}

macro_rules! operators_in_turn {
    ($($operator:ident $method:ident),*) => {$(
        impl<V: Arithmetic> $operator for Four<V> {
            type Output = Self;

            each_in_turn!($method(other) -> Self;);
        }
    )*};
}

operators_in_turn!(Add add, Sub sub, Mul mul, Div div);

impl<V: Arithmetic> Arithmetic for Four<V> {
    type Mask = Four<V::Mask>;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Four([V::splat(value); 4])
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        for_all_four!(|index| V::select(mask.0[index], yes.0[index], no.0[index]))
    }

    each_in_turn! {
        mul_add(factor, addend) -> Self;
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
