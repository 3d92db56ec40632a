//! Sums, means and extremes along one axis.

use std::ops::Range;

use crate::cpu::Shared;
use crate::rows::{fold, update};
use crate::simd::{Vector, dispatch, inlined};
use crate::{AxisSplit, Cpu};

/// How the elements along the axis become one. A NaN among them gives NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are what their names say")]
pub enum ReductionKind {
    Sum,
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
    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, input: &[f32], output: &mut [f32]) {
        let AxisSplit { outer, size, inner } = self.shape;
        assert!(size > 0 && self.shape.len() <= input.len() && outer * inner <= output.len());
        let (output, strips) = (Shared::new(output), inner.div_ceil(STRIP));
        let position = |item: usize| item / strips * inner + item % strips * STRIP;
        cpu.ranges(outer * strips, self.shape.len() / 4, &|items| {
            let range = position(items.start)..position(items.end);
            // SAFETY: the length was checked, and no other range has these outputs.
            let targets = unsafe { std::slice::from_raw_parts_mut(output.at(range.start), range.len()) };
            dispatch!(cpu, V => match self.kind {
                ReductionKind::Sum | ReductionKind::Mean => self.part(input, range, targets, 0.0, inlined!(|a: V, b: V| a + b)),
                ReductionKind::Min => self.part(input, range, targets, f32::INFINITY, inlined!(|a: V, b: V| a.min(b))),
                ReductionKind::Max => self.part(input, range, targets, f32::NEG_INFINITY, inlined!(|a: V, b: V| a.max(b))),
            });
            if self.kind == ReductionKind::Mean {
                targets.iter_mut().for_each(|sum| *sum /= size as f32);
            }
        });
    }

    fn part<V: Vector>(
        &self,
        input: &[f32],
        range: Range<usize>,
        targets: &mut [f32],
        identity: f32,
        combine: impl Fn(V, V) -> V + Copy,
    ) {
        let AxisSplit { size, inner, .. } = self.shape;
        V::enable(
            #[inline(always)]
            move || {
                if inner == 1 {
                    for (target, row) in targets
                        .iter_mut()
                        .zip(input[range.start * size..].chunks_exact(size))
                    {
                        *target = fold(row, identity, inlined!(|x: V| x), combine).lanes()[0];
                    }
                    return;
                }
                let mut targets = &mut *targets;
                targets.fill(identity);
                while !targets.is_empty() {
                    let (matrix, column) = (
                        (range.end - targets.len()) / inner,
                        (range.end - targets.len()) % inner,
                    );
                    let (line, rest) = targets.split_at_mut(targets.len().min(inner - column));
                    // A band of rows at a time: memory is read once, and a long sum is made of short ones.
                    let band = (size.isqrt() / 2).clamp(16, 256);
                    for band in input[matrix * size * inner..][..size * inner].chunks(band * inner)
                    {
                        let width = line.len();
                        update(
                            line,
                            inlined!(|total: V, at: usize| {
                                let mut partial = [V::splat(identity); 2];
                                for row in band.chunks_exact(inner) {
                                    partial = [
                                        partial[1],
                                        combine(
                                            partial[0],
                                            V::read(&row[column + at..column + width]),
                                        ),
                                    ];
                                }
                                combine(total, combine(partial[0], partial[1]))
                            }),
                        );
                    }
                    targets = rest;
                }
            },
        );
    }
}
