//! Sums of four products of bytes, on each instruction set. All of them are exact for the weights that they get.
//!
//! As with [`Vector`], the methods are safe because [`dispatch_dot`] names a type only where the processor has it.

use crate::Affine;
use crate::simd::Vector;

pub trait Dot {
    /// The floats with as many lanes, whose bits also serve to load and store the sums.
    type Floats: Vector;
    type Sums: Copy;
    type Weights: Copy;
    type Inputs: Copy;
    /// A faster product for weights without their [spills](super::spills), or else this one.
    type Paired: Dot<Floats = Self::Floats>;

    /// The rows of a tile of the full width: 4, or 6 where there are registers for narrower tiles of 8.
    const ROWS: usize;
    /// Whether it is exact only for weights without their spills.
    const SATURATES: bool = false;
    /// 2 if the even bytes and the odd ones are multiplied in turn.
    const STEPS: usize = 1;
    /// Whether the instruction takes its inputs as `i8`, not `u8`. The weights are always `i8`.
    const HAS_SIGNED_INPUTS: bool = false;
    /// Whether it has eight lanes, and multiplies [words](Self::add_words) about as fast as bytes.
    const FAVOURS_WORDS: bool = false;
    /// Whether it is one instruction, which pays for [interleaving](Self::interleave) the inputs.
    const INTERLEAVES: bool = false;

    /// Runs `work` in a function that is compiled for these instructions.
    #[inline(always)]
    fn enable<T>(work: impl FnMut() -> T) -> T {
        Self::Floats::enable(work)
    }

    /// One step's share of the four weights in each lane.
    fn weights(bits: Self::Floats, step: usize) -> Self::Weights;
    /// One step's share of the same four inputs in every lane.
    fn inputs(bytes: u32, step: usize) -> Self::Inputs;
    fn add_products(sums: Self::Sums, inputs: Self::Inputs, weights: Self::Weights) -> Self::Sums;

    /// Gives each lane the bytes at one place of four vectors. Of each 16 places, the first result has the first four.
    fn interleave(_bytes: [Self::Floats; 4]) -> [Self::Inputs; 4] {
        unreachable!("this product interleaves nothing")
    }

    /// Rounds bounded steps in that order to bytes, and puts them back at their places.
    fn narrow(_steps: [Self::Floats; 4], _affine: Affine) -> Self::Floats {
        unreachable!("this product interleaves nothing")
    }

    /// Adds the products of the two `i16` in each lane and the same two everywhere.
    fn add_words(_sums: Self::Sums, _pair: u32, _weights: Self::Floats) -> Self::Sums {
        unreachable!("this product takes no words")
    }

    /// Adds the products of the four codes in each lane, which are below 16, and four signed bytes. Eight such calls fit
    /// the partial sums. Only a [paired](Self::Paired) product has it.
    fn add_codes(_partial: Self::Sums, _codes: Self::Floats, _bytes: u32) -> Self::Sums {
        unreachable!("this product takes no codes")
    }

    /// Those partial sums as one `i32` in each lane.
    #[inline(always)]
    fn widen_codes(partial: Self::Sums) -> Self::Sums {
        partial
    }

    /// Adds to [short sums](super::short_sums), two in each lane. Only a product that saturates has any.
    fn add_pairs(_short: Self::Sums, _inputs: Self::Inputs, _weights: Self::Weights) -> Self::Sums {
        unreachable!("this product has no short sums")
    }

    /// Adds both short sums of each lane to its sum.
    fn add_short(_sums: Self::Sums, _short: Self::Sums) -> Self::Sums {
        unreachable!("this product has no short sums")
    }
}

/// Reads a vector's bits as another type of the same size.
#[inline(always)]
pub fn bits<A: Copy, B: Copy>(value: A) -> B {
    const { assert!(size_of::<A>() == size_of::<B>()) };
    // SAFETY: it is only used between vectors of numbers, for which any bits are valid.
    unsafe { std::mem::transmute_copy(&value) }
}

/// The product that every processor of this build has.
#[cfg(not(target_feature = "simd128"))]
pub type Baseline = plain::Plain;
#[cfg(target_feature = "simd128")]
pub type Baseline = wasm::Widening128;

#[cfg(not(target_feature = "simd128"))]
mod plain {
    use super::{Dot, bits};
    use crate::simd::portable::Portable;

    pub struct Plain;

    impl Dot for Plain {
        type Floats = Portable;
        type Sums = [i32; 4];
        type Weights = [[i8; 4]; 4];
        type Inputs = [u8; 4];
        type Paired = Self;

        const ROWS: usize = 4;

        #[inline(always)]
        fn weights(weights: Portable, _step: usize) -> Self::Weights {
            bits(weights)
        }

        #[inline(always)]
        fn inputs(bytes: u32, _step: usize) -> [u8; 4] {
            bytes.to_ne_bytes()
        }

        #[inline(always)]
        fn add_products(sums: [i32; 4], inputs: [u8; 4], weights: Self::Weights) -> [i32; 4] {
            let products = |lane: usize| {
                (0..4)
                    .map(|at| i32::from(inputs[at]) * i32::from(weights[lane][at]))
                    .sum::<i32>()
            };
            std::array::from_fn(|lane| sums[lane].wrapping_add(products(lane)))
        }

        #[inline(always)]
        fn add_codes(partial: [i32; 4], codes: Portable, bytes: u32) -> [i32; 4] {
            let codes: [[u8; 4]; 4] = bits(codes);
            let signed = [bytes.to_ne_bytes().map(u8::cast_signed); 4];
            std::array::from_fn(|lane| Self::add_products(partial, codes[lane], signed)[lane])
        }
    }
}

#[cfg(target_feature = "simd128")]
mod wasm {
    use std::arch::wasm32::*;

    use super::{Dot, bits};
    use crate::simd::simd128::Simd128;

    pub struct Widening128;

    impl Dot for Widening128 {
        type Floats = Simd128;
        type Sums = v128;
        type Weights = v128;
        type Inputs = v128;
        type Paired = Self;

        const ROWS: usize = 4;
        const STEPS: usize = 2;

        #[inline(always)]
        fn weights(weights: Simd128, step: usize) -> v128 {
            match step {
                0 => i16x8_shr(i16x8_shl(bits(weights), 8), 8),
                _ => i16x8_shr(bits(weights), 8),
            }
        }

        #[inline(always)]
        fn inputs(bytes: u32, step: usize) -> v128 {
            match step {
                0 => v128_and(u32x4_splat(bytes), u16x8_splat(0xff)),
                _ => u16x8_shr(u32x4_splat(bytes), 8),
            }
        }

        #[inline(always)]
        fn add_products(sums: v128, inputs: v128, weights: v128) -> v128 {
            i32x4_add(sums, i32x4_dot_i16x8(inputs, weights))
        }

        #[inline(always)]
        fn add_codes(partial: v128, codes: Simd128, bytes: u32) -> v128 {
            // Codes are small enough to be taken as signed, as the bytes are.
            let bytes = bits(u32x4_splat(bytes));
            let add = |sums, step| {
                Self::add_products(sums, Self::weights(bytes, step), Self::weights(codes, step))
            };
            add(add(partial, 0), 1)
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;

    use super::{Dot, bits};
    use crate::Affine;
    use crate::simd::avx2::Avx2;
    use crate::simd::avx512::Avx512;
    use crate::simd::intrinsics;

    /// The product of a processor that has an instruction for it.
    macro_rules! with_vnni {
        ($name:ident: $floats:ty, $integers:ty, $rows:literal rows, $features:literal; $splat:ident, $product:ident;
         $low_bytes:ident, $high_bytes:ident, $low_words:ident, $high_words:ident;
         $round:ident, $to_words:ident, $add_words:ident, $to_bytes:ident, $xor:ident) => {
            pub struct $name;

            impl Dot for $name {
                type Floats = $floats;
                type Sums = $integers;
                type Weights = $integers;
                type Inputs = $integers;
                type Paired = Self;

                const ROWS: usize = $rows;
                const INTERLEAVES: bool = true;

                #[inline(always)]
                fn enable<T>(work: impl FnMut() -> T) -> T {
                    /// # Safety
                    /// The processor must have these features.
                    #[target_feature(enable = $features)]
                    #[inline(never)]
                    fn enabled<T>(mut work: impl FnMut() -> T) -> T {
                        work()
                    }
                    // SAFETY: `dispatch_dot` checked these features.
                    unsafe { enabled(work) }
                }

                #[inline(always)]
                fn weights(weights: $floats, _step: usize) -> $integers {
                    bits(weights)
                }

                intrinsics! {
                    fn inputs(bytes: u32, _step: usize) -> $integers { $splat(bytes.cast_signed()) }
                    fn add_products(sums: $integers, inputs: $integers, weights: $integers) -> $integers {
                        $product(sums, inputs, weights)
                    }
                    fn add_codes(partial: $integers, codes: $floats, bytes: u32) -> $integers {
                        $product(partial, bits(codes), $splat(bytes.cast_signed()))
                    }
                    fn interleave(bytes: [$floats; 4]) -> [$integers; 4] {
                        let [a, b, c, d]: [$integers; 4] = bits(bytes);
                        let (low, high) = ([$low_bytes(a, b), $low_bytes(c, d)], [$high_bytes(a, b), $high_bytes(c, d)]);
                        [
                            $low_words(low[0], low[1]),
                            $high_words(low[0], low[1]),
                            $low_words(high[0], high[1]),
                            $high_words(high[0], high[1]),
                        ]
                    }
                    fn narrow(steps: [$floats; 4], affine: Affine) -> $floats {
                        let zero = $splat(0x0001_0001 * i32::from(affine.with_sign(false).zero_point));
                        let low = $add_words($to_words($round(bits(steps[0])), $round(bits(steps[1]))), zero);
                        let high = $add_words($to_words($round(bits(steps[2])), $round(bits(steps[3]))), zero);
                        bits($xor($to_bytes(low, high), $splat(i32::from_ne_bytes([affine.flip(); 4]))))
                    }
                }
            }
        };
    }

    with_vnni!(Vnni256: Avx2, __m256i, 4 rows, "avx2,fma,avxvnni"; _mm256_set1_epi32, _mm256_dpbusd_avx_epi32;
        _mm256_unpacklo_epi8, _mm256_unpackhi_epi8, _mm256_unpacklo_epi16, _mm256_unpackhi_epi16;
        _mm256_cvtps_epi32, _mm256_packs_epi32, _mm256_add_epi16, _mm256_packus_epi16, _mm256_xor_si256);
    with_vnni!(Vnni512: Avx512, __m512i, 6 rows, "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl,avx512vnni";
        _mm512_set1_epi32, _mm512_dpbusd_epi32;
        _mm512_unpacklo_epi8, _mm512_unpackhi_epi8, _mm512_unpacklo_epi16, _mm512_unpackhi_epi16;
        _mm512_cvtps_epi32, _mm512_packs_epi32, _mm512_add_epi16, _mm512_packus_epi16, _mm512_xor_si512);

    /// The two products of a processor without VNNI. One widens the bytes to 16 bits, and the other takes them in pairs.
    macro_rules! without_vnni {
        ($widening:ident, $paired:ident: $floats:ty, $integers:ty, $rows:literal rows;
         $splat:ident, $and:ident, $left:ident, $right:ident, $signed_right:ident, $bytes:ident, $words:ident, $add:ident, $add_words:ident) => {
            pub struct $widening;

            impl Dot for $widening {
                type Floats = $floats;
                type Sums = $integers;
                type Weights = $integers;
                type Inputs = $integers;
                type Paired = $paired;

                const ROWS: usize = $rows;
                const STEPS: usize = 2;
                const FAVOURS_WORDS: bool = size_of::<$integers>() == 32;

                intrinsics! {
                    fn add_words(sums: $integers, pair: u32, weights: $floats) -> $integers {
                        $add(sums, $words($splat(pair.cast_signed()), bits(weights)))
                    }
                    fn weights(weights: $floats, step: usize) -> $integers {
                        $signed_right::<8>(if step == 0 { $left::<8>(bits(weights)) } else { bits(weights) })
                    }
                    fn inputs(bytes: u32, step: usize) -> $integers {
                        let bytes = $splat(bytes.cast_signed());
                        if step == 0 { $and(bytes, $splat(0x00ff_00ff)) } else { $right::<8>(bytes) }
                    }
                    fn add_products(sums: $integers, inputs: $integers, weights: $integers) -> $integers {
                        $add(sums, $words(inputs, weights))
                    }
                }
            }

            pub struct $paired;

            impl Dot for $paired {
                type Floats = $floats;
                type Sums = $integers;
                type Weights = $integers;
                type Inputs = $integers;
                type Paired = Self;

                const ROWS: usize = $rows;
                const SATURATES: bool = true;

                #[inline(always)]
                fn weights(weights: $floats, _step: usize) -> $integers {
                    bits(weights)
                }

                intrinsics! {
                    fn inputs(bytes: u32, _step: usize) -> $integers { $splat(bytes.cast_signed()) }
                    fn add_products(sums: $integers, inputs: $integers, weights: $integers) -> $integers {
                        $add(sums, $words($bytes(inputs, weights), $splat(0x0001_0001)))
                    }
                    fn add_pairs(short: $integers, inputs: $integers, weights: $integers) -> $integers {
                        $add_words(short, $bytes(inputs, weights))
                    }
                    fn add_codes(partial: $integers, codes: $floats, bytes: u32) -> $integers {
                        $add_words(partial, $bytes(bits(codes), $splat(bytes.cast_signed())))
                    }
                    fn widen_codes(partial: $integers) -> $integers { $words(partial, $splat(0x0001_0001)) }
                    fn add_short(sums: $integers, short: $integers) -> $integers {
                        $add(sums, $words(short, $splat(0x0001_0001)))
                    }
                }
            }
        };
    }

    without_vnni!(Widening256, Paired256: Avx2, __m256i, 4 rows;
        _mm256_set1_epi32, _mm256_and_si256, _mm256_slli_epi16, _mm256_srli_epi16, _mm256_srai_epi16,
        _mm256_maddubs_epi16, _mm256_madd_epi16, _mm256_add_epi32, _mm256_add_epi16);
    without_vnni!(Widening512, Paired512: Avx512, __m512i, 6 rows;
        _mm512_set1_epi32, _mm512_and_si512, _mm512_slli_epi16, _mm512_srli_epi16, _mm512_srai_epi16,
        _mm512_maddubs_epi16, _mm512_madd_epi16, _mm512_add_epi32, _mm512_add_epi16);
}

#[cfg(target_arch = "aarch64")]
pub mod arm {
    use std::arch::aarch64::*;

    use super::{Dot, bits};
    use crate::simd::intrinsics;
    use crate::simd::neon::Neon;

    pub struct Sdot;

    /// In assembly, since the intrinsic is not stable.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn sdot(mut sums: int32x4_t, inputs: uint32x4_t, weights: uint32x4_t) -> int32x4_t {
        // SAFETY: the instruction only reads and writes these registers.
        unsafe {
            std::arch::asm!("sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", inout(vreg) sums, in(vreg) inputs, in(vreg) weights, options(pure, nomem, nostack));
        }
        sums
    }

    impl Dot for Sdot {
        type Floats = Neon;
        type Sums = int32x4_t;
        type Weights = uint32x4_t;
        type Inputs = uint32x4_t;
        type Paired = Self;

        const ROWS: usize = 6;
        const HAS_SIGNED_INPUTS: bool = true;

        #[inline(always)]
        fn enable<T>(work: impl FnMut() -> T) -> T {
            /// # Safety
            /// The processor must have these features.
            #[target_feature(enable = "dotprod")]
            #[inline(never)]
            fn enabled<T>(mut work: impl FnMut() -> T) -> T {
                work()
            }
            // SAFETY: `dispatch_dot` checked this feature.
            unsafe { enabled(work) }
        }

        #[inline(always)]
        fn weights(weights: Neon, _step: usize) -> uint32x4_t {
            bits(weights)
        }

        intrinsics! {
            fn inputs(bytes: u32, _step: usize) -> uint32x4_t { vdupq_n_u32(bytes) }
            fn add_products(sums: int32x4_t, inputs: uint32x4_t, weights: uint32x4_t) -> int32x4_t { sdot(sums, inputs, weights) }
            fn add_codes(partial: int32x4_t, codes: Neon, bytes: u32) -> int32x4_t { sdot(partial, vdupq_n_u32(bytes), bits(codes)) }
        }
    }
}

/// Evaluates `$body` with `$dot` as the best dot product of a `Cpu`.
macro_rules! dispatch_dot {
    ($cpu:expr, $dot:ident => $body:expr) => {
        match $crate::Cpu::isa($cpu) {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 if is_x86_feature_detected!("avx512vnni") => {
                type $dot = $crate::integer::dot::x86::Vnni512;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 => {
                type $dot = $crate::integer::dot::x86::Widening512;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2Vnni => {
                type $dot = $crate::integer::dot::x86::Vnni256;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2 => {
                type $dot = $crate::integer::dot::x86::Widening256;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon if std::arch::is_aarch64_feature_detected!("dotprod") => {
                type $dot = $crate::integer::dot::arm::Sdot;
                $body
            }
            _ => {
                type $dot = $crate::integer::dot::Baseline;
                $body
            }
        }
    };
}

pub(super) use dispatch_dot;
