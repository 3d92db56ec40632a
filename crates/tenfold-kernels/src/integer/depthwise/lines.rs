//! Copies the lines of an image, so that what one tap reads for a row of outputs is one run of unsigned bytes.

use smallvec::{SmallVec, smallvec};

use crate::simd::{MAX_LANES, inlined};
use crate::sizes::product;
use crate::{Affine, Axis};

/// A line's copy has the pixels of each phase of the stride together, with their padding.
pub struct Lines<'a> {
    image: &'a [u8],
    axes: [Axis; 2],
    channels: usize,
    input: Affine,
    /// The pixels of a phase.
    pixels: usize,
    /// The line that each slot of the scratch space holds. One more slot holds padding.
    held: SmallVec<[Option<usize>; 8]>,
}

impl<'a> Lines<'a> {
    pub fn new(image: &'a [u8], input: Affine, axes: [Axis; 2], channels: usize) -> Self {
        let [down, across] = axes;
        let window = (down.kernel - 1) * down.dilation + 1;
        Lines {
            image,
            axes,
            channels,
            input,
            pixels: across.output + (across.kernel - 1) * across.dilation / across.stride,
            held: smallvec![None; window.min(down.input)],
        }
    }

    /// The bytes of a phase. A chunk may be read from any pixel on.
    fn phase_len(&self) -> usize {
        product([self.pixels, self.channels]).next_multiple_of(4 * MAX_LANES) + 4 * MAX_LANES
    }

    fn slot_len(&self) -> usize {
        product([self.axes[1].stride, self.phase_len()])
    }

    pub fn scratch_bytes(&self) -> usize {
        product([self.held.len() + 1, self.slot_len()])
    }

    /// Where a tap's run starts in the copy of a line.
    pub fn offset(&self, tap: usize) -> usize {
        let across = &self.axes[1];
        let distance = tap * across.dilation;
        distance % across.stride * self.phase_len() + distance / across.stride * self.channels
    }

    /// An axis whose outputs are the pixels of a phase, which its last tap reads.
    fn phase(&self, phase: usize) -> Axis {
        Axis {
            output: self.pixels,
            kernel: phase + 1,
            dilation: 1,
            ..self.axes[1]
        }
    }

    /// Writes all padding, which stays while lines come and go.
    pub fn pad(&self, scratch: &mut [u8]) {
        let zero = self.input.with_sign(false).zero_point;
        let (slots, padding) = scratch.split_at_mut(self.held.len() * self.slot_len());
        if self.axes[0].is_padded() {
            padding.fill(zero);
        }
        for phase in 0..self.axes[1].stride {
            let inside = self.phase(phase).outputs_inside(phase);
            for slot in slots.chunks_exact_mut(self.slot_len()) {
                let run = &mut slot[phase * self.phase_len()..][..self.pixels * self.channels];
                run[..inside.start * self.channels].fill(zero);
                run[inside.end * self.channels..].fill(zero);
            }
        }
    }

    /// Where in `scratch` a line's copy starts, or padding if there is no such line. It stays while a window is read.
    #[inline(always)]
    pub fn get(&mut self, line: usize, scratch: &mut [u8]) -> usize {
        let [down, across] = self.axes;
        if line >= down.input {
            return self.held.len() * self.slot_len();
        }
        let slot = line % self.held.len();
        let start = slot * self.slot_len();
        if self.held[slot].replace(line) == Some(line) {
            return start;
        }
        for phase in 0..across.stride {
            let axis = self.phase(phase);
            let inside = axis.outputs_inside(phase);
            if inside.is_empty() {
                continue;
            }
            let source =
                &self.image[line * down.step + axis.position(inside.start, phase) * across.step..];
            let target = &mut scratch[start + phase * self.phase_len()..]
                [inside.start * self.channels..inside.end * self.channels];
            let step = across.stride * across.step;
            let len = if step == self.channels {
                target.len()
            } else {
                self.channels
            };
            let (runs, flip) = ([len, step], self.input.flip());
            match len {
                64.. => copy::<64>(source, runs, flip, target),
                32.. => copy::<32>(source, runs, flip, target),
                16.. => copy::<16>(source, runs, flip, target),
                8.. => copy::<8>(source, runs, flip, target),
                _ => copy::<4>(source, runs, flip, target),
            }
        }
        start
    }
}

/// Fills `target` with runs of `len` that start `step` apart, in moves of `N` bytes.
#[inline(always)]
fn copy<const N: usize>(source: &[u8], [len, step]: [usize; 2], flip: u8, target: &mut [u8]) {
    let runs = target.len() / len;
    assert!(len >= N && crate::sizes::reach([(runs, step), (len, 1)]) <= source.len());
    let (source, target) = (source.as_ptr(), target.as_mut_ptr());
    // SAFETY: both slices hold all runs, and each move lies within one.
    let copy = inlined!(|run: usize, at: usize| unsafe {
        let mut bytes = source.add(run * step + at).cast::<[u8; N]>().read();
        bytes.iter_mut().for_each(|byte| *byte ^= flip);
        target.add(run * len + at).cast::<[u8; N]>().write(bytes);
    });
    if len == N {
        return (0..runs).for_each(inlined!(|run| copy(run, 0)));
    }
    for run in 0..runs {
        for at in (0..len).step_by(N) {
            copy(run, at.min(len - N));
        }
    }
}
