//! The types that typed kernels compute in, with the arithmetic of the reference kernels.

use bytemuck::Pod;

/// Integers wrap.
pub trait Number: Pod + PartialOrd + Send + Sync {
    const ZERO: Self;
    const ONE: Self;
    /// Those of floats are infinite.
    const LEAST: Self;
    const GREATEST: Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// An integer divisor is not 0.
    fn div(self, other: Self) -> Self;
    fn neg(self) -> Self;
    fn from_count(count: usize) -> Self;

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn abs(self) -> Self {
        // Subtracting from zero also clears the sign of a negative zero.
        if self <= Self::ZERO {
            Self::ZERO.sub(self)
        } else {
            self
        }
    }

    /// A NaN on either side gives NaN.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if (other < self) | other.is_nan() {
            other
        } else {
            self
        }
    }

    /// A NaN on either side gives NaN.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if (other > self) | other.is_nan() {
            other
        } else {
            self
        }
    }
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline(always)] fn add(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)] fn sub(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)] fn mul(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)] fn div(self, other: Self) -> Self { self.wrapping_div(other) }
            #[inline(always)] fn neg(self) -> Self { self.wrapping_neg() }
            #[inline(always)] fn from_count(count: usize) -> Self { count as Self }
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        impl Number for $ty {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            #[inline(always)] fn add(self, other: Self) -> Self { self + other }
            #[inline(always)] fn sub(self, other: Self) -> Self { self - other }
            #[inline(always)] fn mul(self, other: Self) -> Self { self * other }
            #[inline(always)] fn div(self, other: Self) -> Self { self / other }
            #[inline(always)] fn neg(self) -> Self { -self }
            #[inline(always)] fn from_count(count: usize) -> Self { count as Self }
        }
    )*};
}

integers!(u8, i8, i32, i64);
floats!(f32, f64);
