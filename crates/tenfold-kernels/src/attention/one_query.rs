//! Attention of a single query, as in a decoder's step. Keys and values are read in place: packing them would cost more
//! than the few products that they enter.

use super::{Attention, Operands};
use crate::simd::{MAX_LANES, Vector, for_each_vector, inlined, prefetch};

/// So many keys or values stay in the first-level cache while each head of their group reads them.
const KEYS_AT_ONCE: usize = 32;
/// The vectors of an output row that are summed side by side.
const SUMS: usize = 4;

impl Attention {
    pub(super) fn reads_in_place(&self) -> bool {
        let [_, key, value] = self.strides;
        self.queries == 1 && self.heads / self.groups <= 8 && key[3] == 1 && value[3] == 1
    }

    /// Fills `output`. It and `scores` have a row for each head of the group.
    pub(super) fn one_query<V: Vector>(
        &self,
        operands: &Operands<'_>,
        [image, group]: [usize; 2],
        scores: &mut [f32],
        output: &mut [f32],
    ) {
        let Attention {
            keys,
            depth,
            value_depth,
            strides: [query, key, value],
            ..
        } = *self;
        let (stride, heads) = (self.score_stride(), self.heads / self.groups);
        let start = |strides: [usize; 4], head: usize| image * strides[0] + head * strides[1];
        let (all_keys, all_values) = (
            &operands.key[start(key, group)..],
            &operands.value[start(value, group)..],
        );
        V::enable(inlined!(|| {
            for first in (0..keys).step_by(V::LANES) {
                let rows = Rows {
                    elements: &all_keys[first * key[2]..],
                    stride: key[2],
                    count: V::LANES.min(keys - first),
                };
                rows.fetch_later_ones(depth);
                for (head, scores) in (group * heads..).zip(scores.chunks_exact_mut(stride)) {
                    rows.dots::<V>(&operands.query[start(query, head)..][..depth])
                        .write(&mut scores[first..]);
                }
            }
        }));
        let mask = |line| {
            self.mask_strides
                .map(|strides| &operands.mask[start(strides, group * heads + line)..][..keys])
        };
        let totals = self.exponentiate::<V>(scores, 0..keys, mask);
        output.fill(0.0);
        V::enable(inlined!(|| {
            for first in (0..keys).step_by(KEYS_AT_ONCE) {
                let count = KEYS_AT_ONCE.min(keys - first);
                let rows = Rows {
                    elements: &all_values[first * value[2]..],
                    stride: value[2],
                    count,
                };
                rows.fetch_later_ones(value_depth);
                for (weights, sums) in scores
                    .chunks_exact(stride)
                    .zip(output.chunks_exact_mut(value_depth))
                {
                    rows.add_to::<V>(&weights[first..][..count], sums);
                }
            }
            for (sums, total) in output.chunks_exact_mut(value_depth).zip(totals) {
                sums.iter_mut().for_each(|sum| *sum *= 1.0 / total);
            }
        }));
    }
}

/// Some keys or values.
struct Rows<'a> {
    elements: &'a [f32],
    stride: usize,
    count: usize,
}

impl Rows<'_> {
    /// The processor's own prefetching stops at each page.
    #[inline(always)]
    fn fetch_later_ones(&self, len: usize) {
        for row in self.count..2 * self.count {
            for at in (0..len).step_by(MAX_LANES) {
                prefetch(
                    self.elements
                        .as_ptr()
                        .wrapping_add(row * self.stride + at)
                        .cast(),
                );
            }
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
        let whole = output.len() - output.len() % (SUMS * V::LANES);
        let (wide, rest) = output.split_at_mut(whole);
        for (at, output) in (0..)
            .step_by(SUMS * V::LANES)
            .zip(wide.chunks_exact_mut(SUMS * V::LANES))
        {
            let mut sums = [V::zero(); SUMS];
            for (row, &weight) in weights.iter().enumerate() {
                let terms = &self.elements[row * self.stride + at..][..SUMS * V::LANES];
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = V::read(&terms[vector * V::LANES..]).mul_add(V::splat(weight), *sum);
                }
            }
            for (sum, output) in sums.into_iter().zip(output.chunks_exact_mut(V::LANES)) {
                (V::read(output) + sum).write(output);
            }
        }
        for (at, output) in (whole..).step_by(V::LANES).zip(rest.chunks_mut(V::LANES)) {
            let mut sum = V::zero();
            for (row, &weight) in weights.iter().enumerate() {
                sum = V::read(&self.elements[row * self.stride + at..][..output.len()])
                    .mul_add(V::splat(weight), sum);
            }
            (V::read(output) + sum).write(output);
        }
    }
}
