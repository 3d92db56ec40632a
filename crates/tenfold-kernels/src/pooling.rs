//! Maximum and average pooling, with channels last.

use std::ops::Range;

use crate::cpu::Shared;
use crate::simd::{Arithmetic, Vector, dispatch, for_each_vector, inlined};
use crate::sizes::{product, reach};
use crate::window::part_of;
use crate::{Affine, Axis, Cpu, Encoding};

/// How a window becomes one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolingKind {
    /// The largest input. A NaN among them gives NaN.
    Max,
    /// The mean of the inputs.
    Average,
    /// The mean of the inputs and of the padding, of which there is this much after each axis.
    AverageWithPadding([usize; 2]),
}

/// Pools images whose channels are next to each other. The output is row-major.
#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    /// What it computes.
    pub kind: PoolingKind,
    /// The batch, which has no window, then the height and the width.
    pub axes: [Axis; 3],
    /// The number of channels.
    pub channels: usize,
    /// How the input is quantized, if it is not floats. The output is floats.
    pub input: Option<Affine>,
}

impl Pooling {
    /// The same for some of the output's [lines](Axis::lines).
    #[must_use]
    pub fn part(&self, lines: Range<usize>) -> Self {
        Pooling {
            axes: part_of(self.axes, lines),
            ..*self
        }
    }

    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, input: &[u8], output: &mut [f32]) {
        let [batch, down, across] = self.axes;
        let encoding = self.input.map_or(Encoding::Float, Encoding::Quantized);
        self.axes.iter().for_each(Axis::check);
        let (lines, line_len) = (
            product([batch.output, down.output]),
            product([across.output, self.channels]),
        );
        assert!(
            batch == Axis::plain(batch.input, batch.step)
                && lines.saturating_mul(line_len) <= output.len()
        );
        assert!(
            reach(
                self.axes
                    .iter()
                    .map(|axis| (axis.input, axis.step))
                    .chain([(self.channels, 1)])
            ) <= encoding.count(input)
        );
        let output = Shared::new(output);
        cpu.ranges(lines, (lines * line_len / 8).saturating_mul(down.kernel.saturating_mul(across.kernel)), &|range| {
            for line in range {
                let (image, y) = (input.as_ptr().wrapping_add(line / down.output * batch.step * encoding.size()), line % down.output);
                let target = output.at(line * line_len);
                // SAFETY: the slices were checked, and no other range has this line.
                unsafe {
                    dispatch!(cpu, V => match self.kind {
                        PoolingKind::Max => self.line(image, y, target, f32::NEG_INFINITY, inlined!(|a: V, b: V| a.max(b))),
                        _ => self.line(image, y, target, 0.0, inlined!(|a: V, b: V| a + b)),
                    });
                }
            }
        });
    }

    /// What the sum of a window is divided by.
    #[inline(always)]
    fn divisor(&self, [y, x]: [usize; 2]) -> Option<usize> {
        let [_, down, across] = self.axes;
        let padded = |axis: Axis, after: usize| Axis {
            input: axis.before + axis.input + after,
            before: 0,
            ..axis
        };
        let [down, across] = match self.kind {
            PoolingKind::Max => return None,
            PoolingKind::Average => [down, across],
            PoolingKind::AverageWithPadding([below, right]) => {
                [padded(down, below), padded(across, right)]
            }
        };
        Some(down.taps_inside(y).len() * across.taps_inside(x).len())
    }

    /// # Safety
    /// `image` must hold all that the axes describe, and `target` must be writable for a line of outputs.
    unsafe fn line<V: Vector>(
        &self,
        image: *const u8,
        y: usize,
        target: *mut f32,
        identity: f32,
        combine: impl Fn(V, V) -> V,
    ) {
        let (&[_, down, across], channels, input) = (&self.axes, self.channels, self.input);
        let (rows, steps) = (
            down.taps_inside(y),
            [down.dilation * down.step, across.dilation * across.step],
        );
        V::enable(inlined!(move || {
            for x in 0..across.output {
                let (columns, divisor) = (across.taps_inside(x), self.divisor([y, x]));
                let corner = (down.position(y, rows.start).wrapping_mul(down.step))
                    .wrapping_add(across.position(x, columns.start).wrapping_mul(across.step));
                let window = [(rows.len(), steps[0]), (columns.len(), steps[1])];
                for_each_vector::<V>(
                    channels,
                    inlined!(|channel, lanes| {
                        let start = corner.wrapping_add(channel);
                        // SAFETY: only taps inside the image are read, and the caller vouches for the line.
                        unsafe {
                            let total = match input {
                                None => fold(
                                    window,
                                    identity,
                                    &combine,
                                    inlined!(|at| V::load_first(
                                        image.cast::<f32>().add(start + at),
                                        lanes
                                    )),
                                ),
                                Some(affine) => {
                                    fold(
                                        window,
                                        identity,
                                        &combine,
                                        inlined!(
                                            |at| affine.load_steps(image.add(start + at), lanes)
                                        ),
                                    ) * V::splat(affine.scale)
                                }
                            };
                            let result = if let Some(divisor) = divisor {
                                total / V::splat(divisor as f32)
                            } else {
                                total
                            };
                            result.store_first(target.add(x * channels + channel), lanes);
                        }
                    }),
                );
            }
        }));
    }
}

/// Combines the vectors of a window, given as the count and the step of its rows and of its columns.
#[inline(always)]
fn fold<V: Vector>(
    [(rows, row_step), (columns, column_step)]: [(usize, usize); 2],
    identity: f32,
    combine: &impl Fn(V, V) -> V,
    load: impl Fn(usize) -> V,
) -> V {
    let mut total = V::splat(identity);
    for row in 0..if columns == 0 { 0 } else { rows } {
        let mut partial = load(row * row_step);
        for column in 1..columns {
            partial = combine(partial, load(row * row_step + column * column_step));
        }
        total = combine(total, partial);
    }
    total
}
