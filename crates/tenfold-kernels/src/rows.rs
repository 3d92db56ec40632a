//! Softmax and normalization, along contiguous rows.

use crate::Cpu;
use crate::copy::transpose;
use crate::cpu::Shared;
use crate::math::exp_without_overflow;
use crate::simd::{MAX_LANES, Vector, dispatch, inlined};

/// Folds a row into one vector. Four partial results hide the latency of `combine`. Lanes past the end count as
/// `identity`.
#[inline(always)]
pub(crate) fn fold<V: Vector>(
    row: &[f32],
    identity: f32,
    map: impl Fn(V) -> V,
    combine: impl Fn(V, V) -> V,
) -> V {
    let identity = V::splat(identity);
    let mut total = identity;
    // Summing block by block keeps the rounding error of a long row small.
    for block in row.chunks(256 * V::LANES) {
        let mut partial = [identity; 4];
        let mut groups = block.chunks_exact(4 * V::LANES);
        for group in &mut groups {
            for (index, partial) in partial.iter_mut().enumerate() {
                *partial = combine(*partial, map(V::read(&group[index * V::LANES..])));
            }
        }
        for rest in groups.remainder().chunks(V::LANES) {
            total = combine(total, map(V::read(rest)).first_or(rest.len(), identity));
        }
        total = combine(
            total,
            combine(
                combine(partial[0], partial[1]),
                combine(partial[2], partial[3]),
            ),
        );
    }
    total.across(combine)
}

#[inline(always)]
pub(crate) fn sum<V: Vector>(row: &[f32], map: impl Fn(V) -> V) -> V {
    fold(row, 0.0, map, inlined!(|a: V, b: V| a + b))
}

/// Sets each vector of a row to `map` of its old value and its index.
#[inline(always)]
pub(crate) fn update<V: Vector>(row: &mut [f32], mut map: impl FnMut(V, usize) -> V) {
    let whole = row.len() - row.len() % V::LANES;
    let (body, rest) = row.split_at_mut(whole);
    for (index, lanes) in body.chunks_exact_mut(V::LANES).enumerate() {
        map(V::read(lanes), index * V::LANES).write(lanes);
    }
    if !rest.is_empty() {
        map(V::read(rest), whole).write(rest);
    }
}

/// The largest of a row. A NaN may be missed, which softmax can afford: the NaN reaches its sum anyway.
#[inline(always)]
pub(crate) fn largest<V: Vector>(row: &[f32]) -> V {
    fold(
        row,
        f32::NEG_INFINITY,
        inlined!(|x: V| x),
        inlined!(|a: V, b: V| a.at_least(b)),
    )
}

/// Runs `work` on each row of a row-major input and of the output.
fn for_each_row(
    cpu: &Cpu,
    [rows, columns]: [usize; 2],
    cycles_per_vector: usize,
    (input, output): (&[f32], &mut [f32]),
    work: impl Fn(&[f32], &mut [f32]) + Sync,
) {
    assert!(columns > 0 && rows.saturating_mul(columns) <= input.len().min(output.len()));
    let output = Shared::new(output);
    cpu.ranges(
        rows,
        rows * (columns / 16 * cycles_per_vector + 60),
        &|range| {
            // SAFETY: the length was checked, and no other range has these rows.
            let targets = unsafe {
                std::slice::from_raw_parts_mut(
                    output.at(range.start * columns),
                    range.len() * columns,
                )
            };
            work(&input[range.start * columns..range.end * columns], targets);
        },
    );
}

const SHORT_ROW_VECTORS: usize = 2;

/// The softmax of each row of a row-major matrix.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    /// The rows and the columns, of which there is at least one.
    pub shape: [usize; 2],
    /// Whether the logarithm is wanted.
    pub log: bool,
}

impl Softmax {
    /// Fills `output`.
    pub fn run(&self, cpu: &Cpu, input: &[f32], output: &mut [f32]) {
        for_each_row(cpu, self.shape, 20, (input, output), |rows, targets| {
            dispatch!(cpu, V => {
                let is_short = !self.log && self.shape[1] <= SHORT_ROW_VECTORS * V::LANES;
                if const { V::LANES > 4 } && is_short {
                    self.short_rows::<V>(rows, targets);
                } else {
                    self.rows::<V>(rows, targets);
                }
            })
        });
    }

    /// Gives each row a lane, since combining more than four lanes takes longer than all else in a short row.
    fn short_rows<V: Vector>(&self, rows: &[f32], targets: &mut [f32]) {
        let columns = self.shape[1];
        let tile = &mut [[0.0; MAX_LANES]; SHORT_ROW_VECTORS * MAX_LANES][..columns];
        for (rows, targets) in rows
            .chunks(V::LANES * columns)
            .zip(targets.chunks_mut(V::LANES * columns))
        {
            let (count, start) = (rows.len() / columns, tile.as_mut_ptr());
            // SAFETY: the tile has a lane for each of these rows, in each column.
            unsafe {
                transpose::<V>(rows.as_ptr(), columns, [count, columns], |column| {
                    start.add(column).cast()
                })
            };
            V::enable(inlined!(|| {
                let (mut largest, mut total) = (V::splat(f32::NEG_INFINITY), V::zero());
                for column in tile.iter() {
                    largest = largest.at_least(V::read(column));
                }
                for column in tile.iter_mut() {
                    let weight = exp_without_overflow(V::read(column) - largest);
                    weight.write(column);
                    total = total + weight;
                }
                let inverse = V::splat(1.0) / total;
                for column in tile.iter_mut() {
                    (V::read(column) * inverse).write(column);
                }
            }));
            let start = targets.as_mut_ptr();
            // SAFETY: the targets are as many rows.
            unsafe {
                transpose::<V>(tile.as_ptr().cast(), MAX_LANES, [columns, count], |row| {
                    start.add(row * columns)
                })
            };
        }
    }

    fn rows<V: Vector>(&self, rows: &[f32], targets: &mut [f32]) {
        V::enable(inlined!(|| {
            for (row, target) in rows
                .chunks_exact(self.shape[1])
                .zip(targets.chunks_exact_mut(self.shape[1]))
            {
                let largest = largest::<V>(row);
                let weight = inlined!(|x: V| exp_without_overflow(x - largest));
                if self.log {
                    // The largest weight, 1, is left out of the sum, so that a logarithm near 0 keeps its digits.
                    let is_largest = inlined!(|x: V| (x - largest).equal(V::zero()));
                    let others = sum(
                        row,
                        inlined!(|x: V| V::select(is_largest(x), V::zero(), weight(x))),
                    );
                    let ties = sum(
                        row,
                        inlined!(|x: V| V::select(is_largest(x), V::splat(1.0), V::zero())),
                    );
                    let log = V::splat((others.lanes()[0] + (ties.lanes()[0] - 1.0)).ln_1p());
                    update(
                        target,
                        inlined!(|_: V, at: usize| V::read(&row[at..]) - largest - log),
                    );
                } else {
                    update(
                        target,
                        inlined!(|_: V, at: usize| weight(V::read(&row[at..]))),
                    );
                    let inverse = V::splat(1.0) / sum(target, inlined!(|x: V| x));
                    update(target, inlined!(|x: V, _: usize| x * inverse));
                }
            }
        }));
    }
}

/// Layer or RMS normalization of each row of a row-major matrix.
#[derive(Clone, Copy, Debug)]
pub struct Normalization {
    /// The rows and the columns, of which there is at least one.
    pub shape: [usize; 2],
    /// What is added to the variance.
    pub epsilon: f32,
    /// Whether the mean is taken off, as in layer normalization.
    pub centre: bool,
}

impl Normalization {
    /// Fills `output`. A scale or bias has an element for each column.
    pub fn run(
        &self,
        cpu: &Cpu,
        input: &[f32],
        [scale, bias]: [Option<&[f32]>; 2],
        output: &mut [f32],
    ) {
        let affine = [scale, bias].map(|vector| vector.map(|vector| &vector[..self.shape[1]]));
        for_each_row(
            cpu,
            self.shape,
            10,
            (input, output),
            |rows, targets| dispatch!(cpu, V => self.rows::<V>(rows, affine, targets)),
        );
    }

    fn rows<V: Vector>(
        &self,
        rows: &[f32],
        [scale, bias]: [Option<&[f32]>; 2],
        targets: &mut [f32],
    ) {
        let columns = self.shape[1];
        V::enable(inlined!(|| {
            let count = V::splat(columns as f32);
            // A few rows at a time, pass by pass, so that one row's sums need not wait for another's.
            for (rows, targets) in rows
                .chunks(4 * columns)
                .zip(targets.chunks_mut(4 * columns))
            {
                let (mut means, mut factors) = ([V::zero(); 4], [V::zero(); 4]);
                if self.centre {
                    for (row, mean) in rows.chunks_exact(columns).zip(&mut means) {
                        *mean = sum(row, inlined!(|x: V| x)) / count;
                    }
                }
                for ((row, &mean), factor) in
                    rows.chunks_exact(columns).zip(&means).zip(&mut factors)
                {
                    let variance = sum(row, inlined!(|x: V| (x - mean) * (x - mean))) / count;
                    *factor = V::splat(1.0 / (variance.lanes()[0] + self.epsilon).sqrt());
                }
                for (index, (row, target)) in rows
                    .chunks_exact(columns)
                    .zip(targets.chunks_exact_mut(columns))
                    .enumerate()
                {
                    update(
                        target,
                        inlined!(|_: V, at: usize| {
                            let normal = (V::read(&row[at..]) - means[index]) * factors[index];
                            let scaled = if let Some(scale) = scale {
                                normal * V::read(&scale[at..])
                            } else {
                                normal
                            };
                            if let Some(bias) = bias {
                                scaled + V::read(&bias[at..])
                            } else {
                                scaled
                            }
                        }),
                    );
                }
            }
        }));
    }
}
