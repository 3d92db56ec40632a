//! Four floats in a NEON register.

use std::arch::aarch64::*;

use super::{Arithmetic, Vector};

#[derive(Clone, Copy)]
pub struct Neon(float32x4_t);

operators!(Neon: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Arithmetic for Neon {
    type Mask = uint32x4_t;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmaq_f32(addend.0, self.0, factor.0)) }
        fn at_least(self, bound: Self) -> Self { Self(vmaxq_f32(self.0, bound.0)) }
        fn at_most(self, bound: Self) -> Self { Self(vminq_f32(self.0, bound.0)) }
        fn abs(self) -> Self { Self(vabsq_f32(self.0)) }
        fn with_sign_of(self, sign: Self) -> Self { Self(vbslq_f32(vdupq_n_u32(1 << 31), sign.0, self.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
        fn round(self) -> Self { Self(vrndnq_f32(self.0)) }
        fn floor(self) -> Self { Self(vrndmq_f32(self.0)) }
        fn low_bits_as_exponent(self) -> Self { Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0)))) }
        fn less(self, other: Self) -> uint32x4_t { vcltq_f32(self.0, other.0) }
        fn equal(self, other: Self) -> uint32x4_t { vceqq_f32(self.0, other.0) }
        fn select(mask: uint32x4_t, yes: Self, no: Self) -> Self { Self(vbslq_f32(mask, yes.0, no.0)) }
    }
}

impl Vector for Neon {
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    #[inline(never)]
    fn enable<T>(mut work: impl FnMut() -> T) -> T {
        work()
    }

    intrinsics! {
        fn interleave(self, other: Self) -> [Self; 2] { [Self(vzip1q_f32(self.0, other.0)), Self(vzip2q_f32(self.0, other.0))] }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for `source`.
        Self(unsafe { source.cast::<float32x4_t>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for `target`.
        unsafe { target.cast::<float32x4_t>().write_unaligned(self.0) }
    }
}
