//! Eight floats in an AVX2 register.

use std::arch::x86_64::*;

use super::{Arithmetic, Vector};

#[derive(Clone, Copy)]
pub struct Avx2(__m256);

operators!(Avx2: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

intrinsics! {
    fn first_lanes(count: usize) -> __m256i {
        _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
    }
}

/// # Safety
/// The processor must have this feature.
#[target_feature(enable = "avx")]
#[inline]
fn kept_in_order(mut vector: __m256) -> __m256 {
    // SAFETY: it has no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags))
    };
    vector
}

impl Arithmetic for Avx2 {
    type Mask = __m256;

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
        fn at_least(self, bound: Self) -> Self { Self(_mm256_max_ps(bound.0, self.0)) }
        fn at_most(self, bound: Self) -> Self { Self(_mm256_min_ps(bound.0, self.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
        fn with_sign_of(self, sign: Self) -> Self { Self(_mm256_or_ps(self.0, _mm256_and_ps(sign.0, _mm256_set1_ps(-0.0)))) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn round(self) -> Self { Self(_mm256_round_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(self.0)) }
        fn floor(self) -> Self { Self(_mm256_floor_ps(self.0)) }
        fn low_bits_as_exponent(self) -> Self { Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0)))) }
        fn kept_in_order(self) -> Self { Self(kept_in_order(self.0)) }
        fn less(self, other: Self) -> __m256 { _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0) }
        fn equal(self, other: Self) -> __m256 { _mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0) }
        fn select(mask: __m256, yes: Self, no: Self) -> Self { Self(_mm256_blendv_ps(no.0, yes.0, mask)) }
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;

    #[inline(always)]
    fn enable<T>(work: impl FnMut() -> T) -> T {
        /// # Safety
        /// The processor must have these features.
        #[target_feature(enable = "avx2,fma")]
        #[inline(never)]
        fn enabled<T>(mut work: impl FnMut() -> T) -> T {
            work()
        }
        // SAFETY: `Isa::is_available` checked these features.
        unsafe { enabled(work) }
    }

    intrinsics! {
        fn integers_to_floats(self) -> Self { Self(_mm256_cvtepi32_ps(_mm256_castps_si256(self.0))) }
        fn field(self, bits: usize, index: usize) -> Self {
            let shifted = _mm256_srlv_epi32(_mm256_castps_si256(self.0), _mm256_set1_epi32((bits * index) as i32));
            Self(_mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32((1 << bits) - 1))))
        }
        fn level(self, index: usize, levels: &[f32; 16]) -> Self {
            let codes = _mm256_srlv_epi32(_mm256_castps_si256(self.0), _mm256_set1_epi32(4 * index as i32));
            let lower = _mm256_permutevar8x32_ps(Self::read(&levels[..8]).0, codes);
            let upper = _mm256_permutevar8x32_ps(Self::read(&levels[8..]).0, codes);
            // A blend reads the sign, so the code's fourth bit is moved there.
            Self(_mm256_blendv_ps(lower, upper, _mm256_castsi256_ps(_mm256_slli_epi32::<28>(codes))))
        }
        fn shuffled(self, indices: Self) -> Self { Self(_mm256_permutevar_ps(self.0, _mm256_castps_si256(indices.0))) }
        fn interleave(self, other: Self) -> [Self; 2] {
            let (low, high) = (_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0));
            [Self(_mm256_permute2f128_ps::<0x20>(low, high)), Self(_mm256_permute2f128_ps::<0x31>(low, high))]
        }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for `source`.
        Self(unsafe { _mm256_loadu_ps(source) })
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for `target`.
        unsafe { _mm256_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: lanes outside the mask are not touched.
        Self(unsafe { _mm256_maskload_ps(source, first_lanes(count)) })
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // A masked store takes dozens of cycles on AMD.
        // SAFETY: the pieces add up to `count` floats.
        unsafe {
            if count == Self::LANES {
                return self.store(target);
            }
            let mut rest = _mm256_castps256_ps128(self.0);
            if count & 4 != 0 {
                _mm_storeu_ps(target, rest);
                rest = _mm256_extractf128_ps::<1>(self.0);
            }
            if count & 2 != 0 {
                _mm_storel_epi64(target.add(count & 4).cast(), _mm_castps_si128(rest));
                rest = _mm_movehl_ps(rest, rest);
            }
            if count & 1 != 0 {
                target.add(count & 6).write_unaligned(_mm_cvtss_f32(rest));
            }
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(source: *const u8, count: usize, flip: u8) -> Self {
        // SAFETY: only `count` bytes are read.
        unsafe {
            let bytes = if count == Self::LANES {
                _mm_loadl_epi64(source.cast())
            } else {
                _mm_cvtsi64_si128(
                    (0..count)
                        .rev()
                        .fold(0, |bytes, at| bytes << 8 | i64::from(*source.add(at))),
                )
            };
            Self(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_xor_si128(
                bytes,
                _mm_set1_epi8(flip.cast_signed()),
            ))))
        }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, offset: u8) {
        // SAFETY: only `count` bytes are written.
        unsafe {
            let halves =
                _mm256_shuffle_epi8(_mm256_cvtps_epi32(self.0), _mm256_set1_epi32(0x0c08_0400));
            let bytes = _mm_unpacklo_epi32(
                _mm256_castsi256_si128(halves),
                _mm256_extracti128_si256::<1>(halves),
            );
            let bytes = _mm_add_epi8(bytes, _mm_set1_epi8(offset.cast_signed()));
            if count == Self::LANES {
                return _mm_storel_epi64(target.cast(), bytes);
            }
            (0..count)
                .for_each(|at| *target.add(at) = (_mm_cvtsi128_si64(bytes) >> (8 * at)) as u8);
        }
    }
}
