//! Finds the largest or smallest elements of each row.

use std::cmp::Reverse;

use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch, inlined};
use crate::{AxisSplit, Cpu};

/// So many elements are compared with the bar at once.
const BLOCK: usize = 32;

/// Gives the indices of each row's best elements, in order. NaN is the largest, and of equal ones the first is better.
#[derive(Clone, Copy, Debug)]
pub struct Ranking {
    /// The rows, and their length, which is below 2³².
    pub shape: [usize; 2],
    /// How many to find, at least 1.
    pub count: usize,
    /// Whether the largest are the best.
    pub largest: bool,
}

impl Ranking {
    /// Fills `indices`.
    pub fn run(&self, cpu: &Cpu, input: &[f32], indices: &mut [i64]) {
        let [rows, len] = self.shape;
        let result = AxisSplit {
            outer: rows,
            size: 1,
            inner: self.count,
        };
        result.fill(cpu, len + 200 * self.count, indices, &|row, _, indices| {
            with_scratch(2 * len.min(2 * self.count + 2 * BLOCK), |scratch| {
                let (row, kept) = (
                    &input[row * len..][..len],
                    bytemuck::cast_slice_mut(scratch),
                );
                let found = dispatch!(cpu, V => V::enable(inlined!(|| self.sift(row, kept))));
                self.keep_best(&mut kept[..found]);
                kept[..self.count].sort_unstable_by_key(|&entry| Reverse(entry));
                indices
                    .iter_mut()
                    .zip(kept)
                    .for_each(|(index, entry)| *index = i64::from(!(*entry as u32)));
            });
        });
    }

    /// Greater for a better element, and never 0.
    #[inline(always)]
    fn merit(&self, x: f32) -> u32 {
        // Adding 0 makes both zeros one.
        let bits = if x.is_nan() {
            f32::INFINITY.to_bits() + 1
        } else {
            (x + 0.0).to_bits()
        };
        let ascending = bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31);
        if self.largest { ascending } else { !ascending }
    }

    /// Keeps the merit and the index of each element that may be among the best, and gives their number.
    #[inline(always)]
    fn sift(&self, row: &[f32], kept: &mut [u64]) -> usize {
        let (mut found, mut bar) = (0, 0);
        for (block, elements) in row.chunks(BLOCK).enumerate() {
            if elements.iter().fold(0, |best, &x| self.merit(x).max(best)) <= bar {
                continue;
            }
            for (index, &x) in (block * BLOCK..).zip(elements) {
                let merit = self.merit(x);
                kept[found] = u64::from(merit) << 32 | u64::from(!(index as u32));
                found += usize::from(merit > bar);
            }
            if found >= 2 * self.count + BLOCK {
                (bar, found) = (self.keep_best(&mut kept[..found]), self.count);
            }
        }
        found
    }

    /// Moves the best to the front, and gives the merit of the worst of them.
    #[inline(never)]
    fn keep_best(&self, kept: &mut [u64]) -> u32 {
        (*kept
            .select_nth_unstable_by_key(self.count - 1, |&entry| Reverse(entry))
            .1
            >> 32) as u32
    }
}
