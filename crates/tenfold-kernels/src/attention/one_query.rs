//! Attention of a single query, as in a decoder's step. Keys and values are read in place: packing them would cost more
//! than the few products that they enter.
//!
//! The work is cut along the keys, so that all threads share it however few the heads are.

use std::ops::Range;

use super::{Attention, HeadStrides, Operands};
use crate::Cpu;
use crate::cpu::Shared;
use crate::scratch::with_scratch;
use crate::simd::{MAX_LANES, Vector, dispatch, for_each_vector, inlined, prefetch};
use crate::sizes::product;

/// The keys of a piece. Each piece's values are summed by themselves, so this decides the order of the sums.
const PIECE_KEYS: usize = 64;
/// So many values stay in the first-level cache while each head of their group reads them.
const VALUES_AT_ONCE: usize = 16;
/// The rows of scores that become weights side by side.
const ROWS_AT_ONCE: usize = 4;

/// How many floats ahead of the reads memory is asked for, at least.
const FETCH_DISTANCE: usize = 2048;

/// The same keys of some groups. Each group's are one *piece*.
struct Pieces {
    /// The number of the first.
    first: usize,
    image: usize,
    groups: Range<usize>,
    keys: Range<usize>,
}

impl Pieces {
    /// Visits each so many keys of each group, in the order of a cache whose rows are outermost.
    #[inline(always)]
    fn for_each_block(
        &self,
        all: &[f32],
        strides: HeadStrides,
        len: usize,
        mut visit: impl FnMut(usize, usize, Rows<'_>),
    ) {
        let ahead = len
            .saturating_mul(strides[2])
            .max(FETCH_DISTANCE.next_multiple_of(strides[2].max(1)));
        for key in self.keys.clone().step_by(len) {
            for group in self.groups.clone() {
                let rows = Rows {
                    elements: &all
                        [self.image * strides[0] + group * strides[1] + key * strides[2]..],
                    stride: strides[2],
                    count: len.min(self.keys.end - key),
                    ahead,
                };
                visit(group, key, rows);
            }
        }
    }
}

impl Attention {
    pub(super) fn reads_in_place(&self) -> bool {
        let [_, key, value] = self.strides;
        self.queries == 1 && self.heads / self.groups <= 8 && key[3] == 1 && value[3] == 1
    }

    /// Takes the first pieces that have the same keys off a range.
    fn next_pieces(&self, range: &mut Range<usize>) -> Option<Pieces> {
        let first = range.clone().next()?;
        let segments = self.keys.div_ceil(PIECE_KEYS);
        let key = first / self.groups % segments * PIECE_KEYS;
        let group = first % self.groups;
        let groups = group..self.groups.min(group + range.len());
        range.start += groups.len();
        Some(Pieces {
            first,
            image: first / self.groups / segments,
            groups,
            keys: key..self.keys.min(key + PIECE_KEYS),
        })
    }

    /// # Safety
    /// The operands must be checked.
    pub(super) unsafe fn one_query(&self, cpu: &Cpu, operands: &Operands<'_>, cycles: usize) {
        let rows = self.batch * self.heads;
        let segments = self.keys.div_ceil(PIECE_KEYS);
        let pieces = product([self.batch, segments, self.groups]);
        let piece_len = self.heads / self.groups * self.value_depth;
        let scores_len = product([rows, self.score_stride()]);
        let sums_len = product([pieces, piece_len]);
        with_scratch(
            scores_len.saturating_add(sums_len).saturating_add(rows),
            |scratch| {
                let (scores, rest) = scratch.split_at_mut(scores_len);
                let (sums, totals) = rest.split_at_mut(sums_len);
                let all_scores = Shared::new(scores);
                cpu.ranges(pieces, cycles, &|own| {
                    // SAFETY: the scratch has a row of scores for each head, and no other task has these pieces.
                    unsafe { dispatch!(cpu, V => self.score::<V>(operands, own, &all_scores)) }
                });
                self.turn_into_weights(cpu, operands, scores, totals);
                let all_sums = Shared::new(sums);
                cpu.ranges(pieces, cycles, &|own| {
                    let start = all_sums.at(own.start * piece_len);
                    // SAFETY: the scratch has the sums of each piece, and no other task has these.
                    let sums =
                        unsafe { std::slice::from_raw_parts_mut(start, own.len() * piece_len) };
                    dispatch!(cpu, V => self.weigh::<V>(operands, own, scores, sums));
                });
                cpu.ranges(rows, sums_len / cpu.lanes(), &|own| {
                    for row in own {
                        let start = operands.output.at(row * self.value_depth);
                        // SAFETY: the caller checked the output, and no other task has this row.
                        let output =
                            unsafe { std::slice::from_raw_parts_mut(start, self.value_depth) };
                        let first = row / self.heads * segments * self.heads + row % self.heads;
                        let parts = sums
                            .chunks_exact(self.value_depth)
                            .skip(first)
                            .step_by(self.heads);
                        output.fill(0.0);
                        for part in parts.take(segments) {
                            output
                                .iter_mut()
                                .zip(part)
                                .for_each(|(sum, term)| *sum += term);
                        }
                        let inverse = 1.0 / totals[row];
                        output.iter_mut().for_each(|sum| *sum *= inverse);
                    }
                });
            },
        );
    }

    /// # Safety
    /// `scores` must have a row for each head of each image, and no other task may have these pieces of them.
    unsafe fn score<V: Vector>(
        &self,
        operands: &Operands<'_>,
        mut range: Range<usize>,
        scores: &Shared<f32>,
    ) {
        let [query, key, _] = self.strides;
        let heads = self.heads / self.groups;
        let stride = self.score_stride();
        while let Some(pieces) = self.next_pieces(&mut range) {
            let visit = inlined!(|group: usize, first: usize, rows: Rows<'_>| {
                for (share, head) in (group * heads..).take(heads).enumerate() {
                    rows.fetch_share([share, heads], self.depth);
                    let factors = &operands.query[pieces.image * query[0] + head * query[1]..];
                    let target = scores.at((pieces.image * self.heads + head) * stride + first);
                    // SAFETY: a row is whole vectors, and the caller vouches for this part of it.
                    unsafe { rows.dots::<V>(&factors[..self.depth]).store(target) };
                }
            });
            V::enable(inlined!(|| pieces.for_each_block(
                operands.key,
                key,
                V::LANES,
                visit
            )));
        }
    }

    /// Also writes each row's total.
    fn turn_into_weights(
        &self,
        cpu: &Cpu,
        operands: &Operands<'_>,
        scores: &mut [f32],
        totals: &mut [f32],
    ) {
        const CYCLES_OF_A_VECTOR: usize = 12;
        let stride = self.score_stride();
        let rows = totals.len();
        assert_eq!(scores.len(), rows * stride);
        let cycles = scores.len() / cpu.lanes() * CYCLES_OF_A_VECTOR;
        let [scores, totals] = [scores, totals].map(Shared::new);
        cpu.ranges(rows.div_ceil(ROWS_AT_ONCE), cycles, &|own| {
            for first in own.map(|index| index * ROWS_AT_ONCE) {
                let count = ROWS_AT_ONCE.min(rows - first);
                // SAFETY: both slices hold these rows, and no other task has them.
                let (scores, totals) = unsafe {
                    (
                        std::slice::from_raw_parts_mut(scores.at(first * stride), count * stride),
                        std::slice::from_raw_parts_mut(totals.at(first), count),
                    )
                };
                let mask = |line: usize| {
                    let strides = self.mask_strides?;
                    let row = first + line;
                    let start = row / self.heads * strides[0] + row % self.heads * strides[1];
                    Some(&operands.mask[start..][..self.keys])
                };
                let all = dispatch!(cpu, V => self.exponentiate::<V>(scores, 0..self.keys, mask));
                totals.copy_from_slice(&all[..count]);
            }
        });
    }

    /// Fills `sums`, which has a row for each head of each piece.
    fn weigh<V: Vector>(
        &self,
        operands: &Operands<'_>,
        mut range: Range<usize>,
        weights: &[f32],
        sums: &mut [f32],
    ) {
        let value = self.strides[2];
        let heads = self.heads / self.groups;
        let stride = self.score_stride();
        sums.fill(0.0);
        let first_piece = range.start;
        while let Some(pieces) = self.next_pieces(&mut range) {
            V::enable(inlined!(|| {
                let visit = inlined!(|group: usize, first: usize, rows: Rows<'_>| {
                    let piece = pieces.first - first_piece + group - pieces.groups.start;
                    for head in 0..heads {
                        rows.fetch_share([head, heads], self.value_depth);
                        let row = pieces.image * self.heads + group * heads + head;
                        let sums = &mut sums[(piece * heads + head) * self.value_depth..];
                        rows.add_to::<V>(
                            &weights[row * stride + first..][..rows.count],
                            &mut sums[..self.value_depth],
                        );
                    }
                });
                pieces.for_each_block(operands.value, value, VALUES_AT_ONCE, visit);
            }));
        }
    }
}

/// Some keys or values.
struct Rows<'a> {
    elements: &'a [f32],
    stride: usize,
    count: usize,
    /// The floats from here to the rows that are to be fetched meanwhile.
    ahead: usize,
}

impl Rows<'_> {
    /// Asks for one share of the later rows. The processor's own prefetching stops at each page, and all shares at once
    /// would fill its queue.
    #[inline(always)]
    fn fetch_share(&self, [share, shares]: [usize; 2], len: usize) {
        let mut row = share;
        while row < self.count {
            let first = self
                .elements
                .as_ptr()
                .wrapping_add(self.ahead)
                .wrapping_add(row * self.stride);
            (0..len)
                .step_by(MAX_LANES)
                .for_each(|at| prefetch(first.wrapping_add(at).cast()));
            row += shares;
        }
    }

    /// The product of each row with `query`, in a lane of its own.
    #[inline(always)]
    fn dots<V: Vector>(&self, query: &[f32]) -> V {
        assert!((self.count - 1) * self.stride + query.len() <= self.elements.len());
        let mut sums = [V::zero(); MAX_LANES];
        for_each_vector::<V>(
            query.len(),
            inlined!(|at: usize, lanes: usize| {
                let factors = V::read(&query[at..][..lanes]);
                for (row, sum) in sums[..V::LANES].iter_mut().enumerate() {
                    // SAFETY: the reach of the last row was checked, and the lanes beyond it read that row again.
                    let terms = unsafe {
                        V::load_first(
                            self.elements
                                .as_ptr()
                                .add(row.min(self.count - 1) * self.stride + at),
                            lanes,
                        )
                    };
                    *sum = terms.mul_add(factors, *sum);
                }
            }),
        );
        // Each round halves the lanes that a row has, and doubles the rows that a vector has.
        for round in (0..V::LANES.ilog2()).rev() {
            for row in 0..1 << round {
                let [lower, upper] = sums[row].interleave(sums[row + (1 << round)]);
                sums[row] = lower + upper;
            }
        }
        sums[0]
    }

    /// Adds each row, times its weight.
    #[inline(always)]
    fn add_to<V: Vector>(&self, weights: &[f32], output: &mut [f32]) {
        assert!((weights.len() - 1) * self.stride + output.len() <= self.elements.len());
        let mut at = 0;
        macro_rules! in_runs_of {
            ($($vectors:literal)*) => {$(
                while output.len() - at >= $vectors * V::LANES {
                    // SAFETY: the reach of the last row was checked.
                    unsafe { self.add_columns::<V, $vectors>(weights, &mut output[at..], at, V::LANES) };
                    at += $vectors * V::LANES;
                }
            )*};
        }
        in_runs_of!(8 4 1);
        if let lanes @ 1.. = output.len() - at {
            // SAFETY: as above.
            unsafe { self.add_columns::<V, 1>(weights, &mut output[at..], at, lanes) };
        }
    }

    /// Adds `VECTORS` vectors of so many lanes, from column `first` on.
    ///
    /// # Safety
    /// There must be a row with those columns for each weight.
    #[inline(always)]
    unsafe fn add_columns<V: Vector, const VECTORS: usize>(
        &self,
        weights: &[f32],
        output: &mut [f32],
        first: usize,
        lanes: usize,
    ) {
        let mut sums = [V::zero(); VECTORS];
        for (row, &weight) in weights.iter().enumerate() {
            for (vector, sum) in sums.iter_mut().enumerate() {
                let at = row * self.stride + first + vector * V::LANES;
                // SAFETY: the caller vouches for the row.
                let terms = unsafe { V::load_first(self.elements.as_ptr().add(at), lanes) };
                *sum = terms.mul_add(V::splat(weight), *sum);
            }
        }
        for (sum, output) in sums.into_iter().zip(output.chunks_mut(V::LANES)) {
            (V::read(output) + sum).write(output);
        }
    }
}
