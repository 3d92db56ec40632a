//! Gives the lines of an image as floats.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::simd::Vector;
use crate::sizes::product;
use crate::{Affine, Axis, Encoding};

/// Some columns of an image. Floats are read where they lie. Bytes are widened once, when a window first reaches them.
pub struct Lines {
    image: *const u8,
    axes: [Axis; 2],
    channels: usize,
    columns: Range<usize>,
    bytes: Option<Affine>,
    /// The line that each slot of the scratch space holds.
    held: SmallVec<[Option<usize>; 8]>,
}

impl Lines {
    pub fn new(
        (image, bytes): (*const u8, Option<Affine>),
        axes: [Axis; 2],
        channels: usize,
        columns: Range<usize>,
    ) -> Lines {
        let [down, _] = axes;
        let window = (down.kernel - 1) * down.dilation + 1;
        let slots = bytes.map_or(0, |_| window.min(down.input));
        Lines {
            image,
            axes,
            channels,
            columns,
            // The weights hold the scale.
            bytes: bytes.map(|affine| Affine {
                scale: 1.0,
                ..affine
            }),
            held: smallvec![None; slots],
        }
    }

    pub fn scratch_len(&self) -> usize {
        product([self.held.len(), self.columns.len(), self.channels])
    }

    /// The floats between the pixels of a line.
    pub fn step(&self) -> usize {
        self.bytes.map_or(self.axes[1].step, |_| self.channels)
    }

    /// Where the line's column 0 lies, or would lie. It stays valid while the other lines of a window are read.
    ///
    /// # Safety
    /// The image must hold all that the axes describe, the line and the columns among it. `scratch` is the same in each
    /// call, and holds [`Lines::scratch_len`] floats.
    pub unsafe fn get<V: Vector>(&mut self, line: usize, scratch: *mut f32) -> *const f32 {
        let [down, across] = self.axes;
        let Some(affine) = self.bytes else {
            return self.image.cast::<f32>().wrapping_add(line * down.step);
        };
        let slot = line % self.held.len();
        let len = self.columns.len() * self.channels;
        let target = scratch.wrapping_add(slot * len);
        if self.held[slot].replace(line) != Some(line) {
            let start = line * down.step + self.columns.start * across.step;
            let source = (self.image.wrapping_add(start), [across.step, 1]);
            let shape = match across.step == self.channels {
                true => [1, len],
                false => [self.columns.len(), self.channels],
            };
            // SAFETY: the caller vouches for the line, and a slot holds its columns.
            unsafe {
                Encoding::Quantized(affine).decode::<V>(source, (target, self.channels), shape)
            };
        }
        target.wrapping_sub(self.columns.start * self.channels)
    }
}
