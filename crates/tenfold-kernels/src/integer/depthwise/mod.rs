//! Depthwise convolution from bytes to bytes, on a processor with a dot product.
//!
//! A row of outputs is one run of bytes, whatever its channels are, and is computed a *chunk* of one vector at a time.
//! The inputs of four taps are interleaved, so that each lane has those of one output.

mod filters;
mod finish;
mod lines;
mod row;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub use filters::ByteFilters;
use finish::Finish;
use lines::Lines;
use row::Row;

use super::dot::{Dot, dispatch_dot};
use crate::cpu::{LONG_TASK_CYCLES, Shared, share};
use crate::scratch::with_scratch;
use crate::simd::{Vector, inlined};
use crate::sizes::{product, reach};
use crate::window::part_of;
use crate::{Affine, Axis, Cpu, Epilogue};

const QUAD: usize = 4;
/// With more, most of what is copied is never read.
const MAX_STRIDE: usize = 4;
/// The same goes for wider windows. The sums of this many taps squared also fit `i32`.
const MAX_WINDOW: usize = 128;

/// Where a chunk's output lies among its four vectors of sums. Interleaving works within each 16 bytes.
fn place(output: usize, lanes: usize) -> usize {
    output / QUAD % QUAD * lanes + output / 16 * QUAD + output % QUAD
}

/// Does what a [`Depthwise`](crate::Depthwise) does, with exact sums.
#[derive(Clone)]
pub struct ByteDepthwise {
    axes: [Axis; 3],
    filters: Arc<ByteFilters>,
    epilogue: Epilogue,
    output: Affine,
}

impl ByteDepthwise {
    /// Gives `None` for one long row, for a very wide window, or if the epilogue does more than a bias and a clamp or a factor.
    pub fn new(
        axes: [Axis; 3],
        filters: &Arc<ByteFilters>,
        epilogue: &Epilogue,
        output: Affine,
    ) -> Option<Self> {
        axes.iter().for_each(Axis::check);
        let [batch, down, across] = axes;
        assert!(
            batch == Axis::plain(batch.input, batch.step)
                && product([down.kernel, across.kernel]) == filters.taps
        );
        let is_narrow = |axis: Axis| {
            axis.input > 0 && axis.stride <= MAX_STRIDE && axis.kernel * axis.dilation <= MAX_WINDOW
        };
        let suits =
            down.output > 1 && is_narrow(down) && is_narrow(across) && epilogue.is_by_column();
        suits.then(|| ByteDepthwise {
            axes,
            filters: filters.clone(),
            epilogue: epilogue.clone(),
            output,
        })
    }

    /// The same for some of the output's [lines](Axis::lines).
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        ByteDepthwise {
            axes: part_of(self.axes, lines),
            ..self.clone()
        }
    }

    /// Fills `output`. `extras` are the epilogue's inputs.
    pub fn run(&self, cpu: &Cpu, input: &[u8], extras: &[&[u8]], output: &mut [u8]) {
        let ([batch, down, across], filters) = (self.axes, &*self.filters);
        let pixels = product([batch.output, down.output, across.output]);
        let inputs = self.axes.iter().map(|axis| (axis.input, axis.step));
        assert!(
            cpu.isa() == filters.isa && reach(inputs.chain([(filters.channels, 1)])) <= input.len()
        );
        assert!(pixels.saturating_mul(filters.channels) <= output.len());
        self.epilogue.check(extras, [pixels, filters.channels]);
        if pixels == 0 {
            return;
        }

        let cycles = (pixels * filters.channels / cpu.lanes()).saturating_mul(filters.taps / 3 + 2);
        let threads = cpu.threads_for(cycles);
        let parts = (if threads > 1 { 2 * threads } else { 1 })
            .max(cycles / LONG_TASK_CYCLES)
            .div_ceil(batch.output)
            .min(down.output);
        let output = Shared::new(output);
        cpu.tasks(threads, batch.output * parts, &|task| {
            let (image, rows) = (task / parts, share(down.output, parts, task % parts));
            let mut lines = Lines::new(
                &input[image * batch.step..],
                filters.input,
                [down, across],
                filters.channels,
            );
            let row_len = across.output * filters.channels;
            let start = output.at((image * down.output + rows.start) * row_len);
            // SAFETY: the output was checked, and no other task has these rows.
            let output = unsafe { std::slice::from_raw_parts_mut(start, rows.len() * row_len) };
            let finish_len = Finish::scratch_len(filters);
            with_scratch(
                finish_len + lines.scratch_bytes() / size_of::<f32>(),
                |scratch| {
                    let (finish, copies) = scratch.split_at_mut(finish_len);
                    let copies = bytemuck::cast_slice_mut(copies);
                    dispatch_dot!(cpu, D => if const { <D as Dot>::INTERLEAVES } {
                        self.rows::<D>(rows, (&mut lines, copies), (extras, finish), output);
                    });
                },
            );
        });
    }

    /// The lines and the epilogue's inputs come with their scratch space.
    fn rows<D: Dot>(
        &self,
        rows: Range<usize>,
        (lines, copies): (&mut Lines<'_>, &mut [u8]),
        (extras, for_finish): (&[&[u8]], &mut [f32]),
        output: &mut [u8],
    ) {
        let ([_, down, across], filters) = (self.axes, &*self.filters);
        let offsets =
            SmallVec::<[usize; 8]>::from_iter((0..across.kernel).map(|tap| lines.offset(tap)));
        // The taps that fill the last quad have weights of 0.
        let mut runs = SmallVec::<[usize; 28]>::from_elem(0, filters.taps.next_multiple_of(QUAD));
        let quantizer = self
            .output
            .quantizer(self.epilogue.fused(extras, [0, 0]).clamp);
        lines.pad(copies);
        D::enable(inlined!(|| {
            let finish = Finish::new(
                (filters, D::Floats::LANES),
                (&self.epilogue, extras),
                quantizer,
                for_finish,
            );
            let targets = output.chunks_exact_mut(across.output * filters.channels);
            for (y, target) in rows.clone().zip(targets) {
                for tap in 0..down.kernel {
                    let start = lines.get(down.position(y, tap), copies);
                    for (run, offset) in runs[tap * across.kernel..].iter_mut().zip(&offsets) {
                        *run = start + offset;
                    }
                }
                let row = Row {
                    filters,
                    copies,
                    finish,
                    output: self.output,
                };
                // SAFETY: the copy of a line has a row's bytes from each tap's offset on, and a chunk more.
                unsafe {
                    match (filters.taps, runs.as_chunks::<QUAD>().0) {
                        (9, &[first, second, [last, ..]]) => {
                            row.compute::<D, 3>(&[first, second, [last; QUAD]], target)
                        }
                        (_, quads) => row.compute::<D, 0>(quads, target),
                    }
                }
            }
        }));
    }
}
