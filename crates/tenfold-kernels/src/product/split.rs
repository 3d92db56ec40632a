//! Divides a product into tasks.

use std::ops::Range;

use crate::cpu::share;

/// A grid of tasks over a product's rows and panels.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    rows: usize,
    panels: usize,
    down: usize,
    across: usize,
}

impl Split {
    /// A task's rows are a multiple of this, the height of a tile. So it may have up to two such steps too many.
    pub const ROW_STEP: usize = 6;

    /// Each thread reads all of what is not divided, so it is the weights that are divided if they are the larger.
    pub fn new(
        threads: usize,
        [rows, panels]: [usize; 2],
        most_rows: usize,
        has_larger_weights: bool,
    ) -> Split {
        let (tasks, steps) = (6 * threads, rows.div_ceil(Split::ROW_STEP));
        let (mut down, mut across) = (rows.div_ceil(most_rows), panels.min(1));
        if threads > 1 && has_larger_weights && panels >= threads {
            across = tasks
                .div_ceil(down.max(1))
                .next_multiple_of(threads)
                .min(panels);
            if across < tasks && !(across * down).is_multiple_of(threads) {
                down *= threads;
            }
        } else if threads > 1 {
            down = down.max(tasks.min(rows / 48)).next_multiple_of(threads);
        }
        Split {
            rows,
            panels,
            down: down.min(steps),
            across,
        }
    }

    pub fn tasks(&self) -> usize {
        self.down * self.across
    }

    /// One task's rows and panels.
    pub fn task(&self, task: usize) -> (Range<usize>, Range<usize>) {
        let steps = share(
            self.rows.div_ceil(Split::ROW_STEP),
            self.down,
            task % self.down,
        );
        let rows = steps.start * Split::ROW_STEP..self.rows.min(steps.end * Split::ROW_STEP);
        (rows, share(self.panels, self.across, task / self.down))
    }
}
