//! Folds, running totals and the places of extremes along one axis, for any type of element.

use crate::simd::{inlined, vectorized};
use crate::{AxisSplit, Cpu};

/// The partial results of one line. They fill some vectors, which hides each one's latency.
const PARTIALS: usize = 32;
/// The lines that are worked on together, where they lie side by side.
const STRIP: usize = 512;
/// The same for running totals, which also write each row, and so gain more from going through memory in order.
const RUNNING_STRIP: usize = 4096;

/// How elements become one number, of a type that may be wider.
#[derive(Clone, Copy, Debug)]
pub struct Fold<S, Combine, Finish> {
    /// The result for no element.
    pub identity: S,
    /// Joins two partial results.
    pub combine: Combine,
    /// Makes an output of a result.
    pub finish: Finish,
}

/// Which elements a running total includes.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    /// Whether it leaves out the one at its own place.
    pub exclusive: bool,
    /// Whether they are the later ones.
    pub reverse: bool,
}

/// Gets the elements from the first of some neighbouring lines on, and an output for each line.
type Lines<'a, T, Y> = dyn Fn(&[T], &mut [Y]) + Sync + 'a;

/// Covers the results of a reduction. `whole` gets lines that follow each other, and `strip` lines that lie side by side.
fn for_each_line<T: Sync, Y: Send>(
    cpu: &Cpu,
    shape: AxisSplit,
    (input, output): (&[T], &mut [Y]),
    whole: &Lines<'_, T, Y>,
    strip: &Lines<'_, T, Y>,
) {
    let AxisSplit { outer, size, inner } = shape;
    let cycles = size.div_ceil(2);
    if inner == 1 {
        let results = AxisSplit {
            outer: 1,
            size: outer,
            inner: 1,
        };
        return results.fill(cpu, cycles, output, &|_, lines, targets| {
            whole(&input[lines.start * size..], targets)
        });
    }
    let results = AxisSplit {
        outer,
        size: inner,
        inner: 1,
    };
    results.fill(cpu, cycles, output, &|matrix, columns, targets| {
        let matrix = shape.matrix(input, matrix);
        for (first, targets) in columns.step_by(STRIP).zip(targets.chunks_mut(STRIP)) {
            strip(&matrix[first..], targets);
        }
    });
}

impl<S, Combine, Finish> Fold<S, Combine, Finish>
where
    S: Copy + Sync,
    Combine: Fn(S, S) -> S + Sync,
    Finish: Sync,
{
    /// Reduces the middle axis of a row-major array.
    pub fn reduce<T: Copy + Into<S> + Send + Sync>(
        &self,
        cpu: &Cpu,
        shape: AxisSplit,
        input: &[T],
        output: &mut [T],
    ) where
        Finish: Fn(S) -> T,
    {
        let whole = |lines: &[T], targets: &mut [T]| {
            vectorized(
                cpu,
                inlined!(|| {
                    for (target, line) in targets.iter_mut().zip(lines.chunks_exact(shape.size)) {
                        *target = (self.finish)(self.of_line(line));
                    }
                }),
            );
        };
        let strip = |rows: &[T], targets: &mut [T]| {
            vectorized(
                cpu,
                inlined!(|| {
                    let totals = &mut [self.identity; STRIP][..targets.len()];
                    for row in rows.chunks(shape.inner) {
                        for (total, &x) in totals.iter_mut().zip(row) {
                            *total = (self.combine)(*total, x.into());
                        }
                    }
                    for (target, &total) in targets.iter_mut().zip(&*totals) {
                        *target = (self.finish)(total);
                    }
                }),
            );
        };
        for_each_line(cpu, shape, (input, output), &whole, &strip);
    }

    #[inline(always)]
    fn of_line<T: Copy + Into<S>>(&self, line: &[T]) -> S {
        let (groups, rest) = line.as_chunks::<PARTIALS>();
        let mut total = self.identity;
        if !groups.is_empty() {
            let mut partials = [self.identity; PARTIALS];
            for group in groups {
                for (partial, &x) in partials.iter_mut().zip(group) {
                    *partial = (self.combine)(*partial, x.into());
                }
            }
            for partial in partials {
                total = (self.combine)(total, partial);
            }
        }
        for &x in rest {
            total = (self.combine)(total, x.into());
        }
        total
    }

    /// Gives the running totals along the middle axis of a row-major array.
    pub fn accumulate<T: Copy + Into<S> + Send + Sync>(
        &self,
        cpu: &Cpu,
        shape: AxisSplit,
        running: Running,
        (input, output): (&[T], &mut [T]),
    ) where
        Finish: Fn(S) -> T,
    {
        let AxisSplit { outer, size, inner } = shape;
        let len = size.saturating_mul(inner);
        let place = |step: usize| {
            if running.reverse {
                size - 1 - step
            } else {
                step
            }
        };
        let advance = inlined!(|total: &mut S, x: T, exclusive: bool| {
            let next = (self.combine)(*total, x.into());
            let before = std::mem::replace(total, next);
            (self.finish)(if exclusive { before } else { next })
        });
        let matrices = AxisSplit {
            outer: 1,
            size: outer,
            inner: len,
        };
        matrices.fill(cpu, len, output, &|_, own, targets| {
            vectorized(
                cpu,
                inlined!(|| {
                    // Read here once, or each store might have changed it.
                    let exclusive = running.exclusive;
                    let mut totals = Vec::new();
                    for (matrix, targets) in input[own.start * len..]
                        .chunks_exact(len)
                        .zip(targets.chunks_exact_mut(len))
                    {
                        if inner == 1 {
                            let mut total = self.identity;
                            for at in (0..size).map(place) {
                                targets[at] = advance(&mut total, matrix[at], exclusive);
                            }
                            continue;
                        }
                        for first in (0..inner).step_by(RUNNING_STRIP) {
                            totals.clear();
                            totals.resize(RUNNING_STRIP.min(inner - first), self.identity);
                            for start in (0..size).map(|step| place(step) * inner + first) {
                                for ((total, target), &x) in totals
                                    .iter_mut()
                                    .zip(&mut targets[start..])
                                    .zip(&matrix[start..])
                                {
                                    *target = advance(total, x, exclusive);
                                }
                            }
                        }
                    }
                }),
            );
        });
    }
}

/// Finds where each line has its extreme. An element wins only by a comparison, so a NaN does only if it comes first.
#[derive(Clone, Copy, Debug)]
pub struct Extremes {
    /// The input, whose middle axis is searched.
    pub shape: AxisSplit,
    /// Whether the last of equal elements is wanted.
    pub last: bool,
}

impl Extremes {
    /// Fills `output`. `beats` is a strict comparison.
    pub fn run<T: Copy + PartialEq + Sync>(
        &self,
        cpu: &Cpu,
        input: &[T],
        beats: impl Fn(T, T) -> bool + Sync,
        output: &mut [i64],
    ) {
        let better = inlined!(|best: T, x: T| if beats(x, best) { x } else { best });
        let whole = |lines: &[T], targets: &mut [i64]| {
            vectorized(
                cpu,
                inlined!(|| {
                    for (target, line) in
                        targets.iter_mut().zip(lines.chunks_exact(self.shape.size))
                    {
                        let fold = Fold {
                            identity: line[0],
                            combine: &better,
                            finish: (),
                        };
                        *target = self.place_of(fold.of_line(line), line) as i64;
                    }
                }),
            );
        };
        let strip = |rows: &[T], targets: &mut [i64]| {
            vectorized(
                cpu,
                inlined!(|| {
                    let bests = &mut [rows[0]; STRIP][..targets.len()];
                    bests.copy_from_slice(&rows[..targets.len()]);
                    targets.fill(0);
                    let last = self.last;
                    for (index, row) in (0..).zip(rows.chunks(self.shape.inner)) {
                        for ((best, target), &x) in bests.iter_mut().zip(&mut *targets).zip(row) {
                            // A mask, since a choice would become a branch around the store.
                            let wins = -i64::from(beats(x, *best) | (last & (x == *best)));
                            *target ^= (*target ^ index) & wins;
                            *best = better(*best, x);
                        }
                    }
                }),
            );
        };
        for_each_line(cpu, self.shape, (input, output), &whole, &strip);
    }

    /// 0 for a NaN.
    #[inline(always)]
    fn place_of<T: Copy + PartialEq>(&self, best: T, line: &[T]) -> usize {
        let groups = line.len().div_ceil(PARTIALS);
        for step in 0..groups {
            let start = PARTIALS * if self.last { groups - 1 - step } else { step };
            let group = &line[start..line.len().min(start + PARTIALS)];
            if group.iter().fold(false, |found, &x| found | (x == best)) {
                let is_best = |&x: &T| x == best;
                let place = if self.last {
                    group.iter().rposition(is_best)
                } else {
                    group.iter().position(is_best)
                };
                return start + place.unwrap_or(0);
            }
        }
        0
    }
}
