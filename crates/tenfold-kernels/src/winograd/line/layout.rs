//! Finds the lines of a convolution whose window has one axis, and divides them into tasks.
//!
//! A dilated window is a dense one over every nth pixel, so each such phase is a line of its own. The outputs are then
//! *sheets*, one for each position before the window's axis, and the lines are the columns of a sheet.

use std::ops::Range;

use smallvec::SmallVec;

use super::transform::OUTPUTS;
use crate::Axis;
use crate::cpu::share;
use crate::sizes::product;

/// In a longer window, an even signal would come near the ratio that marks an outlier.
const MAX_TAPS: usize = 64;

#[derive(Clone)]
pub struct Layout {
    before: SmallVec<[Axis; 2]>,
    pub along: Axis,
    after: SmallVec<[Axis; 2]>,
}

/// The inputs and outputs of one column of a sheet.
pub struct Line {
    /// Where input 0 lies, or would lie.
    origin: usize,
    step: usize,
    /// The inputs that are not padding.
    pub inside: Range<usize>,
    pub outputs: usize,
    /// That of its first output.
    pub pixel: usize,
}

impl Line {
    /// Where an input starts, unless it is padding.
    #[inline(always)]
    pub fn input(&self, index: usize) -> Option<usize> {
        let offset = self.origin.wrapping_add(index.wrapping_mul(self.step));
        self.inside.contains(&index).then_some(offset)
    }
}

/// The tiles that are multiplied together.
pub struct Batch {
    pub sheets: Range<usize>,
    pub columns: Range<usize>,
    pub tiles: Range<usize>,
}

/// Into how many parts the sheets, the columns and the tiles of a line are cut.
#[derive(Clone, Copy)]
pub struct Cuts {
    sheets: usize,
    columns: usize,
    tiles: usize,
}

impl Cuts {
    pub fn batches(self) -> usize {
        self.sheets * self.columns * self.tiles
    }
}

fn positions(axes: &[Axis]) -> usize {
    product(axes.iter().map(|axis| axis.output))
}

/// Where the input of one of some plain axes' positions lies.
fn offset(axes: &[Axis], position: usize) -> usize {
    let add = |(offset, rest): (usize, usize), axis: &Axis| {
        (
            offset + axis.position(rest % axis.output, 0) * axis.step,
            rest / axis.output,
        )
    };
    axes.iter().rev().fold((0, position), add).0
}

impl Layout {
    /// `None` unless one axis has a window, with at least three taps and no stride.
    pub fn of(axes: &[Axis]) -> Option<Layout> {
        let index = axes.iter().position(|axis| axis.kernel > 1)?;
        let layout = Layout {
            before: axes[..index].into(),
            along: axes[index],
            after: axes[index + 1..].into(),
        };
        let mut others = layout.before.iter().chain(&layout.after);
        let suits = others.all(|axis| axis.kernel == 1 && !axis.is_padded())
            && layout.along.stride == 1
            && (3..=MAX_TAPS).contains(&layout.along.kernel);
        suits.then_some(layout)
    }

    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.before.iter().chain([&self.along]).chain(&self.after)
    }

    pub fn sheets(&self) -> usize {
        positions(&self.before)
    }

    /// The pixels of one sheet. Its last row may be short.
    pub fn sheet_len(&self) -> usize {
        product([self.along.output, positions(&self.after)])
    }

    /// The lines of a sheet, which is also the distance between the pixels of one line's outputs.
    pub fn columns(&self) -> usize {
        self.along.dilation.saturating_mul(positions(&self.after))
    }

    /// Those of the longest line.
    pub fn tiles(&self) -> usize {
        self.along
            .output
            .div_ceil(self.along.dilation)
            .div_ceil(OUTPUTS)
    }

    pub fn line(&self, sheet: usize, column: usize) -> Line {
        let along = self.along;
        let inner = positions(&self.after);
        let phase = column / inner;
        let start = offset(&self.before, sheet) + offset(&self.after, column % inner);
        let endless = Axis {
            kernel: usize::MAX,
            ..along
        };
        Line {
            origin: start.wrapping_add(along.position(phase, 0).wrapping_mul(along.step)),
            step: along.dilation.wrapping_mul(along.step),
            inside: endless.taps_inside(phase),
            outputs: along.output.saturating_sub(phase).div_ceil(along.dilation),
            pixel: sheet * self.sheet_len() + column,
        }
    }

    /// For batches of at most about `wanted` tiles. Their number is a multiple of the threads, where that is easy.
    pub fn cuts(&self, wanted: usize, threads: usize) -> Cuts {
        // Neighbouring tiles of a line share inputs, so a batch takes at least this many before it takes other lines.
        const SHORTEST_PIECE: usize = 4;
        let tiles = (wanted / self.columns())
            .max(SHORTEST_PIECE)
            .min(self.tiles());
        let columns = (wanted / tiles).clamp(1, self.columns());
        let sheets = (wanted / (tiles * columns)).max(1);
        let mut cuts = Cuts {
            sheets: self.sheets().div_ceil(sheets),
            columns: self.columns().div_ceil(columns),
            tiles: self.tiles().div_ceil(tiles),
        };
        if !cuts.batches().is_multiple_of(threads) {
            let (parts, most) = match cuts {
                Cuts { tiles: 2.., .. } => (&mut cuts.tiles, self.tiles()),
                Cuts { columns: 2.., .. } => (&mut cuts.columns, self.columns()),
                Cuts { sheets: 2.., .. } => (&mut cuts.sheets, self.sheets()),
                _ => return cuts,
            };
            *parts = parts.next_multiple_of(threads).min(most);
        }
        cuts
    }

    pub fn batch(&self, cuts: Cuts, index: usize) -> Batch {
        let row = index / cuts.columns;
        Batch {
            sheets: share(self.sheets(), cuts.sheets, row / cuts.tiles),
            tiles: share(self.tiles(), cuts.tiles, row % cuts.tiles),
            columns: share(self.columns(), cuts.columns, index % cuts.columns),
        }
    }

    /// The pixels of a batch's outputs, in runs.
    pub fn pixels(&self, batch: &Batch) -> impl Iterator<Item = Range<usize>> {
        let width = self.columns();
        let len = self.sheet_len();
        let rows = OUTPUTS * batch.tiles.start..OUTPUTS * batch.tiles.end;
        let rows_of_a_run = if batch.columns.len() == width {
            rows.len()
        } else {
            1
        };
        let runs = move |sheet: usize| {
            let pixel = move |offset: usize| sheet * len + offset.min(len);
            rows.clone().step_by(rows_of_a_run).map(move |row| {
                let last_row = row + rows_of_a_run - 1;
                pixel(row * width + batch.columns.start)
                    ..pixel(last_row * width + batch.columns.end)
            })
        };
        batch
            .sheets
            .clone()
            .flat_map(runs)
            .filter(|run| !run.is_empty())
    }
}
