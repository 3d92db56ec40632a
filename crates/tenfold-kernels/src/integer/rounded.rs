//! Multiplies floats by weights of 4 or 8 bits in integers, after rounding each few floats to bytes with a scale of
//! their own. That costs about half a percent of accuracy, and lets one row keep up with the memory.

use std::ops::Range;
use std::sync::Arc;

use super::dot::{Dot, bits, dispatch_dot};
use crate::cpu::Shared;
use crate::product::{Blocks, Code, Format, Passes, Split, Stream};
use crate::scratch::with_scratch;
use crate::simd::{Arithmetic, Vector, dispatch, inlined};
use crate::sizes::product;
use crate::{Cpu, Epilogue, PackedMatrix};

/// The floats that share a scale. So many products of a byte and four bits fit x86's sums of 16 bits.
const UNIT: usize = 32;
const TILE_ROWS: usize = 4;
/// The rows of a task, whose bytes stay in the second-level cache.
const MAX_ROWS: usize = 96;
/// So many panels go through the epilogue together.
const PANELS_TO_FINISH: usize = 8;
const LOW_NIBBLES: u32 = 0x0f0f_0f0f;

/// Some floats of a row, rounded.
#[derive(Clone, Copy)]
#[repr(C)]
struct Unit {
    /// Signed bytes, in the order in which a lane of weights yields their codes.
    quads: [u32; UNIT / 4],
    scale: f32,
    /// Of the rounded floats.
    negated_sum: f32,
}

/// Multiplies a row-major matrix by a [`PackedMatrix`] of codes.
#[derive(Clone)]
pub struct RoundedProduct {
    rows: usize,
    weights: Arc<PackedMatrix>,
    blocks: Blocks,
    epilogue: Epilogue,
}

struct Operands<'a> {
    units: Shared<Unit>,
    extras: &'a [&'a [u8]],
    output: Shared<f32>,
}

/// A few rows times a few vectors of a panel.
struct Tile {
    rows: Range<usize>,
    columns: Range<usize>,
    weights: Stream,
}

fn suitable_blocks(weights: &PackedMatrix) -> Option<Blocks> {
    let Format::Codes(blocks) = weights.format else {
        return None;
    };
    (matches!(blocks.code, Code::Bits4 | Code::Bits8) && blocks.rows.is_multiple_of(UNIT))
        .then_some(blocks)
}

impl RoundedProduct {
    /// Whether it can multiply by these weights.
    pub fn takes(weights: &PackedMatrix) -> bool {
        suitable_blocks(weights).is_some()
    }

    /// It must [take](Self::takes) the weights.
    pub fn new(rows: usize, weights: Arc<PackedMatrix>, epilogue: Epilogue) -> Self {
        let blocks = suitable_blocks(&weights).expect("the weights do not suit the kernel");
        RoundedProduct {
            rows,
            weights,
            blocks,
            epilogue,
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[f32], extras: &[&[u8]], output: &mut [f32]) {
        const CYCLES_TO_ROUND: usize = 40;
        let RoundedProduct {
            rows, ref weights, ..
        } = *self;
        let [depth, columns] = [weights.layout.depth, weights.layout.columns];
        assert!(cpu.isa() == weights.isa && rows.saturating_mul(columns) <= output.len());
        self.epilogue.check(extras, [rows, columns]);
        let floats = input[..product([rows, depth])].as_chunks::<UNIT>().0;
        if rows == 0 || columns == 0 {
            return;
        }

        with_scratch(
            floats.len() * size_of::<Unit>() / size_of::<f32>(),
            |scratch| {
                let operands = Operands {
                    units: Shared::new(scratch).cast(),
                    extras,
                    output: Shared::new(output),
                };
                cpu.ranges(floats.len(), floats.len() * CYCLES_TO_ROUND, &|own| {
                    let target = operands.units.at(own.start);
                    // SAFETY: the scratch has room for all units, and no other task has these.
                    unsafe {
                        dispatch!(cpu, V => round::<V>(&floats[own], self.blocks.code, target))
                    };
                });
                // With few rows, the time goes into fetching the weights.
                let vectors = rows.max(TILE_ROWS) * columns.div_ceil(cpu.lanes());
                let threads = cpu.threads_for(vectors.saturating_mul(depth / 4));
                let split = Split::new(threads, [rows, weights.panels.count()], MAX_ROWS, true);
                cpu.tasks(threads, split.tasks(), &|task| {
                let (own_rows, panels) = split.task(task);
                // SAFETY: the slices were checked, the units are written, and no other task has these outputs.
                unsafe { dispatch_dot!(cpu, D => self.task::<<D as Dot>::Paired>(&operands, own_rows, panels)) };
            });
            },
        );
    }

    /// # Safety
    /// The operands must be checked, and no other task may have these panels of these rows.
    unsafe fn task<D: Dot>(
        &self,
        operands: &Operands<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
    ) {
        let weights = &*self.weights;
        let width = 2 * D::Floats::LANES;
        let mut unfinished = weights.panels.columns(panels.start).start;
        for panel in panels.clone() {
            let columns = weights.panels.columns(panel);
            let passes = Passes {
                panel: weights.row(0, panel, 0),
                row_len: weights.panels.row_len(panel),
                rows: weights.format.words(weights.layout.depth),
                count: rows.len().div_ceil(TILE_ROWS) * columns.len().div_ceil(width),
            };
            let mut pass = 0;
            for row in rows.clone().step_by(TILE_ROWS) {
                for column in columns.clone().step_by(width) {
                    let tile = Tile {
                        rows: row..rows.end.min(row + TILE_ROWS),
                        columns: column..columns.end.min(column + width),
                        weights: passes.stream(pass, column - columns.start),
                    };
                    pass += 1;
                    // SAFETY: the tile lies within the caller's rows and this panel.
                    unsafe { self.kernel::<D>(&tile)(self, operands, &tile) };
                }
            }
            if (panel + 1).is_multiple_of(PANELS_TO_FINISH) || panel + 1 == panels.end {
                let stride = weights.layout.columns;
                let output = (operands.output.at(rows.start * stride + unfinished), stride);
                let shape = [rows.len(), columns.end - unfinished];
                // SAFETY: these outputs were just stored.
                unsafe {
                    self.epilogue.finish::<D::Floats>(
                        operands.extras,
                        [rows.start, unfinished],
                        output,
                        shape,
                    )
                };
                unfinished = columns.end;
            }
        }
    }

    fn kernel<D: Dot>(&self, tile: &Tile) -> unsafe fn(&Self, &Operands<'_>, &Tile) {
        macro_rules! by_size {
            ($has_bytes:literal) => {
                match (tile.rows.len(), tile.columns.len() > D::Floats::LANES) {
                    (1, false) => Self::multiply::<D, 1, 1, $has_bytes>,
                    (1, true) => Self::multiply::<D, 1, 2, $has_bytes>,
                    (_, false) => Self::multiply::<D, TILE_ROWS, 1, $has_bytes>,
                    (_, true) => Self::multiply::<D, TILE_ROWS, 2, $has_bytes>,
                }
            };
        }
        match self.blocks.code {
            Code::Bits8 => by_size!(true),
            _ => by_size!(false),
        }
    }

    /// A byte is multiplied as its two nibbles, since x86's product of whole bytes could saturate.
    ///
    /// # Safety
    /// As for [`Self::task`]. The tile has up to `ROWS` rows, and `VECTORS` vectors of a panel of these weights.
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    unsafe fn multiply<D: Dot, const ROWS: usize, const VECTORS: usize, const HAS_BYTES: bool>(
        &self,
        operands: &Operands<'_>,
        tile: &Tile,
    ) {
        let layout = self.weights.layout;
        let blocks = self.blocks;
        // Hidden from the compiler, which would unroll the loop over them and run out of registers.
        let words = std::hint::black_box(UNIT / blocks.code.per_word());
        let zero = D::Floats::zero;
        let splat = D::Floats::splat;
        // SAFETY: the caller vouches for the tile. The last row stands in for those that are missing.
        D::enable(inlined!(move || unsafe {
            let mut units = [std::ptr::null::<Unit>(); ROWS];
            for row in 0..ROWS {
                units[row] = operands
                    .units
                    .at((tile.rows.start + row).min(tile.rows.end - 1) * (layout.depth / UNIT));
            }
            let mut weights = tile.weights;
            let mut totals = [[zero(); VECTORS]; ROWS];
            let mut unit = 0;
            while unit < layout.depth / UNIT {
                let [scales, zero_points] = blocks.head::<D::Floats, VECTORS>(&mut weights);
                for _ in 0..blocks.rows / UNIT {
                    let start = weights;
                    for half in 0..1 + usize::from(HAS_BYTES) {
                        weights = start;
                        let sums = code_sums::<D, ROWS, VECTORS, HAS_BYTES>(
                            &mut weights,
                            words,
                            &units,
                            unit,
                            half,
                        );
                        for row in 0..ROWS {
                            let own = &*units[row].add(unit);
                            for vector in 0..VECTORS {
                                let sum = bits::<_, D::Floats>(D::widen_codes(sums[row][vector]))
                                    .integers_to_floats();
                                let term = match half {
                                    0 => sum.mul_add(
                                        splat(own.scale),
                                        zero_points[vector] * splat(own.negated_sum),
                                    ),
                                    _ => sum * splat(16.0 * own.scale),
                                };
                                totals[row][vector] =
                                    term.mul_add(scales[vector], totals[row][vector]);
                            }
                        }
                    }
                    unit += 1;
                }
            }
            let fused = self
                .epilogue
                .fused(operands.extras, [tile.rows.start, tile.columns.start]);
            let output = operands
                .output
                .at(tile.rows.start * layout.columns + tile.columns.start);
            for vector in 0..VECTORS {
                let column = vector * D::Floats::LANES;
                let lanes = D::Floats::LANES.min(tile.columns.len() - column);
                let bias = fused.bias::<D::Floats>(column, lanes);
                for row in 0..ROWS {
                    if row < tile.rows.len() {
                        let finished =
                            fused.finish(totals[row][vector] + bias, [row, column], lanes);
                        finished.store_first(output.add(row * layout.columns + column), lanes);
                    }
                }
            }
        }));
    }
}

/// The products of one unit of each row with its codes, or with that `half` of its bytes.
///
/// # Safety
/// Each row must have that unit, and the stream must be at its codes, which are so many `words`.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn code_sums<D: Dot, const ROWS: usize, const VECTORS: usize, const HAS_BYTES: bool>(
    weights: &mut Stream,
    words: usize,
    units: &[*const Unit; ROWS],
    unit: usize,
    half: usize,
) -> [[D::Sums; VECTORS]; ROWS] {
    let mut sums = [[bits(D::Floats::zero()); VECTORS]; ROWS];
    let quads_of_a_word = if HAS_BYTES { 1 } else { 2 };
    for word in 0..words {
        // SAFETY: the caller vouches for the stream.
        let packed = unsafe { weights.next::<D::Floats, VECTORS>() };
        for part in 0..quads_of_a_word {
            let mut codes = packed;
            for code in &mut codes {
                *code = code.map_bits(inlined!(
                    |bits: u32| bits >> (4 * (half + part)) & LOW_NIBBLES
                ));
            }
            for row in 0..ROWS {
                // SAFETY: the caller vouches for the unit.
                let inputs =
                    unsafe { (*units[row].add(unit)).quads[word * quads_of_a_word + part] };
                for vector in 0..VECTORS {
                    sums[row][vector] = D::add_codes(sums[row][vector], codes[vector], inputs);
                }
            }
        }
    }
    sums
}

/// A NaN or an infinity makes the scale one, and so spoils the row's sums.
///
/// # Safety
/// `units` must have room for as many as there are runs of floats.
unsafe fn round<V: Vector>(floats: &[[f32; UNIT]], code: Code, units: *mut Unit) {
    const LARGEST: f32 = i8::MAX as f32;
    V::enable(inlined!(|| {
        for (index, floats) in floats.iter().enumerate() {
            let mut largest = V::zero();
            for part in floats.chunks_exact(V::LANES) {
                largest = largest.max(V::read(part).abs());
            }
            let largest = largest.across(inlined!(|a: V, b: V| a.max(b)));
            let scale = (largest / V::splat(LARGEST)).at_least(V::splat(f32::MIN_POSITIVE));
            let inverse = V::splat(1.0) / scale;
            let mut bytes = [0u8; UNIT];
            let mut sum = V::zero();
            for (part, bytes) in floats
                .chunks_exact(V::LANES)
                .zip(bytes.chunks_exact_mut(V::LANES))
            {
                let whole = (V::read(part) * inverse).round();
                // SAFETY: the chunk has a byte for each lane.
                unsafe { whole.store_bytes(bytes.as_mut_ptr(), V::LANES, 0) };
                sum = sum + whole;
            }
            let unit = Unit {
                quads: bytemuck::cast(if code == Code::Bits4 {
                    by_nibble(bytes)
                } else {
                    bytes
                }),
                scale: scale.lanes()[0],
                negated_sum: -(sum.across(inlined!(|a: V, b: V| a + b)) * scale).lanes()[0],
            };
            // SAFETY: the caller vouches for the room.
            unsafe { units.add(index).write(unit) };
        }
    }));
}

/// The low nibbles of a word are the codes of its even rows, and the high ones those of its odd rows.
#[inline(always)]
fn by_nibble(bytes: [u8; UNIT]) -> [u8; UNIT] {
    let mut ordered = bytes;
    for (index, byte) in ordered.iter_mut().enumerate() {
        *byte = bytes[index / 8 * 8 + index % 4 * 2 + index % 8 / 4];
    }
    ordered
}
