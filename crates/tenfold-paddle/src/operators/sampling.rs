//! Operators that read an image at computed positions.

use tenfold_ir::UnaryOp::{Abs, Ceil, Floor, Round};
use tenfold_ir::{Op, ReduceOp, Window};

use super::convolution::window;
use super::{Call, Operator, Result, Term, one};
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
];

#[derive(Clone, Copy)]
struct Image<'c> {
    /// `[batch, height * width, channels]`.
    pixels: Term<'c>,
    height: Term<'c>,
    width: Term<'c>,
}

impl<'c> Image<'c> {
    fn of(x: Term<'c>) -> Result<Self> {
        if x.rank()? != 4 {
            refuse!("it samples {}, expected a rank of 4", x.ty());
        }
        let [height, width] = [2, 3].map(|axis| x.size(axis).scalar().cast(x.dtype()));
        Ok(Image {
            pixels: x.view(&[0, 0, -1]).permute(&[0, 2, 1]),
            height,
            width,
        })
    }

    /// The channels at whole positions `[batch, points, 1]`, with zeros outside the image.
    fn at(self, y: Term<'c>, x: Term<'c>) -> Term<'c> {
        let is_inside = y
            .at_least(0.0)
            .and(y.below(self.height))
            .and(x.at_least(0.0))
            .and(x.below(self.width));
        let [row, column] = [y, x].map(|position| position.only_where(is_inside, 0.0).long());
        self.pixels
            .then(
                Op::GatherNd { batch_dims: 1 },
                &[row * self.width.long() + column],
            )
            .only_where(is_inside, 0.0)
    }

    /// The same between pixels.
    fn between(self, y: Term<'c>, x: Term<'c>) -> Term<'c> {
        let mix = |position: Term<'c>, value_at: &dyn Fn(Term<'c>) -> Term<'c>| {
            let low = position.map(Floor);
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

fn grid_sample<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (image, grid, aligns_corners) = (
        Image::of(call.x())?,
        call.input("Grid"),
        call.flag("align_corners", true),
    );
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
        let from_edge = (grid.slice(3, index, index + 1).view(&[0, -1, 1]) + 1.0) * (span / 2.0);
        match outside {
            Outside::Zeros => from_edge - shift,
            Outside::Border => (from_edge - shift).clip(0.0, size - 1.0),
            Outside::Reflection => {
                let period = (span * 2.0).max(1.0);
                let phase = from_edge.map(Abs).modulo(period);
                (phase.min(period - phase) - shift).clip(0.0, size - 1.0)
            }
        }
    });
    let is_nearest = call.choice("mode", &[("bilinear", false), ("nearest", true)]);
    let samples = if is_nearest {
        image.at(y.map(Round), x.map(Round))
    } else {
        image.between(y, x)
    };
    Ok(samples
        .permute(&[0, 2, 1])
        .reshape(&[call.x().sizes(0, 2), grid.sizes(1, 3)]))
}

/// Samples each tap at its moved position, and leaves the sums to a convolution of one pixel.
fn deformable_conv<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    call.ignore("im2col_step");
    let (canvas, x, offsets, weights) = (
        call.canvas,
        call.input("Input"),
        call.input("Offset"),
        call.input("Filter"),
    );
    let (window, parts) = (window(call, 2)?, call.count("deformable_groups"));
    if window.layout != Window::default().layout || window.padding != Window::default().padding {
        refuse!("only channels first and explicit padding are supported");
    }
    // Each deformable group counts as an image of its own.
    let images = x.size(0) * parts;
    let image = Image::of(x.reshape(&[images, x.size(1) / parts, x.sizes(2, 4)]))?;
    let moves = offsets.reshape(&[
        images,
        weights.sizes(2, 4),
        canvas.integers(&[2]),
        offsets.sizes(2, 4),
    ]);
    let [rows, columns] = [0, 1].map(|side| {
        let [stride, dilation, pad] = [&window.strides, &window.dilations, &window.pads]
            .map(|list| list[side as usize] as i64);
        let taps = (weights.size(2 + side).iota() * dilation).unsqueeze(1..4 - side);
        let starts = (offsets.size(2 + side).iota() * stride - pad).unsqueeze(1..2 - side);
        ((taps + starts).cast(x.dtype()) + moves.take(3, side)).view(&[0, -1, 1])
    });
    let mut samples = image.between(rows, columns);
    if let Some(mask) = call.optional("Mask") {
        samples = samples * mask.reshape(&[rows.shape()]);
    }
    let depth = x.size(1) * weights.size(2) * weights.size(3);
    let taps = samples
        .permute(&[0, 2, 1])
        .reshape(&[x.size(0), depth, offsets.sizes(2, 4)]);
    Ok(taps.then(
        Op::Conv {
            window: Window::default(),
            groups: call.count("groups") as usize,
        },
        &[weights.view(&[0, -1, 1, 1])],
    ))
}

/// A loop over the regions, since each may take another number of samples.
fn roi_align<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (canvas, x, image) = (call.canvas, call.x(), Image::of(call.x())?);
    let (bins, ratio) = (
        [call.count("pooled_height"), call.count("pooled_width")],
        call.int("sampling_ratio", -1),
    );
    let is_aligned = call.flag("aligned", false);
    let regions =
        call.input("ROIs") * call.float("spatial_scale", 1.0) - if is_aligned { 0.5 } else { 0.0 };
    let Some(counts) = call.optional("RoisNum") else {
        refuse!("it needs the number of regions of each image")
    };
    let ends = counts.long().then(
        Op::CumSum {
            exclusive: false,
            reverse: false,
        },
        &[canvas.integer(0)],
    );
    let pooled = canvas.repeat(Some(regions.size(0)), None, &[], |index, _| {
        let owner = ends.at_most(index).long().reduce(ReduceOp::Sum, &[], true);
        let (region, image) = (
            regions.take(0, index),
            Image {
                pixels: image.pixels.take(0, owner),
                ..image
            },
        );
        let [(y, rows), (x, columns)] =
            [(1, bins[0]), (0, bins[1])].map(|(corner, bins): (i64, i64)| {
                let length = region.take(0, corner + 2) - region.take(0, corner);
                let bin = if is_aligned { length } else { length.max(1.0) } / bins;
                let count = if ratio > 0 {
                    bin.number(ratio as f64)
                } else {
                    bin.map(Ceil).max(0.0)
                };
                let steps = (count.long() * bins).iota().cast(bin.dtype()) + 0.5;
                (
                    region.take(0, corner) + steps * bin / count.max(1.0),
                    count.long().flat(),
                )
            });
        let points = canvas.concat(0, &[y.shape(), x.shape()]);
        let [y, x] = [y.unsqueeze([1]), x].map(|line| line.expand(points).flat().unsqueeze([0, 2]));
        let is_near = y
            .at_least(-1.0)
            .and(y.at_most(image.height))
            .and(x.at_least(-1.0))
            .and(x.at_most(image.width));
        let samples = image
            .between(
                y.clip(0.0, image.height - 1.0),
                x.clip(0.0, image.width - 1.0),
            )
            .only_where(is_near, 0.0);
        let binned = samples.reshape(&[
            canvas.integers(&bins[..1]),
            rows,
            canvas.integers(&bins[1..]),
            columns,
            samples.size(2),
        ]);
        let sums = binned
            .reduce(ReduceOp::Sum, &[1, 3], false)
            .permute(&[2, 0, 1]);
        Ok((
            None,
            vec![sums / (rows * columns).max(1).cast(sums.dtype())],
        ))
    })?;
    Ok(pooled[0].reshape(&[regions.size(0), x.size(1), canvas.integers(&bins)]))
}
