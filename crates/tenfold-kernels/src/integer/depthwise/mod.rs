//! Depthwise convolution from bytes to bytes, on a processor with a dot product.
//!
//! A row of outputs is one run of bytes, whatever its channels are, and is computed a *chunk* of one vector at a time.
//! The inputs of four taps are interleaved, so that each lane has those of one output.

mod filters;
mod lines;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub use filters::ByteFilters;
use lines::Lines;

use super::dot::{Dot, bits, dispatch_dot};
use crate::cpu::{LONG_TASK_CYCLES, Shared, share};
use crate::encoding::Quantizer;
use crate::scratch::with_scratch;
use crate::simd::{Arithmetic, MAX_LANES, Vector, inlined};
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
    /// Gives `None` for one long row, for a very wide window, or if the epilogue is more than a bias and a clamp.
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
            let mut lines = Lines::new(&input[image * batch.step..], filters.input, [down, across], filters.channels);
            let row_len = across.output * filters.channels;
            let start = output.at((image * down.output + rows.start) * row_len);
            // SAFETY: the output was checked, and no other task has these rows.
            let output = unsafe { std::slice::from_raw_parts_mut(start, rows.len() * row_len) };
            let biases_len = filters.period.next_multiple_of(QUAD * cpu.lanes());
            with_scratch(biases_len + lines.scratch_bytes() / size_of::<f32>(), |scratch| {
                let (biases, copies) = scratch.split_at_mut(biases_len);
                self.place_biases(extras, cpu.lanes(), biases);
                let copies = bytemuck::cast_slice_mut(copies);
                dispatch_dot!(cpu, D => if const { <D as Dot>::INTERLEAVES } {
                    let quantizer = self.output.quantizer(self.epilogue.fused(extras, [0, 0]).clamp);
                    self.rows::<D>(rows, (&mut lines, copies), (biases, quantizer), output);
                });
            });
        });
    }

    /// Gives each chunk of a period its biases. The extras must be checked.
    fn place_biases(&self, extras: &[&[u8]], lanes: usize, biases: &mut [f32]) {
        let Some(start) = self.epilogue.fused(extras, [0, 0]).bias else {
            return biases.fill(0.0);
        };
        // SAFETY: the bias was checked to hold a float for each channel.
        let quads = unsafe {
            std::slice::from_raw_parts(start.cast::<[f32; QUAD]>(), self.filters.channels / QUAD)
        };
        let mut quads = quads.iter().cycle();
        for chunk in biases.chunks_exact_mut(QUAD * lanes) {
            for (quad, own) in (0..lanes).zip(&mut quads) {
                chunk[place(quad * QUAD, lanes)..][..QUAD].copy_from_slice(own);
            }
        }
    }

    fn rows<D: Dot>(
        &self,
        rows: Range<usize>,
        (lines, copies): (&mut Lines<'_>, &mut [u8]),
        finish: (&[f32], Quantizer),
        output: &mut [u8],
    ) {
        let [_, down, across] = self.axes;
        let offsets =
            SmallVec::<[usize; 8]>::from_iter((0..across.kernel).map(|tap| lines.offset(tap)));
        // The taps that fill the last quad have weights of 0.
        let mut runs =
            SmallVec::<[usize; 28]>::from_elem(0, self.filters.taps.next_multiple_of(QUAD));
        lines.pad(copies);
        D::enable(inlined!(|| {
            let targets = output.chunks_exact_mut(across.output * self.filters.channels);
            for (y, target) in rows.clone().zip(targets) {
                for tap in 0..down.kernel {
                    let start = lines.get(down.position(y, tap), copies);
                    for (run, offset) in runs[tap * across.kernel..].iter_mut().zip(&offsets) {
                        *run = start + offset;
                    }
                }
                let quads = runs.as_chunks().0;
                // SAFETY: the copy of a line has a row's bytes from each tap's offset on, and a chunk more.
                unsafe {
                    match <&[_; 3]>::try_from(quads) {
                        // The usual window, whose loop is unrolled.
                        Ok(&quads) => self.row::<D>(copies, &quads, finish, target),
                        Err(_) => self.row::<D>(copies, quads, finish, target),
                    }
                }
            }
        }));
    }

    /// # Safety
    /// From the start of each run on, `copies` must hold as many bytes as the target and a chunk.
    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    unsafe fn row<D: Dot>(
        &self,
        copies: &[u8],
        runs: &[[usize; QUAD]],
        (biases, quantizer): (&[f32], Quantizer),
        target: &mut [u8],
    ) {
        let (lanes, period) = (D::Floats::LANES, self.filters.period);
        let chunk_len = QUAD * lanes;
        let inverse = D::Floats::splat(quantizer.inverse);
        let words = self.filters.buffer.floats();
        for first in (0..period.min(target.len())).step_by(chunk_len) {
            let words = words[first * (2 + runs.len())..][..(2 + runs.len()) * chunk_len].as_ptr();
            // SAFETY: the chunk has these vectors.
            let load = inlined!(|index: usize, vector: usize| unsafe {
                D::Floats::load(words.add(index * chunk_len + vector * lanes))
            });
            let [mut factors, mut addends] = [[inverse; QUAD]; 2];
            for vector in 0..QUAD {
                factors[vector] = load(1, vector) * inverse;
                addends[vector] =
                    D::Floats::read(&biases[first + vector * lanes..][..lanes]) * inverse;
            }
            let mut at = first;
            while at < target.len() {
                let mut sums: [D::Sums; QUAD] = [bits(inverse); QUAD];
                for vector in 0..QUAD {
                    sums[vector] = bits(load(0, vector));
                }
                for (quad, &[a, b, c, d]) in runs.iter().enumerate() {
                    // SAFETY: the caller vouches for the runs.
                    let read = inlined!(|run: usize| unsafe {
                        D::Floats::load(copies.as_ptr().add(run + at).cast())
                    });
                    let inputs = D::interleave([read(a), read(b), read(c), read(d)]);
                    for vector in 0..QUAD {
                        let weights = D::weights(load(2 + quad, vector), 0);
                        sums[vector] = D::add_products(sums[vector], inputs[vector], weights);
                    }
                }
                let mut steps = factors;
                for vector in 0..QUAD {
                    let sum = bits::<_, D::Floats>(sums[vector]).integers_to_floats();
                    steps[vector] =
                        quantizer.bounded(sum.mul_add(factors[vector], addends[vector]));
                }
                let bytes = D::narrow(steps, self.output);
                match target.get_mut(at..at + chunk_len) {
                    // SAFETY: a vector is a chunk of bytes.
                    Some(whole) => unsafe { bytes.store(whole.as_mut_ptr().cast()) },
                    None => store_last(bytes.lanes(), &mut target[at..]),
                }
                at += period;
            }
        }
    }
}

#[inline(always)]
fn store_last(lanes: [f32; MAX_LANES], target: &mut [u8]) {
    // A row is whole quads.
    for (quad, lane) in target.as_chunks_mut().0.iter_mut().zip(lanes) {
        *quad = lane.to_ne_bytes();
    }
}
