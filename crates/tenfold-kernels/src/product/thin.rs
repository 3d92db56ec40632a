//! Products of computed operands that use no number often enough to pay for packing it.

use std::ops::Range;

use super::BatchedProduct;
use crate::simd::{Vector, dispatch, for_each_vector, inlined};
use crate::{AxisSplit, Cpu};

/// The rows of the right operand that are added to the sums at once.
const TERMS_AT_ONCE: usize = 8;
/// A shorter dot product spends most of its time on adding its lanes.
const LEAST_DOT_DEPTH: usize = 16;

/// How an output is summed.
#[derive(Clone, Copy)]
pub enum Thin {
    /// Along a row and a column, whose terms both follow each other.
    Dots,
    /// Beside its neighbours, from whole rows of the right operand.
    OneRow,
}

impl Thin {
    pub fn of(product: &BatchedProduct) -> Option<Thin> {
        let ([rows, depth, columns], [down, across]) = (product.sizes, product.right_strides);
        if down == 1 && depth >= LEAST_DOT_DEPTH && rows.min(columns) <= 2 {
            Some(Thin::Dots)
        } else {
            (across == 1 && rows == 1).then_some(Thin::OneRow)
        }
    }

    /// Fills the `count` matrices of `output`.
    pub fn run(
        self,
        cpu: &Cpu,
        (product, count): (&BatchedProduct, usize),
        [left, right]: [&[f32]; 2],
        output: &mut [f32],
    ) {
        let [rows, depth, columns] = product.sizes;
        let result = AxisSplit {
            outer: count,
            size: rows * columns,
            inner: 1,
        };
        result.fill(cpu, depth.div_ceil(cpu.lanes()) + 4, output, &|matrix, own, sums| {
            let [left_start, right_start] = product.starts(matrix);
            let (left, right) = (&left[left_start..], &right[right_start..]);
            dispatch!(cpu, V => match self {
                Thin::Dots => dots::<V>(product, [left, right], own, sums),
                Thin::OneRow => one_row::<V>(&left[..depth], (&right[own.start..], product.right_strides[0]), sums),
            });
        });
    }
}

/// `own` counts the outputs of one matrix, row by row.
fn dots<V: Vector>(
    product: &BatchedProduct,
    [left, right]: [&[f32]; 2],
    own: Range<usize>,
    sums: &mut [f32],
) {
    let [_, depth, columns] = product.sizes;
    V::enable(inlined!(|| {
        let (mut row, mut column) = (own.start / columns, own.start % columns);
        for sum in sums.iter_mut() {
            let a = &left[row * product.left_stride..][..depth];
            let b = &right[column * product.right_strides[1]..][..depth];
            // Four sums take turns, since each waits for itself.
            let mut partial = [V::zero(); 4];
            for_each_vector::<V>(
                depth,
                inlined!(|at, lanes| {
                    // SAFETY: both have the whole depth.
                    let [a, b] = unsafe {
                        [
                            V::load_first(a.as_ptr().add(at), lanes),
                            V::load_first(b.as_ptr().add(at), lanes),
                        ]
                    };
                    partial = [partial[1], partial[2], partial[3], a.mul_add(b, partial[0])];
                }),
            );
            let total = (partial[0] + partial[1]) + (partial[2] + partial[3]);
            *sum = total.across(inlined!(|a, b| a + b)).lanes()[0];
            (row, column) = if column + 1 < columns {
                (row, column + 1)
            } else {
                (row + 1, 0)
            };
        }
    }));
}

/// The right operand comes with the stride of its rows.
fn one_row<V: Vector>(factors: &[f32], (right, stride): (&[f32], usize), sums: &mut [f32]) {
    assert!(crate::sizes::reach([(factors.len(), stride), (sums.len(), 1)]) <= right.len());
    sums.fill(0.0);
    V::enable(inlined!(|| {
        for (first, factors) in (0..)
            .step_by(TERMS_AT_ONCE)
            .zip(factors.chunks(TERMS_AT_ONCE))
        {
            for_each_vector::<V>(
                sums.len(),
                inlined!(|at, lanes| {
                    // SAFETY: the right operand was checked to have these rows and columns.
                    unsafe {
                        let mut partial = V::zero();
                        for (term, &factor) in (first..).zip(factors) {
                            let row = V::load_first(right.as_ptr().add(term * stride + at), lanes);
                            partial = row.mul_add(V::splat(factor), partial);
                        }
                        let target = sums.as_mut_ptr().add(at);
                        (V::load_first(target, lanes) + partial).store_first(target, lanes);
                    }
                }),
            );
        }
    }));
}
