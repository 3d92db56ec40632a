//! The innermost loop of a paired product. It needs all sixteen registers, and the compiler's own code for it spills.

use super::{COLUMNS, ROWS};

type Sums = [[f32; COLUMNS]; ROWS];
/// Memory to fetch meanwhile: its start, and the bytes for each turn.
type Fetch = (*const u8, usize);

/// Adds `count > 0` turns of a tile's terms times a panel to the sums. A pair's excess is not taken off.
///
/// # Safety
/// The processor must have AVX2 and FMA, and the tile and the panel that many turns.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
#[inline]
pub unsafe fn sum_turns(
    sums: Sums,
    [terms, panel]: [*const f32; 2],
    count: usize,
    (fetch, fetch_step): Fetch,
) -> Sums {
    /// Loads the weights of one term, and asks for later ones.
    #[rustfmt::skip]
    macro_rules! weights {
        ($term:expr, $lower:literal, $upper:literal) => { concat!(
            "vmovups ", $lower, ", [{panel} + 64 * ", $term, "]\n",
            "vmovups ", $upper, ", [{panel} + 64 * ", $term, " + 32]\n",
            "prefetcht0 [{panel} + 64 * ", $term, " + 640]\n",
        ) };
    }
    /// Adds `(a + y)(b + x)` to a row's sums, with `x` in registers 8 and 9, and `y` in 10 and 11.
    #[rustfmt::skip]
    macro_rules! pair {
        ($term:expr, $row:literal, $lower:literal, $upper:literal) => { concat!(
            "vbroadcastss ymm12, [{terms} + 32 * ", $row, " + 4 * ", $term, "]\n",
            "vbroadcastss ymm13, [{terms} + 32 * ", $row, " + 4 * ", $term, " + 4]\n",
            "vaddps ymm14, ymm12, ymm10\n",
            "vaddps ymm15, ymm13, ymm8\n",
            "vfmadd231ps ", $lower, ", ymm14, ymm15\n",
            "vaddps ymm14, ymm12, ymm11\n",
            "vaddps ymm15, ymm13, ymm9\n",
            "vfmadd231ps ", $upper, ", ymm14, ymm15\n",
        ) };
    }
    /// Adds one term to a row's sums, with its weights in registers 8 and 9.
    #[rustfmt::skip]
    macro_rules! single {
        ($term:expr, $row:literal, $lower:literal, $upper:literal) => { concat!(
            "vbroadcastss ymm12, [{terms} + 32 * ", $row, " + 4 * ", $term, "]\n",
            "vfmadd231ps ", $lower, ", ymm12, ymm8\n",
            "vfmadd231ps ", $upper, ", ymm12, ymm9\n",
        ) };
    }
    #[rustfmt::skip]
    macro_rules! each_row {
        ($step:ident, $term:expr) => { concat!(
            $step!($term, 0, "ymm0", "ymm1"),
            $step!($term, 1, "ymm2", "ymm3"),
            $step!($term, 2, "ymm4", "ymm5"),
            $step!($term, 3, "ymm6", "ymm7"),
        ) };
    }
    macro_rules! group {
        ($first:literal, $second:literal, $third:literal, $fourth:literal) => {
            concat!(
                weights!($first, "ymm8", "ymm9"),
                weights!($second, "ymm10", "ymm11"),
                each_row!(pair, $first),
                weights!($third, "ymm8", "ymm9"),
                each_row!(single, $third),
                weights!($fourth, "ymm8", "ymm9"),
                each_row!(single, $fourth),
            )
        };
    }

    let mut sums: [std::arch::x86_64::__m256; 8] = bytemuck::cast(sums);
    // SAFETY: only those turns are read, and a prefetch never faults.
    unsafe {
        std::arch::asm!(
            ".p2align 6",
            "2:",
            group!(0, 1, 2, 3),
            "prefetcht0 [{terms} + 512]",
            group!(4, 5, 6, 7),
            "prefetcht0 [{terms} + 576]",
            "prefetcht1 [{fetch}]",
            "add {fetch}, {fetch_step}",
            "add {panel}, 512",
            "add {terms}, 128",
            "dec {count}",
            "jnz 2b",
            terms = inout(reg) terms => _,
            panel = inout(reg) panel => _,
            count = inout(reg) count => _,
            fetch = inout(reg) fetch => _,
            fetch_step = in(reg) fetch_step,
            inout("ymm0") sums[0], inout("ymm1") sums[1], inout("ymm2") sums[2], inout("ymm3") sums[3],
            inout("ymm4") sums[4], inout("ymm5") sums[5], inout("ymm6") sums[6], inout("ymm7") sums[7],
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack, readonly),
        );
    }
    bytemuck::cast(sums)
}

/// # Safety
/// It is never called: only AVX2's vectors [suit](super::suits).
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn sum_turns(_: Sums, _: [*const f32; 2], _: usize, _: Fetch) -> Sums {
    unreachable!()
}
