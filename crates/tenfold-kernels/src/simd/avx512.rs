//! Sixteen floats in an AVX-512 register.

use std::arch::x86_64::*;

use super::{Arithmetic, Vector};

#[derive(Clone, Copy)]
pub struct Avx512(__m512);

operators!(Avx512: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as u16
}

impl Arithmetic for Avx512 {
    type Mask = __mmask16;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
        fn at_least(self, bound: Self) -> Self { Self(_mm512_max_ps(bound.0, self.0)) }
        fn at_most(self, bound: Self) -> Self { Self(_mm512_min_ps(bound.0, self.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_ps(self.0)) }
        fn with_sign_of(self, sign: Self) -> Self { Self(_mm512_or_ps(self.0, _mm512_and_ps(sign.0, _mm512_set1_ps(-0.0)))) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn round(self) -> Self { Self(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(self.0)) }
        fn floor(self) -> Self { Self(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(self.0)) }
        fn low_bits_as_exponent(self) -> Self { Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0)))) }
        fn less(self, other: Self) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0) }
        fn equal(self, other: Self) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0) }
        fn select(mask: __mmask16, yes: Self, no: Self) -> Self { Self(_mm512_mask_blend_ps(mask, no.0, yes.0)) }
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn enable<T>(work: impl FnMut() -> T) -> T {
        /// # Safety
        /// The processor must have these features.
        #[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
        #[inline(never)]
        fn enabled<T>(mut work: impl FnMut() -> T) -> T {
            work()
        }
        // SAFETY: `Isa::is_available` checked these features.
        unsafe { enabled(work) }
    }

    intrinsics! {
        fn integers_to_floats(self) -> Self { Self(_mm512_cvtepi32_ps(_mm512_castps_si512(self.0))) }
        fn field(self, bits: usize, index: usize) -> Self {
            let shifted = _mm512_srlv_epi32(_mm512_castps_si512(self.0), _mm512_set1_epi32((bits * index) as i32));
            // One permutation does the work of a mask and a conversion.
            match bits {
                2 => Self(_mm512_permutexvar_ps(shifted, _mm512_setr4_ps(0., 1., 2., 3.))),
                4 => self.level(index, &[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.]),
                _ => Self(_mm512_cvtepi32_ps(_mm512_and_si512(shifted, _mm512_set1_epi32((1 << bits) - 1)))),
            }
        }
        fn level(self, index: usize, levels: &[f32; 16]) -> Self {
            let codes = _mm512_srlv_epi32(_mm512_castps_si512(self.0), _mm512_set1_epi32(4 * index as i32));
            Self(_mm512_permutexvar_ps(codes, Self::read(levels).0))
        }
        fn shuffled(self, indices: Self) -> Self { Self(_mm512_permutexvar_ps(_mm512_castps_si512(indices.0), self.0)) }
        fn interleave(self, other: Self) -> [Self; 2] {
            let lower = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let upper = _mm512_add_epi32(lower, _mm512_set1_epi32(8));
            [Self(_mm512_permutex2var_ps(self.0, lower, other.0)), Self(_mm512_permutex2var_ps(self.0, upper, other.0))]
        }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for `source`.
        Self(unsafe { _mm512_loadu_ps(source) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for `target`.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: lanes outside the mask are not touched.
        Self(unsafe { _mm512_maskz_loadu_ps(first_lanes(count), source) })
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: lanes outside the mask are not touched.
        unsafe { _mm512_mask_storeu_ps(target, first_lanes(count), self.0) }
    }

    #[inline(always)]
    unsafe fn load_bytes(source: *const u8, count: usize, flip: u8) -> Self {
        // SAFETY: lanes outside the mask are not touched.
        unsafe {
            let bytes = _mm_xor_si128(
                _mm_maskz_loadu_epi8(first_lanes(count), source.cast()),
                _mm_set1_epi8(flip.cast_signed()),
            );
            Self(_mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes)))
        }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, offset: u8) {
        // SAFETY: lanes outside the mask are not touched.
        unsafe {
            let bytes = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(self.0));
            _mm_mask_storeu_epi8(
                target.cast(),
                first_lanes(count),
                _mm_add_epi8(bytes, _mm_set1_epi8(offset.cast_signed())),
            );
        }
    }
}
