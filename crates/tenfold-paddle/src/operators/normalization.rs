//! Normalization.

use tenfold_ir::expr::decompose::moments;
use tenfold_ir::{Layout, Op, ReduceOp};

use super::{Call, Expr, Operator, Result, one};

pub const OPERATORS: &[Operator] = &[
    one(
        "batch_norm sync_batch_norm",
        "X Mean Variance Scale Bias -> Y",
        batch_norm,
    ),
    one("layer_norm", "X Scale Bias -> Y", layer_norm),
    one("instance_norm", "X Scale Bias -> Y", |c| {
        Ok(group_norm(c, None))
    }),
    one("group_norm", "X Scale Bias -> Y", |c| {
        Ok(group_norm(c, Some(c.count("groups") as usize)))
    }),
    one("affine_channel", "X Scale Bias", |c| {
        let after = if c.layout() == Layout::ChannelsFirst {
            c.x().rank()? - 1
        } else {
            1
        };
        Ok(c.x() * c.input("Scale").unsqueeze(1..after) + c.input("Bias").unsqueeze(1..after))
    }),
    one("norm", "X", |c| {
        let squares = c
            .x()
            .reduce_keepdims(ReduceOp::SumSquare, &[c.int("axis", 1)]);
        Ok(c.x() / (squares + c.float("epsilon", 1e-10)).sqrt())
    }),
];

fn epsilon(call: &Call<'_>) -> f32 {
    call.float("epsilon", 1e-5) as f32
}

fn channel_axis(layout: Layout) -> i64 {
    if layout == Layout::ChannelsFirst {
        1
    } else {
        -1
    }
}

/// The scale and the bias of each channel, which may be left out.
fn affine<'c>(call: &Call<'c>) -> [Expr<'c>; 2] {
    let filled = |value| {
        call.x()
            .size_list(channel_axis(call.layout()))
            .filled(call.x().number(value))
    };
    [("Scale", 1.0), ("Bias", 0.0)]
        .map(|(slot, value)| call.optional(slot).unwrap_or_else(|| filled(value)))
}

fn batch_norm<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    call.ignore("momentum|MomentumTensor");
    let x = call.x();
    let layout = call.layout();
    let [scale, bias] = affine(call);
    let mut mean = call.input("Mean");
    let mut variance = call.input("Variance");
    let is_inferring = call.flag("is_test", false) & !call.flag("trainable_statistics", false);
    if !(call.flag("use_global_stats", false) || is_inferring) {
        let channels = x.axis(channel_axis(layout))?;
        let others: Vec<i64> = (0..x.rank()?).filter(|&axis| axis != channels).collect();
        let batch = moments(x, &others);
        mean = batch.mean.flat();
        variance = batch.variance.flat();
    }
    Ok(x.apply(
        Op::BatchNorm {
            epsilon: epsilon(call),
            layout,
        },
        &[scale, bias, mean, variance],
    ))
}

/// Paddle keeps the scale and the bias flat.
fn layer_norm<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let axis = x.axis(call.int("begin_norm_axis", 1))? - x.rank()?;
    let shaped = |expr: Expr<'c>| {
        if axis == -1 {
            expr.flat()
        } else {
            expr.reshape_to(&[x.sizes(axis, None)])
        }
        .cast(x.dtype())
    };
    let operands = [
        Some(x),
        call.optional("Scale").map(shaped),
        call.optional("Bias").map(shaped),
    ];
    Ok(call.builder.node(
        Op::LayerNorm {
            axis,
            epsilon: epsilon(call),
        },
        &operands,
        1,
    )[0])
}

fn group_norm<'c>(call: &Call<'c>, groups: Option<usize>) -> Expr<'c> {
    call.x().apply(
        Op::GroupNorm {
            groups,
            epsilon: epsilon(call),
            layout: call.layout(),
        },
        &affine(call),
    )
}
