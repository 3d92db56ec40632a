//! Products of integers or `f64`. The compiler vectorizes their tile.

use bytemuck::Pod;

use super::BatchedProduct;
use crate::simd::{inlined, vectorized};
use crate::{AxisSplit, Cpu};

const ROWS: usize = 4;
/// A tile's columns. Its sums then fill eight vectors of AVX2, or of AVX-512, if they are 8 bytes long.
const NARROW: usize = 8;
#[cfg(target_arch = "x86_64")]
const WIDE: usize = 16;
/// The rows of the right operand that are packed at once. They stay in the first-level cache.
const DEPTH: usize = 256;
/// The rows of the left operand that one packing serves. They stay in the second-level cache.
const BLOCK_ROWS: usize = 128;

impl BatchedProduct {
    /// Fills `output`. `add_product` takes a sum and two factors, and gets the terms of each sum in their order.
    pub fn run_typed<T: Pod + Send + Sync>(
        &self,
        cpu: &Cpu,
        [left, right]: [&[T]; 2],
        add_product: impl Fn(T, T, T) -> T + Sync,
        output: &mut [T],
    ) {
        let [rows, depth, columns] = self.sizes;
        let result = AxisSplit {
            outer: self
                .batch
                .iter()
                .fold(1, |count, &(size, _)| count.saturating_mul(size)),
            size: rows,
            inner: columns,
        };
        result.fill(
            cpu,
            depth.saturating_mul(columns) / 4,
            output,
            &|matrix, own, sums| {
                let [left_start, right_start] = self.starts(matrix);
                sums.fill(T::zeroed());
                for (row, sums) in own
                    .step_by(BLOCK_ROWS)
                    .zip(sums.chunks_mut(BLOCK_ROWS * columns))
                {
                    let left = &left[left_start + row * self.left_stride..];
                    let operands = [left, &right[right_start..]];
                    #[cfg(target_arch = "x86_64")]
                    if cpu.isa() == crate::Isa::Avx512 && columns > NARROW {
                        use crate::simd::{Vector, avx512::Avx512};
                        Avx512::enable(inlined!(|| self.add_block::<T, WIDE>(
                            operands,
                            &add_product,
                            sums
                        )));
                        continue;
                    }
                    vectorized(
                        cpu,
                        inlined!(|| self.add_block::<T, NARROW>(operands, &add_product, sums)),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn add_block<T: Pod, const COLUMNS: usize>(
        &self,
        [left, right]: [&[T]; 2],
        add_product: &impl Fn(T, T, T) -> T,
        sums: &mut [T],
    ) {
        let [_, depth, columns] = self.sizes;
        let [down, across] = self.right_strides;
        let mut panel = vec![[T::zeroed(); COLUMNS]; DEPTH.min(depth)];
        for term in (0..depth).step_by(DEPTH) {
            let panel = &mut panel[..DEPTH.min(depth - term)];
            for column in (0..columns).step_by(COLUMNS) {
                let width = COLUMNS.min(columns - column);
                for (index, packed) in panel.iter_mut().enumerate() {
                    let source = &right[(term + index) * down + column * across..];
                    match source.first_chunk() {
                        Some(whole) if across == 1 => *packed = *whole,
                        _ => (0..width).for_each(|lane| packed[lane] = source[lane * across]),
                    }
                }
                for (row, sums) in (0..).step_by(ROWS).zip(sums.chunks_mut(ROWS * columns)) {
                    // A tile that is not full computes its last row again.
                    let last = sums.len() / columns - 1;
                    let factors = std::array::from_fn(|own| {
                        &left[(row + own.min(last)) * self.left_stride + term..]
                    });
                    let mut tile = [[T::zeroed(); COLUMNS]; ROWS];
                    for (own, sums) in tile
                        .iter_mut()
                        .zip(sums.chunks(columns))
                        .filter(|_| term > 0)
                    {
                        own[..width].copy_from_slice(&sums[column..][..width]);
                    }
                    let tile = add_tile(tile, factors, panel, add_product);
                    for (own, sums) in tile.iter().zip(sums.chunks_mut(columns)) {
                        sums[column..][..width].copy_from_slice(&own[..width]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_tile<T: Copy, const COLUMNS: usize>(
    mut tile: [[T; COLUMNS]; ROWS],
    mut left: [&[T]; ROWS],
    panel: &[[T; COLUMNS]],
    add_product: &impl Fn(T, T, T) -> T,
) -> [[T; COLUMNS]; ROWS] {
    for row in &mut left {
        *row = &row[..panel.len()];
    }
    for (term, factors) in panel.iter().enumerate() {
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                tile[row][column] =
                    add_product(tile[row][column], left[row][term], factors[column]);
            }
        }
    }
    tile
}
