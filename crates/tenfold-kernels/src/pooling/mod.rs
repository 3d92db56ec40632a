//! Maximum and average pooling, with channels last.

mod bytes;

use std::ops::Range;

use crate::cpu::Shared;
use crate::scratch::with_scratch;
use crate::simd::{Arithmetic, Vector, dispatch, for_each_vector, inlined};
use crate::sizes::{product, reach};
use crate::window::part_of;
use crate::{Affine, Axis, AxisSplit, Cpu, Encoding};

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
    /// How the input is quantized, if it is not floats.
    pub input: Option<Affine>,
    /// Whether the output is the largest bytes themselves. Otherwise it is floats.
    pub keeps_bytes: bool,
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
    pub fn run(&self, cpu: &Cpu, input: &[u8], output: &mut [u8]) {
        let [batch, down, across] = self.axes;
        let encoding = self.input_encoding();
        self.axes.iter().for_each(Axis::check);
        let (lines, line_len) = (
            product([batch.output, down.output]),
            product([across.output, self.channels]),
        );
        assert!(batch == Axis::plain(batch.input, batch.step));
        assert!(
            reach(
                self.axes
                    .iter()
                    .map(|axis| (axis.input, axis.step))
                    .chain([(self.channels, 1)])
            ) <= encoding.count(input)
        );
        if self.keeps_bytes {
            assert!(self.kind == PoolingKind::Max && self.channels >= Self::LEAST_BYTE_CHANNELS);
            let shape = AxisSplit {
                outer: batch.output,
                size: down.output,
                inner: line_len,
            };
            let cycles = (line_len / 32).saturating_mul(down.kernel.saturating_mul(across.kernel));
            return shape.fill(cpu, cycles, output, &|image, lines, targets| {
                for (y, target) in lines.zip(targets.chunks_exact_mut(line_len)) {
                    self.line_of_bytes(cpu, &input[image * batch.step..], y, target);
                }
            });
        }
        assert!(lines.saturating_mul(line_len) <= Encoding::Float.count(output));
        let output = Shared::new(output).cast::<f32>();
        let (taps, scratch_len) = match self.is_separated() {
            true => (
                down.kernel.saturating_add(across.kernel),
                product([across.input, self.channels]),
            ),
            false => (down.kernel.saturating_mul(across.kernel), 0),
        };
        cpu.ranges(lines, (lines * line_len / 8).saturating_mul(taps), &|range| {
            with_scratch(scratch_len, |columns| {
                for line in range {
                    let image = input.as_ptr().wrapping_add(line / down.output * batch.step * encoding.size());
                    let (y, targets) = (line % down.output, [columns.as_mut_ptr(), output.at(line * line_len)]);
                    // SAFETY: the slices were checked, and no other range has this line.
                    unsafe {
                        dispatch!(cpu, V => match self.kind {
                            PoolingKind::Max => self.line(image, y, targets, f32::NEG_INFINITY, inlined!(|a: V, b: V| a.max(b))),
                            _ => self.line(image, y, targets, 0.0, inlined!(|a: V, b: V| a + b)),
                        });
                    }
                }
            });
        });
    }

    fn input_encoding(&self) -> Encoding {
        self.input.map_or(Encoding::Float, Encoding::Quantized)
    }

    /// Whether neighbouring windows share so many columns that each column is first combined by itself.
    fn is_separated(&self) -> bool {
        let [_, down, across] = self.axes;
        down.kernel > 2 && across.kernel / 4 >= across.stride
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
    /// `image` must hold all that the axes describe, and `target` must be writable for a line of outputs. If the pool is
    /// separated, `columns` must be so for a line of inputs.
    unsafe fn line<V: Vector>(
        &self,
        image: *const u8,
        y: usize,
        [columns, target]: [*mut f32; 2],
        identity: f32,
        combine: impl Fn(V, V) -> V,
    ) {
        let [_, down, across] = self.axes;
        let rows = down.taps_inside(y);
        let first_row = down.position(y, rows.start).wrapping_mul(down.step);
        let mut source = Source {
            start: image.wrapping_add(first_row.wrapping_mul(self.input_encoding().size())),
            bytes: self.input,
            rows: (rows.len(), down.dilation * down.step),
            across,
        };
        // SAFETY: the source has the rows that lie inside the image, and the caller vouches for both targets.
        unsafe {
            if self.is_separated() {
                let each_column = Source {
                    across: Axis::plain(across.input, across.step),
                    ..source
                };
                self.combine_windows(each_column, None, columns, identity, &combine);
                source = Source {
                    start: columns.cast(),
                    bytes: None,
                    rows: (1, 0),
                    across: Axis {
                        step: self.channels,
                        ..across
                    },
                };
            }
            self.combine_windows(source, Some(y), target, identity, &combine);
        }
    }

    /// Given the line `y` that they are for, it also scales and divides the results.
    ///
    /// # Safety
    /// The source must be readable, and `target` writable for its outputs.
    unsafe fn combine_windows<V: Vector>(
        &self,
        Source {
            start,
            bytes,
            rows,
            across,
        }: Source,
        y: Option<usize>,
        target: *mut f32,
        identity: f32,
        combine: &impl Fn(V, V) -> V,
    ) {
        let channels = self.channels;
        let scale = y.and(self.input).map(|affine| affine.scale);
        V::enable(inlined!(move || {
            for x in 0..across.output {
                let (columns, divisor) =
                    (across.taps_inside(x), y.and_then(|y| self.divisor([y, x])));
                let corner = across.position(x, columns.start).wrapping_mul(across.step);
                let window = [rows, (columns.len(), across.dilation * across.step)];
                for_each_vector::<V>(
                    channels,
                    inlined!(|channel, lanes| {
                        let first = corner.wrapping_add(channel);
                        // SAFETY: only taps inside the source are read, and the caller vouches for the target.
                        unsafe {
                            let float = inlined!(|at| V::load_first(
                                start.cast::<f32>().add(first + at),
                                lanes
                            ));
                            let mut total = match bytes {
                                None => fold(window, identity, combine, float),
                                Some(affine) => {
                                    let steps = inlined!(
                                        |at| affine.load_steps(start.add(first + at), lanes)
                                    );
                                    fold(window, identity, combine, steps)
                                }
                            };
                            if let Some(scale) = scale {
                                total = total * V::splat(scale);
                            }
                            if let Some(divisor) = divisor {
                                total = total / V::splat(divisor as f32);
                            }
                            total.store_first(target.add(x * channels + channel), lanes);
                        }
                    }),
                );
            }
        }));
    }
}

/// The rows that one line of windows reads.
#[derive(Clone, Copy)]
struct Source {
    start: *const u8,
    /// Absent for floats.
    bytes: Option<Affine>,
    /// Their count and their step.
    rows: (usize, usize),
    across: Axis,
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
