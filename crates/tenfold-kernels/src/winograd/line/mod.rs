//! Convolution along one axis by Winograd's method, which needs up to 2.5 times fewer products.
//!
//! A tile has four outputs. A window of more than five taps is summed four taps at a time. Each further four then read
//! the points of the next tile, which lie right behind, so they only make the products deeper.

mod layout;
pub(super) mod transform;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::outliers::{energy, is_drowned};
use super::{
    FilterSource, MIN_DEPTH, Operands, Points, STREAMING_ROWS, WORTHWHILE_SHARE, WinogradTile,
    WinogradWeights, tiles_of_a_batch,
};
use crate::cpu::{Shared, share};
use crate::product::{Left, with_table};
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch, for_each_vector, inlined};
use crate::sizes::{product, reach};
use crate::{Axis, Cpu, Epilogue};
use layout::{Batch, Layout, Line};
use transform::{MAX_POINTS, OUTPUTS};

/// Convolves a signal with channels last. The output is a row-major matrix of pixels by filters.
#[derive(Clone)]
pub struct LineWinograd {
    layout: Layout,
    weights: Arc<WinogradWeights>,
    source: FilterSource,
    epilogue: Epilogue,
}

/// One row of a batch's products.
struct Tile<'a> {
    line: &'a Line,
    /// The number of its first input and output in the line.
    first: usize,
    has_outlier: bool,
}

/// A task's scratch space.
struct Work<'a> {
    inputs: Points,
    products: Points,
    /// For each tile, where its row of the first point starts.
    table: &'a mut [*const f32],
}

impl LineWinograd {
    /// The tile for these axes, or `None` if they do not suit or a direct sum should be faster.
    pub fn best_tile(
        cpu: &Cpu,
        axes: &[Axis],
        channels: usize,
        filters: usize,
    ) -> Option<WinogradTile> {
        // Costs count multiply-adds of vectors, as measured. A transform's is for each point of each vector, and is mostly
        // waiting for memory, which a direct sum does beside its products.
        const TRANSFORM_COST: usize = 12;
        const TILE_COST: f64 = 800.0;
        let layout = Layout::of(axes).filter(|_| channels >= MIN_DEPTH)?;
        let taps = layout.along.kernel;
        let tile = WinogradTile::Line(if taps <= 5 { taps } else { OUTPUTS });
        let depth = taps.div_ceil(tile.taps()) * channels;
        let inputs = channels.div_ceil(cpu.lanes());
        let outputs = filters.div_ceil(cpu.lanes());

        let tiles = layout.sheets() as f64 * layout.columns() as f64 * layout.tiles() as f64;
        let products = tiles.max(STREAMING_ROWS as f64) * ((depth + 4) * outputs) as f64;
        let transforms = tiles * (TRANSFORM_COST * (inputs + outputs)) as f64;
        let cost = tile.matrices() as f64 * (products + transforms) + tiles * TILE_COST;
        let pixels = layout.sheets() as f64 * layout.sheet_len() as f64;
        let direct = pixels.max(STREAMING_ROWS as f64) * (taps * channels * outputs) as f64;
        (cost < WORTHWHILE_SHARE * direct).then_some(tile)
    }

    /// One axis has a window, without a stride. The weights are packed for the [best tile](Self::best_tile).
    pub fn new(
        axes: &[Axis],
        weights: Arc<WinogradWeights>,
        source: FilterSource,
        epilogue: Epilogue,
    ) -> Self {
        axes.iter().for_each(Axis::check);
        let layout = Layout::of(axes).expect("the axes do not suit the method");
        let WinogradTile::Line(taps) = weights.tile else {
            panic!("the weights are for squares")
        };
        assert!(weights.taps == layout.along.kernel && weights.channels > 0);
        assert!(taps == weights.taps || taps == OUTPUTS);
        LineWinograd {
            layout,
            weights,
            source,
            epilogue,
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[f32], extras: &[&[u8]], output: &mut [f32]) {
        let LineWinograd {
            layout, weights, ..
        } = self;
        let pixels = product([layout.sheets(), layout.sheet_len()]);
        let steps = layout.axes().map(|axis| (axis.input, axis.step));
        assert!(cpu.isa() == weights.isa && pixels.saturating_mul(weights.filters) <= output.len());
        assert!(reach(steps.chain([(weights.channels, 1)])) <= input.len());
        self.epilogue.check(extras, [pixels, weights.filters]);
        if pixels == 0 || weights.filters == 0 {
            return;
        }

        let tiles = product([layout.sheets(), layout.columns(), layout.tiles()]);
        let threads = weights.threads_for(cpu, tiles);
        let cuts = layout.cuts(tiles_of_a_batch(weights, weights.channels), threads);
        let batches = cuts.batches();
        let panels = weights.panels.count();
        let across = panels.min(threads.div_ceil(batches));
        let operands = Operands {
            input,
            extras,
            output: Shared::new(output),
        };
        cpu.tasks(threads, batches * across, &|task| {
            let batch = layout.batch(cuts, task % batches);
            let own_panels = share(panels, across, task / batches);
            self.with_work(&batch, |work| {
                // SAFETY: the slices were checked, and no other task has these filters of these tiles.
                unsafe {
                    dispatch!(cpu, V => match weights.tile.matrices() {
                        6 => self.task::<V, 6>(&operands, &batch, own_panels, work),
                        7 => self.task::<V, 7>(&operands, &batch, own_panels, work),
                        _ => self.task::<V, 8>(&operands, &batch, own_panels, work),
                    });
                }
            });
        });
    }

    fn with_work(&self, batch: &Batch, task: impl FnOnce(Work<'_>)) {
        let weights = &*self.weights;
        let lines = batch.sheets.len() * batch.columns.len();
        let rows = lines * batch.tiles.len();
        let transformed = lines * (batch.tiles.len() + weights.passes() - 1);
        let mut inputs = Points::new(transformed, weights.channels);
        let mut products = Points::new(rows, weights.panels.width);
        // A row of the product runs on through the next tiles, so they have no gaps between them.
        inputs.row_len = weights.channels;
        let matrices = weights.tile.matrices();
        with_scratch(
            matrices * (inputs.matrix_len + products.matrix_len),
            |scratch| {
                inputs.start = scratch.as_mut_ptr();
                products.start = inputs.at(matrices, 0, 0);
                with_table(rows, |table| {
                    task(Work {
                        inputs,
                        products,
                        table,
                    })
                });
            },
        );
    }

    /// # Safety
    /// The operands must be checked, `work` must be for this batch, and no other task may have these panels of it.
    unsafe fn task<V: Vector, const POINTS: usize>(
        &self,
        operands: &Operands<'_>,
        batch: &Batch,
        panels: Range<usize>,
        Work {
            inputs,
            products,
            table,
        }: Work<'_>,
    ) {
        let weights = &*self.weights;
        let lines_of = |sheet| {
            batch
                .columns
                .clone()
                .map(move |column| self.layout.line(sheet, column))
        };
        let lines = SmallVec::<[_; 16]>::from_iter(batch.sheets.clone().flat_map(lines_of));
        let mut tiles = SmallVec::<[_; 64]>::new();
        let mut transformed = 0;
        // SAFETY: the caller vouches for the batch, the panels and the points.
        unsafe {
            for line in &lines {
                let own = batch.tiles.start..batch.tiles.end.min(line.outputs.div_ceil(OUTPUTS));
                let mut energies = SmallVec::<[f32; 64]>::new();
                for tile in own.start..own.start + own.len() + weights.passes() - 1 {
                    let target = Points {
                        start: inputs.at(0, transformed + energies.len(), 0),
                        ..inputs
                    };
                    energies.push(self.transform::<V, POINTS>(
                        operands.input,
                        line,
                        tile * OUTPUTS,
                        target,
                    ));
                }
                for (index, energies) in energies.windows(weights.passes()).enumerate() {
                    let first = (own.start + index) * OUTPUTS;
                    let has_outlier =
                        self.has_outlier::<V>(operands.input, line, first, energies.iter().sum());
                    table[tiles.len()] = inputs.at(0, transformed + index, 0);
                    tiles.push(Tile {
                        line,
                        first,
                        has_outlier,
                    });
                }
                transformed += energies.len();
            }
            let left = |point: usize| Left::Gathered {
                table: table.as_ptr(),
                stride: tiles.len(),
                taps: 1,
                offset: point * inputs.matrix_len,
                padding: std::ptr::null(),
            };
            for panel in panels.clone() {
                weights.multiply::<V>(panel, left, tiles.len(), products);
                for (index, tile) in tiles.iter().enumerate() {
                    self.store_or_sum::<V, POINTS>(operands, tile, panel, (products, index));
                }
            }
            let filters = weights.filters_of(panels);
            for pixels in self.layout.pixels(batch) {
                let start = operands
                    .output
                    .at(pixels.start * weights.filters + filters.start);
                let corner = [pixels.start, filters.start];
                let shape = [pixels.len(), filters.len()];
                self.epilogue
                    .finish::<V>(operands.extras, corner, (start, weights.filters), shape);
            }
        }
    }

    /// Transforms the inputs from `first` on, and gives their energy.
    ///
    /// # Safety
    /// `input` must hold the line, and `target` a row of channels for each point.
    unsafe fn transform<V: Vector, const POINTS: usize>(
        &self,
        input: &[f32],
        line: &Line,
        first: usize,
        target: Points,
    ) -> f32 {
        let mut pixels = [self.weights.zeros.as_ptr(); POINTS];
        for (index, pixel) in (first..).zip(&mut pixels) {
            if let Some(start) = line.input(index) {
                *pixel = input.as_ptr().wrapping_add(start);
            }
        }
        // SAFETY: each pixel is one of the input's or zeros, and the caller vouches for the target.
        V::enable(inlined!(move || unsafe {
            let mut energy = V::zero();
            for_each_vector::<V>(
                self.weights.channels,
                inlined!(|at, lanes| {
                    let mut values = [V::zero(); MAX_POINTS];
                    let mut squares = V::zero();
                    for (value, pixel) in values.iter_mut().zip(pixels) {
                        *value = V::load_first(pixel.add(at), lanes);
                        squares = value.mul_add(*value, squares);
                    }
                    energy = energy + squares;
                    let points = transform::input::<V, POINTS>(values);
                    for (point, value) in points[..POINTS].iter().enumerate() {
                        value.store_first(target.at(point, 0, at), lanes);
                    }
                }),
            );
            energy.across(inlined!(|a: V, b: V| a + b)).lanes()[0]
        }))
    }

    /// Whether the tile that starts at output `first`, and has this energy, needs direct sums.
    ///
    /// Every window holds the tile's third or fourth input, moved into the line, unless it lies wholly in the padding.
    fn has_outlier<V: Vector>(&self, input: &[f32], line: &Line, first: usize, total: f32) -> bool {
        let WinogradWeights { taps, channels, .. } = *self.weights;
        let last = line.outputs.min(first + OUTPUTS) - 1;
        if !total.is_finite()
            || line.inside.is_empty()
            || first + taps <= line.inside.start
            || last >= line.inside.end
        {
            return true;
        }
        let fourth = first + OUTPUTS - 1;
        V::enable(inlined!(|| {
            let mut has_outlier = false;
            for index in fourth.min(first + taps - 1)..fourth + 1 {
                let start = line.input(index.clamp(line.inside.start, line.inside.end - 1));
                let pixel = start.map_or(&[][..], |start| &input[start..][..channels]);
                has_outlier |= is_drowned(energy::<V>([pixel]), total);
            }
            has_outlier
        }))
    }

    /// # Safety
    /// As for [`Self::store`], with the filters of a panel.
    unsafe fn store_or_sum<V: Vector, const POINTS: usize>(
        &self,
        operands: &Operands<'_>,
        tile: &Tile<'_>,
        panel: usize,
        products: (Points, usize),
    ) {
        let own = self.weights.panels.columns(panel);
        // SAFETY: the caller vouches for the tile and its products, and the runs are pixels of the input.
        unsafe {
            if !tile.has_outlier {
                self.store::<V, POINTS, true>(operands, tile, own, products);
            } else if let Some(plain) = self.weights.plain(&self.source) {
                let run = |tap, output| {
                    Some(&operands.input[tile.line.input(tile.first + output + tap)?..])
                };
                plain.multiply::<V>(OUTPUTS, run, [panel, own.len()], products);
                self.store::<V, POINTS, false>(operands, tile, own, products);
            }
        }
    }

    /// Stores a tile's outputs, from its products if they `ARE_POINTS`, and otherwise from its direct sums.
    ///
    /// # Safety
    /// The operands must be checked, `products` must hold these filters at tile `index`, and no other task may have them.
    unsafe fn store<V: Vector, const POINTS: usize, const ARE_POINTS: bool>(
        &self,
        operands: &Operands<'_>,
        &Tile { line, first, .. }: &Tile<'_>,
        own: Range<usize>,
        (products, index): (Points, usize),
    ) {
        let filters = self.weights.filters;
        let distance = self.layout.columns();
        let pixel = line.pixel + first * distance;
        let count = line.outputs - first;
        let fused = self.epilogue.fused(operands.extras, [pixel, own.start]);
        let output = operands.output.at(pixel * filters + own.start);
        let len = own.len();
        // SAFETY: only outputs that the line has are written.
        V::enable(inlined!(move || unsafe {
            for_each_vector::<V>(
                len,
                inlined!(|filter, lanes| {
                    let mut values = [V::zero(); MAX_POINTS];
                    let stored = if ARE_POINTS { POINTS } else { OUTPUTS };
                    for (point, value) in values[..stored].iter_mut().enumerate() {
                        *value = V::load(products.at(point, index, filter));
                    }
                    let sums = match ARE_POINTS {
                        true => transform::output::<V, POINTS>(values),
                        false => [values[0], values[1], values[2], values[3]],
                    };
                    let bias = fused.bias::<V>(filter, lanes);
                    for (offset, &sum) in sums.iter().enumerate() {
                        if offset < count {
                            let pixel = offset * distance;
                            let finished = fused.finish(sum + bias, [pixel, filter], lanes);
                            finished.store_first(output.add(pixel * filters + filter), lanes);
                        }
                    }
                }),
            );
        }));
    }
}
