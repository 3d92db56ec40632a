//! 8-bit weights, packed four to a lane.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::dot::{Dot, dispatch_dot};
use super::short_sums::ShortSums;
use super::spills::{self, Spills};
use crate::cpu::Shared;
use crate::product::Panels;
use crate::simd::Vector;
use crate::sizes::product;
use crate::{Buffer, Cpu, Isa, MatrixLayout};

/// A matrix of bytes whose columns each have their own scale and zero point.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedMatrix<'a> {
    /// The weights.
    pub bytes: &'a [u8],
    /// Whether the weights and their zero points are `i8`.
    pub is_signed: bool,
    /// Where the weights lie. Its row stride is that between channels.
    pub layout: MatrixLayout,
    /// The stride between the taps of one channel.
    pub tap_stride: usize,
    /// One for each column of each group.
    pub scales: &'a [f32],
    /// One for each column of each group.
    pub zero_points: &'a [u8],
}

/// The constant operand of an [`IntegerProduct`](super::IntegerProduct).
pub struct IntegerWeights {
    buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) layout: MatrixLayout,
    pub(super) panels: Panels,
    pub(super) run_len: usize,
    /// The bytes of one packed column.
    pub(super) column_len: usize,
    pub(super) scales: Vec<f32>,
    /// Among the `i8` weights. Empty if all are 0.
    pub(super) zero_points: Vec<i32>,
    /// The sum of each column's weights less their zero point.
    pub(super) sums: Vec<i32>,
    /// For each panel of each group.
    pub(super) pairings: Vec<Option<Pairing>>,
    /// What no column's sum of products can exceed, if the weights may be [transformed](super::winograd).
    pub(super) largest_sum: Option<u64>,
    /// Each panel for small squares and for large ones, from its first use on. `None` if the system had no room.
    pub(super) transformed: Vec<[OnceLock<Option<Buffer>>; 2]>,
}

/// What makes a panel suit [`Dot::Paired`].
pub(super) struct Pairing {
    pub spills: Spills,
    pub short_sums: ShortSums,
}

/// Where the `quad`th four bytes of a run start. The last four end with the run, so that nothing past it is read.
#[inline(always)]
pub(super) fn quad_start(quad: usize, run_len: usize) -> usize {
    (4 * quad).min(run_len - 4)
}

/// By shifts of the whole pair, which the compiler does on vectors.
pub(super) fn widened(pair: [i8; 2]) -> [i16; 2] {
    let both: i16 = bytemuck::cast(pair);
    [both << 8 >> 8, both >> 8]
}

/// By shifts too.
fn quad_sum(quad: [i8; 4]) -> i32 {
    let all: i32 = bytemuck::cast(quad);
    (all << 24 >> 24) + (all << 16 >> 24) + (all << 8 >> 24) + (all >> 24)
}

/// A bound on a panel's sums of products with any bytes, all less their zero points.
fn largest_sum_of(panel: &[[i8; 4]], row_len: usize, zero_points: &[i32]) -> u64 {
    let zero_points = Vec::from_iter(zero_points.iter().flat_map(|&zero| [zero; 4]));
    let mut magnitudes = vec![0u32; zero_points.len()];
    for row in panel.chunks_exact(row_len) {
        for (sum, (&weight, &zero)) in magnitudes
            .iter_mut()
            .zip(row.as_flattened().iter().zip(&zero_points))
        {
            *sum = sum.saturating_add(i32::from(weight).abs_diff(zero));
        }
    }
    let columns = magnitudes
        .chunks_exact(4)
        .map(|quad| quad.iter().map(|&own| u64::from(own)).sum::<u64>());
    255 * columns.max().unwrap_or(0)
}

/// Where four weights that are packed together lie in their column.
struct QuadSource {
    places: [usize; 4],
    /// Clears those that the last quad of a run repeats.
    mask: u32,
}

impl QuadSource {
    /// Fills a row of a panel with the columns from `first` on.
    fn fill(&self, row: &mut [[i8; 4]], matrix: &QuantizedMatrix<'_>, first: usize) {
        let flip = u32::from_le_bytes([u8::from(!matrix.is_signed) << 7; 4]);
        let packed = |bytes: [u8; 4]| {
            let quad = (u32::from_le_bytes(bytes) ^ flip) & self.mask;
            bytemuck::cast(quad.to_le_bytes())
        };
        let stride = matrix.layout.strides[1];
        if stride == 1 {
            let [a, b, c, d] = self
                .places
                .map(|place| &matrix.bytes[first + place..][..row.len()]);
            for (column, quad) in row.iter_mut().enumerate() {
                *quad = packed([a[column], b[column], c[column], d[column]]);
            }
            return;
        }
        let [a, b, c, d] = self.places;
        for (column, quad) in (first..).zip(row) {
            let own = &matrix.bytes[column * stride..];
            *quad = packed([own[a], own[b], own[c], own[d]]);
        }
    }
}

impl IntegerWeights {
    /// Packs for the [`run_len`](super::IntegerProduct::run_len) of a product. Gives `None` if the system has no room.
    pub fn new(cpu: &Cpu, matrix: QuantizedMatrix<'_>, run_len: usize) -> Option<Self> {
        let QuantizedMatrix {
            layout,
            scales,
            zero_points,
            ..
        } = matrix;
        let all_columns = product([layout.groups, layout.columns]);
        assert!(
            run_len >= 4
                && layout.depth.is_multiple_of(run_len)
                && [scales.len(), zero_points.len()] == [all_columns; 2]
        );
        let signed = |byte: u8| (byte ^ u8::from(!matrix.is_signed) << 7).cast_signed();
        let panels = dispatch_dot!(cpu, D => Panels::with(<D as Dot>::Floats::LANES, <D as Dot>::Floats::TILE_VECTORS, layout.columns));
        let zero_points: Vec<i32> = zero_points
            .iter()
            .map(|&zero| signed(zero).into())
            .collect();
        let mut weights = IntegerWeights {
            buffer: Buffer::default(),
            isa: cpu.isa(),
            layout,
            panels,
            run_len,
            column_len: product([layout.depth / run_len, run_len.div_ceil(4), 4]),
            scales: scales.to_vec(),
            zero_points: if zero_points.iter().all(|&zero| zero == 0) {
                Vec::new()
            } else {
                zero_points.clone()
            },
            sums: vec![0; all_columns],
            pairings: (0..layout.groups * panels.count()).map(|_| None).collect(),
            largest_sum: None,
            transformed: Vec::new(),
        };
        weights.buffer = Buffer::for_weights(product([
            layout.groups,
            panels.padded_columns(),
            weights.column_len,
        ]))?;

        let channels = layout.depth / layout.taps;
        let source =
            |row: usize| row % channels * layout.strides[0] + row / channels * matrix.tap_stride;
        let quads = (0..layout.depth)
            .step_by(run_len)
            .flat_map(|run| (0..run_len.div_ceil(4)).map(move |quad| (run, quad)));
        let quad_source = |(run, quad): (usize, usize)| {
            let start = quad_start(quad, run_len);
            QuadSource {
                places: [0, 1, 2, 3].map(|byte| source(run + start + byte)),
                mask: u32::MAX << (8 * (4 * quad - start)),
            }
        };
        let sources: Vec<QuadSource> = quads.map(quad_source).collect();

        let (target, sums) = (
            Shared::new(weights.buffer.bytes_mut()),
            Shared::new(&mut weights.sums),
        );
        let pairings = Shared::new(&mut weights.pairings);
        let (can_spill, lanes) =
            dispatch_dot!(cpu, D => (<D as Dot>::Paired::SATURATES, <D as Dot>::Floats::LANES));
        let favours_words = dispatch_dot!(cpu, D => <D as Dot>::FAVOURS_WORDS);
        let may_transform = favours_words && layout.taps == 9 && layout.groups == 1;
        let largest_sum = AtomicU64::new(0);
        cpu.ranges(
            layout.groups * panels.count(),
            2 * all_columns * layout.depth,
            &|range| {
                for (group, panel) in
                    range.map(|index| (index / panels.count(), index % panels.count()))
                {
                    let (own, row_len) = (panels.columns(panel), panels.row_len(panel));
                    let first = group * layout.columns + own.start;
                    // SAFETY: each panel has its own part of the buffer and of the sums, and its own pairing.
                    let (packed, sums, pairing) = unsafe {
                        let start = target.at(weights.offset(group, panel)).cast::<[i8; 4]>();
                        (
                            std::slice::from_raw_parts_mut(start, sources.len() * row_len),
                            std::slice::from_raw_parts_mut(sums.at(first), own.len()),
                            &mut *pairings.at(group * panels.count() + panel),
                        )
                    };
                    for (row, source) in packed.chunks_exact_mut(row_len).zip(&sources) {
                        source.fill(&mut row[..own.len()], &matrix, first);
                        for (sum, &quad) in sums.iter_mut().zip(&*row) {
                            *sum = sum.wrapping_add(quad_sum(quad));
                        }
                    }
                    for (sum, zero) in sums.iter_mut().zip(&zero_points[first..]) {
                        *sum = sum.wrapping_sub(zero.wrapping_mul(layout.depth as i32));
                    }
                    if may_transform {
                        let zero_points = &zero_points[own.clone()];
                        largest_sum
                            .fetch_max(largest_sum_of(packed, row_len, zero_points), Relaxed);
                    }
                    if can_spill {
                        let spills = spills::take(packed, [row_len, lanes], run_len);
                        *pairing = spills.map(|spills| Pairing {
                            spills,
                            short_sums: ShortSums::new(packed, row_len, run_len.div_ceil(4)),
                        });
                    }
                }
            },
        );
        if may_transform {
            weights.largest_sum = Some(largest_sum.into_inner());
            weights
                .transformed
                .resize_with(panels.count(), Default::default);
        }
        Some(weights)
    }

    /// The rows of one of the first group's panels.
    pub(super) fn quads(&self, panel: usize) -> &[[i8; 4]] {
        let len = self.panels.row_len(panel) * self.column_len;
        bytemuck::cast_slice(&self.buffer.bytes()[self.offset(0, panel)..][..len])
    }

    #[inline]
    fn offset(&self, group: usize, panel: usize) -> usize {
        (group * self.panels.padded_columns() + panel * self.panels.width) * self.column_len
    }

    #[inline]
    pub(super) fn panel(&self, group: usize, panel: usize) -> *const u8 {
        self.buffer.bytes()[self.offset(group, panel)..].as_ptr()
    }
}
