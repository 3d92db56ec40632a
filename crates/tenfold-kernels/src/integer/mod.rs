//! Products and convolutions of 8-bit integers, summed exactly in 32 bits.

mod dot;
mod short_sums;
mod spills;
mod table;
mod tile;
mod weights;

use std::ops::Range;
use std::sync::Arc;

use dot::{Dot, dispatch_dot};
pub use table::ByteTable;
use tile::{Block, HEIGHT, WIDTH};
pub use weights::{IntegerWeights, QuantizedMatrix};

use crate::cpu::Shared;
use crate::product::{Rows, Split};
use crate::scratch::with_scratch;
use crate::simd::{Vector, for_each_vector, inlined};
use crate::sizes::product;
use crate::{Affine, Axis, Cpu, Encoding, Epilogue};

/// The rows of the widest panel whose sums are finished together. It is a whole number of tiles of any height.
const BAND: usize = 24;
const MAX_ROWS: usize = 384;

/// Multiplies rows or windows of quantized bytes by [`IntegerWeights`]. The axes and the output's layout are those of
/// a [`Product`](crate::Product).
#[derive(Clone)]
pub struct IntegerProduct {
    rows: Rows<u8>,
    input: Affine,
    weights: Arc<IntegerWeights>,
    /// What each column's sum starts from, if not from 0.
    biases: Option<Arc<[i32]>>,
    /// Without it, the output is the `i32` sums.
    scaled: Option<(Epilogue, Encoding)>,
}

struct Operands<'a> {
    input: &'a [u8],
    zero_point: u8,
    extras: &'a [&'a [u8]],
    output: Shared<u8>,
}

impl IntegerProduct {
    /// The bytes of a row that lie next to each other, or `None` if they are too few for this kernel.
    pub fn run_len(axes: &[Axis], groups: usize, channels: usize) -> Option<usize> {
        Some(Rows::new(axes, groups, channels, 0u8).depth).filter(|&len| len >= 4)
    }

    /// Whether the input must be signed bytes. If not, it must be unsigned ones.
    pub fn takes_signed_input(cpu: &Cpu) -> bool {
        dispatch_dot!(cpu, D => <D as Dot>::HAS_SIGNED_INPUTS)
    }

    /// The same for some of the output's [lines](Axis::lines).
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        IntegerProduct {
            rows: self.rows.part(lines),
            weights: self.weights.clone(),
            biases: self.biases.clone(),
            scaled: self.scaled.clone(),
            ..*self
        }
    }

    /// With `scaled`, the sums are turned into real numbers, go through the epilogue, and are stored in the encoding.
    /// Without, the output is the `i32` sums of products of the bytes less their zero points.
    pub fn new(
        axes: &[Axis],
        input: Affine,
        weights: Arc<IntegerWeights>,
        scaled: Option<(Epilogue, Encoding)>,
    ) -> Self {
        let layout = weights.layout;
        let rows = Rows::new(
            axes,
            layout.groups,
            layout.depth / layout.taps,
            input.zero_point,
        );
        assert!(rows.depth == weights.run_len && product([rows.taps, rows.depth]) == layout.depth);
        IntegerProduct {
            rows,
            input,
            weights,
            biases: None,
            scaled,
        }
    }

    /// Adds one integer to the sums of each column, before they are scaled.
    #[must_use]
    pub fn with_biases(self, biases: Option<Arc<[i32]>>) -> Self {
        assert!(
            biases
                .iter()
                .all(|biases| biases.len() == self.weights.sums.len())
        );
        IntegerProduct { biases, ..self }
    }

    /// Fills `output`. `extras` are the epilogue's inputs. A `zero_point` replaces the input's.
    pub fn run(
        &self,
        cpu: &Cpu,
        input: &[u8],
        zero_point: Option<u8>,
        extras: &[&[u8]],
        output: &mut [u8],
    ) {
        let (layout, rows) = (self.weights.layout, self.rows.count);
        let (columns, panels) = (
            layout.groups * layout.columns,
            layout.groups * self.weights.panels.count(),
        );
        assert!(cpu.isa() == self.weights.isa && self.rows.reach <= input.len());
        assert!(self.input.is_signed == IntegerProduct::takes_signed_input(cpu));
        assert!(rows.saturating_mul(columns) <= self.encoding().count(output));
        self.scaled
            .iter()
            .for_each(|(epilogue, _)| epilogue.check(extras, [rows, columns]));

        let threads = cpu.threads_for(
            (rows.max(4) * columns.div_ceil(cpu.lanes())).saturating_mul(layout.depth / 8 + 4),
        );
        let most_rows = ((256 << 10) / layout.depth)
            .min(4096 / self.rows.taps)
            .clamp(BAND, MAX_ROWS);
        let split = Split::new(
            threads,
            [rows, panels],
            most_rows,
            layout.depth * columns > self.rows.reach,
        );
        let operands = Operands {
            input,
            zero_point: zero_point.unwrap_or(self.input.zero_point),
            extras,
            output: Shared::new(output),
        };
        let windows = self.rows.padded_with(operands.zero_point);
        cpu.tasks(threads, split.tasks(), &|task| {
            let (own_rows, own_panels) = split.task(task);
            windows.with_whole_table(operands.input, own_rows.clone(), HEIGHT, |table| {
                // SAFETY: the slices were checked, and no other task has these rows of these panels.
                with_scratch(BAND * WIDTH + own_rows.len(), |scratch| unsafe {
                    let scratch = bytemuck::cast_slice_mut(scratch).split_at_mut(BAND * WIDTH);
                    dispatch_dot!(cpu, D => D::enable(inlined!(|| {
                        self.task::<D>(&operands, own_rows.clone(), own_panels.clone(), table, [scratch.0, scratch.1]);
                    })));
                });
            });
        });
    }

    fn encoding(&self) -> Encoding {
        self.scaled
            .as_ref()
            .map_or(Encoding::Float, |&(_, encoding)| encoding)
    }

    /// With `x` and `w` less their zero points `a` and `b`: sum (x - a)(w - b) = sum xw - b sum x - a sum (w - b).
    ///
    /// # Safety
    /// The operands must be checked, the weights packed for `D`, and no other task may have these panels of these rows.
    /// `table` is their whole table with [`HEIGHT`] spare entries, and `sums` holds a band.
    #[inline(always)]
    unsafe fn task<D: Dot>(
        &self,
        operands: &Operands<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
        table: &[*const u8],
        [sums, row_sums]: [&mut [i32]; 2],
    ) {
        let (weights, taps) = (&*self.weights, self.rows.taps);
        let value = |byte: u8| {
            if D::HAS_SIGNED_INPUTS {
                i32::from(byte.cast_signed())
            } else {
                i32::from(byte)
            }
        };
        let (panels_per_group, run_len, mut summed_group) =
            (weights.panels.count(), weights.run_len, None);
        let column_len = weights.column_len();
        for index in panels {
            let (group, panel) = (index / panels_per_group, index % panels_per_group);
            let (own, offset) = (weights.panels.columns(panel), group * run_len);
            let columns = group * weights.layout.columns + own.start
                ..group * weights.layout.columns + own.end;
            let (start, vectors) = (
                weights.panel(group, panel),
                own.len().div_ceil(D::Floats::LANES),
            );
            let mut block = Block {
                table,
                stride: rows.len(),
                taps,
                offset,
                run_len,
                panel: start,
                vectors,
                pairing: weights.pairings[index].as_ref(),
                initial: [0; WIDTH],
            };
            for (start, sum) in block.initial.iter_mut().zip(&weights.sums[columns.clone()]) {
                *start = sum.wrapping_mul(-value(operands.zero_point));
            }
            if let Some(biases) = &self.biases {
                for (start, bias) in block.initial.iter_mut().zip(&biases[columns.clone()]) {
                    *start = start.wrapping_add(*bias);
                }
            }
            if !weights.zero_points.is_empty() && summed_group.replace(group) != Some(group) {
                row_sums.fill(0);
                for entries in table.chunks(rows.len()).take(taps) {
                    for (sum, entry) in row_sums.iter_mut().zip(entries) {
                        // SAFETY: the table points at runs within the input's reach, or at padding.
                        let run = unsafe { std::slice::from_raw_parts(entry.add(offset), run_len) };
                        for &byte in run {
                            *sum = sum.wrapping_add(value(byte));
                        }
                    }
                }
            }

            let row_len = vectors * D::Floats::LANES;
            let fetch_step = (4 * row_len).div_ceil(rows.len().div_ceil(D::ROWS)).min(64);
            let (mut next, height) = (
                (start.wrapping_add(row_len * column_len), fetch_step),
                BAND * (4 / vectors),
            );
            for first in (0..rows.len()).step_by(height) {
                let band = first..rows.len().min(first + height);
                // SAFETY: the caller vouches for the rows and panels, and `sums` holds a band.
                unsafe { block.multiply::<D>(band.clone(), sums.as_mut_ptr(), &mut next) };
                if let Some(zero_points) = weights.zero_points.get(columns.clone()) {
                    for (sums, row_sum) in
                        sums.chunks_exact_mut(row_len).zip(&row_sums[band.clone()])
                    {
                        for (sum, zero) in sums.iter_mut().zip(zero_points) {
                            *sum = sum.wrapping_sub(zero.wrapping_mul(*row_sum));
                        }
                    }
                }
                let (tile, band) = (
                    (sums.as_mut_ptr().cast(), row_len),
                    rows.start + band.start..rows.start + band.end,
                );
                // SAFETY: as above.
                unsafe { self.finish::<D::Floats>(operands, tile, band, columns.clone()) };
            }
        }
    }

    /// Stores a tile of sums, given with the stride of its rows.
    ///
    /// # Safety
    /// The operands must be checked, no other task may have these outputs, and the tile must hold their sums in whole
    /// vectors.
    #[inline(always)]
    unsafe fn finish<V: Vector>(
        &self,
        operands: &Operands<'_>,
        (tile, row_len): (*mut f32, usize),
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let (corner, shape, stride) = (
            [rows.start, columns.start],
            [rows.len(), columns.len()],
            self.weights.scales.len(),
        );
        let target = operands
            .output
            .at((rows.start * stride + columns.start) * self.encoding().size());
        // SAFETY: the caller vouches for the rows and columns, and a row of sums holds whole vectors.
        unsafe {
            let Some((epilogue, encoding)) = &self.scaled else {
                return Encoding::Float.encode::<V>(
                    (tile, row_len),
                    (target, stride),
                    shape,
                    false,
                );
            };
            let (fused, scales) = (
                epilogue.fused(operands.extras, corner),
                self.weights.scales[columns].as_ptr(),
            );
            let line = inlined!(|column: usize, lanes: usize| {
                (
                    V::load_first(scales.add(column), lanes) * V::splat(self.input.scale),
                    fused.bias::<V>(column, lanes),
                )
            });
            let sum = inlined!(|row: usize, column: usize| V::load(
                tile.add(row * row_len + column)
            )
            .integers_to_floats());
            if let (Encoding::Quantized(affine), true, None) =
                (encoding, epilogue.is_all_fused(), fused.residual)
            {
                let quantizer = affine.quantizer(fused.clamp);
                return for_each_vector::<V>(
                    shape[1],
                    inlined!(|column, lanes| {
                        let ((scale, bias), inverse) =
                            (line(column, lanes), V::splat(quantizer.inverse));
                        let (scale, bias) = (scale * inverse, bias * inverse);
                        for row in 0..shape[0] {
                            quantizer.store(
                                sum(row, column).mul_add(scale, bias),
                                target.add(row * stride + column),
                                lanes,
                            );
                        }
                    }),
                );
            }
            let floats = if *encoding == Encoding::Float {
                (target.cast(), stride)
            } else {
                (tile, row_len)
            };
            for_each_vector::<V>(
                shape[1],
                inlined!(|column, lanes| {
                    let (scale, bias) = line(column, lanes);
                    for row in 0..shape[0] {
                        let real = fused.finish(
                            sum(row, column).mul_add(scale, bias),
                            [row, column],
                            lanes,
                        );
                        real.store_first(floats.0.add(row * floats.1 + column), lanes);
                    }
                }),
            );
            epilogue.finish::<V>(operands.extras, corner, floats, shape);
            if *encoding != Encoding::Float {
                encoding.encode::<V>((tile, row_len), (target, stride), shape, false);
            }
        }
    }
}
