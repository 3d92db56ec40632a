//! 8-bit weights, packed four to a lane.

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
    pub(super) scales: Vec<f32>,
    /// Among the `i8` weights. Empty if all are 0.
    pub(super) zero_points: Vec<i32>,
    /// The sum of each column's weights less their zero point.
    pub(super) sums: Vec<i32>,
    /// For each panel of each group.
    pub(super) pairings: Vec<Option<Pairing>>,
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

impl IntegerWeights {
    /// Packs for the [`run_len`](super::IntegerProduct::run_len) of a product. Gives `None` if the system has no room.
    pub fn new(cpu: &Cpu, matrix: QuantizedMatrix<'_>, run_len: usize) -> Option<Self> {
        let QuantizedMatrix {
            bytes,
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
            scales: scales.to_vec(),
            zero_points: if zero_points.iter().all(|&zero| zero == 0) {
                Vec::new()
            } else {
                zero_points.clone()
            },
            sums: vec![0; all_columns],
            pairings: (0..layout.groups * panels.count()).map(|_| None).collect(),
        };
        weights.buffer = Buffer::for_weights(weights.offset(layout.groups, 0))?;

        // For each byte of a packed column, where its weight lies. Those that the last quad of a run repeats are 0.
        let channels = layout.depth / layout.taps;
        let source =
            |row: usize| row % channels * layout.strides[0] + row / channels * matrix.tap_stride;
        let quads = (0..layout.depth)
            .step_by(run_len)
            .flat_map(|run| (0..run_len.div_ceil(4)).map(move |quad| (run, quad)));
        let quad_sources = |(run, quad): (usize, usize)| {
            [0, 1, 2, 3].map(|byte| {
                Some(quad_start(quad, run_len) + byte)
                    .filter(|&at| at >= 4 * quad)
                    .map(|at| source(run + at))
            })
        };
        let sources: Vec<[Option<usize>; 4]> = quads.map(quad_sources).collect();

        let (target, sums) = (
            Shared::new(weights.buffer.bytes_mut()),
            Shared::new(&mut weights.sums),
        );
        let pairings = Shared::new(&mut weights.pairings);
        let (can_spill, lanes) =
            dispatch_dot!(cpu, D => (<D as Dot>::Paired::SATURATES, <D as Dot>::Floats::LANES));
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
                    for (row, sources) in packed.chunks_exact_mut(row_len).zip(&sources) {
                        for ((column, quad), sum) in (first..).zip(row).zip(&mut *sums) {
                            *quad = sources.map(|source| {
                                source
                                    .map_or(0, |at| signed(bytes[column * layout.strides[1] + at]))
                            });
                            *sum = quad
                                .iter()
                                .fold(*sum, |sum, &weight| sum.wrapping_add(weight.into()));
                        }
                    }
                    for (sum, zero) in sums.iter_mut().zip(&zero_points[first..]) {
                        *sum = sum.wrapping_sub(zero.wrapping_mul(layout.depth as i32));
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
        Some(weights)
    }

    /// The bytes of one packed column.
    pub(super) fn column_len(&self) -> usize {
        product([
            self.layout.depth / self.run_len,
            self.run_len.div_ceil(4),
            4,
        ])
    }

    fn offset(&self, group: usize, panel: usize) -> usize {
        product([
            group * self.panels.padded_columns() + panel * self.panels.width,
            self.column_len(),
        ])
    }

    pub(super) fn panel(&self, group: usize, panel: usize) -> *const u8 {
        self.buffer.bytes()[self.offset(group, panel)..].as_ptr()
    }
}
