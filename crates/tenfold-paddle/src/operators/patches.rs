//! Between images and the columns of their windows.

use tenfold_ir::ScatterOp;

use super::convolution::per_axis;
use super::{Call, Expr, Operator, Result, one};
use crate::lower::refused_if;

pub const OPERATORS: &[Operator] = &[one("unfold", "X -> Y", unfold), one("fold", "X -> Y", fold)];

const SPATIAL_AXES: [i64; 2] = [2, 3];

/// For the height and the width, the pixel that each tap reads in each window, as `[taps, windows]`. The sizes count
/// the padding.
fn taps<'c>(call: &Call<'c>, sizes: Expr<'c>) -> Result<[Expr<'c>; 2]> {
    let kernel = per_axis(call, "kernel_sizes", 2)?;
    let strides = per_axis(call, "strides", 2)?;
    let dilations = per_axis(call, "dilations", 2)?;
    let operator = call.operator();
    let cause = format!("the window of {operator} is longer than its image with the padding");
    Ok([0, 1].map(|side| {
        let [taps, stride, dilation] =
            [&kernel, &strides, &dilations].map(|list| list[side] as i64);
        let room = sizes.entry(side as i64) - ((taps - 1) * dilation + 1);
        let windows = refused_if(room, room.less(0), &cause) / stride + 1;
        (sizes.integer(taps).iota() * dilation).unsqueeze([1]) + windows.iota() * stride
    }))
}

/// Each column holds one window: its channels, and in each of them its taps.
fn unfold<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let padded = call
        .x()
        .pad_axes(&SPATIAL_AXES, call.list("paddings"), None);
    let [rows, columns] = taps(call, padded.sizes(2, 4))?;
    let x = padded.gather(3, columns).gather(2, rows);
    let depth = x.size_list(1) * x.size_list(2) * x.size_list(4);
    let windows = x.size_list(3) * x.size_list(5);
    let by_tap = x.transpose(&[0, 1, 2, 4, 3, 5]);
    Ok(by_tap.reshape_to(&[x.size_list(0), depth, windows]))
}

/// Adds such columns up into an image.
fn fold<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let pads = call.list("paddings");
    let sizes = call.list("output_sizes") + pads.slice(0, 0, 2) + pads.slice(0, 2, 4);
    let [rows, columns] = taps(call, sizes)?;
    let pixels = (rows * sizes.at(0, 1)).unsqueeze([1, 3]) + columns.unsqueeze([0, 2]);
    let channels = x.size_list(1) / (rows.size_list(0) * columns.size_list(0));
    let planes = x.size_list(0).concat(0, &[channels]);
    let pixels = pixels.flat();
    let updates = x.reshape_to(&[planes, pixels.shape()]);
    let zeros = x.zeros(&[planes, sizes.entry(0) * sizes.entry(1)]);
    let sums = zeros.scatter_elements(2, ScatterOp::Add, pixels.expand(updates.shape()), updates);
    let padded = sums.reshape_to(&[planes, sizes]);
    Ok(padded.pad_axes(&SPATIAL_AXES, pads.negated(), None))
}
