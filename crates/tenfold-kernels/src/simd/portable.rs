//! Four floats in an array, which the compiler vectorizes as it can.

use std::array::from_fn;

use super::{Arithmetic, Vector};

#[derive(Clone, Copy)]
pub struct Portable([f32; 4]);

impl Portable {
    #[inline(always)]
    fn zip<T>(self, other: Self, combine: impl Fn(f32, f32) -> T) -> [T; 4] {
        from_fn(|lane| combine(self.0[lane], other.0[lane]))
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator for Portable {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.zip(other, f32::$method))
            }
        }
    )*};
}

lanewise!(Add add, Sub sub, Mul mul, Div div);

impl Arithmetic for Portable {
    type Mask = [bool; 4];

    inline_always! {
        fn splat(value: f32) -> Self { Self([value; 4]) }
        // Not fused: without the instruction, `f32::mul_add` is a slow library call.
        fn mul_add(self, factor: Self, addend: Self) -> Self { self * factor + addend }
        fn at_least(self, bound: Self) -> Self { Self(self.zip(bound, |x, bound| if x < bound { bound } else { x })) }
        fn at_most(self, bound: Self) -> Self { Self(self.zip(bound, |x, bound| if x > bound { bound } else { x })) }
        fn abs(self) -> Self { Self(self.0.map(f32::abs)) }
        fn with_sign_of(self, sign: Self) -> Self { Self(self.zip(sign, f32::copysign)) }
        fn sqrt(self) -> Self { Self(self.0.map(f32::sqrt)) }
        fn round(self) -> Self { Self(self.0.map(f32::round_ties_even)) }
        fn floor(self) -> Self { Self(self.0.map(f32::floor)) }
        fn low_bits_as_exponent(self) -> Self { Self(self.0.map(|x| f32::from_bits(x.to_bits() << 23))) }
        fn less(self, other: Self) -> [bool; 4] { self.zip(other, |a, b| a < b) }
        fn equal(self, other: Self) -> [bool; 4] { self.zip(other, |a, b| a == b) }
        fn select(mask: [bool; 4], yes: Self, no: Self) -> Self {
            Self(from_fn(|lane| if mask[lane] { yes.0[lane] } else { no.0[lane] }))
        }
    }
}

impl Vector for Portable {
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 2;

    #[inline(never)]
    fn enable<T>(mut work: impl FnMut() -> T) -> T {
        work()
    }

    inline_always! {
        fn interleave(self, other: Self) -> [Self; 2] {
            let (a, b) = (self.0, other.0);
            [Self([a[0], b[0], a[1], b[1]]), Self([a[2], b[2], a[3], b[3]])]
        }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for `source`.
        Self(unsafe { source.cast::<[f32; 4]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for `target`.
        unsafe { target.cast::<[f32; 4]>().write_unaligned(self.0) }
    }
}
