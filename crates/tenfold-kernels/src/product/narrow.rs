//! Convolutions with so few filters that a vector of them would be mostly empty. Their vectors run along the sum.

use std::ops::Range;
use std::sync::Arc;

use super::Rows;
use crate::cpu::Shared;
use crate::simd::{MAX_LANES, Vector, dispatch, for_each_vector, inlined};
use crate::sizes::product;
use crate::subnormals::flushed;
use crate::{Axis, Buffer, Cpu, Epilogue};

const MAX_FILTERS: usize = 8;
/// The most pointers to runs that a task should need.
const TABLE_LEN: usize = 2048;

/// The filters of a [`NarrowProduct`], each ordered by tap first. Filters of zeros follow, up to a power of two.
pub struct NarrowWeights {
    buffer: Buffer,
    filters: usize,
    depth: usize,
}

impl NarrowWeights {
    /// Packs `[filters, channels, taps]` floats, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(source: &[u8], [filters, channels, taps]: [usize; 3]) -> Option<Self> {
        assert!((1..=MAX_FILTERS).contains(&filters));
        let depth = product([channels, taps]);
        let mut buffer = Buffer::for_weights(product([
            filters.next_power_of_two(),
            depth,
            size_of::<f32>(),
        ]))?;
        let packed = buffer.floats_mut();
        for (index, &bytes) in source.as_chunks().0[..filters * depth].iter().enumerate() {
            packed[index / depth * depth + index % taps * channels + index % depth / taps] =
                flushed(f32::from_ne_bytes(bytes));
        }
        Some(NarrowWeights {
            buffer,
            filters,
            depth,
        })
    }
}

/// Computes what a [`Product`](super::Product) of one group does.
#[derive(Clone)]
pub struct NarrowProduct {
    rows: Rows<f32>,
    weights: Arc<NarrowWeights>,
    epilogue: Epilogue,
}

impl NarrowProduct {
    /// Whether it should be faster than a [`Product`](super::Product).
    pub fn suits(cpu: &Cpu, axes: &[Axis], channels: usize, filters: usize) -> bool {
        if filters > MAX_FILTERS {
            return false;
        }
        let Rows { taps, depth, .. } = Rows::new(axes, 1, channels, 0.0f32);
        let vectors = filters.next_power_of_two() * (taps * (depth.div_ceil(cpu.lanes()) + 1) + 3);
        4 * vectors < 3 * taps * depth
    }

    /// The axes and the output's layout are those of a [`Product`](super::Product).
    pub fn new(axes: &[Axis], weights: Arc<NarrowWeights>, epilogue: Epilogue) -> Self {
        let rows = Rows::new(
            axes,
            1,
            weights.depth / product(axes.iter().map(|axis| axis.kernel)),
            0.0,
        );
        assert!(product([rows.taps, rows.depth]) == weights.depth);
        NarrowProduct {
            rows,
            weights,
            epilogue,
        }
    }

    /// The same for some of the output's [lines](Axis::lines), to the bit.
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        NarrowProduct {
            rows: self.rows.part(lines),
            weights: self.weights.clone(),
            epilogue: self.epilogue.clone(),
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[f32], extras: &[&[u8]], output: &mut [f32]) {
        let (count, filters) = (self.rows.count, self.weights.filters);
        assert!(self.rows.reach <= input.len() && count.saturating_mul(filters) <= output.len());
        self.epilogue.check(extras, [count, filters]);
        let (output, most_rows) = (
            Shared::new(output),
            (TABLE_LEN / self.rows.taps)
                .next_multiple_of(MAX_LANES)
                .clamp(MAX_LANES, 256),
        );
        cpu.ranges(count, (count * filters).saturating_mul(self.weights.depth / cpu.lanes() + 4), &|range| {
            for first in range.clone().step_by(most_rows) {
                let rows = first..range.end.min(first + most_rows);
                // SAFETY: the slices were checked, and no other range has these rows.
                self.rows.with_whole_table(input, rows.clone(), MAX_LANES, |table| unsafe {
                    let target = output.at(first * filters);
                    dispatch!(cpu, V => {
                        match filters {
                            1 => self.multiply::<V, 1>(table, rows.clone(), extras, target),
                            2 => self.multiply::<V, 2>(table, rows.clone(), extras, target),
                            3 | 4 => self.multiply::<V, 4>(table, rows.clone(), extras, target),
                            _ => self.multiply::<V, 8>(table, rows.clone(), extras, target),
                        }
                        self.epilogue.finish::<V>(extras, [first, 0], (target, filters), [rows.len(), filters]);
                    });
                });
            }
        });
    }

    /// # Safety
    /// `table` must be the whole table of these rows with [`MAX_LANES`] spare entries, `extras` must be checked, and
    /// `output` must be writable for these rows. `FILTERS` is the padded number of filters.
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    unsafe fn multiply<V: Vector, const FILTERS: usize>(
        &self,
        table: &[*const f32],
        rows: Range<usize>,
        extras: &[&[u8]],
        output: *mut f32,
    ) {
        let (
            &Rows {
                taps,
                depth: run_len,
                ..
            },
            NarrowWeights { filters, depth, .. },
        ) = (&self.rows, &*self.weights);
        let (weights, filters, depth) = (self.weights.buffer.floats().as_ptr(), *filters, *depth);
        let (fused, count) = (self.epilogue.fused(extras, [rows.start, 0]), rows.len());
        // SAFETY: the table has a run for every row of every tile, and only the rows that were asked for are written.
        V::enable(inlined!(move || unsafe {
            let height = 4 * V::TILE_VECTORS / FILTERS;
            for first in (0..count).step_by(height) {
                let mut sums = [V::zero(); MAX_LANES];
                for tap in 0..taps {
                    let (runs, weights) = (
                        table.as_ptr().add(tap * count + first),
                        weights.add(tap * run_len),
                    );
                    for_each_vector::<V>(
                        run_len,
                        inlined!(|at, lanes| {
                            let mut factors = [V::zero(); FILTERS];
                            for filter in 0..FILTERS {
                                factors[filter] =
                                    V::load_first(weights.add(filter * depth + at), lanes);
                            }
                            for row in 0..height {
                                let inputs = V::load_first((*runs.add(row)).add(at), lanes);
                                for filter in 0..FILTERS {
                                    sums[row * FILTERS + filter] = inputs
                                        .mul_add(factors[filter], sums[row * FILTERS + filter]);
                                }
                            }
                        }),
                    );
                }
                let mut totals = [0.0; 2 * MAX_LANES];
                for group in (0..height * FILTERS).step_by(V::LANES) {
                    lane_sums(&mut sums[group..]).store(totals.as_mut_ptr().add(group));
                }
                for row in first..count.min(first + height) {
                    for_each_vector::<V>(
                        filters,
                        inlined!(|filter, lanes| {
                            let total =
                                V::load(totals.as_ptr().add((row - first) * FILTERS + filter))
                                    + fused.bias(filter, lanes);
                            fused
                                .finish(total, [row, filter], lanes)
                                .store_first(output.add(row * filters + filter), lanes);
                        }),
                    );
                }
            }
        }));
    }
}

/// A vector whose lane `i` is the sum of the lanes of `vectors[i]`. Every sum is taken in the same order.
#[inline(always)]
fn lane_sums<V: Vector>(vectors: &mut [V]) -> V {
    macro_rules! fold {
        ($($half:literal)*) => {$(
            for index in 0..if $half < V::LANES { $half } else { 0 } {
                let [lower, upper] = vectors[index].interleave(vectors[index + $half]);
                vectors[index] = lower + upper;
            }
        )*};
    }
    fold!(8 4 2 1);
    vectors[0]
}
