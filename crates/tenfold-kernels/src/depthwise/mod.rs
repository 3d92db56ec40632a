//! Convolution in which each channel has its own filter, with channels last.
//!
//! One vector of channels of a block of the image is first copied to a compact tile, with its padding and as floats. So
//! the inner loop knows no edges, strides or encodings. A dilated window is a dense one over every nth pixel.

use std::ops::Range;
use std::sync::Arc;

use crate::chain::Fused;
use crate::cpu::{Shared, share};
use crate::encoding::Quantizer;
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch, inlined};
use crate::sizes::{product, reach};
use crate::subnormals::flushed;
use crate::window::part_of;
use crate::{Affine, Axis, Buffer, Cpu, Encoding, Epilogue, Isa};

/// The floats of a tile, which stays in the first-level cache.
const TILE_FLOATS: usize = 5 << 10;

/// The filters of a [`Depthwise`]: for each vector of channels, its taps in order.
pub struct DepthwiseWeights {
    buffer: Buffer,
    isa: Isa,
    channels: usize,
    taps: usize,
}

impl DepthwiseWeights {
    /// Packs `factor` times the floats of `source`, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [channels, taps]: [usize; 2],
        factor: f32,
    ) -> Option<Self> {
        let lanes = cpu.lanes();
        let mut buffer = Buffer::for_weights(product([channels.div_ceil(lanes), lanes, taps, 4]))?;
        let packed = buffer.floats_mut();
        for (channel, filter) in source.as_chunks().0[..channels * taps]
            .chunks_exact(taps)
            .enumerate()
        {
            let targets = packed[channel / lanes * lanes * taps + channel % lanes..]
                .iter_mut()
                .step_by(lanes);
            targets
                .zip(filter)
                .for_each(|(target, &bytes)| *target = flushed(f32::from_ne_bytes(bytes) * factor));
        }
        Some(DepthwiseWeights {
            buffer,
            isa: cpu.isa(),
            channels,
            taps,
        })
    }
}

/// Convolves each channel by itself. The output is a row-major matrix of pixels by channels.
#[derive(Clone)]
pub struct Depthwise {
    axes: [Axis; 3],
    weights: Arc<DepthwiseWeights>,
    epilogue: Epilogue,
    input: Option<Affine>,
    output: Encoding,
    /// The outputs of a row that are summed at once.
    span: usize,
    /// The most rows and columns of outputs that come from one tile.
    block: [usize; 2],
}

/// Every `dilation`th output along an axis, from a first one, and the inputs that they read.
#[derive(Clone)]
struct Run {
    first: usize,
    outputs: usize,
    /// The inputs in a tile, and those of them that are not padding.
    inputs: usize,
    inside: Range<usize>,
}

/// Where the sums of one vector of channels of a block come from, and where they go.
#[derive(Clone, Copy)]
struct Block {
    tile: *const f32,
    /// The vectors in a row of the tile.
    pitch: usize,
    weights: *const f32,
    outputs: [usize; 2],
    lanes: usize,
    target: *mut u8,
    /// The pixels between the block's outputs.
    steps: [usize; 2],
    fused: Fused,
    /// Absent if the target takes floats.
    quantizer: Option<Quantizer>,
}

impl Depthwise {
    /// The axes are the batch, which has no window, then the height and the width.
    pub fn new(
        cpu: &Cpu,
        axes: [Axis; 3],
        weights: Arc<DepthwiseWeights>,
        epilogue: Epilogue,
    ) -> Self {
        axes.iter().for_each(Axis::check);
        let [batch, down, across] = axes;
        assert!(
            batch == Axis::plain(batch.input, batch.step)
                && product([down.kernel, across.kernel]) == weights.taps
        );
        let (vectors, width) = (
            TILE_FLOATS / cpu.lanes(),
            across.output.div_ceil(across.dilation).max(1),
        );
        let span = if across.stride > 4 {
            1
        } else {
            [8, 7, 6]
                .into_iter()
                .min_by_key(|&span| width.next_multiple_of(span))
                .unwrap_or(8)
        };
        let fitting =
            |axis: Axis, inputs: usize| inputs.saturating_sub(axis.kernel) / axis.stride + 1;
        let most_spans = (fitting(across, vectors / (down.kernel + 5 * down.stride)) / span).max(1);
        let spans = width.div_ceil(span);
        let columns = spans.div_ceil(spans.div_ceil(most_spans)) * span;
        let block = [fitting(down, vectors / extent(&across, columns)), columns];
        Depthwise {
            axes,
            weights,
            epilogue,
            input: None,
            output: Encoding::Float,
            span,
            block,
        }
    }

    /// Reads quantized bytes if `input` is given, and stores in `output`. The input's scale must be in the weights.
    #[must_use]
    pub fn with_encodings(self, input: Option<Affine>, output: Encoding) -> Self {
        Depthwise {
            input,
            output,
            ..self
        }
    }

    /// The same for some of the output's [lines](Axis::lines), to the bit.
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        Depthwise {
            axes: part_of(self.axes, lines),
            ..self.clone()
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs. Each slice is aligned for its encoding.
    pub fn run(&self, cpu: &Cpu, input: &[u8], extras: &[&[u8]], output: &mut [u8]) {
        let ([batch, down, across], channels) = (self.axes, self.weights.channels);
        let (pixels, encoding) = (
            product([batch.output, down.output, across.output]),
            self.input.map_or(Encoding::Float, Encoding::Quantized),
        );
        assert!(
            cpu.isa() == self.weights.isa
                && pixels.saturating_mul(channels) <= self.output.count(output)
        );
        assert!(
            reach(
                self.axes
                    .iter()
                    .map(|axis| (axis.input, axis.step))
                    .chain([(channels, 1)])
            ) <= encoding.count(input)
        );
        self.epilogue.check(extras, [pixels, channels]);
        if pixels == 0 {
            return;
        }

        let cycles = pixels
            * channels.div_ceil(cpu.lanes())
            * (self.weights.taps / 2 + 4 + self.epilogue.cycles_per_vector());
        let threads = cpu.threads_for(cycles);
        // A task has whole rows, or a part of the only one, so that its outputs follow each other.
        let (axis, unit) = if down.output > 1 {
            (down, 1)
        } else {
            (across, self.span)
        };
        let (units, most) = (
            axis.output.div_ceil(unit),
            if down.output > 1 {
                self.block[0]
            } else {
                self.block[1] / unit
            },
        );
        let parts = units
            .div_ceil(most * axis.dilation)
            .next_multiple_of(threads.div_ceil(batch.output))
            .min(units);
        let output = Shared::new(output);
        cpu.tasks(threads, batch.output * parts, &|task| {
            let (image, own) = (task / parts, share(units, parts, task % parts));
            let own = own.start * unit..axis.output.min(own.end * unit);
            let [rows, columns] = if down.output > 1 { [own, 0..across.output] } else { [0..1, own] };
            let first = (image * down.output + rows.start) * across.output + columns.start;
            let (source, target) = (
                input.as_ptr().wrapping_add(image * batch.step * encoding.size()),
                output.at(first * channels * self.output.size()),
            );
            // SAFETY: the slices were checked, and no other task has these outputs.
            unsafe { dispatch!(cpu, V => self.task::<V>(source, [rows, columns], (extras, first), target)) };
        });
    }

    /// Computes some rows and columns of one image. `first` counts the pixels of the whole output before them.
    ///
    /// # Safety
    /// `image` must hold all that the axes describe, and `extras` must be checked. `target` must be writable for these
    /// outputs, which are whole rows or a part of one.
    unsafe fn task<V: Vector>(
        &self,
        image: *const u8,
        [rows, columns]: [Range<usize>; 2],
        (extras, first): (&[&[u8]], usize),
        target: *mut u8,
    ) {
        let (&[_, down, across], DepthwiseWeights { channels, taps, .. }) =
            (&self.axes, &*self.weights);
        let (channels, shape) = (*channels, [rows.len() * columns.len(), *channels]);
        let quantizer = match self.output {
            Encoding::Quantized(affine) if self.epilogue.is_all_fused() => {
                Some(affine.quantizer(self.epilogue.fused(extras, [0, 0]).clamp))
            }
            _ => None,
        };
        let is_direct = quantizer.is_some() || self.output == Encoding::Float;
        let tile_len = product([
            extent(&down, self.block[0]),
            extent(&across, self.block[1]),
            V::LANES,
        ]);
        let (kernel, size) = (
            kernel::<V>(&across, self.span),
            if quantizer.is_some() {
                1
            } else {
                size_of::<f32>()
            },
        );
        // SAFETY: the caller vouches for the image and the outputs, and the scratch holds the tile of any block.
        with_scratch(
            tile_len + if is_direct { 0 } else { shape[0] * channels },
            |scratch| unsafe {
                let tile = scratch.as_mut_ptr();
                let sums = if is_direct {
                    target
                } else {
                    tile.add(tile_len).cast()
                };
                for y in runs(&down, rows.clone(), [self.block[0], 1]) {
                    for x in runs(&across, columns.clone(), [self.block[1], self.span]) {
                        let pixel =
                            (y.first - rows.start) * across.output + x.first - columns.start;
                        for channel in (0..channels).step_by(V::LANES) {
                            let lanes = V::LANES.min(channels - channel);
                            self.stage::<V>(image, [&y, &x], channel..channel + lanes, tile);
                            let block = Block {
                                tile,
                                pitch: x.inputs,
                                weights: self.weights.buffer.floats().as_ptr().add(channel * taps),
                                outputs: [y.outputs, x.outputs],
                                lanes,
                                target: sums.add((pixel * channels + channel) * size),
                                steps: [down.dilation * across.output, across.dilation],
                                fused: self.epilogue.fused(extras, [first + pixel, channel]),
                                quantizer,
                            };
                            kernel(self, &block);
                        }
                    }
                }
                self.epilogue
                    .finish::<V>(extras, [first, 0], (sums.cast(), channels), shape);
                if !is_direct {
                    self.output.encode::<V>(
                        (sums.cast(), 0),
                        (target, 0),
                        [1, shape[0] * channels],
                        false,
                    );
                }
            },
        );
    }

    /// Fills a tile.
    ///
    /// # Safety
    /// `image` must hold all that the axes describe, and `tile` must be writable for a vector of each input of the
    /// runs.
    #[inline(always)]
    unsafe fn stage<V: Vector>(
        &self,
        image: *const u8,
        [y, x]: [&Run; 2],
        channels: Range<usize>,
        tile: *mut f32,
    ) {
        let (&[_, down, across], input, lanes) = (&self.axes, self.input, channels.len());
        let (pitch, inside, step) = (x.inputs, x.inside.clone(), across.dilation * across.step);
        // SAFETY: only positions inside the image are read, and the caller vouches for the tile.
        V::enable(inlined!(move || unsafe {
            for row in 0..y.inputs {
                let line = tile.add(row * pitch * V::LANES);
                let inside = if y.inside.contains(&row) {
                    inside.clone()
                } else {
                    0..0
                };
                if !inside.is_empty() {
                    let start = down.position(y.first, row) * down.step
                        + across.position(x.first, inside.start) * across.step
                        + channels.start;
                    let line = line.add(inside.start * V::LANES);
                    match input {
                        None => {
                            for column in 0..inside.len() {
                                V::load_first(
                                    image.cast::<f32>().add(start + column * step),
                                    lanes,
                                )
                                .store(line.add(column * V::LANES));
                            }
                        }
                        Some(affine) => {
                            for column in 0..inside.len() {
                                affine
                                    .load_steps::<V>(image.add(start + column * step), lanes)
                                    .store(line.add(column * V::LANES));
                            }
                        }
                    }
                }
                // The padding is the same for every vector of channels.
                if channels.start == 0 {
                    for column in (0..inside.start).chain(inside.end..pitch) {
                        V::zero().store(line.add(column * V::LANES));
                    }
                }
            }
        }));
    }
}

/// The inputs that this many outputs of a run read.
fn extent(axis: &Axis, outputs: usize) -> usize {
    (outputs - 1) * axis.stride + axis.kernel
}

/// Covers `outputs` with runs of at most `most`. Each has inputs for a whole number of spans.
fn runs(axis: &Axis, outputs: Range<usize>, [most, span]: [usize; 2]) -> impl Iterator<Item = Run> {
    let phases = outputs.start..outputs.end.min(outputs.start + axis.dilation);
    phases
        .flat_map(move |phase| (phase..outputs.end).step_by(most * axis.dilation))
        .map(move |first| {
            let outputs = (outputs.end - first).div_ceil(axis.dilation).min(most);
            let inside = Axis {
                kernel: extent(axis, outputs),
                ..*axis
            }
            .taps_inside(first);
            Run {
                first,
                outputs,
                inputs: extent(axis, outputs.next_multiple_of(span)),
                inside,
            }
        })
}

/// Without a stride, common widths get a kernel that keeps a row of taps in registers and loads each input once.
fn kernel<V: Vector>(across: &Axis, span: usize) -> unsafe fn(&Depthwise, &Block) {
    macro_rules! by_span {
        ($width:literal) => {
            match span {
                6 => multiply::<V, 6, $width>,
                7 => multiply::<V, 7, $width>,
                _ => multiply::<V, 8, $width>,
            }
        };
    }
    match (across.kernel, across.stride) {
        _ if span == 1 => multiply::<V, 1, 0>,
        (3, 1) => by_span!(3),
        (5, 1) => by_span!(5),
        (7, 1) => by_span!(7),
        _ => by_span!(0),
    }
}

/// A `WIDTH` of 0 stands for any window.
///
/// # Safety
/// The block's tile must be staged for whole spans, its weights must have every tap, and its target and its fused
/// operands must be valid for its outputs.
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn multiply<V: Vector, const SPAN: usize, const WIDTH: usize>(
    depthwise: &Depthwise,
    block: &Block,
) {
    let (&[_, down, across], channels) = (&depthwise.axes, depthwise.weights.channels);
    let Block {
        tile,
        pitch,
        weights,
        outputs: [rows, columns],
        lanes,
        target,
        steps,
        fused,
        quantizer,
    } = *block;
    // SAFETY: the tile has the inputs of whole spans, and only the block's outputs are written.
    V::enable(inlined!(move || unsafe {
        let bias = fused.bias::<V>(0, lanes);
        for y in 0..rows {
            for x in (0..columns).step_by(SPAN) {
                let mut sums = [bias; SPAN];
                let (mut line, mut taps) = (
                    tile.add((y * down.stride * pitch + x * across.stride) * V::LANES),
                    weights,
                );
                for _ in 0..down.kernel {
                    if WIDTH == 0 {
                        for tap in 0..across.kernel {
                            let weight = V::load(taps.add(tap * V::LANES));
                            for pixel in 0..SPAN {
                                sums[pixel] =
                                    V::load(line.add((pixel * across.stride + tap) * V::LANES))
                                        .mul_add(weight, sums[pixel]);
                            }
                        }
                    } else {
                        slide::<V, SPAN, WIDTH>(&mut sums, taps, line);
                    }
                    (line, taps) = (
                        line.wrapping_add(pitch * V::LANES),
                        taps.add(across.kernel * V::LANES),
                    );
                }

                let (first, count) = (y * steps[0] + x * steps[1], columns - x);
                macro_rules! for_each_output {
                    (|$sum:ident, $pixel:ident| $body:expr) => {
                        for index in 0..SPAN {
                            let ($sum, $pixel) = (&mut sums[index], first + index * steps[1]);
                            if index < count {
                                $body;
                            }
                        }
                    };
                }
                if let Some((residual, stride)) = fused.residual {
                    for_each_output!(|sum, pixel| *sum =
                        *sum + V::load_first(residual.add(pixel * stride), lanes));
                }
                if let Some(quantizer) = quantizer {
                    let inverse = V::splat(quantizer.inverse);
                    for_each_output!(|sum, pixel| quantizer.store(
                        *sum * inverse,
                        target.add(pixel * channels),
                        lanes
                    ));
                    continue;
                }
                if let Some([low, high]) = fused.clamp {
                    for sum in &mut sums {
                        *sum = sum.at_least(V::splat(low)).at_most(V::splat(high));
                    }
                }
                for_each_output!(
                    |sum, pixel| sum.store_first(target.cast::<f32>().add(pixel * channels), lanes)
                );
            }
        }
    }));
}

/// Adds one row of taps to the sums.
///
/// # Safety
/// `taps` must be readable for `WIDTH` vectors, and `line` for `SPAN - 1 + WIDTH`.
#[inline(always)]
unsafe fn slide<V: Vector, const SPAN: usize, const WIDTH: usize>(
    sums: &mut [V; SPAN],
    taps: *const f32,
    line: *const f32,
) {
    let mut weights = [V::zero(); WIDTH];
    for (tap, weight) in weights.iter_mut().enumerate() {
        // SAFETY: the caller gives a row of `WIDTH` taps.
        *weight = unsafe { V::load(taps.add(tap * V::LANES)) };
    }
    // Written out, because the sums stay in registers only if every index is a constant.
    macro_rules! inputs {
        ($($offset:literal)*) => {$(
            if $offset < SPAN - 1 + WIDTH {
                // SAFETY: the caller gives a line with the inputs of a span.
                let value = unsafe { V::load(line.add($offset * V::LANES)) };
                for (pixel, sum) in sums.iter_mut().enumerate() {
                    if let Some(&weight) = weights.get(usize::wrapping_sub($offset, pixel)) {
                        *sum = value.mul_add(weight, *sum);
                    }
                }
            }
        )*};
    }
    inputs!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
}
