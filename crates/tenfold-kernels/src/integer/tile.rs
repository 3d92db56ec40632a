//! The innermost loops of an integer product.

use std::ops::Range;
use std::sync::atomic::{Ordering, compiler_fence};

use super::dot::{Dot, bits};
use super::short_sums::ShortSums;
use super::weights::{Pairing, quad_start};
use crate::simd::{Arithmetic, Vector, inlined, prefetch};

/// The columns of the widest panel.
pub const WIDTH: usize = 64;
/// The rows of the tallest tile.
pub const HEIGHT: usize = 8;

/// Rows of bytes times one panel.
pub struct Block<'a> {
    /// Run `t` of row `r` starts `offset` after `table[t * stride + r]`. [`HEIGHT`] more runs follow the last.
    pub table: &'a [*const u8],
    pub stride: usize,
    pub taps: usize,
    pub offset: usize,
    pub run_len: usize,
    pub panel: *const u8,
    pub vectors: usize,
    pub pairing: Option<&'a Pairing>,
    /// What each column's sum starts from, for [`WIDTH`] columns.
    pub initial: &'a [i32],
}

type Kernel = unsafe fn(&Block<'_>, Range<usize>, *mut i32, &mut (*const u8, usize));

impl Block<'_> {
    /// Writes the sums of some rows, each of whole vectors, and fetches the memory from `next` on meanwhile.
    ///
    /// # Safety
    /// The runs and the panel must be readable, and `sums` must have room for the rows rounded up to whole tiles.
    #[inline(always)]
    pub unsafe fn multiply<D: Dot>(
        &self,
        rows: Range<usize>,
        sums: *mut i32,
        next: &mut (*const u8, usize),
    ) {
        // SAFETY: the caller vouches for the block and the sums.
        unsafe {
            match self.pairing {
                Some(_) if D::Paired::SATURATES => self.multiply_by::<D::Paired>(rows, sums, next),
                _ => self.multiply_by::<D>(rows, sums, next),
            }
        }
    }

    /// # Safety
    /// As for [`Block::multiply`].
    #[inline(always)]
    unsafe fn multiply_by<D: Dot>(
        &self,
        rows: Range<usize>,
        sums: *mut i32,
        next: &mut (*const u8, usize),
    ) {
        macro_rules! by_width {
            ($($rows:literal x $vectors:literal),*) => { [$(tiles::<D, $rows, $vectors> as Kernel),*][self.vectors - 1] };
        }
        let (tall, short) = if const { D::ROWS == 4 } {
            ((4, by_width!(4 x 1, 4 x 2)), by_width!(1 x 1, 1 x 2))
        } else {
            let height = if self.vectors == 4 { 6 } else { HEIGHT };
            (
                (height, by_width!(8 x 1, 8 x 2, 8 x 3, 6 x 4)),
                by_width!(1 x 1, 1 x 2, 1 x 3, 1 x 4),
            )
        };
        // A tile costs more than two rows by themselves.
        let alone = Some(rows.len() % tall.0)
            .filter(|&rest| rest <= 2)
            .unwrap_or(0);
        let middle = rows.end - alone;
        // SAFETY: the caller vouches for the block and the sums.
        unsafe {
            if middle > rows.start {
                tall.1(self, rows.start..middle, sums, next);
            }
            if alone > 0 {
                short(
                    self,
                    middle..rows.end,
                    sums.add((middle - rows.start) * self.vectors * D::Floats::LANES),
                    next,
                );
            }
        }
    }
}

/// # Safety
/// As for [`Block::multiply`]. The block is `VECTORS` wide.
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn tiles<D: Dot, const ROWS: usize, const VECTORS: usize>(
    block: &Block<'_>,
    rows: Range<usize>,
    mut output: *mut i32,
    next: &mut (*const u8, usize),
) {
    // SAFETY: the caller vouches for the block. The rows of a tile that lie past the last one read other runs.
    D::enable(inlined!(move || unsafe {
        let (lanes, (mut fetch, fetch_step)) = (D::Floats::LANES, *next);
        let Block {
            table,
            stride,
            taps,
            offset,
            run_len,
            ..
        } = *block;
        // One row waits for its weights, so it does without the offsets of short sums.
        let has_short_sums = const { D::SATURATES && ROWS > 1 };
        let mut initial = [0; WIDTH];
        initial[..VECTORS * lanes].copy_from_slice(&block.initial[..VECTORS * lanes]);
        if let (true, Some(pairing)) = (has_short_sums, block.pairing) {
            for column in 0..VECTORS * lanes {
                initial[column] = initial[column].wrapping_sub(pairing.short_sums.totals[column]);
            }
        }
        for first in rows.clone().step_by(ROWS) {
            let mut sums: [[D::Sums; VECTORS]; ROWS] = [[bits(D::Floats::zero()); VECTORS]; ROWS];
            for vector in 0..VECTORS {
                for row in 0..ROWS {
                    sums[row][vector] =
                        bits(D::Floats::load(initial.as_ptr().add(vector * lanes).cast()));
                }
            }
            let mut panel = block.panel.cast::<f32>();
            if let (true, Some(pairing)) = (has_short_sums, block.pairing) {
                let ahead = (&mut fetch, fetch_step);
                add_short_sums::<D, ROWS, VECTORS>(
                    block,
                    &pairing.short_sums,
                    first,
                    &mut sums,
                    ahead,
                );
            }
            for tap in 0..if has_short_sums { 0 } else { taps } {
                let runs = *table
                    .as_ptr()
                    .add(tap * stride + first)
                    .cast::<[*const u8; ROWS]>();
                for quad in 0..run_len.div_ceil(4) {
                    if VECTORS > 1 {
                        prefetch(fetch);
                        fetch = fetch.wrapping_add(fetch_step);
                    }
                    let at = offset + quad_start(quad, run_len);
                    let mut multiply = inlined!(|step: usize| {
                        let mut weights = [D::weights(D::Floats::zero(), step); VECTORS];
                        for vector in 0..VECTORS {
                            weights[vector] =
                                D::weights(D::Floats::load(panel.add(vector * lanes)), step);
                        }
                        for row in 0..ROWS {
                            let inputs =
                                D::inputs(runs[row].add(at).cast::<u32>().read_unaligned(), step);
                            for vector in 0..VECTORS {
                                sums[row][vector] =
                                    D::add_products(sums[row][vector], inputs, weights[vector]);
                            }
                        }
                    });
                    multiply(0);
                    if D::STEPS == 2 {
                        // Makes the second step load its operands again, for which there are too few registers.
                        compiler_fence(Ordering::SeqCst);
                        multiply(1);
                    }
                    panel = panel.add(VECTORS * lanes);
                }
            }
            if let (true, Some(Pairing { spills, .. })) = (D::SATURATES, block.pairing) {
                // Written out, because the sums stay in registers only if every index is a constant.
                macro_rules! add_spills {
                    ($($vector:literal)*) => {$(
                        for spill in spills[..VECTORS].get($vector).map_or(&[][..], Vec::as_slice) {
                            let runs = table.as_ptr().add(spill.tap * stride + first);
                            let weights = D::weights(D::Floats::load(spill.weights.as_ptr().cast()), 0);
                            for row in 0..ROWS {
                                let bytes = (*runs.add(row)).add(offset + spill.at).cast::<u32>().read_unaligned();
                                let sum = &mut sums[row][usize::min($vector, VECTORS - 1)];
                                *sum = D::add_products(*sum, D::inputs(bytes, 0), weights);
                            }
                        }
                    )*};
                }
                add_spills!(0 1 2 3);
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    bits::<_, D::Floats>(sums[row][vector]).store(output.cast());
                    output = output.add(lanes);
                }
            }
        }
        next.0 = fetch;
    }));
}

/// Adds the products of the tile that starts at row `first`, without the spills.
///
/// # Safety
/// As for [`tiles`]. The short sums are those of the block's panel.
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
#[inline(always)]
unsafe fn add_short_sums<D: Dot, const ROWS: usize, const VECTORS: usize>(
    block: &Block<'_>,
    short_sums: &ShortSums,
    first: usize,
    sums: &mut [[D::Sums; VECTORS]; ROWS],
    (fetch, fetch_step): (&mut *const u8, usize),
) {
    let lanes = D::Floats::LANES;
    let quads = block.run_len.div_ceil(4);
    let mut panel = block.panel.cast::<f32>();
    let mut offsets = short_sums.offsets.as_ptr().cast::<f32>();
    let mut ends = short_sums.ends.as_ptr();
    // SAFETY: the caller vouches for the block. The short sums cover each run, and each has a row of offsets.
    unsafe {
        for tap in 0..block.taps {
            let entries = block.table.as_ptr().add(tap * block.stride + first);
            let runs = *entries.cast::<[*const u8; ROWS]>();
            let mut quad = 0;
            while quad < quads {
                let mut short = *sums;
                for vector in 0..VECTORS {
                    for row in 0..ROWS {
                        short[row][vector] = bits(D::Floats::load(offsets.add(vector * lanes)));
                    }
                }
                let end = *ends;
                loop {
                    prefetch(*fetch);
                    *fetch = fetch.wrapping_add(fetch_step);
                    let at = block.offset + quad_start(quad, block.run_len);
                    let mut weights = [D::weights(D::Floats::zero(), 0); VECTORS];
                    for vector in 0..VECTORS {
                        weights[vector] = D::weights(D::Floats::load(panel.add(vector * lanes)), 0);
                    }
                    for row in 0..ROWS {
                        let inputs = D::inputs(runs[row].add(at).cast::<u32>().read_unaligned(), 0);
                        for vector in 0..VECTORS {
                            short[row][vector] =
                                D::add_pairs(short[row][vector], inputs, weights[vector]);
                        }
                    }
                    panel = panel.add(VECTORS * lanes);
                    quad += 1;
                    if quad == end {
                        break;
                    }
                }
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = D::add_short(sums[row][vector], short[row][vector]);
                    }
                }
                offsets = offsets.add(VECTORS * lanes);
                ends = ends.add(1);
            }
        }
    }
}
