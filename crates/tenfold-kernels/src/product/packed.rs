//! Products with a constant matrix: dense layers, and convolutions with channels last.

use std::ops::Range;
use std::sync::Arc;

use super::compact::{FEW_ROWS, Format};
use super::one_row::{OneRow, panels_at_once};
use super::paired::{self, Pairing, Place, ScaledRows, Survey};
use super::{Block, Left, MAX_WINDOW_DEPTH, PackedMatrix, Rows, Split, depth_part, with_table};
use crate::chain::Fused;
use crate::cpu::{Shared, share};
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch};
use crate::sizes::product;
use crate::{Axis, Cpu, Epilogue};

/// The floats of the left operand that a task keeps in the second-level cache.
const LEFT_FLOATS: usize = 96 << 10;
/// The same for a task that copies them.
const COPIED_FLOATS: usize = 60 << 10;
const MAX_ROWS: usize = 288;
/// A larger matrix comes from memory at each use, and is best read one panel at a time.
const CACHED_FLOATS: usize = 256 << 10;
/// The most pointers to runs that a task should need.
const TABLE_LEN: usize = 4096;

/// Multiplies rows or windows of an input by a [`PackedMatrix`]. Nothing is copied: windows are read where they lie.
#[derive(Clone)]
pub struct Product {
    rows: Rows<f32>,
    weights: Arc<PackedMatrix>,
    epilogue: Epilogue,
    /// The taps, and the floats of each, that are multiplied at once.
    part: [usize; 2],
    has_few_rows: bool,
    /// Whether it is one row times a matrix of floats that stays in cache.
    is_one_cached_row: bool,
    /// Whether its sizes suit a [paired] product.
    may_pair: bool,
}

struct Operands<'a> {
    input: &'a [f32],
    extras: &'a [&'a [u8]],
    output: Shared<f32>,
    /// If terms are paired.
    survey: Option<&'a Survey>,
}

impl Product {
    /// The output is a row-major matrix, with a row for each position along `axes` and the columns of all groups.
    /// Each input position holds the channels of all groups, next to each other.
    pub fn new(axes: &[Axis], weights: Arc<PackedMatrix>, epilogue: Epilogue) -> Product {
        let taps = product(axes.iter().map(|axis| axis.kernel));
        let (layout, lanes) = (weights.layout, weights.panels.lanes);
        assert!(layout.depth > 0 && taps > 0 && layout.depth.is_multiple_of(taps));
        let rows = Rows::new(axes, layout.groups, layout.depth / taps, 0.0);
        assert!(taps == 1 || weights.format == Format::Floats);
        let most_taps = (MAX_WINDOW_DEPTH / rows.depth).clamp(1, 64);
        // Few rows use no weight twice, so they read the panels in one straight stream.
        let has_few_rows = rows.count <= FEW_ROWS && rows.stride().is_some();
        let depth = if has_few_rows {
            rows.depth
        } else {
            depth_part(rows.depth)
                .next_multiple_of(lanes)
                .min(rows.depth)
        };
        let part = [
            rows.taps.div_ceil(rows.taps.div_ceil(most_taps)),
            depth.next_multiple_of(weights.format.unit()),
        ];
        let is_cached = layout.depth.saturating_mul(layout.columns) <= CACHED_FLOATS;
        let is_plain = taps == 1 && layout.groups == 1 && weights.format == Format::Floats;
        Product {
            is_one_cached_row: rows.count == 1 && has_few_rows && is_plain && is_cached,
            may_pair: weights.format == Format::Floats
                && paired::pays(lanes, axes, [rows.count, part[0] * part[1], layout.columns]),
            has_few_rows,
            rows,
            weights,
            epilogue,
            part,
        }
    }

    /// The same for some of the output's [lines](Axis::lines), to the bit.
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        Product {
            rows: self.rows.part(lines),
            weights: self.weights.clone(),
            epilogue: self.epilogue.clone(),
            ..*self
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[f32], extras: &[&[u8]], output: &mut [f32]) {
        self.run_in_loop(cpu, 0, input, extras, output);
    }

    /// The same in a turn of a loop, which starts with the weights that the turn before it left in cache.
    pub fn run_in_loop(
        &self,
        cpu: &Cpu,
        turn: usize,
        input: &[f32],
        extras: &[&[u8]],
        output: &mut [f32],
    ) {
        let (layout, rows) = (self.weights.layout, self.rows.count);
        let columns = layout.groups * layout.columns;
        assert!(
            cpu.isa() == self.weights.isa
                && self.rows.reach <= input.len()
                && rows.saturating_mul(columns) <= output.len()
        );
        self.epilogue.check(extras, [rows, columns]);
        if rows == 0 || columns == 0 {
            return;
        }

        // With few rows, the time goes into fetching the weights.
        let vectors = rows.max(4) * columns.div_ceil(cpu.lanes());
        let threads = cpu
            .threads_for(vectors.saturating_mul(layout.depth + self.epilogue.cycles_per_vector()));
        let survey = dispatch!(cpu, V => self.survey::<V>(cpu));
        let (split, spare) = self.split(threads, survey.is_some());
        let operands = Operands {
            input,
            extras,
            output: Shared::new(output),
            survey,
        };
        let tasks = if self.is_one_cached_row {
            threads
        } else {
            split.tasks()
        };
        cpu.tasks(threads, tasks, &|task| {
            let (own_rows, own_panels) = match self.is_one_cached_row {
                // SAFETY: the slices were checked, and no other task has this share.
                true => (0..1, unsafe { dispatch!(cpu, V => self.one_row::<V>(&operands, [task, tasks], turn)) }),
                false => split.task(task),
            };
            if own_panels.is_empty() {
                return;
            }
            with_table(own_rows.len() * self.part[0], |table| {
                // SAFETY: the slices were checked, and no other task has these rows of these panels.
                with_scratch(spare, |spare| unsafe {
                    dispatch!(cpu, V => self.task::<V>(&operands, own_rows, own_panels, table, spare))
                });
            });
        });
    }

    /// The tasks, and the floats of scratch space that each needs.
    fn split(&self, threads: usize, is_paired: bool) -> (Split, usize) {
        let (weights, [taps, depth]) = (&*self.weights, self.part);
        let (layout, lanes) = (weights.layout, weights.panels.lanes);
        let grid = [self.rows.count, layout.groups * weights.panels.count()];
        let floats = if is_paired {
            COPIED_FLOATS
        } else {
            LEFT_FLOATS
        };
        let most_rows = (floats / (taps * depth))
            .min(TABLE_LEN / taps)
            .clamp(FEW_ROWS, MAX_ROWS);
        if is_paired {
            let split = Split::with_copied_rows(threads, grid, most_rows, paired::height(lanes));
            return (split, ScaledRows::len(lanes, [most_rows, taps * depth]));
        }
        let has_larger_weights = layout.depth * layout.groups * layout.columns > self.rows.reach;
        let is_widened = weights.format != Format::Floats && !self.has_few_rows;
        (
            Split::new(threads, grid, most_rows, has_larger_weights),
            usize::from(is_widened) * depth * weights.panels.width,
        )
    }

    /// What is known about the weights, if this product pairs terms.
    fn survey<V: Vector>(&self, cpu: &Cpu) -> Option<&Survey> {
        if const { !paired::suits::<V>() } || !self.may_pair || !cpu.has_spare_adders {
            return None;
        }
        let (weights, [taps, depth]) = (&*self.weights, self.part);
        let cut = [self.rows.taps, taps, depth];
        let parts = self.rows.taps.div_ceil(taps) * self.rows.depth.div_ceil(depth);
        let (own_cut, survey) = (weights.survey)
            .get_or_init(|| (cut, Survey::new::<V>(weights, [parts, taps * depth])));
        survey.as_ref().filter(|_| *own_cut == cut)
    }

    /// Multiplies a task's share of the panels that make whole groups. The last task gets the other panels back.
    ///
    /// # Safety
    /// As for [`Product::task`], and the product must be one cached row.
    unsafe fn one_row<V: Vector>(
        &self,
        operands: &Operands<'_>,
        [task, tasks]: [usize; 2],
        turn: usize,
    ) -> Range<usize> {
        let weights = &*self.weights;
        let width = weights.panels.width;
        let at_once = panels_at_once(width / V::LANES);
        let groups = share(weights.layout.columns / width / at_once, tasks, task);
        for index in 0..groups.len() {
            let group = match turn % 2 {
                0 => groups.start + index,
                _ => groups.end - 1 - index,
            };
            let first = group * at_once;
            let row = OneRow {
                left: operands.input.as_ptr(),
                depth: weights.layout.depth,
                panels: weights.row(0, first, 0),
                vectors: width / V::LANES,
                output: operands.output.at(first * width),
                fused: self.epilogue.fused(operands.extras, [0, first * width]),
            };
            // SAFETY: these panels are whole, and among the caller's.
            unsafe { row.multiply::<V>() };
        }
        let done = groups.end * at_once;
        let columns = groups.start * at_once * width..done * width;
        if !columns.is_empty() {
            let output = (operands.output.at(columns.start), weights.layout.columns);
            // SAFETY: these columns were just computed, and no other task has them.
            unsafe {
                self.epilogue.finish::<V>(
                    operands.extras,
                    [0, columns.start],
                    output,
                    [1, columns.len()],
                )
            };
        }
        match task + 1 == tasks {
            true => done..weights.panels.count(),
            false => 0..0,
        }
    }

    /// # Safety
    /// The operands must be checked, the weights packed for `V`, and no other task may have these panels of these rows.
    unsafe fn task<V: Vector>(
        &self,
        operands: &Operands<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
        table: &mut [*const f32],
        spare: &mut [f32],
    ) {
        let (weights, all) = (&*self.weights, &self.rows);
        let output_stride = weights.layout.groups * weights.layout.columns;
        let [most_taps, most_depth] = self.part;
        let panels_per_group = weights.panels.count();
        let mut table = all.stride().is_none().then_some(table);
        let (mut pairing, spare) = match operands.survey {
            Some(survey) => (Some(Pairing::new(weights, survey, spare)), &mut [][..]),
            None => (None, spare),
        };
        let mut part = 0;
        for first_tap in (0..all.taps).step_by(most_taps) {
            let taps = most_taps.min(all.taps - first_tap);
            if let Some(table) = &mut table {
                all.fill_table(
                    operands.input.as_ptr(),
                    rows.clone(),
                    first_tap..first_tap + taps,
                    table,
                );
            }
            for first in (0..all.depth).step_by(most_depth) {
                let depth = most_depth.min(all.depth - first);
                let panel_row = first_tap * all.depth + first;
                let is_last = first_tap + taps == all.taps && first + depth == all.depth;
                for index in panels.clone() {
                    let (group, panel) = (index / panels_per_group, index % panels_per_group);
                    let offset = group * all.depth + first;
                    let left = match (&table, all.stride().unwrap_or(0)) {
                        (Some(table), _) => Left::Gathered {
                            table: table.as_ptr(),
                            stride: rows.len(),
                            taps,
                            offset,
                            padding: weights.skippable(all.padding()),
                        },
                        (None, stride) => Left::Strided {
                            start: operands.input[rows.start * stride + offset..].as_ptr(),
                            stride,
                        },
                    };
                    let columns = weights.panels.columns(panel);
                    let column = group * weights.layout.columns + columns.start;
                    let output = |row: usize| {
                        (
                            operands
                                .output
                                .at((rows.start + row) * output_stride + column),
                            output_stride,
                        )
                    };
                    let fused = self.epilogue.fused(operands.extras, [rows.start, column]);
                    let (next, next_row) = match (index + 1 < panels.end, is_last) {
                        (true, _) => (index + 1, panel_row),
                        (false, false) => (panels.start, panel_row + taps * depth),
                        (false, true) => (panels.end, 0),
                    };
                    let next =
                        weights.row(next / panels_per_group, next % panels_per_group, next_row);
                    let block = Block {
                        accumulate: panel_row > 0,
                        fused: Fused {
                            bias: fused.bias.filter(|_| panel_row == 0),
                            ..if is_last { fused } else { Fused::default() }
                        },
                        next: (
                            next.cast(),
                            weights.format.words(taps * depth) * weights.panels.width * 4,
                        ),
                        ..Block::new(
                            left,
                            [rows.len(), depth, columns.len()],
                            weights.row(group, panel, panel_row),
                            output(0),
                        )
                    };
                    // SAFETY: the caller vouches for the rows and panels, and the table points at runs within the
                    // input's reach or at zeros.
                    unsafe {
                        let finish = |done: Range<usize>| {
                            if is_last {
                                self.epilogue.finish::<V>(
                                    operands.extras,
                                    [rows.start + done.start, column],
                                    output(done.start),
                                    [done.len(), columns.len()],
                                );
                            }
                        };
                        if const { paired::suits::<V>() }
                            && let Some(pairing) = &mut pairing
                        {
                            let rows = panel_row..panel_row + taps * depth;
                            pairing.multiply::<V>(
                                &block,
                                &Place {
                                    part,
                                    group,
                                    panel,
                                    rows,
                                },
                                finish,
                            );
                        } else {
                            (weights.format).multiply::<V>(
                                &block,
                                self.has_few_rows,
                                spare,
                                finish,
                            );
                        }
                    }
                }
                part += 1;
            }
        }
    }
}
