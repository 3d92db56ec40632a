//! Convolution in which each channel has its own filter, with channels last. A filter may also read the other channels of
//! a group that lies within one vector.
//!
//! Pixels are found through a table, in which padding points at zeros. So the inner loop knows no edges, and goes through
//! memory in order.

mod lines;
mod spans;
mod weights;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use lines::Lines;
use spans::{Block, Run};
pub use weights::DepthwiseWeights;

use crate::cpu::{LONG_TASK_CYCLES, Shared, share};
use crate::product::with_table;
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch};
use crate::sizes::{product, reach};
use crate::window::part_of;
use crate::{Affine, Axis, Cpu, Encoding, Epilogue};

/// The floats of a part of an image's only row, which are still in cache when the epilogue runs.
const ROW_FLOATS: usize = 32 << 10;

/// Convolves each channel, or each small group, by itself. The output is a row-major matrix of pixels by channels.
#[derive(Clone)]
pub struct Depthwise {
    /// The batch, the frames, the height and the width.
    axes: [Axis; 4],
    weights: Arc<DepthwiseWeights>,
    epilogue: Epilogue,
    input: Option<Affine>,
    output: Encoding,
    /// The outputs of a row that are summed at once.
    span: usize,
}

impl Depthwise {
    /// Whether it is faster than a [`Product`](crate::Product) for groups of so many channels and as many filters.
    pub fn suits_groups(cpu: &Cpu, members: usize, [kernel, stride]: [usize; 2]) -> bool {
        cpu.lanes() >= spans::LEAST_GROUPED_LANES
            && cpu.lanes().is_multiple_of(members)
            && (members < cpu.lanes() || matches!((kernel, stride), (3, 1 | 2)))
    }

    /// The axes are the batch, which has no window, and then up to three with windows.
    pub fn new(given: &[Axis], weights: Arc<DepthwiseWeights>, epilogue: Epilogue) -> Self {
        given.iter().for_each(Axis::check);
        let (&batch, windows) = given.split_first().expect("there is a batch");
        assert!(
            batch == Axis::plain(batch.input, batch.step)
                && windows.len() <= 3
                && product(windows.iter().map(|axis| axis.kernel)) == weights.taps
        );
        let mut axes = [Axis::plain(1, 0); 4];
        axes[0] = batch;
        axes[4 - windows.len()..].copy_from_slice(windows);
        Depthwise {
            axes,
            weights,
            epilogue,
            input: None,
            output: Encoding::Float,
            span: spans::span_for(&axes[3]),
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
        let ([batch, frames, down, across], channels) = (self.axes, self.weights.channels);
        let (pixels, encoding) = (
            product(self.axes.map(|axis| axis.output)),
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
        if pixels == 0 || channels == 0 {
            return;
        }

        let cycles = pixels
            * channels.div_ceil(cpu.lanes())
            * (self.weights.members * self.weights.taps / 2
                + 4
                + self.epilogue.cycles_per_vector());
        let threads = cpu.threads_for(cycles);
        // A task has whole rows, or a part of the only one, so that its outputs follow each other.
        let (axis, unit, for_the_cache) = if down.output > 1 {
            (down, 1, 1)
        } else {
            (
                across,
                self.span,
                (across.output * channels).div_ceil(ROW_FLOATS),
            )
        };
        let images = batch.output * frames.output;
        let units = axis.output.div_ceil(unit);
        let for_the_threads = if threads > 1 { 3 * threads } else { 1 };
        let parts = for_the_threads
            .max(cycles / LONG_TASK_CYCLES)
            .div_ceil(images)
            .max(for_the_cache)
            .min(units);
        let output = Shared::new(output);
        cpu.tasks(threads, images * parts, &|task| {
            let (image, own) = (task / parts, share(units, parts, task % parts));
            let own = own.start * unit..axis.output.min(own.end * unit);
            let [rows, columns] = if down.output > 1 {
                [own, 0..across.output]
            } else {
                [0..1, own]
            };
            let frame = image % frames.output;
            let lines_of = |tap: usize| {
                let start =
                    image / frames.output * batch.step + frames.position(frame, tap) * frames.step;
                let start = input.as_ptr().wrapping_add(start * encoding.size());
                let inputs = across.inputs(columns.clone());
                (
                    tap,
                    Lines::new((start, self.input), [down, across], channels, inputs),
                )
            };
            let task = Task {
                frames: frames.taps_inside(frame).map(lines_of).collect(),
                image,
                rows,
                columns,
                extras,
                output: &output,
            };
            // SAFETY: the slices were checked, and no other task has these outputs.
            unsafe { dispatch!(cpu, V => self.task::<V>(task)) };
        });
    }

    /// # Safety
    /// The operands must be checked, and no other task may have these outputs.
    unsafe fn task<V: Vector>(&self, mut task: Task<'_>) {
        let [_, _, down, across] = self.axes;
        let channels = self.weights.channels;
        let quantizer = match self.output {
            Encoding::Quantized(affine) if self.epilogue.is_all_fused() => {
                Some(affine.quantizer(self.epilogue.fused(task.extras, [0, 0]).clamp))
            }
            _ => None,
        };
        let is_direct = quantizer.is_some() || self.output == Encoding::Float;
        let sum_size = if quantizer.is_some() {
            1
        } else {
            size_of::<f32>()
        };
        let row_len = task.columns.len() * channels;
        let runs = spans::runs(&across, task.columns.clone(), self.span);
        let pitch = spans::extent(&across, self.span);
        let kernel = spans::kernel::<V>(&across, self.span, self.weights.members);
        let (frame_len, step) =
            (task.frames.first()).map_or((0, 0), |(_, lines)| (lines.scratch_len(), lines.step()));
        let lines_len = product([task.frames.len(), frame_len]);
        let most_rows = product([task.frames.len(), down.kernel]);
        let scratch_len = lines_len.saturating_add(if is_direct { 0 } else { row_len });

        // SAFETY: the caller vouches for the operands, and the table points into their lines or at zeros.
        let mut row = |y: usize, scratch: *mut f32, table: &mut [*const f32]| unsafe {
            let (mut lines, mut first_taps) =
                (SmallVec::<[_; 9]>::new(), SmallVec::<[_; 9]>::new());
            for (index, (frame_tap, frame)) in task.frames.iter_mut().enumerate() {
                for tap in down.taps_inside(y) {
                    lines.push(
                        frame.get::<V>(down.position(y, tap), scratch.add(index * frame_len)),
                    );
                    first_taps.push((*frame_tap * down.kernel + tap) * across.kernel);
                }
            }
            let first = (task.image * down.output + y) * across.output + task.columns.start;
            let target = task.output.at(first * channels * self.output.size());
            let sums = if is_direct {
                target
            } else {
                scratch.add(lines_len).cast()
            };
            for run in &runs {
                for (pixels, &line) in table.chunks_exact_mut(pitch).zip(&lines) {
                    self.find_pixels(run, (line, step), pixels);
                }
                let x = run.first - task.columns.start;
                let block = Block {
                    pixels: table.as_mut_ptr(),
                    first_taps: &first_taps,
                    step,
                    outputs: run.outputs,
                    target: sums.add(x * channels * sum_size),
                    fused: self.epilogue.fused(task.extras, [first + x, 0]),
                    quantizer,
                };
                kernel(self, &block);
            }
            let shape = [task.columns.len(), channels];
            self.epilogue
                .finish::<V>(task.extras, [first, 0], (sums.cast(), channels), shape);
            if !is_direct {
                self.output
                    .encode::<V>((sums.cast(), 0), (target, 0), [1, row_len], false);
            }
        };
        with_scratch(scratch_len, |scratch| {
            with_table(product([most_rows, pitch]), |table| {
                task.rows.for_each(|y| row(y, scratch.as_mut_ptr(), table));
            });
        });
    }

    /// Writes where the inputs of a run's first span lie in a line, whose pixels are `step` floats apart.
    #[inline(always)]
    fn find_pixels(&self, run: &Run, (line, step): (*const f32, usize), pixels: &mut [*const f32]) {
        let zeros = self.weights.zeros.floats().as_ptr();
        let across = &self.axes[3];
        let mut next = line.wrapping_add(across.position(run.first, 0).wrapping_mul(step));
        for pixel in &mut *pixels {
            *pixel = next;
            next = next.wrapping_add(across.dilation.wrapping_mul(step));
        }
        pixels[..run.inside.start].fill(zeros);
        pixels[run.inside.end..].fill(zeros);
    }
}

/// Whole rows of one image, or a part of its only one.
struct Task<'a> {
    /// Those that its window has inside the input, each with its tap.
    frames: SmallVec<[(usize, Lines); 3]>,
    /// Among all frames of the output.
    image: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    extras: &'a [&'a [u8]],
    output: &'a Shared<u8>,
}
