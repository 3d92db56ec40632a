//! Picks or blends slices along one axis.

use std::ops::Range;

use crate::Cpu;
use crate::cpu::Shared;

/// A row-major shape, seen as one axis and all that is before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisSplit {
    /// The product of the axes before.
    pub outer: usize,
    /// The axis's size.
    pub size: usize,
    /// The product of the axes after.
    pub inner: usize,
}

/// Gets the number of a matrix, some indices along the axis, and the output's slices for them.
type Fill<'a, T> = dyn Fn(usize, Range<usize>, &mut [T]) + Sync + 'a;

impl AxisSplit {
    pub(crate) fn len(&self) -> usize {
        self.outer
            .saturating_mul(self.size)
            .saturating_mul(self.inner)
    }

    pub(crate) fn matrix<'a, T>(&self, elements: &'a [T], matrix: usize) -> &'a [T] {
        &elements[matrix * self.size * self.inner..][..self.size * self.inner]
    }

    /// Covers an output of this shape with runs of slices, each of which takes about `cycles`.
    pub(crate) fn fill<T: Send>(
        &self,
        cpu: &Cpu,
        cycles: usize,
        output: &mut [T],
        fill: &Fill<'_, T>,
    ) {
        let AxisSplit { outer, size, inner } = *self;
        assert!(inner > 0 && self.len() <= output.len());
        let output = Shared::new(output);
        cpu.ranges(
            outer * size,
            (outer * size).saturating_mul(cycles),
            &|slices| {
                // SAFETY: the length was checked, and no other range has these slices.
                let mut rest = unsafe {
                    std::slice::from_raw_parts_mut(
                        output.at(slices.start * inner),
                        slices.len() * inner,
                    )
                };
                let (mut matrix, mut first, mut left) =
                    (slices.start / size, slices.start % size, slices.len());
                while left > 0 {
                    let count = left.min(size - first);
                    let (run, after) = rest.split_at_mut(count * inner);
                    fill(matrix, first..first + count, run);
                    (matrix, first, left, rest) = (matrix + 1, 0, left - count, after);
                }
            },
        );
    }
}

/// Copies slices of `inner` bytes.
fn pick(matrix: &[u8], inner: usize, indices: impl Iterator<Item = usize>, targets: &mut [u8]) {
    /// A constant length makes the copy of a single element one move.
    fn pick<const N: usize>(
        matrix: &[u8],
        indices: impl Iterator<Item = usize>,
        targets: &mut [u8],
    ) {
        let matrix = matrix.as_chunks::<N>().0;
        for (target, index) in targets.as_chunks_mut::<N>().0.iter_mut().zip(indices) {
            *target = matrix[index];
        }
    }
    match inner {
        1 => pick::<1>(matrix, indices, targets),
        4 => pick::<4>(matrix, indices, targets),
        8 => pick::<8>(matrix, indices, targets),
        _ => {
            for (target, index) in targets.chunks_exact_mut(inner).zip(indices) {
                target.copy_from_slice(&matrix[index * inner..][..inner]);
            }
        }
    }
}

fn cycles_of_a_copy(bytes: usize) -> usize {
    3 + bytes / 16
}

/// Makes slice `i` of the output, for `i` below `count`, a copy of slice `index(i)`. `shape.inner` counts bytes.
pub fn take(
    cpu: &Cpu,
    shape: AxisSplit,
    count: usize,
    index: impl Fn(usize) -> usize + Sync,
    input: &[u8],
    output: &mut [u8],
) {
    let taken = AxisSplit {
        size: count,
        ..shape
    };
    taken.fill(
        cpu,
        cycles_of_a_copy(shape.inner),
        output,
        &|matrix, slices, targets| {
            pick(
                shape.matrix(input, matrix),
                shape.inner,
                slices.map(&index),
                targets,
            );
        },
    );
}

/// A [`take`] whose indices are known beforehand.
#[derive(Clone, Debug)]
pub struct Selection {
    shape: AxisSplit,
    indices: Vec<usize>,
    /// The longest stretch of indices that count up, such as the inside of a padded row. It is copied at once.
    stretch: Range<usize>,
}

impl Selection {
    /// `shape.inner` counts bytes.
    pub fn new(shape: AxisSplit, indices: Vec<usize>) -> Selection {
        /// A shorter one is not worth a call.
        const MIN_STRETCH: usize = 8;
        let mut stretch = 0..0;
        let mut start = 0;
        for own in indices.chunk_by(|&a, &b| a.checked_add(1) == Some(b)) {
            if own.len() > stretch.len().max(MIN_STRETCH) {
                stretch = start..start + own.len();
            }
            start += own.len();
        }
        Selection {
            shape,
            indices,
            stretch,
        }
    }

    /// The bytes of its table.
    pub fn table_bytes(&self) -> usize {
        size_of_val(self.indices.as_slice())
    }

    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, input: &[u8], output: &mut [u8]) {
        let inner = self.shape.inner;
        let taken = AxisSplit {
            size: self.indices.len(),
            ..self.shape
        };
        taken.fill(
            cpu,
            cycles_of_a_copy(inner),
            output,
            &|matrix, slices, targets| {
                let matrix = self.shape.matrix(input, matrix);
                let start = self.stretch.start.clamp(slices.start, slices.end);
                let end = self.stretch.end.clamp(start, slices.end);
                let (before, rest) = targets.split_at_mut((start - slices.start) * inner);
                let (stretch, after) = rest.split_at_mut((end - start) * inner);
                pick(
                    matrix,
                    inner,
                    self.indices[slices.start..].iter().copied(),
                    before,
                );
                if start < end {
                    stretch
                        .copy_from_slice(&matrix[self.indices[start] * inner..][..stretch.len()]);
                }
                pick(matrix, inner, self.indices[end..].iter().copied(), after);
            },
        );
    }
}

/// Makes each slice of the output a weighted sum of some slices of the input.
#[derive(Clone, Debug)]
pub struct Blend {
    shape: AxisSplit,
    /// The same number for each slice of the output.
    taps: Vec<(usize, f32)>,
    width: usize,
}

impl Blend {
    /// `slices` has, for each slice of the output, the index and the weight of at least one slice of the input.
    pub fn new(shape: AxisSplit, slices: &[Vec<(usize, f32)>]) -> Blend {
        let width = slices
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(1)
            .next_multiple_of(2);
        let mut taps = Vec::with_capacity(slices.len() * width);
        for own in slices {
            // The last tap is spread over the spare places. A weight of 0 there would turn an infinity into NaN.
            let (&(index, weight), others) = own.split_last().expect("each slice has a tap");
            let places = width - others.len();
            taps.extend(
                others
                    .iter()
                    .copied()
                    .chain(std::iter::repeat_n((index, weight / places as f32), places)),
            );
        }
        Blend { shape, taps, width }
    }

    /// The bytes of its table.
    pub fn table_bytes(&self) -> usize {
        size_of_val(self.taps.as_slice())
    }

    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, input: &[f32], output: &mut [f32]) {
        let Blend {
            shape,
            ref taps,
            width,
        } = *self;
        let blended = AxisSplit {
            size: taps.len() / width,
            ..shape
        };
        blended.fill(
            cpu,
            width * (2 + shape.inner / 4),
            output,
            &|matrix, slices, targets| {
                let (matrix, taps) = (shape.matrix(input, matrix), &taps[slices.start * width..]);
                match (width, shape.inner) {
                    (2, 1) => blend_few::<2>(matrix, taps, targets),
                    (4, 1) => blend_few::<4>(matrix, taps, targets),
                    _ => blend_many(matrix, taps.chunks_exact(width), shape.inner, targets),
                }
            },
        );
    }
}

/// Slices of one element, with a constant number of taps.
fn blend_few<const N: usize>(matrix: &[f32], taps: &[(usize, f32)], targets: &mut [f32]) {
    for (target, taps) in targets.iter_mut().zip(taps.as_chunks::<N>().0) {
        *target = taps[1..]
            .iter()
            .fold(matrix[taps[0].0] * taps[0].1, |sum, &(index, weight)| {
                sum + matrix[index] * weight
            });
    }
}

fn blend_many<'a>(
    matrix: &[f32],
    taps: impl Iterator<Item = &'a [(usize, f32)]>,
    inner: usize,
    targets: &mut [f32],
) {
    for (target, taps) in targets.chunks_exact_mut(inner).zip(taps) {
        if let [only] = target {
            *only = taps
                .iter()
                .map(|&(index, weight)| matrix[index] * weight)
                .sum();
            continue;
        }
        for (pair, &[(a, a_weight), (b, b_weight)]) in taps.as_chunks().0.iter().enumerate() {
            let terms = target
                .iter_mut()
                .zip(&matrix[a * inner..])
                .zip(&matrix[b * inner..]);
            match pair {
                0 => terms.for_each(|((sum, a), b)| *sum = a * a_weight + b * b_weight),
                _ => terms.for_each(|((sum, a), b)| *sum += a * a_weight + b * b_weight),
            }
        }
    }
}
