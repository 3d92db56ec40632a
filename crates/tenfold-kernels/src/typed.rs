//! Elementwise functions that no chain has: those of integers and `f64`, comparisons, selections and casts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::Cpu;
use crate::cpu::Shared;
use crate::simd::{inlined, vectorized};
use crate::sizes::dense_strides;
use crate::walk::Walk;

/// The elements of 8 bytes that a function is given at once. It gets as many bytes of smaller ones.
const RUN: usize = 1024;
const RUNS_OF_A_TILE: usize = 8;
/// A call for each row up to this length would cost more than a copy of the inputs.
const MAX_SHORT_ROW: usize = 32;
const INPUTS: usize = 3;
const OUTPUT: usize = INPUTS;

/// A function of up to three elements, for whole runs of them. Only its innermost loop is compiled for each type.
#[derive(Clone, Copy, Debug)]
pub struct TypedFunction {
    /// The bytes of each input's element, and of the output's: 1, 2, 4 or 8. An input that it lacks has 0.
    pub sizes: [usize; INPUTS + 1],
    /// Fills the output from as many elements of each input. Says whether it is defined for them all.
    pub run: fn(&Cpu, [&[u8]; INPUTS], &mut [u8]) -> bool,
}

impl TypedFunction {
    /// The usual body of `run`. A function of fewer than three elements takes `()` for the others.
    #[inline(always)]
    pub fn map<A: Pod, B: Pod, C: Pod, T: Pod>(
        cpu: &Cpu,
        [a, b, c]: [&[u8]; INPUTS],
        output: &mut [u8],
        function: impl Fn(A, B, C) -> T,
    ) {
        let output = cast_slice_mut::<u8, T>(output);
        vectorized(
            cpu,
            inlined!(|| {
                let targets = &mut *output;
                let a = first::<A>(a, targets.len());
                let b = first::<B>(b, targets.len());
                let c = first::<C>(c, targets.len());
                for (index, target) in targets.iter_mut().enumerate() {
                    *target = function(element(a, index), element(b, index), element(c, index));
                }
            }),
        );
    }

    /// The body of `run` for a cast of floats to integers. Where all of a run fit an `i32`, they are cast through that
    /// and `narrow`, which needs no care for the bounds. Otherwise `cast` takes each.
    #[inline(always)]
    pub fn map_whole<T: Pod>(
        cpu: &Cpu,
        floats: &[u8],
        output: &mut [u8],
        narrow: impl Fn(i32) -> T,
        cast: impl Fn(f32) -> T,
    ) {
        let output = cast_slice_mut::<u8, T>(output);
        let floats = first::<f32>(floats, output.len());
        vectorized(
            cpu,
            inlined!(|| {
                for (floats, targets) in floats.chunks(RUN).zip(output.chunks_mut(RUN)) {
                    // Without their signs, floats are ordered as their bits are, and a NaN is above all.
                    let largest = floats
                        .iter()
                        .fold(0, |largest, x| x.abs().to_bits().max(largest));
                    let each = targets.iter_mut().zip(floats);
                    if largest < I32_BOUND.to_bits() {
                        // SAFETY: each is finite, and within the range of `i32`.
                        let whole = |x: f32| unsafe { x.to_int_unchecked() };
                        each.for_each(|(target, &x)| *target = narrow(whole(x)));
                    } else {
                        each.for_each(|(target, &x)| *target = cast(x));
                    }
                }
            }),
        );
    }
}

/// The least float that is too large for an `i32`.
const I32_BOUND: f32 = -(i32::MIN as f32);

#[inline(always)]
fn first<T: Pod>(bytes: &[u8], len: usize) -> &[T] {
    if size_of::<T>() == 0 {
        &[]
    } else {
        &cast_slice(bytes)[..len]
    }
}

#[inline(always)]
fn element<T: Pod>(elements: &[T], index: usize) -> T {
    if size_of::<T>() == 0 {
        T::zeroed()
    } else {
        elements[index]
    }
}

/// `x as i32`, in a form that the compiler turns into vector instructions.
#[inline(always)]
pub fn truncate(x: f32) -> i32 {
    let fitting = if x.abs() < I32_BOUND { x } else { 0.0 };
    // SAFETY: it is finite, and within the range of `i32`.
    let whole = unsafe { fitting.to_int_unchecked() };
    let whole = if x >= I32_BOUND { i32::MAX } else { whole };
    if x <= -I32_BOUND { i32::MIN } else { whole }
}

/// `a.wrapping_div(b)`, in a form that the compiler turns into vector instructions. An `f64` has enough digits for it.
#[inline(always)]
pub fn quotient(a: i32, b: i32) -> i32 {
    let real = f64::from(a) / f64::from(b);
    let fitting = if real.abs() <= i32::MAX.into() {
        real
    } else {
        i32::MIN.into()
    };
    // SAFETY: it is finite, and within the range of `i32`.
    unsafe { fitting.to_int_unchecked() }
}

/// Computes a row-major array from up to three strided inputs.
#[derive(Clone, Debug)]
pub struct TypedMap {
    walk: Walk,
}

impl TypedMap {
    /// `strides` has a list for each input.
    pub fn new(shape: &[usize], strides: &[&[usize]]) -> Self {
        let unused = vec![0; shape.len()];
        let input = |index: usize| strides.get(index).copied().unwrap_or(&unused);
        TypedMap {
            walk: Walk::new(
                shape,
                &[input(0), input(1), input(2), &dense_strides(shape)],
            ),
        }
    }

    /// Fills `output`. Says whether the function was defined for all elements.
    #[must_use]
    pub fn run(
        &self,
        cpu: &Cpu,
        function: TypedFunction,
        inputs: &[&[u8]],
        output: &mut [u8],
    ) -> bool {
        let walk = &self.walk;
        let size = function.sizes[OUTPUT];
        assert!(walk.len() <= output.len() / size);
        let output = Shared::new(output);
        let run = RUN * 8 / function.sizes.into_iter().fold(1, usize::max);
        let has_failed = AtomicBool::new(false);
        walk.for_each_tile(
            cpu,
            walk.tile_of(RUNS_OF_A_TILE * run),
            walk.len() / 2,
            |tile| {
                let reader = |index: usize| Reader {
                    bytes: &inputs.get(index).copied().unwrap_or_default()
                        [tile.offset(index) * function.sizes[index]..],
                    size: function.sizes[index],
                    strides: walk.strides(index),
                    staged: Vec::new(),
                    staged_from: None,
                };
                let [mut a, mut b, mut c] = [0, 1, 2].map(reader);
                let start = tile.offset(OUTPUT);
                // Short rows follow each other in the output, so several make one run.
                let together = if tile.columns <= MAX_SHORT_ROW {
                    run / tile.columns
                } else {
                    1
                };
                let together = if tile.columns == walk.plane()[1] {
                    together
                } else {
                    1
                };
                for row in (0..tile.rows).step_by(together) {
                    for column in (0..tile.columns).step_by(run) {
                        let at = [row, column];
                        let shape = [
                            together.min(tile.rows - row),
                            run.min(tile.columns - column),
                        ];
                        let len = shape[0] * shape[1];
                        let first = start + row * walk.strides(OUTPUT)[0] + column;
                        // SAFETY: the run lies within the output, whose length was checked, and no other tile has it.
                        let targets = unsafe {
                            std::slice::from_raw_parts_mut(output.at(first * size), len * size)
                        };
                        if !(function.run)(
                            cpu,
                            [a.run(at, shape), b.run(at, shape), c.run(at, shape)],
                            targets,
                        ) {
                            has_failed.store(true, Relaxed);
                        }
                    }
                }
            },
        );
        !has_failed.into_inner()
    }
}

/// Hands out runs of an input without gaps, so that the loop over them can be vectorized whatever the strides are.
struct Reader<'a> {
    bytes: &'a [u8],
    size: usize,
    strides: [usize; 2],
    /// Words, so that they are aligned for any element.
    staged: Vec<u64>,
    /// The first element and the length of the run that is staged. A broadcast input often needs it again.
    staged_from: Option<[usize; 2]>,
}

impl Reader<'_> {
    fn run(&mut self, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> &[u8] {
        let [down, across] = self.strides;
        let start = row * down + column * across;
        let source = &self.bytes[start * self.size..];
        let len = rows * columns;
        let bytes = len * self.size;
        let has_no_gaps = (across == 1 || columns == 1) && (down == columns || rows == 1);
        if has_no_gaps || bytes == 0 {
            return &source[..bytes];
        }
        if self.staged_from.replace([start, len]) != Some([start, len]) {
            self.staged.resize(bytes.div_ceil(size_of::<u64>()), 0);
            let staged = &mut cast_slice_mut(&mut self.staged)[..bytes];
            let stage = match self.size {
                1 => stage::<1>,
                2 => stage::<2>,
                4 => stage::<4>,
                _ => stage::<8>,
            };
            stage(source, self.strides, columns, staged);
        }
        &cast_slice(&self.staged)[..bytes]
    }
}

fn stage<const SIZE: usize>(
    source: &[u8],
    [down, across]: [usize; 2],
    columns: usize,
    staged: &mut [u8],
) {
    let source = source.as_chunks::<SIZE>().0;
    let staged = staged.as_chunks_mut::<SIZE>().0;
    if columns * columns < staged.len() {
        // The inner loop goes down rows that are more than they are long.
        for column in 0..columns {
            for (row, slots) in staged.chunks_exact_mut(columns).enumerate() {
                slots[column] = source[row * down + column * across];
            }
        }
        return;
    }
    for (row, slots) in staged.chunks_exact_mut(columns).enumerate() {
        let source = &source[row * down..];
        match across {
            0 => slots.fill(source[0]),
            _ => (0..columns).for_each(|column| slots[column] = source[column * across]),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quotient_wraps_as_a_division_does() {
        let edges = [i32::MIN, i32::MIN + 1, -7, -1, 1, 3, i32::MAX - 1, i32::MAX];
        for a in edges {
            assert_eq!(
                edges.map(|b| super::quotient(a, b)),
                edges.map(|b| a.wrapping_div(b))
            );
        }
    }

    #[test]
    fn truncation_saturates_as_a_cast_does() {
        let edge = 2f32.powi(31);
        for x in [
            0.0,
            0.9,
            7.5,
            edge.next_down(),
            edge,
            edge.next_up(),
            f32::INFINITY,
            f32::NAN,
        ] {
            assert_eq!([x, -x].map(super::truncate), [x as i32, -x as i32]);
        }
    }
}
