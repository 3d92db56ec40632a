//! A 3x3 convolution of bytes by Winograd's method, for processors that multiply 16-bit numbers as fast as bytes.
//!
//! Nothing rounds, and the sums may wrap on their way, so the results are those of the direct sum.

mod product;
mod task;
mod transform;
mod weights;

use task::Task;
use transform::{Four, Square, Two};

use super::dot::Dot;
use super::{IntegerProduct, IntegerWeights, Operands};
use crate::product::Split;
use crate::{Axis, Cpu};

/// A panel's width, and half of it.
const COLUMNS: usize = 16;
const LANES: usize = 8;
/// The squares that are multiplied at once.
const ROWS: usize = 4;
const MAX_SQUARES: usize = 12 * ROWS;
/// The transformed inputs of a task, which stay in the second-level cache.
const INPUT_BYTES: usize = 192 << 10;

/// With fewer squares, a product waits for its larger weights to come from memory.
const LEAST_SQUARES: usize = 36;
/// The most products that it may take, as a share of the direct sum's.
const WORTHWHILE_SHARE: f64 = 0.53;
/// With fewer channels or filters, the transforms cost more than they save.
const LEAST_WIDTH: usize = 32;

/// A convolution that gains from the method.
#[derive(Clone, Copy)]
pub struct Winograd {
    /// The batch, the height and the width.
    axes: [Axis; 3],
    /// That of a square of outputs.
    side: usize,
}

/// Where a square starts among the outputs.
#[derive(Clone, Copy)]
struct Corner {
    image: usize,
    y: usize,
    x: usize,
}

impl Winograd {
    pub fn new(axes: &[Axis], weights: &IntegerWeights) -> Option<Winograd> {
        let axes @ [batch, height, width] = <[Axis; 3]>::try_from(axes).ok()?;
        let is_dense = |axis: Axis| [axis.kernel, axis.stride, axis.dilation] == [3, 1, 1];
        let (layout, channels) = (weights.layout, weights.run_len);
        let suits = batch == Axis::plain(batch.input, batch.step)
            && is_dense(height)
            && is_dense(width)
            && layout.groups == 1
            && layout.depth == 9 * channels
            && channels.is_multiple_of(4)
            && channels.min(layout.columns) >= LEAST_WIDTH;
        let largest_sum = weights.largest_sum.filter(|_| suits)?;
        let pays = |&(side, shift): &(usize, u32)| {
            let own = Winograd { axes, side };
            let outputs = batch.output * height.output * width.output;
            let share = (own.squares() * (side + 2).pow(2)) as f64 / (9 * outputs) as f64;
            share <= WORTHWHILE_SHARE
                && own.squares() >= LEAST_SQUARES
                && largest_sum < 1 << (31 - shift)
        };
        let (side, _) = [(4, Four::SHIFT), (2, Two::SHIFT)].into_iter().find(pays)?;
        Some(Winograd { axes, side })
    }

    fn squares(&self) -> usize {
        let [batch, height, width] = self.axes.map(|axis| axis.output);
        batch * height.div_ceil(self.side) * width.div_ceil(self.side)
    }

    fn corner(&self, square: usize) -> Corner {
        let [_, down, across] = self.axes.map(|axis| axis.output.div_ceil(self.side));
        Corner {
            image: square / across / down,
            y: square / across % down * self.side,
            x: square % across * self.side,
        }
    }

    /// # Safety
    /// The operands must be checked for the product that this was made for, and its weights packed for `D`.
    pub(super) unsafe fn run<D: Dot>(
        &self,
        cpu: &Cpu,
        threads: usize,
        product: &IntegerProduct,
        operands: &Operands<'_>,
    ) {
        let weights = &*product.weights;
        let (points, channels) = ((self.side + 2).pow(2), weights.run_len);
        let most_squares =
            (INPUT_BYTES / (points * channels * size_of::<i16>())).clamp(3 * ROWS, MAX_SQUARES);
        let grid = [self.squares(), weights.panels.count()];
        let split = Split::with_copied_rows(threads, grid, most_squares, ROWS);
        cpu.tasks(threads, split.tasks(), &|task| {
            let (squares, panels) = split.task(task);
            let task = Task {
                axes: self.axes,
                product,
                operands,
                corners: squares.map(|square| self.corner(square)).collect(),
            };
            // SAFETY: the caller vouches for the operands, and no other task has these squares of these panels.
            unsafe {
                match self.side {
                    2 => task.run::<D, Two, 4, 2>(panels),
                    _ => task.run::<D, Four, 6, 4>(panels),
                }
            }
        });
    }
}
