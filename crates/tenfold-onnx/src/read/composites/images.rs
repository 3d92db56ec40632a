//! Warping images, and putting their patches back.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{self, broadcast_stack};
use tenfold_ir::{DType, Interpolation, Op, PadMode, ScatterOp};

use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome};

/// Spatial axes are doubled in the bodies, and have to fit the limit on ranks.
const MAX_AXES: usize = 8;

fn spatial_axes(count: usize, others: usize) -> Outcome<usize> {
    match count.checked_sub(others) {
        Some(axes @ 1..=MAX_AXES) => Ok(axes),
        _ => refuse!("it needs from 1 to {MAX_AXES} spatial axes"),
    }
}

pub fn grid_sample(call: &mut Call<'_, '_>) -> Outcome {
    let paddings = &[
        ("zeros", PadMode::Constant),
        ("border", PadMode::Edge),
        ("reflection", PadMode::Reflect),
    ];
    let given = &mut call.attributes;
    let op = Op::GridSample {
        // Before operator set 20 they were "bilinear" and "bicubic".
        interpolation: given.choice("mode", "linear", |word| {
            Interpolation::from_name(word.strip_prefix("bi").unwrap_or(word))
        })?,
        padding: given.choice("padding_mode", "zeros", |word| find(paddings, word))?,
        align_corners: given.or("align_corners", false)?,
    };
    call.composite(0, |[x, grid], _| vec![x.apply(op, &[grid])])
}

pub fn affine_grid(call: &mut Call<'_, '_>) -> Outcome {
    let aligns_corners = call.attributes.or("align_corners", false)?;
    let axes = call
        .size(1, 0)
        .and_then(|len| spatial_axes(len, 2))
        .or_else(|_| spatial_axes(call.size(0, 1)?, 0))?;
    call.composite(0, |[theta, sizes], _| {
        vec![decompose::affine_grid(theta, sizes, axes, aligns_corners)]
    })
}

/// Samples the image at each displaced tap, and multiplies the samples by the weights.
pub fn deform_conv(call: &mut Call<'_, '_>) -> Outcome {
    let axes = spatial_axes(call.rank(0)?, 2)?;
    let strides = call.sizes("strides", axes, 1)?;
    let dilations = call.sizes("dilations", axes, 1)?;
    let pads = call.sizes("pads", 2 * axes, 0)?;
    let kernel = call.attributes.optional::<Vec<i64>>("kernel_shape")?;
    let groups = call.attributes.or("group", 1)?;
    let offset_groups = call.attributes.or("offset_group", 1)?;
    call.composite(2, |[x, weights, offsets], rest| {
        let kernel = kernel.map_or(weights.sizes(2, None), |kernel| x.list(&kernel));
        let spots = offsets.sizes(2, None);
        let batch = x.size(0);
        let images = x.size(0) * x.integer(offset_groups);
        let [taps, points] = [weights, offsets]
            .map(|y| (2..axes as i64 + 2).fold(x.integer(1), |count, axis| count * y.size(axis)));
        // In `f64`, a whole pixel is still whole after its way through the grid's scale.
        let shifts =
            offsets
                .cast(DType::F64)
                .reshape_to(&[images, taps, x.integer(axes as i64), points]);
        let coordinate = |axis: usize| {
            let steps = |sizes, step, own| {
                (Expr::at(sizes, 0, axis as i64).iota() * x.integer(step)).along(own, 2 * axes)
            };
            let pixels = steps(kernel, dilations[axis], axis)
                + steps(spots, strides[axis], axes + axis)
                - x.integer(pads[axis]);
            let pixels = pixels
                .expand(&[kernel, spots])
                .reshape_to(&[taps, points])
                .cast(shifts.dtype());
            ((pixels + shifts.at(2, axis as i64)) * 2.0 + 1.0)
                / x.size(axis as i64 + 2).cast(shifts.dtype())
                - 1.0
        };
        let coordinates: Vec<_> = (0..axes).rev().map(coordinate).collect();
        let grid = broadcast_stack(coordinates[0], &coordinates[1..], &[images, taps, points]);
        let grid = grid.reshape_to(&[
            images,
            x.list(&vec![1; axes - 1]),
            taps * points,
            x.integer(axes as i64),
        ]);
        let sample = Op::GridSample {
            interpolation: Interpolation::Linear,
            padding: PadMode::Constant,
            align_corners: false,
        };
        let channels = x.size(1) / x.integer(offset_groups);
        let samples = x
            .widened()
            .reshape_to(&[images, channels, x.sizes(2, None)])
            .apply(sample, &[grid]);
        let samples = samples.reshape_to(&[images, channels, taps * points]);
        let samples = rest[1].map_or(samples, |mask| {
            samples
                * mask
                    .widened()
                    .reshape_to(&[images, x.integer(1), taps * points])
        });
        let groups = x.integer(groups);
        let depth = weights.size(1) * taps;
        let filters = weights
            .widened()
            .reshape_to(&[groups, weights.size(0) / groups, depth]);
        let y = filters
            .matmul(samples.reshape_to(&[batch, groups, depth, points]))
            .reshape_to(&[batch, weights.size(0), spots]);
        vec![
            y.plus(rest[0].map(|bias| bias.widened().along(0, axes + 1)))
                .cast(x.dtype()),
        ]
    })
}

/// Adds each element to its place in the padded image, which is then cropped.
pub fn col2im(call: &mut Call<'_, '_>) -> Outcome {
    let axes = spatial_axes(call.size(1, 0)?, 0)?;
    let strides = call.sizes("strides", axes, 1)?;
    let dilations = call.sizes("dilations", axes, 1)?;
    let pads = call.sizes("pads", 2 * axes, 0)?;
    call.composite(0, |[x, image, block], _| {
        let padded = image + x.list(&pads[..axes]) + x.list(&pads[axes..]);
        let spots = (padded - (block - 1.0) * x.list(&dilations) - 1.0) / x.list(&strides) + 1.0;
        let places = (0..axes).fold(x.integer(0), |place, axis| {
            let [size, taps, spots] = [padded, block, spots].map(|sizes| sizes.at(0, axis as i64));
            let within = (taps.iota() * x.integer(dilations[axis])).along(axis, 2 * axes);
            place * size
                + within
                + (spots.iota() * x.integer(strides[axis])).along(axes + axis, 2 * axes)
        });
        let channels = x.size(1) / block.product();
        let count = block.product() * spots.product();
        let planes = x.size(0) * channels;
        let elements = x.reshape_to(&[planes, count]).transpose(&[1, 0]);
        let blank = x.zeros(&[padded.product(), planes]);
        let sums = blank.scatter_nd(ScatterOp::Add, places.reshape(&[-1, 1]), elements);
        let whole = sums
            .transpose(&[1, 0])
            .reshape_to(&[x.size(0), channels, padded]);
        let starts = x.list(&pads[..axes]);
        let spatial = x.list(&(2..axes as i64 + 2).collect::<Vec<_>>());
        vec![whole.apply(Op::Slice, &[starts, starts + image, spatial])]
    })
}

pub fn max_unpool(call: &mut Call<'_, '_>) -> Outcome {
    let axes = spatial_axes(
        call.attributes
            .required::<Vec<usize>>("kernel_shape")?
            .len(),
        0,
    )?;
    let kernel = call.sizes("kernel_shape", axes, 1)?;
    let strides = call.sizes("strides", axes, 1)?;
    let pads = call.sizes("pads", 2 * axes, 0)?;
    call.composite(1, |[x, indices], stated| {
        let shape = stated[0].unwrap_or_else(|| {
            let padded = (x.sizes(2, None) - 1.0) * x.list(&strides) + x.list(&kernel);
            x.sizes(0, 2)
                .concat(0, &[padded - x.list(&pads[..axes]) - x.list(&pads[axes..])])
        });
        let blank = x.zeros(&[shape.product()]);
        let y = blank.scatter_elements(0, ScatterOp::Replace, indices.flat(), x.flat());
        vec![y.reshape_to(shape)]
    })
}
