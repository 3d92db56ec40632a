//! Operators that read an image at computed positions.

use tenfold_ir::expr::decompose::broadcast_stack;
use tenfold_ir::{DType, Op, PoolOp, ReduceOp, Window};

use super::arithmetic::round_half_away;
use super::convolution::window;
use super::proposals::owners;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;
use crate::lower::repeat;

pub const OPERATORS: &[Operator] = &[
    one(
        "grid_sample / grid_sampler",
        "X Grid -> Output",
        grid_sample,
    ),
    one(
        "deformable_conv / deformable_conv deformable_conv_v1",
        "Input Offset Filter Mask -> Output",
        deformable_conv,
    ),
    one("roi_align", "X ROIs RoisNum", roi_align),
    one("roi_pool", "X ROIs RoisNum", roi_pool),
    one("affine_grid", "Theta OutputShape -> Output", affine_grid),
];

#[derive(Clone, Copy)]
struct Image<'c> {
    /// `[batch, height * width, channels]`.
    pixels: Expr<'c>,
    height: Expr<'c>,
    width: Expr<'c>,
}

impl<'c> Image<'c> {
    fn of(x: Expr<'c>) -> Result<Self> {
        if x.rank()? != 4 {
            refuse!("it samples {}, expected a rank of 4", x.ty());
        }
        let [height, width] = [2, 3].map(|axis| x.size_list(axis).scalar().cast(x.dtype()));
        Ok(Image {
            pixels: x.reshape(&[0, 0, -1]).transpose(&[0, 2, 1]),
            height,
            width,
        })
    }

    /// The channels at whole positions `[batch, points, 1]`, with zeros outside the image.
    fn at(self, y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
        let is_inside = y
            .greater_equal(0.0)
            .and(y.less(self.height))
            .and(x.greater_equal(0.0))
            .and(x.less(self.width));
        let [row, column] = [y, x].map(|position| position.only_where(is_inside, 0.0).to_i64());
        self.pixels
            .apply(
                Op::GatherNd { batch_dims: 1 },
                &[row * self.width.to_i64() + column],
            )
            .only_where(is_inside, 0.0)
    }

    /// The same between pixels.
    fn between(self, y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
        let mix = |position: Expr<'c>, value_at: &dyn Fn(Expr<'c>) -> Expr<'c>| {
            let low = position.floor();
            value_at(low) * (low + 1.0 - position) + value_at(low + 1.0) * (position - low)
        };
        mix(y, &|y| mix(x, &|x| self.at(y, x)))
    }
}

#[derive(Clone, Copy)]
enum Outside {
    Zeros,
    Border,
    Reflection,
}

fn grid_sample<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let image = Image::of(call.x())?;
    let grid = call.input("Grid");
    let aligns_corners = call.flag("align_corners", true);
    let ways = [
        ("zeros", Outside::Zeros),
        ("border", Outside::Border),
        ("reflection", Outside::Reflection),
    ];
    let outside = call.choice("padding_mode", &ways);
    let [x, y] = [(0, image.width), (1, image.height)].map(|(index, size)| {
        // The grid's -1 and 1 lie at the centres of the outer pixels, or else at their outer edges.
        let (span, shift) = if aligns_corners {
            (size - 1.0, 0.0)
        } else {
            (size, 0.5)
        };
        let from_edge = (grid.slice(3, index, index + 1).reshape(&[0, -1, 1]) + 1.0) * (span / 2.0);
        match outside {
            Outside::Zeros => from_edge - shift,
            Outside::Border => (from_edge - shift).clip(0.0, size - 1.0),
            Outside::Reflection => {
                let period = (span * 2.0).max(1.0);
                let phase = from_edge.abs().modulo(period);
                (phase.min(period - phase) - shift).clip(0.0, size - 1.0)
            }
        }
    });
    let is_nearest = call.choice("mode", &[("bilinear", false), ("nearest", true)]);
    let samples = if is_nearest {
        image.at(y.round(), x.round())
    } else {
        image.between(y, x)
    };
    Ok(samples
        .transpose(&[0, 2, 1])
        .reshape_to(&[call.x().sizes(0, 2), grid.sizes(1, 3)]))
}

/// Samples each tap at its moved position, and leaves the sums to a convolution of one pixel.
fn deformable_conv<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    call.ignore("im2col_step");
    let builder = call.builder;
    let x = call.input("Input");
    let offsets = call.input("Offset");
    let weights = call.input("Filter");
    let window = window(call, 2)?;
    let parts = call.count("deformable_groups");
    if window.layout != Window::default().layout || window.padding != Window::default().padding {
        refuse!("only channels first and explicit padding are supported");
    }
    // Each deformable group counts as an image of its own.
    let images = x.size_list(0) * parts;
    let image = Image::of(x.reshape_to(&[images, x.size_list(1) / parts, x.sizes(2, 4)]))?;
    let moves = offsets.reshape_to(&[
        images,
        weights.sizes(2, 4),
        builder.list(&[2]),
        offsets.sizes(2, 4),
    ]);
    let [rows, columns] = [0, 1].map(|side| {
        let [stride, dilation, pad] = [&window.strides, &window.dilations, &window.pads]
            .map(|list| list[side as usize] as i64);
        let taps = (weights.size_list(2 + side).iota() * dilation).unsqueeze(1..4 - side);
        let starts = (offsets.size_list(2 + side).iota() * stride - pad).unsqueeze(1..2 - side);
        ((taps + starts).cast(x.dtype()) + moves.at(3, side)).reshape(&[0, -1, 1])
    });
    let mut samples = image.between(rows, columns);
    if let Some(mask) = call.optional("Mask") {
        samples = samples * mask.reshape_like(rows);
    }
    let depth = x.size_list(1) * weights.size_list(2) * weights.size_list(3);
    let taps =
        samples
            .transpose(&[0, 2, 1])
            .reshape_to(&[x.size_list(0), depth, offsets.sizes(2, 4)]);
    Ok(taps.apply(
        Op::Conv {
            window: Window::default(),
            groups: call.count("groups") as usize,
        },
        &[weights.reshape(&[0, -1, 1, 1])],
    ))
}

/// The image of each region.
fn images_of_regions<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let Some(counts) = call.optional("RoisNum") else {
        refuse!("it needs the number of regions of each image")
    };
    Ok(owners(call.input("ROIs"), counts))
}

fn roi_align<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let op = Op::RoiAlign {
        kind: PoolOp::Average,
        height: call.count("pooled_height") as usize,
        width: call.count("pooled_width") as usize,
        samples: call.int("sampling_ratio", -1).max(0) as usize,
        scale: call.float("spatial_scale", 1.0) as f32,
        half_pixel: call.flag("aligned", false),
    };
    let operands = [call.input("ROIs"), images_of_regions(call)?];
    Ok(call.x().apply(op, &operands))
}

/// A loop over the regions, since the bins of each have other sizes.
fn roi_pool<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let builder = call.builder;
    let x = call.x();
    let bins = [call.count("pooled_height"), call.count("pooled_width")];
    let regions = round_half_away(call.input("ROIs") * call.float("spatial_scale", 1.0));
    let images = images_of_regions(call)?;
    let count = regions.size_list(0);
    let pooled = repeat(builder, Some(count), None, &[], |index, _| {
        let region = regions.gather(0, index).cast(DType::F32);
        let image = x.gather(0, images.gather(0, index));
        let rows = maxima_of_bins(image, 1, [region.at(0, 1), region.at(0, 3)], bins[0]);
        let cells = maxima_of_bins(rows, 2, [region.at(0, 0), region.at(0, 2)], bins[1]);
        Ok(vec![cells].into())
    })?;
    Ok(pooled[0].reshape_to(&[count, x.size_list(1), builder.list(&bins)]))
}

/// Cuts the pixels from `first` to `last` along an axis of `[channels, height, width]` into bins that may share their
/// ends, and gives the maximum of each. That of a bin outside the image is 0.
fn maxima_of_bins<'c>(x: Expr<'c>, axis: i64, [first, last]: [Expr<'c>; 2], bins: i64) -> Expr<'c> {
    let size = x.size(axis);
    let length = (last - first + 1.0).max(1.0) / bins;
    let numbers = x.integer(bins).iota().cast(DType::F32);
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

/// Where each matrix takes the points of a grid that runs from -1 to 1, in two or three dimensions.
fn affine_grid<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let theta = call.input("Theta");
    let axes @ (2 | 3) = theta.fixed_size(1)? else {
        refuse!("its matrices are {}, expected 2 or 3 rows", theta.ty())
    };
    let sizes = call.list("OutputShape|output_shape").slice(0, 2, 2 + axes);
    let aligns_corners = call.flag("align_corners", true);
    let coordinate = |axis: i64| {
        let size = sizes.at(0, axis).cast(theta.dtype());
        let places = sizes.at(0, axis).iota().cast(theta.dtype());
        let from_edge = if aligns_corners {
            places * 2.0 / (size - 1.0).max(1.0)
        } else {
            (places * 2.0 + 1.0) / size
        };
        (from_edge - 1.0).along(axis as usize, axes as usize)
    };
    let mut parts = Vec::from_iter((0..axes).rev().map(coordinate));
    parts.push(theta.number(1.0));
    let points = broadcast_stack(parts[0], &parts[1..], sizes).reshape(&[-1, axes + 1]);
    let moved = points.matmul(theta.transpose(&[0, 2, 1]));
    Ok(moved.reshape_to(&[theta.size_list(0), sizes, theta.list(&[axes])]))
}
