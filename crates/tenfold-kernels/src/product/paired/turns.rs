//! The innermost loop of a paired product. It is in assembly, since the compiler's own code for it spills.

use super::VECTORS;
use crate::simd::Vector;

/// Memory to fetch meanwhile: its start, and the bytes from one fetch to the next.
pub type Fetch = (*const u8, usize);

/// How often a turn asks for a line of that memory.
pub const fn fetches_of_a_turn<V: Vector>() -> usize {
    if V::LANES == 8 { 1 } else { 5 }
}

/// Adds `count > 0` turns of a tile's terms times a panel to the sums. A pair's excess is not taken off.
///
/// # Safety
/// `V` must [suit](super::suits), and the tile and the panel, which is of the full width, must have that many turns.
#[inline(always)]
pub unsafe fn sum_turns<V: Vector, const ROWS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    operands: [*const f32; 2],
    count: usize,
    fetch: Fetch,
) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: each function takes the sums of a tile of these lanes, and the caller vouches for the rest.
    unsafe {
        let sums = std::ptr::from_mut(sums);
        if const { V::LANES == 8 } {
            x86::avx2(&mut *sums.cast(), operands, count, fetch);
        } else {
            x86::avx512(&mut *sums.cast(), operands, count, fetch);
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (sums, operands, count, fetch);
}

/// The sums of row `r` are in registers `r` and `1r`.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{__m256, __m512};

    use super::Fetch;

    /// Loads the weights of one term.
    #[rustfmt::skip]
    macro_rules! weights {
        ($term:expr, $lower:literal, $upper:literal) => { concat!(
            "vmovups ", $lower, ", [{panel} + {PANEL_ROW} * (", $term, ")]\n",
            "vmovups ", $upper, ", [{panel} + {PANEL_ROW} * (", $term, ") + {VECTOR}]\n",
            // The processor's own prefetching keeps up with the wider vectors.
            ".if {VECTOR} == 32\n",
            "prefetcht0 [{panel} + {PANEL_ROW} * (", $term, " + 10)]\n",
            ".endif\n",
        ) };
    }

    /// Adds `(a + y)(b + x)` to each row's sums, for this term and the next.
    #[rustfmt::skip]
    macro_rules! pair {
        ([$register:literal, $rows:literal; $x0:tt $x1:tt $y0:tt $y1:tt $a:tt $b:tt $left:tt $right:tt], $term:literal) => { concat!(
            weights!($term, $x0, $x1),
            weights!(concat!($term, " + 1"), $y0, $y1),
            ".irp row, ", $rows, "\n",
            "vbroadcastss ", $a, ", [{terms} + {VECTOR} * \\row + 4 * ", $term, "]\n",
            "vbroadcastss ", $b, ", [{terms} + {VECTOR} * \\row + 4 * ", $term, " + 4]\n",
            "vaddps ", $left, ", ", $a, ", ", $y0, "\n",
            "vaddps ", $right, ", ", $b, ", ", $x0, "\n",
            "vfmadd231ps ", $register, "\\row, ", $left, ", ", $right, "\n",
            "vaddps ", $left, ", ", $a, ", ", $y1, "\n",
            "vaddps ", $right, ", ", $b, ", ", $x1, "\n",
            "vfmadd231ps ", $register, "1\\row, ", $left, ", ", $right, "\n",
            ".endr\n",
        ) };
    }

    /// Adds one term to each row's sums.
    #[rustfmt::skip]
    macro_rules! single {
        ([$register:literal, $rows:literal; $x0:tt $x1:tt $y0:tt $y1:tt $a:tt $($unused:tt)*], $term:literal) => { concat!(
            weights!($term, $x0, $x1),
            ".irp row, ", $rows, "\n",
            "vbroadcastss ", $a, ", [{terms} + {VECTOR} * \\row + 4 * ", $term, "]\n",
            "vfmadd231ps ", $register, "\\row, ", $a, ", ", $x0, "\n",
            "vfmadd231ps ", $register, "1\\row, ", $a, ", ", $x1, "\n",
            ".endr\n",
        ) };
    }

    macro_rules! fetch {
        ($tile:tt, $term:literal) => {
            "prefetcht1 [{fetch}]\nadd {fetch}, {fetch_step}\n"
        };
    }

    /// Asks for a line of a later turn's terms.
    macro_rules! later_terms {
        ($tile:tt, $line:literal) => {
            concat!("prefetcht0 [{terms} + 512 + 64 * ", $line, "]\n")
        };
    }

    /// Declares a function whose turn has these steps, which get the `$tile`'s registers and rows, and its spare registers.
    /// Its pairs are those of [`starts_pair`](super::super::starts_pair).
    macro_rules! summing {
        ($name:ident: $features:literal, $vector:ty, $panel_row:literal bytes, $tile:tt, [$($spare:tt)*];
         $($row:literal: $lower:tt $upper:tt),*; $($step:ident $term:literal),*) => {
            /// # Safety
            /// As for [`super::sum_turns`].
            #[target_feature(enable = $features)]
            #[inline]
            pub unsafe fn $name(
                sums: &mut [[$vector; 2]; size_of::<$vector>() / 8],
                [terms, panel]: [*const f32; 2],
                count: usize,
                (fetch, fetch_step): Fetch,
            ) {
                // SAFETY: only those turns are read, and a prefetch never faults.
                unsafe {
                    asm!(
                        ".p2align 6",
                        "2:",
                        $($step!($tile, $term),)*
                        "add {panel}, {PANEL_ROW} * {VECTOR} / 4",
                        "add {terms}, {VECTOR} * {VECTOR} / 8",
                        "dec {count}",
                        "jnz 2b",
                        VECTOR = const size_of::<$vector>(),
                        PANEL_ROW = const $panel_row,
                        terms = inout(reg) terms => _,
                        panel = inout(reg) panel => _,
                        count = inout(reg) count => _,
                        fetch = inout(reg) fetch => _,
                        fetch_step = in(reg) fetch_step,
                        $(out($spare) _,)*
                        $(inout($lower) sums[$row][0], inout($upper) sums[$row][1],)*
                        options(nostack, readonly),
                    );
                }
            }
        };
    }

    summing!(avx2: "avx2,fma", __m256, 64 bytes,
        ["ymm", "0, 1, 2, 3"; "ymm4" "ymm5" "ymm6" "ymm7" "ymm8" "ymm9" "ymm14" "ymm15"],
        ["ymm4" "ymm5" "ymm6" "ymm7" "ymm8" "ymm9" "ymm14" "ymm15"];
        0: "ymm0" "ymm10", 1: "ymm1" "ymm11", 2: "ymm2" "ymm12", 3: "ymm3" "ymm13";
        pair 0, single 2, single 3, later_terms 0,
        pair 4, single 6, single 7, later_terms 1, fetch 0);

    summing!(avx512: "avx512f", __m512, 256 bytes,
        ["zmm", "0, 1, 2, 3, 4, 5, 6, 7"; "zmm20" "zmm21" "zmm22" "zmm23" "zmm24" "zmm25" "zmm26" "zmm27"],
        ["zmm20" "zmm21" "zmm22" "zmm23" "zmm24" "zmm25" "zmm26" "zmm27"];
        0: "zmm0" "zmm10", 1: "zmm1" "zmm11", 2: "zmm2" "zmm12", 3: "zmm3" "zmm13",
        4: "zmm4" "zmm14", 5: "zmm5" "zmm15", 6: "zmm6" "zmm16", 7: "zmm7" "zmm17";
        pair 0, single 2, fetch 0,
        pair 3, single 5, fetch 1,
        pair 6, single 8, fetch 2,
        pair 9, single 11, fetch 3,
        pair 12, single 14, single 15, fetch 4);
}
