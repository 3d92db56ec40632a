//! Sums, means and extremes along one axis.

use std::ops::Range;

use crate::cpu::Shared;
use crate::rows::{fold, update};
use crate::simd::{Arithmetic, Vector, dispatch, inlined};
use crate::{AxisSplit, Cpu};

/// How the elements along the axis become one. A NaN among them gives NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are what their names say")]
pub enum ReductionKind {
    Sum,
    SumOfSquares,
    Mean,
    Min,
    Max,
}

/// Reduces the middle axis of a row-major array.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    /// What it computes.
    pub kind: ReductionKind,
    /// The input's shape, none of whose sizes is 0.
    pub shape: AxisSplit,
}

/// The columns that one item of work takes.
const STRIP: usize = 64;

impl Reduction {
    /// Fills `output`. With `centres`, one for each output, a sum or a mean is that of the squared distances from them.
    pub fn run(&self, cpu: &Cpu, input: &[f32], centres: Option<&[f32]>, output: &mut [f32]) {
        let AxisSplit { outer, size, inner } = self.shape;
        assert!(size > 0 && self.shape.len() <= input.len() && outer * inner <= output.len());
        let (output, strips) = (Shared::new(output), inner.div_ceil(STRIP));
        let position = |item: usize| item / strips * inner + item % strips * STRIP;
        cpu.ranges(outer * strips, self.shape.len() / 4, &|items| {
            let range = position(items.start)..position(items.end);
            // SAFETY: the length was checked, and no other range has these outputs.
            let targets = unsafe { std::slice::from_raw_parts_mut(output.at(range.start), range.len()) };
            let part = Part { shape: self.shape, input, centres: centres.unwrap_or_default(), range };
            dispatch!(cpu, V => {
                let itself = inlined!(|x: V, _: V| x);
                let square = inlined!(|x: V, centre: V| (x - centre) * (x - centre));
                let add = inlined!(|a: V, b: V| a + b);
                match self.kind {
                    ReductionKind::Min => part.reduce(targets, f32::INFINITY, itself, inlined!(|a: V, b: V| a.min(b))),
                    ReductionKind::Max => part.reduce(targets, f32::NEG_INFINITY, itself, inlined!(|a: V, b: V| a.max(b))),
                    kind if kind == ReductionKind::SumOfSquares || centres.is_some() => part.reduce(targets, 0.0, square, add),
                    _ => part.reduce(targets, 0.0, itself, add),
                }
            });
            if self.kind == ReductionKind::Mean {
                targets.iter_mut().for_each(|sum| *sum /= size as f32);
            }
        });
    }
}

/// What some of the outputs are made from.
struct Part<'a> {
    shape: AxisSplit,
    input: &'a [f32],
    /// Empty if there are none.
    centres: &'a [f32],
    range: Range<usize>,
}

impl Part<'_> {
    /// Combines `map` of each element and its centre.
    fn reduce<V: Vector>(
        self,
        targets: &mut [f32],
        identity: f32,
        map: impl Fn(V, V) -> V + Copy,
        combine: impl Fn(V, V) -> V + Copy,
    ) {
        let Part {
            shape: AxisSplit { size, inner, .. },
            input,
            centres,
            range,
        } = self;
        V::enable(inlined!(move || {
            if inner == 1 {
                let rows = input[range.start * size..].chunks_exact(size);
                for ((target, row), index) in targets.iter_mut().zip(rows).zip(range.clone()) {
                    let centre = V::splat(centres.get(index).copied().unwrap_or(0.0));
                    *target =
                        fold(row, identity, inlined!(|x: V| map(x, centre)), combine).lanes()[0];
                }
                return;
            }
            let mut targets = &mut *targets;
            targets.fill(identity);
            while !targets.is_empty() {
                let first = range.end - targets.len();
                let (matrix, column) = (first / inner, first % inner);
                let (line, rest) = targets.split_at_mut(targets.len().min(inner - column));
                let columns = column..column + line.len();
                // A band of rows at a time: memory is read once, and a long sum is made of short ones.
                let band = (size.isqrt() / 2).clamp(16, 256);
                for band in input[matrix * size * inner..][..size * inner].chunks(band * inner) {
                    let add_band = inlined!(|total: V, at: usize| {
                        let centre = V::read(centres.get(first + at..).unwrap_or_default());
                        let mut partial = [V::splat(identity); 2];
                        for row in band.chunks_exact(inner) {
                            let term = map(V::read(&row[columns.start + at..columns.end]), centre);
                            partial = [partial[1], combine(partial[0], term)];
                        }
                        combine(total, combine(partial[0], partial[1]))
                    });
                    update(line, add_band);
                }
                targets = rest;
            }
        }));
    }
}
