//! Products, normalization and layouts.

use crate::expr::Expr;
use crate::{Op, ReduceOp};

/// `alpha * a * b + beta * c`.
pub fn gemm<'b>(a: Expr<'b>, b: Expr<'b>, c: Option<Expr<'b>>, alpha: f32, beta: f32) -> Expr<'b> {
    let product = a.matmul(b).scaled(alpha.into());
    product.plus(c.map(|c| c.scaled(beta.into())))
}

/// The statistics of a tensor along some axes, which they keep with size 1.
#[derive(Clone, Copy)]
pub struct Moments<'b> {
    /// The mean.
    pub mean: Expr<'b>,
    /// The tensor less its mean.
    pub centered: Expr<'b>,
    /// The mean square of that.
    pub variance: Expr<'b>,
}

/// The statistics along these axes, or along all if there are none.
pub fn moments<'b>(x: Expr<'b>, axes: &[i64]) -> Moments<'b> {
    let mean = x.reduce_keepdims(ReduceOp::Mean, axes);
    let centered = x - mean;
    Moments {
        mean,
        centered,
        variance: mean_square(centered, axes),
    }
}

/// The mean of `x * x` along these axes, or along all if there are none. They are kept with size 1.
pub fn mean_square<'b>(x: Expr<'b>, axes: &[i64]) -> Expr<'b> {
    (x * x).reduce_keepdims(ReduceOp::Mean, axes)
}

/// `1 / sqrt(mean(x * x) + epsilon)` along such axes: what RMS normalization multiplies by.
pub fn inverse_rms<'b>(x: Expr<'b>, axes: &[i64], epsilon: f32) -> Expr<'b> {
    (mean_square(x, axes) + f64::from(epsilon)).rsqrt()
}

/// `x * scale + bias`, where either may be absent.
pub fn affine<'b>(x: Expr<'b>, scale: Option<Expr<'b>>, bias: Option<Expr<'b>>) -> Expr<'b> {
    scale.map_or(x, |scale| x * scale).plus(bias)
}

/// The permutation from `[batch, channels, spatial…]` to `[batch, spatial…, channels]`.
pub fn to_channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// Its inverse.
pub fn to_channels_first(rank: usize) -> Vec<usize> {
    let last = rank.saturating_sub(1);
    [0, last].into_iter().chain(1..last).collect()
}

/// A softmax or its logarithm along any of `rank` axes, for a format that has it only along the last.
pub fn softmax_along_last_axis(x: Expr<'_>, axis: usize, rank: usize, log: bool) -> Expr<'_> {
    let mut swap: Vec<_> = (0..rank).collect();
    swap.swap(axis, rank - 1);
    let op = Op::Softmax {
        axis: rank as i64 - 1,
        log,
    };
    x.transpose(&swap).apply(op, &[]).transpose(&swap)
}
