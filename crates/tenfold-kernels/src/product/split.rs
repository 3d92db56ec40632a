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
    row_step: usize,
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
            row_step: Split::ROW_STEP,
        }
    }

    /// For tasks that first copy their rows, which pays only if each has many panels.
    pub fn with_copied_rows(
        threads: usize,
        [rows, panels]: [usize; 2],
        most_rows: usize,
        row_step: usize,
    ) -> Split {
        const LEAST_ROWS: usize = 32;
        const LEAST_PANELS: usize = 32;
        let (tasks, steps) = (
            if threads > 1 { 6 * threads } else { 1 },
            rows.div_ceil(row_step),
        );
        let needed = steps.div_ceil(most_rows / row_step);
        let across = (tasks / needed).min(panels / LEAST_PANELS).max(1);
        let wanted = needed.max((tasks / across).min(rows / LEAST_ROWS));
        // Each thread gets as many tasks as the others, where that can be.
        let divisor = (needed..=wanted).rfind(|&down| threads.is_multiple_of(down));
        let down = match wanted < threads {
            true => divisor.unwrap_or(wanted),
            false => wanted.next_multiple_of(threads),
        };
        let across = across.next_multiple_of(threads.div_ceil(down));
        Split {
            rows,
            panels,
            down: down.min(steps),
            across: across.min(panels),
            row_step,
        }
    }

    pub fn tasks(&self) -> usize {
        self.down * self.across
    }

    /// One task's rows and panels.
    pub fn task(&self, task: usize) -> (Range<usize>, Range<usize>) {
        // Small products feel the divisions.
        if self.tasks() == 1 {
            return (0..self.rows, 0..self.panels);
        }
        let steps = share(
            self.rows.div_ceil(self.row_step),
            self.down,
            task % self.down,
        );
        let rows = steps.start * self.row_step..self.rows.min(steps.end * self.row_step);
        (rows, share(self.panels, self.across, task / self.down))
    }
}
