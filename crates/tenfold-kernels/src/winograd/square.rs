//! 3x3 convolution by Winograd's method, which needs up to four times fewer products.
//!
//! In three dimensions, the frames that a window reads count as more channels.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::inputs::{self, TileInputs};
use super::{
    FilterSource, MIN_DEPTH, Operands, Points, STREAMING_ROWS, WORTHWHILE_SHARE, WinogradTile,
    WinogradWeights, tiles_of_a_batch, transform,
};
use crate::cpu::{Shared, share};
use crate::product::Left;
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch, inlined};
use crate::sizes::{product, reach};
use crate::{Axis, Cpu, Epilogue};

/// The batch, the frames, the height and the width, if the method applies.
fn suitable(axes: &[Axis]) -> Option<[Axis; 4]> {
    let all @ [batch, _, down, across] = match *axes {
        [batch, down, across] => [batch, Axis::plain(1, 0), down, across],
        _ => axes.try_into().ok()?,
    };
    let is_dense = |axis: &Axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
    let always_sees_input =
        |axis: &Axis| axis.input > 0 && axis.before < 3 && axis.output <= axis.input + axis.before;
    let suits = |axis: &Axis| is_dense(axis) && always_sees_input(axis);
    (batch == Axis::plain(batch.input, batch.step) && suits(&down) && suits(&across)).then_some(all)
}

/// Convolves an image with channels last. The output is a row-major matrix of pixels by filters.
#[derive(Clone)]
pub struct Winograd {
    axes: [Axis; 4],
    weights: Arc<WinogradWeights>,
    source: FilterSource,
    epilogue: Epilogue,
}

impl Winograd {
    /// The tile that should be fastest for these axes, or `None` if they do not suit or a direct sum should be.
    pub fn best_tile(
        cpu: &Cpu,
        axes: &[Axis],
        channels: usize,
        filters: usize,
    ) -> Option<WinogradTile> {
        const TRANSFORM_CYCLES: usize = 7;
        let [batch, frames, down, across] = suitable(axes)?;
        let (images, depth) = (batch.output * frames.output, frames.kernel * channels);
        let inputs = frames.kernel * channels.div_ceil(cpu.lanes());
        let outputs = filters.div_ceil(cpu.lanes());
        let cycles = |tile: WinogradTile| {
            let tiles =
                images * down.output.div_ceil(tile.side()) * across.output.div_ceil(tile.side());
            let products = tiles.max(STREAMING_ROWS) as f64 * ((depth + 4) * outputs) as f64;
            tile.matrices() as f64
                * (products + tiles as f64 * (TRANSFORM_CYCLES * (inputs + outputs)) as f64)
        };
        let direct = (images * down.output * across.output).max(STREAMING_ROWS) as f64
            * (9 * depth * outputs) as f64;
        let best = if cycles(WinogradTile::Four) < 0.9 * cycles(WinogradTile::Two) {
            WinogradTile::Four
        } else {
            WinogradTile::Two
        };
        (depth >= MIN_DEPTH && cycles(best) < WORTHWHILE_SHARE * direct).then_some(best)
    }

    /// The axes are the batch, perhaps the frames, and then a height and a width. Those two have three taps, no stride,
    /// no dilation, and no window that lies wholly in the padding.
    pub fn new(
        axes: &[Axis],
        weights: Arc<WinogradWeights>,
        source: FilterSource,
        epilogue: Epilogue,
    ) -> Self {
        axes.iter().for_each(Axis::check);
        let axes = suitable(axes).expect("the axes do not suit the method");
        assert!(matches!(
            weights.tile,
            WinogradTile::Two | WinogradTile::Four
        ));
        assert!(
            product([axes[1].kernel, weights.tile.taps()]) == weights.taps && weights.depth() > 0
        );
        Winograd {
            axes,
            weights,
            source,
            epilogue,
        }
    }

    fn grid(&self) -> [usize; 2] {
        let side = self.weights.tile.side();
        [
            self.axes[2].output.div_ceil(side),
            self.axes[3].output.div_ceil(side),
        ]
    }

    /// A tile's frame among those of all images, and its first output row and column.
    fn corner(&self, tile: usize) -> [usize; 3] {
        let ([down, across], side) = (self.grid(), self.weights.tile.side());
        [
            tile / (down * across),
            tile / across % down * side,
            tile % across * side,
        ]
    }

    fn inputs_of<'a>(&self, input: &'a [f32], tile: usize) -> TileInputs<'a> {
        let ([batch, frames, down, across], [frame, y, x]) = (self.axes, self.corner(tile));
        TileInputs {
            image: &input[frame / frames.output * batch.step..],
            axes: [frames, down, across],
            corner: [frame % frames.output, y, x],
            channels: self.weights.channels,
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[f32], extras: &[&[u8]], output: &mut [f32]) {
        let WinogradWeights {
            isa,
            tile,
            channels,
            filters,
            panels,
            ..
        } = *self.weights;
        let pixels = self
            .axes
            .iter()
            .fold(1usize, |pixels, axis| pixels.saturating_mul(axis.output));
        assert!(cpu.isa() == isa && pixels.saturating_mul(filters) <= output.len());
        assert!(
            reach(
                self.axes
                    .iter()
                    .map(|axis| (axis.input, axis.step))
                    .chain([(channels, 1)])
            ) <= input.len()
        );
        self.epilogue.check(extras, [pixels, filters]);
        if pixels == 0 || filters == 0 {
            return;
        }

        let frames = self.axes[0].output * self.axes[1].output;
        let tiles = frames * self.grid().iter().product::<usize>();
        let points = tile.matrices();
        let depth = self.weights.depth();
        let threads = self.weights.threads_for(cpu, tiles);
        let wanted = tiles_of_a_batch(&self.weights, depth);
        let mut batches = ((tiles + wanted / 3) / wanted).max(1);
        // Few batches are shared out by panels. Each thread then transforms the inputs, but reads only its own weights.
        let across = if batches < threads {
            panels.count().min(threads.div_ceil(batches))
        } else {
            1
        };
        if across == 1 {
            batches = batches.next_multiple_of(threads).min(tiles);
        }

        let operands = Operands {
            input,
            extras,
            output: Shared::new(output),
        };
        cpu.tasks(threads, batches * across, &|task| {
            let (own_tiles, own_panels) =
                (share(tiles, batches, task % batches), share(panels.count(), across, task / batches));
            let (mut inputs, mut products) =
                (Points::new(own_tiles.len(), depth), Points::new(own_tiles.len(), panels.width));
            with_scratch(points * (inputs.matrix_len + products.matrix_len) + inputs::SCRATCH_LEN, |scratch| {
                inputs.start = scratch.as_mut_ptr();
                products.start = inputs.at(points, 0, 0);
                // SAFETY: the slices were checked, the scratch holds both sets of points, and no other task has these
                // filters of these tiles.
                unsafe {
                    dispatch!(cpu, V => match tile {
                        WinogradTile::Two => self.task::<V, 4>(&operands, own_tiles, own_panels, [inputs, products]),
                        _ => self.task::<V, 6>(&operands, own_tiles, own_panels, [inputs, products]),
                    });
                }
            });
        });
    }

    /// # Safety
    /// The operands must be checked, the points must have room for these tiles with scratch space for a transform after
    /// them, and no other task may have these panels of them.
    unsafe fn task<V: Vector, const POINTS: usize>(
        &self,
        operands: &Operands<'_>,
        tiles: Range<usize>,
        panels: Range<usize>,
        [inputs, products]: [Points; 2],
    ) {
        let weights = &*self.weights;
        let mut with_outliers = SmallVec::<[usize; 64]>::new();
        // SAFETY: the caller vouches for the tiles, the panels and the points.
        unsafe {
            for (index, tile) in tiles.clone().enumerate() {
                let tile = self.inputs_of(operands.input, tile);
                if tile.transform::<V, POINTS>((inputs, index), products.at(POINTS * POINTS, 0, 0))
                {
                    with_outliers.push(index);
                }
            }
            let left = |point| Left::Strided {
                start: inputs.at(point, 0, 0),
                stride: inputs.row_len,
            };
            for panel in panels.clone() {
                let filters = weights.panels.columns(panel);
                weights.multiply::<V>(panel, left, tiles.len(), products);
                for (index, tile) in tiles.clone().enumerate() {
                    let (corner, own) = (self.corner(tile), filters.clone());
                    if !with_outliers.contains(&index) {
                        self.store::<V, POINTS, true>(operands, corner, own, products, index);
                    } else if let Some(plain) = weights.plain(&self.source) {
                        let tile = self.inputs_of(operands.input, tile);
                        let side = POINTS - 2;
                        let run = |tap, output| tile.run(tap, [output / side, output % side]);
                        plain.multiply::<V>(
                            side * side,
                            run,
                            [panel, own.len()],
                            (products, index),
                        );
                        self.store::<V, POINTS, false>(operands, corner, own, products, index);
                    }
                }
            }
            self.finish::<V>(operands, tiles, weights.filters_of(panels));
        }
    }

    /// Runs the rest of the epilogue, on as many neighbouring tiles at once as there are.
    ///
    /// # Safety
    /// The operands must be checked, and these filters of these tiles stored. No other task may have them.
    unsafe fn finish<V: Vector>(
        &self,
        operands: &Operands<'_>,
        mut tiles: Range<usize>,
        own: Range<usize>,
    ) {
        let [_, _, down, across] = self.axes;
        let (side, filters) = (self.weights.tile.side(), self.weights.filters);
        while !tiles.is_empty() {
            let [frame, top, x] = self.corner(tiles.start);
            let columns = (tiles.len() * side).min(across.output - x);
            for y in top..down.output.min(top + side) {
                let pixel = (frame * down.output + y) * across.output + x;
                let output = (operands.output.at(pixel * filters + own.start), filters);
                // SAFETY: these outputs lie in the caller's tiles.
                unsafe {
                    self.epilogue.finish::<V>(
                        operands.extras,
                        [pixel, own.start],
                        output,
                        [columns, own.len()],
                    )
                };
            }
            tiles.start += columns.div_ceil(side);
        }
    }

    /// Stores a tile's outputs, from its products if they `ARE_POINTS`, and otherwise from its direct sums.
    ///
    /// # Safety
    /// The operands must be checked, `points` must hold these filters at tile `index`, and no other task may have them.
    unsafe fn store<V: Vector, const POINTS: usize, const ARE_POINTS: bool>(
        &self,
        operands: &Operands<'_>,
        [frame, y, x]: [usize; 3],
        own: Range<usize>,
        points: Points,
        index: usize,
    ) {
        let (&[_, _, down, across], filters) = (&self.axes, self.weights.filters);
        let (rows, columns) = (
            (POINTS - 2).min(down.output - y),
            (POINTS - 2).min(across.output - x),
        );
        let pixel = (frame * down.output + y) * across.output + x;
        let (fused, output) = (
            self.epilogue.fused(operands.extras, [pixel, own.start]),
            operands.output.at(pixel * filters + own.start),
        );
        // SAFETY: only the tile's outputs that lie inside the image are written.
        unsafe {
            V::enable(inlined!(move || {
                for filter in (0..own.end - own.start).step_by(V::LANES) {
                    let lanes = V::LANES.min(own.end - own.start - filter);
                    let bias = fused.bias::<V>(filter, lanes);
                    let load = inlined!(|point: usize| V::load_first(
                        points.at(point, index, filter),
                        lanes
                    ));
                    let store = inlined!(|row: usize, column: usize, value: V| {
                        if row < rows && column < columns {
                            let pixel = row * across.output + column;
                            let finished = fused.finish(value + bias, [pixel, filter], lanes);
                            finished.store_first(output.add(pixel * filters + filter), lanes);
                        }
                    });
                    if ARE_POINTS {
                        let transform = inlined!(|line| transform::output::<V, POINTS>(line));
                        let point =
                            inlined!(|row: usize, column: usize| load(row * POINTS + column));
                        transform::square::<V, POINTS>(POINTS - 2, transform, point, store);
                    } else {
                        for at in 0..(POINTS - 2).pow(2) {
                            store(at / (POINTS - 2), at % (POINTS - 2), load(at));
                        }
                    }
                }
            }));
        }
    }
}
