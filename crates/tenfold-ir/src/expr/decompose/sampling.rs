//! Places in an image, and the maxima of its regions.

use super::round_half_away;
use crate::expr::Expr;
use crate::{DType, ReduceOp};

/// Where each of the matrices `[batch, axes, axes + 1]` takes the points of a grid that runs from -1 to 1. `sizes` lists
/// the batch, the channels and then the grid's sizes.
pub fn affine_grid<'b>(
    theta: Expr<'b>,
    sizes: Expr<'b>,
    axes: usize,
    aligns_corners: bool,
) -> Expr<'b> {
    let matrices = theta.cast(DType::F64);
    // The coordinates go last only at the end, since so short an axis would fill no vector.
    let column = |index: usize| matrices.at(2, index as i64).unsqueeze(2..axes as i64 + 2);
    let grid = (0..axes).fold(column(axes), |sum, axis| {
        let size = sizes.at(0, axis as i64 + 2);
        let [steps, size] = [size.iota() * 2.0, size].map(|x| x.cast(matrices.dtype()));
        // ONNX Runtime puts a single point at the far corner.
        let from_corner = || (steps / (size - 1.0)).unless(size.equal(1.0), 2.0);
        let shares = if aligns_corners {
            from_corner()
        } else {
            (steps + 1.0) / size
        };
        sum + (shares - 1.0).along(axis + 2, axes + 2) * column(axes - 1 - axis)
    });
    let order = Vec::from_iter([0].into_iter().chain(2..axes + 2).chain([1]));
    grid.cast(theta.dtype()).transpose(&order)
}

/// The maxima of each region's bins, as `[regions, channels, bins…]`. A region is one of `images` of `x`, and a row of
/// `corners`: the first and the last pixel, each as its column and its row. A bin outside the image gives 0.
pub fn max_roi_pool<'b>(
    x: Expr<'b>,
    images: Expr<'b>,
    corners: Expr<'b>,
    bins: [i64; 2],
) -> Expr<'b> {
    let pixels = round_half_away(corners);
    let pooled = x.builder().scan(&[], &[images, pixels], |region| {
        let ends = |first| [first, first + 2].map(|place| region[1].at(0, place));
        let rows = maxima_of_bins(x.gather(0, region[0]), 1, ends(1), bins[0]);
        vec![maxima_of_bins(rows, 2, ends(0), bins[1])]
    });
    pooled[0].reshape_to(&[images.size(0), x.size(1), x.list(&bins)])
}

/// Cuts the pixels from `first` to `last` along an axis of `[channels, height, width]` into bins that may share their
/// ends, and gives the maximum of each.
fn maxima_of_bins<'b>(x: Expr<'b>, axis: i64, [first, last]: [Expr<'b>; 2], bins: i64) -> Expr<'b> {
    let size = x.size(axis);
    let length = (last - first + 1.0).max(1.0) / bins;
    let numbers = x.integer(bins).iota().cast(length.dtype());
    let bounds = [
        (numbers * length).floor(),
        ((numbers + 1.0) * length).ceil(),
    ];
    let [starts, ends] = bounds.map(|bound| (bound + first).to_i64().max(0).min(size));
    let longest = (ends - starts).reduce(ReduceOp::Max, &[]).max(1);
    // A shorter bin repeats its last pixel.
    let pixels = (starts.unsqueeze([1]) + longest.iota()).min((ends - 1).max(0).unsqueeze([1]));
    let maxima = x.gather(axis, pixels).reduce(ReduceOp::Max, &[axis + 1]);
    maxima.only_where(starts.less(ends).along(axis as usize, 3), 0.0)
}
