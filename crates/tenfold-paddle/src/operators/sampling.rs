//! Operators that read an image at computed positions.

use tenfold_ir::expr::decompose;
use tenfold_ir::{Op, PoolOp, Window};

use super::convolution::window;
use super::proposals::owners;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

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

fn roi_pool<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let bins = [call.count("pooled_height"), call.count("pooled_width")];
    let corners = call.input("ROIs") * call.float("spatial_scale", 1.0);
    Ok(decompose::max_roi_pool(
        call.x(),
        images_of_regions(call)?,
        corners,
        bins,
    ))
}

fn affine_grid<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let theta = call.input("Theta");
    let axes @ (2 | 3) = theta.fixed_size(1)? else {
        refuse!("its matrices are {}, expected 2 or 3 rows", theta.ty())
    };
    let sizes = call.list("OutputShape|output_shape");
    let aligns_corners = call.flag("align_corners", true);
    Ok(decompose::affine_grid(
        theta,
        sizes,
        axes as usize,
        aligns_corners,
    ))
}
