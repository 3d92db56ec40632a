//! Convolutions and pools, all with channels last.

use tenfold_ir::{Dim, Layout, Op, Padding, PoolOp, Window};

use super::layers::bias;
use super::{Call, Definition, Expr, Result, composite, plain};
use crate::error::refuse;

const PLANE: &[&str] = &["h", "w"];
const VOLUME: &[&str] = &["d", "h", "w"];

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "CONV_2D" => plain(|call| conv(call, PLANE, &[0, 3, 1, 2])),
        "DEPTHWISE_CONV_2D" => plain(|call| conv(call, PLANE, &[3, 0, 1, 2])),
        "CONV_3D" => composite(|call| conv(call, VOLUME, &[4, 3, 0, 1, 2])),
        "TRANSPOSE_CONV" => plain(|call| conv_transpose(call, PLANE, &[3, 0, 1, 2]))
            .plain_if(|call| call.is_constant(0) && fixed_sizes(call, 2).is_some()),
        "CONV_3D_TRANSPOSE" => composite(|call| conv_transpose(call, VOLUME, &[4, 3, 0, 1, 2])),
        "MAX_POOL_2D" => {
            plain(|call| activated_pool(call, PoolOp::Max)).plain_if(|call| call.takes_floats())
        }
        "AVERAGE_POOL_2D" => {
            plain(|call| activated_pool(call, PoolOp::Average)).plain_if(|call| call.takes_floats())
        }
        "L2_POOL_2D" => composite(|call| {
            let x = call.input(0)?;
            call.activate(pool(call, PoolOp::Average, x * x)?.sqrt())
        }),
        _ => return None,
    })
}

fn window(call: &Call<'_>, axes: &[&str]) -> Result<Window> {
    let strides = axes
        .iter()
        .map(|axis| call.positive(&format!("stride_{axis}")))
        .collect::<Result<_>>()?;
    let dilations = axes.iter().map(|axis| format!("dilation_{axis}_factor"));
    let dilations = dilations
        .filter(|name| call.operator.options.contains_key(name))
        .map(|name| call.positive(&name));
    let mut dilations: Vec<_> = dilations.collect::<Result<_>>()?;
    if dilations.iter().all(|&dilation| dilation == 1) {
        dilations.clear();
    }
    let padding = match call.int("padding") {
        0 => Padding::SameUpper,
        1 => Padding::Explicit,
        other => refuse!("tenfold does not know padding {other}"),
    };
    Ok(Window {
        layout: Layout::ChannelsLast,
        strides,
        dilations,
        padding,
        pads: Vec::new(),
    })
}

fn conv<'c>(call: &Call<'c>, axes: &[&str], perm: &[usize]) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    let weights = call.transposer.transpose(call.input(1)?, perm);
    let per_group = weights.known_size(1);
    let groups = match x.known_size(axes.len() as i64 + 1).zip(per_group) {
        Some((channels, per_group)) => channels / per_group.max(1),
        None if call.operator.code.name() == "DEPTHWISE_CONV_2D" => {
            weights.fixed_size(0)? / call.positive("depth_multiplier")? as i64
        }
        None => 1,
    };
    let op = Op::Conv {
        window: window(call, axes)?,
        groups: groups as usize,
    };
    call.activate(x.apply_optional(op, &[Some(weights), bias(call, 2, 0, 1)]))
}

/// The spatial sizes of a transposed convolution's input and output, if they are constants.
fn fixed_sizes(call: &Call<'_>, axes: usize) -> Option<Vec<(i64, i64)>> {
    let x = call.stored(2).ok()?.ty();
    let shape = call.stored(0).ok()?.ty();
    let size = |sizes: Option<&[Dim]>, axis: usize| {
        sizes?
            .get(axis)?
            .as_i64()
            .filter(|size| (1..1 << 31).contains(size))
    };
    (1..=axes)
        .map(|axis| size(x.shape(), axis).zip(size(shape.elements(), axis)))
        .collect()
}

/// It pads as the convolution from its output to its input would, and the stated shape decides where the output ends.
fn conv_transpose<'c>(call: &Call<'c>, axes: &[&str], perm: &[usize]) -> Result<Expr<'c>> {
    let builder = call.builder;
    let x = call.input(2)?;
    let weights = call.transposer.transpose(call.input(1)?, perm);
    let mut window = window(call, axes)?;
    let bias = bias(call, 3, 2, 1);
    let is_same = std::mem::replace(&mut window.padding, Padding::Explicit) == Padding::SameUpper;
    let mut spans = Vec::new();
    for (axis, &stride) in window.strides.iter().enumerate() {
        let dilation = window
            .dilations
            .get(axis)
            .map_or(1, |&dilation| dilation as i64);
        spans.push((
            stride as i64,
            (weights.fixed_size(axis as i64 + 2)? - 1)
                .saturating_mul(dilation)
                .min(1 << 40)
                + 1,
        ));
    }
    let op = |window, output_padding| Op::ConvTranspose {
        window,
        groups: 1,
        output_padding,
        output_shape: Vec::new(),
    };

    if let Some(sizes) = fixed_sizes(call, axes.len()) {
        let mut after = Vec::new();
        let mut extra = Vec::new();
        for (&(stride, extent), (input, output)) in spans.iter().zip(sizes) {
            let before = if is_same {
                ((output - 1) / stride * stride + extent - output).max(0) / 2
            } else {
                0
            };
            let excess = (input - 1) * stride + extent - before - output;
            window.pads.push(before as usize);
            after.push(excess.max(0) as usize);
            extra.push((-excess).max(0) as usize);
        }
        window.pads.extend(after);
        if extra.iter().all(|&extra| extra == 0) {
            extra.clear();
        }
        return call.activate(x.apply_optional(op(window, extra), &[Some(weights), bias]));
    }

    let full = x.apply(op(window, Vec::new()), &[weights]);
    let shape = call.index(0)?;
    let zero = builder.list(&[0]);
    let mut before = Vec::new();
    let mut after = Vec::new();
    for (&(stride, extent), axis) in spans.iter().zip(1..) {
        let output = shape.entry(axis);
        let cut = if is_same {
            ((output - 1) / stride * stride + extent - output).max(0) / 2
        } else {
            zero
        };
        before.push(zero - cut);
        after.push(output + cut - full.size_list(axis));
    }
    let [before, after] = [before, after].map(|pads| zero.concat(0, &[pads, vec![zero]].concat()));
    let y = full.pad(before, after, 0.0);
    call.activate(bias.map_or(y, |bias| y + bias))
}

fn activated_pool<'c>(call: &Call<'c>, kind: PoolOp) -> Result<Expr<'c>> {
    call.on_stored_numbers(|[x]| call.activate(pool(call, kind, x)?))
}

fn pool<'c>(call: &Call<'c>, kind: PoolOp, x: Expr<'c>) -> Result<Expr<'c>> {
    let kernel = vec![
        call.positive("filter_height")?,
        call.positive("filter_width")?,
    ];
    let window = window(call, PLANE)?;
    Ok(x.apply(
        Op::Pool {
            kind,
            kernel,
            window,
            ceil_mode: false,
            column_major_indices: false,
        },
        &[],
    ))
}
