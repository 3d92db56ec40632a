//! Transforms some squares, multiplies them and transforms them back while they stay in cache.

use std::ops::Range;

use super::product::{Sums, multiply};
use super::transform::{Square, transform};
use super::weights::{Pairs, transformed};
use super::{COLUMNS, Corner, LANES, ROWS};
use crate::Axis;
use crate::integer::dot::Dot;
use crate::integer::{IntegerProduct, Operands};
use crate::scratch::{refuse, with_scratch};
use crate::simd::inlined;

/// The channels that are transformed at once.
const CHANNELS: usize = 16;

/// Some neighbouring squares.
pub struct Task<'a> {
    pub axes: [Axis; 3],
    pub product: &'a IntegerProduct,
    pub operands: &'a Operands<'a>,
    pub corners: Vec<Corner>,
}

impl Task<'_> {
    /// # Safety
    /// As for [`Winograd::run`](super::Winograd::run), and no other task may have these squares of these panels.
    pub unsafe fn run<D: Dot, S: Square<POINTS, SIDE>, const POINTS: usize, const SIDE: usize>(
        &self,
        panels: Range<usize>,
    ) {
        let weights = &*self.product.weights;
        let (channels, rows) = (weights.run_len, self.corners.len().next_multiple_of(ROWS));
        // Each point's matrix is an odd number of cache lines, so that those of one square fall in different sets.
        let inputs_len = (rows * channels).next_multiple_of(32) | 32;
        let (points, sums_len) = (POINTS * POINTS, rows + 1);
        let sum_rows = points * sums_len + SIDE * SIDE * rows;
        with_scratch(sum_rows * COLUMNS + points * inputs_len / 2, |scratch| {
            let (sums, inputs) = scratch.split_at_mut(sum_rows * COLUMNS);
            let (sums, pixels) = bytemuck::cast_slice_mut(sums).split_at_mut(points * sums_len);
            let inputs: &mut [i16] = bytemuck::cast_slice_mut(inputs);
            // SAFETY: the caller vouches for the input.
            unsafe { self.transform_inputs::<D, S, POINTS, SIDE>(inputs, inputs_len) };

            for panel in panels {
                let slot = &weights.transformed[panel][SIDE / 4];
                let Some(matrices) =
                    slot.get_or_init(|| transformed::<D, S, POINTS, SIDE>(weights, panel))
                else {
                    return refuse(points * channels * size_of::<Pairs>() / 2);
                };
                let matrices: &[Pairs] = bytemuck::cast_slice(matrices.bytes());
                D::enable(inlined!(|| {
                    for (point, matrix) in matrices.chunks_exact(channels / 2).enumerate() {
                        let own_sums = &mut sums[point * sums_len..][..rows];
                        multiply::<D>(&inputs[point * inputs_len..], matrix, own_sums);
                    }
                }));
                // SAFETY: the caller vouches for the output.
                unsafe { self.store::<D, S, POINTS, SIDE>(panel, (sums, sums_len), pixels) };
            }
        });
    }

    /// Writes a matrix of `matrix_len` for each point, with the channels of each square.
    ///
    /// # Safety
    /// The input must be checked for the axes.
    unsafe fn transform_inputs<
        D: Dot,
        S: Square<POINTS, SIDE>,
        const POINTS: usize,
        const SIDE: usize,
    >(
        &self,
        matrices: &mut [i16],
        matrix_len: usize,
    ) {
        let ([batch, height, width], channels) = (self.axes, self.product.weights.run_len);
        let (input, padding) = (
            self.operands.input.as_ptr(),
            vec![self.operands.zero_point; channels],
        );
        let zero_point = i16::from(self.operands.zero_point);
        assert!(
            self.corners.len() * channels <= matrix_len
                && POINTS * POINTS * matrix_len <= matrices.len()
        );
        // SAFETY: a pixel inside the input has all channels, as the padding has, and the matrices were checked.
        D::enable(inlined!(|| unsafe {
            for (square, corner) in self.corners.iter().enumerate() {
                let mut pixels = [[padding.as_ptr(); POINTS]; POINTS];
                for (row, line) in pixels.iter_mut().enumerate() {
                    for (column, pixel) in line.iter_mut().enumerate() {
                        let (y, x) = (
                            height.position(corner.y, row),
                            width.position(corner.x, column),
                        );
                        // The last squares may reach past what any output reads.
                        if y < height.input && x < width.input {
                            *pixel = input
                                .add(corner.image * batch.step + y * height.step + x * width.step);
                        }
                    }
                }
                for first in (0..channels).step_by(CHANNELS) {
                    // The last channels overlap those before them.
                    let first = first.min(channels - CHANNELS);
                    let target = matrices.as_mut_ptr().add(square * channels + first);
                    transform(
                        &S::INPUTS,
                        inlined!(|[row, column]: [usize; 2]| {
                            let bytes = pixels[row][column]
                                .add(first)
                                .cast::<[u8; CHANNELS]>()
                                .read();
                            let mut own = [0; CHANNELS];
                            for lane in 0..CHANNELS {
                                own[lane] = i16::from(bytes[lane]) - zero_point;
                            }
                            own
                        }),
                        inlined!(|[row, column]: [usize; 2], own| {
                            let at = target.add((row * POINTS + column) * matrix_len);
                            at.cast::<[i16; CHANNELS]>().write(own);
                        }),
                    );
                }
            }
        }));
    }

    /// Transforms a panel's sums back, and finishes those of each run of squares that lie side by side.
    ///
    /// # Safety
    /// As for [`Task::run`].
    unsafe fn store<D: Dot, S: Square<POINTS, SIDE>, const POINTS: usize, const SIDE: usize>(
        &self,
        panel: usize,
        (sums, sums_len): (&[Sums], usize),
        pixels: &mut [Sums],
    ) {
        let ([_, height, width], product) = (self.axes, self.product);
        let columns = product.weights.panels.columns(panel);
        let mut biases = [0; COLUMNS];
        if let Some(all) = &product.biases {
            biases[..columns.len()].copy_from_slice(&all[columns.clone()]);
        }
        let squares = self.corners.len();
        assert!(squares <= sums_len && POINTS * POINTS * sums_len <= sums.len());
        assert!(SIDE * SIDE * squares <= pixels.len());
        let (sums, pixels) = (sums.as_ptr(), pixels.as_mut_ptr());
        // SAFETY: the sums and the pixels were checked, and the caller vouches for the outputs that exist.
        D::enable(inlined!(|| unsafe {
            for square in 0..squares {
                for (half, biases) in biases.as_chunks::<LANES>().0.iter().enumerate() {
                    transform(
                        &S::OUTPUTS,
                        inlined!(|[row, column]: [usize; 2]| {
                            let own = sums.add((row * POINTS + column) * sums_len + square);
                            own.cast::<[i32; LANES]>().add(half).read()
                        }),
                        inlined!(|[row, column]: [usize; 2], mut own: [i32; LANES]| {
                            for (sum, &bias) in own.iter_mut().zip(biases) {
                                *sum = (sum.wrapping_mul(S::ODD_INVERSE) >> S::SHIFT)
                                    .wrapping_add(bias);
                            }
                            let pixel = pixels.add((row * squares + square) * SIDE + column);
                            pixel.cast::<[i32; LANES]>().add(half).write(own);
                        }),
                    );
                }
            }
            let mut first = 0;
            for run in self.corners.chunk_by(|left, right| left.x < right.x) {
                let Corner { image, y, x } = run[0];
                for line in 0..SIDE.min(height.output - y) {
                    let start = (image * height.output + y + line) * width.output + x;
                    let rows = start..start + (run.len() * SIDE).min(width.output - x);
                    let tile = (pixels.add((line * squares + first) * SIDE).cast(), COLUMNS);
                    product.finish::<D::Floats>(self.operands, tile, rows, columns.clone());
                }
                first += run.len();
            }
        }));
    }
}
