//! Products and convolutions of 8-bit integers, summed exactly in 32 bits.

mod depthwise;
mod dot;
mod rounded;
mod short_sums;
mod spills;
mod table;
mod tile;
mod weights;
mod winograd;

use std::ops::Range;
use std::sync::Arc;

pub use depthwise::{ByteDepthwise, ByteFilters};
use dot::{Dot, dispatch_dot};
pub use rounded::RoundedProduct;
pub use table::ByteTable;
use tile::{Block, HEIGHT, WIDTH};
pub use weights::{IntegerWeights, QuantizedMatrix};
use winograd::Winograd;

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
    /// One for each column.
    biases: Option<Arc<[i32]>>,
    /// The [`starts`](Self::starts) for the input's own zero point.
    starts: Arc<[i32]>,
    /// Without it, the output is the `i32` sums.
    scaled: Option<(Epilogue, Encoding)>,
    winograd: Option<Box<Winograd>>,
}

struct Operands<'a> {
    input: &'a [u8],
    zero_point: u8,
    starts: &'a [i32],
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

    /// Whether it uses Winograd's method, which a [part](Self::part) does not.
    pub fn is_transformed(&self) -> bool {
        self.winograd.is_some()
    }

    /// The same for some of the output's [lines](Axis::lines).
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        IntegerProduct {
            rows: self.rows.part(lines),
            winograd: None,
            weights: self.weights.clone(),
            biases: self.biases.clone(),
            starts: self.starts.clone(),
            scaled: self.scaled.clone(),
            ..*self
        }
    }

    /// `biases` are added to the sums of each column. With `scaled`, the sums are then turned into real numbers, go
    /// through the epilogue, and are stored in the encoding. Without, the output is the `i32` sums of products of the
    /// bytes less their zero points.
    pub fn new(
        axes: &[Axis],
        input: Affine,
        weights: Arc<IntegerWeights>,
        biases: Option<Arc<[i32]>>,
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
        assert!(
            biases
                .iter()
                .all(|biases| biases.len() == weights.sums.len())
        );
        let mut product = IntegerProduct {
            winograd: Winograd::new(axes, &weights).map(Box::new),
            rows,
            input,
            weights,
            biases,
            starts: Arc::default(),
            scaled,
        };
        product.starts = product.starts(input.zero_point);
        product
    }

    /// What each column's sum starts from, and then zeros for the rest of any panel.
    fn starts(&self, zero_point: u8) -> Arc<[i32]> {
        let zero_point = value(zero_point, self.input.is_signed);
        let biases = self.biases.as_deref().unwrap_or_default();
        let start = |(column, sum): (usize, &i32)| {
            let bias = biases.get(column).copied().unwrap_or(0);
            bias.wrapping_sub(sum.wrapping_mul(zero_point))
        };
        self.weights
            .sums
            .iter()
            .enumerate()
            .map(start)
            .chain([0; WIDTH])
            .collect()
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
        let own_starts = zero_point.map(|zero_point| self.starts(zero_point));
        let operands = Operands {
            input,
            zero_point: zero_point.unwrap_or(self.input.zero_point),
            starts: own_starts.as_ref().unwrap_or(&self.starts),
            extras,
            output: Shared::new(output),
        };
        if let Some(winograd) = &self.winograd {
            return dispatch_dot!(cpu, D => if const { <D as Dot>::FAVOURS_WORDS } {
                // SAFETY: the slices were checked, and only weights for such a product are transformed.
                unsafe { winograd.run::<D>(cpu, threads, self, &operands) };
            });
        }
        let most_rows = ((256 << 10) / layout.depth)
            .min(4096 / self.rows.taps)
            .clamp(BAND, MAX_ROWS);
        let split = Split::new(
            threads,
            [rows, panels],
            most_rows,
            layout.depth * columns > self.rows.reach,
        );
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
        let weights = &*self.weights;
        // A division costs as much as a small panel's products, so the loop has none.
        let panels_per_group = weights.panels.count();
        let mut group = panels.start / panels_per_group;
        let mut panel = panels.start % panels_per_group;
        let tiles = rows.len().div_ceil(D::ROWS);
        let fetch_step = (4 * weights.panels.width).div_ceil(tiles).min(64);
        // One row has so few sums in a panel that those of many panels are finished together.
        let mut waiting = 0;
        for index in panels.clone() {
            let own = weights.panels.columns(panel);
            let first_column = group * weights.layout.columns + own.start;
            let columns = first_column..first_column + own.len();
            let vectors = own.len().div_ceil(D::Floats::LANES);
            let row_len = vectors * D::Floats::LANES;
            let block = Block {
                table,
                stride: rows.len(),
                taps: self.rows.taps,
                offset: group * weights.run_len,
                run_len: weights.run_len,
                panel: weights.panel(group, panel),
                vectors,
                pairing: weights.pairings[index].as_ref(),
                initial: &operands.starts[first_column..][..WIDTH],
            };
            if !weights.zero_points.is_empty() && (index == panels.start || panel == 0) {
                // SAFETY: the table points at runs within the input's reach, or at padding.
                unsafe { sum_rows::<D>(&block, row_sums) };
            }

            let mut next = (
                block.panel.wrapping_add(row_len * weights.column_len),
                fetch_step,
            );
            let height = [4 * BAND, 2 * BAND, BAND, BAND][vectors - 1];
            let mut band = 0..0;
            while band.end < rows.len() {
                band = band.end..rows.len().min(band.end + height);
                let own_sums = &mut sums[waiting..];
                // SAFETY: the caller vouches for the rows and panels, and `sums` holds a band, or one more row.
                unsafe { block.multiply::<D>(band.clone(), own_sums.as_mut_ptr(), &mut next) };
                if let Some(zero_points) = weights.zero_points.get(columns.clone()) {
                    for (row, row_sum) in row_sums[band.clone()].iter().enumerate() {
                        for (sum, zero) in own_sums[row * row_len..].iter_mut().zip(zero_points) {
                            *sum = sum.wrapping_sub(zero.wrapping_mul(*row_sum));
                        }
                    }
                }
                let has_room = waiting + 2 * WIDTH <= sums.len();
                if rows.len() == 1 && has_room && index + 1 < panels.end {
                    waiting += columns.len();
                    continue;
                }
                let summed = columns.start - std::mem::take(&mut waiting)..columns.end;
                let tile = (sums.as_mut_ptr().cast(), row_len);
                let own_rows = rows.start + band.start..rows.start + band.end;
                // SAFETY: as above.
                unsafe { self.finish::<D::Floats>(operands, tile, own_rows, summed) };
            }
            panel += 1;
            if panel == panels_per_group {
                group += 1;
                panel = 0;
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

/// An input byte, as the product takes it.
#[inline(always)]
fn value(byte: u8, is_signed: bool) -> i32 {
    if is_signed {
        i32::from(byte.cast_signed())
    } else {
        i32::from(byte)
    }
}

/// Writes the sum of each of a block's rows.
///
/// # Safety
/// The block's runs must be readable.
#[inline(always)]
unsafe fn sum_rows<D: Dot>(block: &Block<'_>, row_sums: &mut [i32]) {
    row_sums.fill(0);
    for entries in block.table.chunks(block.stride).take(block.taps) {
        for (sum, entry) in row_sums.iter_mut().zip(entries) {
            // SAFETY: the caller vouches for the run.
            let run = unsafe { std::slice::from_raw_parts(entry.add(block.offset), block.run_len) };
            for &byte in run {
                *sum = sum.wrapping_add(value(byte, D::HAS_SIGNED_INPUTS));
            }
        }
    }
}
