//! Four floats in a WebAssembly vector.

use std::arch::wasm32::*;

use super::{Arithmetic, Vector};

#[derive(Clone, Copy)]
pub struct Simd128(v128);

macro_rules! lanewise {
    ($($operator:ident $method:ident $instruction:ident),*) => {$(
        impl std::ops::$operator for Simd128 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($instruction(self.0, other.0))
            }
        }
    )*};
}

lanewise!(Add add f32x4_add, Sub sub f32x4_sub, Mul mul f32x4_mul, Div div f32x4_div);

impl Arithmetic for Simd128 {
    type Mask = v128;

    inline_always! {
        fn splat(value: f32) -> Self { Self(f32x4_splat(value)) }
        // The fused instruction is not in every engine, and its result differs between them.
        fn mul_add(self, factor: Self, addend: Self) -> Self { self * factor + addend }
        fn at_least(self, bound: Self) -> Self { Self(f32x4_pmax(self.0, bound.0)) }
        fn at_most(self, bound: Self) -> Self { Self(f32x4_pmin(self.0, bound.0)) }
        fn abs(self) -> Self { Self(f32x4_abs(self.0)) }
        fn with_sign_of(self, sign: Self) -> Self { Self(v128_or(self.0, v128_and(sign.0, f32x4_splat(-0.0)))) }
        fn sqrt(self) -> Self { Self(f32x4_sqrt(self.0)) }
        fn round(self) -> Self { Self(f32x4_nearest(self.0)) }
        fn floor(self) -> Self { Self(f32x4_floor(self.0)) }
        fn low_bits_as_exponent(self) -> Self { Self(i32x4_shl(self.0, 23)) }
        fn less(self, other: Self) -> v128 { f32x4_lt(self.0, other.0) }
        fn equal(self, other: Self) -> v128 { f32x4_eq(self.0, other.0) }
        fn select(mask: v128, yes: Self, no: Self) -> Self { Self(v128_bitselect(yes.0, no.0, mask)) }
    }
}

impl Vector for Simd128 {
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 2;
    // On x86 an engine leaves at most 15 registers, and a product needs one of its own.
    const TILE_ROWS: usize = 4;

    #[inline(never)]
    fn enable<T>(mut work: impl FnMut() -> T) -> T {
        work()
    }

    inline_always! {
        fn interleave(self, other: Self) -> [Self; 2] {
            [i32x4_shuffle::<0, 4, 1, 5>(self.0, other.0), i32x4_shuffle::<2, 6, 3, 7>(self.0, other.0)].map(Self)
        }
        fn integers_to_floats(self) -> Self { Self(f32x4_convert_i32x4(self.0)) }
        fn field(self, bits: usize, index: usize) -> Self {
            Self(v128_and(u32x4_shr(self.0, (bits * index) as u32), u32x4_splat((1 << bits) - 1))).integers_to_floats()
        }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for `source`.
        Self(unsafe { v128_load(source.cast()) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for `target`.
        unsafe { v128_store(target.cast(), self.0) }
    }

    // A copy of an unknown length would be a call into the engine, here and below.
    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: only `count` floats are read.
        Self(unsafe {
            match count {
                0 => f32x4_splat(0.0),
                1 => v128_load32_zero(source.cast()),
                2 => v128_load64_zero(source.cast()),
                3 => v128_load32_lane::<2>(v128_load64_zero(source.cast()), source.add(2).cast()),
                _ => v128_load(source.cast()),
            }
        })
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: the pieces add up to `count` floats.
        unsafe {
            match count {
                0 => {}
                1 => v128_store32_lane::<0>(self.0, target.cast()),
                2 => v128_store64_lane::<0>(self.0, target.cast()),
                3 => {
                    v128_store64_lane::<0>(self.0, target.cast());
                    v128_store32_lane::<2>(self.0, target.add(2).cast());
                }
                _ => self.store(target),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(source: *const u8, count: usize, flip: u8) -> Self {
        // SAFETY: only `count` bytes are read.
        let bytes = unsafe {
            match count {
                Self::LANES => source.cast::<u32>().read_unaligned(),
                _ => (0..count).fold(0, |all, at| all | u32::from(*source.add(at)) << (8 * at)),
            }
        };
        let flipped = v128_xor(u32x4_splat(bytes), u8x16_splat(flip));
        Self(u32x4_extend_low_u16x8(u16x8_extend_low_u8x16(flipped))).integers_to_floats()
    }

    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, offset: u8) {
        // Added to 1.5 * 2^23, a small number is rounded into the low bits of the mantissa.
        let rounded = (self + Self::splat(12_582_912.0)).0;
        let lowest = i8x16_swizzle(rounded, u32x4_splat(0x0c08_0400));
        let bytes = u32x4_extract_lane::<0>(u8x16_add(lowest, u8x16_splat(offset)));
        // SAFETY: only `count` bytes are written.
        unsafe {
            match count {
                Self::LANES => target.cast::<u32>().write_unaligned(bytes),
                _ => (0..count).for_each(|at| *target.add(at) = (bytes >> (8 * at)) as u8),
            }
        }
    }
}
