//! Products of two arrays that are both computed at run time.

use smallvec::SmallVec;

use super::thin::Thin;
use super::{Block, Left, Panels, depth_part, pack_panel};
use crate::Cpu;
use crate::cpu::{Shared, share};
use crate::scratch::with_scratch;
use crate::simd::dispatch;
use crate::sizes::reach;

/// A product of matrices for each index of some batch axes. The output is row-major.
#[derive(Clone, Debug)]
pub struct BatchedProduct {
    /// Each batch axis's size, and its strides in the left and the right operand.
    pub batch: SmallVec<[(usize, [usize; 2]); 4]>,
    /// The rows of the left operand, its columns, and those of the right one. The middle one is not 0.
    pub sizes: [usize; 3],
    /// The stride of the left operand's rows. Its columns are next to each other.
    pub left_stride: usize,
    /// The strides of the right operand's rows and columns.
    pub right_strides: [usize; 2],
}

impl BatchedProduct {
    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, left: &[f32], right: &[f32], output: &mut [f32]) {
        let BatchedProduct {
            ref batch,
            sizes: [rows, depth, columns],
            left_stride,
            right_strides,
        } = *self;
        let batch_axes = |operand: usize| {
            batch
                .iter()
                .map(move |&(size, strides)| (size, strides[operand]))
        };
        let count = batch
            .iter()
            .fold(1usize, |count, &(size, _)| count.saturating_mul(size));
        assert!(depth > 0 && count.saturating_mul(rows).saturating_mul(columns) <= output.len());
        assert!(reach(batch_axes(0).chain([(rows, left_stride), (depth, 1)])) <= left.len());
        assert!(
            reach(batch_axes(1).chain([depth, columns].into_iter().zip(right_strides)))
                <= right.len()
        );

        if let Some(thin) = Thin::of(self) {
            return thin.run(cpu, (self, count), [left, right], output);
        }

        let panels = Panels::new(cpu, columns);
        let cycles = (count * (rows + 4) * columns.div_ceil(cpu.lanes())).saturating_mul(depth);
        // A task packs its own part of the right operand, which costs little beside a few hundred rows.
        let down = rows.div_ceil(384).max(
            (2 * cpu.threads_for(cycles) - 2)
                .div_ceil((count * panels.count()).max(1))
                .min(rows / 24),
        );
        let (output, most_depth) = (Shared::new(output), depth_part(depth));
        cpu.ranges(count * down * panels.count(), cycles, &|tasks| {
            with_scratch(most_depth * panels.width, |packed| {
                for task in tasks {
                    let (matrix, panel) = (task / (down * panels.count()), task % panels.count());
                    let (own_rows, own) = (
                        share(rows, down, task / panels.count() % down),
                        panels.columns(panel),
                    );
                    let [left_start, right_start] = self.starts(matrix);
                    let target = (
                        output.at((matrix * rows + own_rows.start) * columns + own.start),
                        columns,
                    );
                    for first in (0..depth).step_by(most_depth) {
                        let (part, packed) = (most_depth.min(depth - first), packed.as_mut_ptr());
                        let from = right[right_start
                            + first * right_strides[0]
                            + own.start * right_strides[1]..]
                            .as_ptr();
                        let start =
                            left[left_start + own_rows.start * left_stride + first..].as_ptr();
                        let block = Block::new(
                            Left::Strided {
                                start,
                                stride: left_stride,
                            },
                            [own_rows.len(), part, own.len()],
                            packed,
                            target,
                        );
                        // SAFETY: the reaches were checked, the scratch holds one part of a panel, and no other task
                        // has these outputs.
                        unsafe {
                            dispatch!(cpu, V => {
                                pack_panel::<V>(from, right_strides, [part, own.len()], 1, packed);
                                Block { accumulate: first > 0, ..block }.multiply::<V>(|_| {});
                            });
                        }
                    }
                }
            });
        });
    }

    pub(super) fn starts(&self, mut matrix: usize) -> [usize; 2] {
        self.batch
            .iter()
            .rev()
            .fold([0, 0], |[left, right], &(size, strides)| {
                let index = matrix % size;
                matrix /= size;
                [left + index * strides[0], right + index * strides[1]]
            })
    }
}
