//! Activations.

use tenfold_ir::UnaryOp::*;
use tenfold_ir::expr::decompose;
use tenfold_ir::{BinaryOp, Layout, Op};

use super::{Call, Expr, Operator, Result, one};

pub const OPERATORS: &[Operator] = &[
    one("relu", "X", |c| Ok(c.x().unary(Relu))),
    one("sigmoid", "X", |c| Ok(c.x().sigmoid())),
    one("tanh", "X", |c| Ok(c.x().tanh())),
    one("silu", "X", |c| Ok(c.x().unary(Silu))),
    one("swish", "X", |c| {
        Ok(decompose::swish(c.x(), c.float("beta", 1.0)))
    }),
    one("gelu", "X", |c| {
        Ok(c.x().unary(if c.flag("approximate", false) {
            GeluTanh
        } else {
            Gelu
        }))
    }),
    one("relu6", "X", |c| {
        Ok(c.x().clip(0.0, c.float("threshold", 6.0)))
    }),
    one("hardtanh / brelu", "X", |c| {
        Ok(c.x().clip(c.float("t_min", 0.0), c.float("t_max", 24.0)))
    }),
    one("hardswish / hard_swish", "X", hard_swish),
    one("hardsigmoid / hard_sigmoid", "X", |c| {
        let alpha = c.float("slope", 0.2) as f32;
        let beta = c.float("offset", 0.5) as f32;
        Ok(c.x().apply(Op::HardSigmoid { alpha, beta }, &[]))
    }),
    one("leaky_relu", "X", |c| {
        Ok(c.x().apply(
            Op::LeakyRelu {
                alpha: c.float("negative_slope|alpha", 0.02) as f32,
            },
            &[],
        ))
    }),
    one("prelu", "X Alpha", prelu),
    one("elu", "X", |c| Ok(elu(c.x(), c.float("alpha", 1.0)))),
    one("selu", "X", |c| {
        Ok(elu(c.x(), c.float("alpha", 1.673_263_242_354_377))
            * c.float("scale", 1.050_700_987_355_48))
    }),
    one("celu", "X", |c| {
        Ok(decompose::celu(c.x(), c.float("alpha", 1.0)))
    }),
    one("softplus", "X", |c| {
        Ok(softplus(
            c.x(),
            c.float("beta", 1.0),
            c.float("threshold", 20.0),
        ))
    }),
    one("mish", "X", |c| {
        Ok(c.x() * softplus(c.x(), 1.0, c.float("lambda|threshold", 20.0)).tanh())
    }),
    one("logsigmoid", "X", |c| {
        Ok(c.x().negated().unary(Softplus).negated())
    }),
    one("softsign", "X", |c| Ok(decompose::softsign(c.x()))),
    one("tanh_shrink", "X", |c| Ok(c.x() - c.x().tanh())),
    one("stanh", "X", |c| {
        Ok((c.x() * c.float("scale_a", 0.67)).tanh() * c.float("scale_b", 1.7159))
    }),
    one("hardshrink / hard_shrink", "X", |c| {
        Ok(c.x()
            .only_where(c.x().abs().greater(c.float("threshold", 0.5)), 0.0))
    }),
    one("softshrink", "X", |c| {
        let threshold = c.float("lambda|threshold", 0.5);
        Ok(c.x() - c.x().clip(-threshold, threshold))
    }),
    one("thresholded_relu", "X", |c| {
        Ok(c.x().only_where(
            c.x().greater(c.float("threshold", 1.0)),
            c.float("value", 0.0),
        ))
    }),
    one("softmax log_softmax", "X", |c| {
        c.ignore("data_format");
        Ok(c.x().apply(
            Op::Softmax {
                axis: c.int("axis", -1),
                log: c.operator() == "log_softmax",
            },
            &[],
        ))
    }),
];

fn hard_swish<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    Ok(
        match [
            call.float("offset", 3.0),
            call.float("threshold", 6.0),
            call.float("scale", 6.0),
        ] {
            [3.0, 6.0, 6.0] => x.unary(HardSwish),
            [offset, threshold, scale] => x * (x + offset).clip(0.0, threshold) / scale,
        },
    )
}

fn elu(x: Expr<'_>, alpha: f64) -> Expr<'_> {
    x.apply(
        Op::Elu {
            alpha: alpha as f32,
        },
        &[],
    )
}

fn softplus(x: Expr<'_>, beta: f64, threshold: f64) -> Expr<'_> {
    let scaled = x.scaled(beta);
    let curve = if beta == 1.0 {
        x.unary(Softplus)
    } else {
        scaled.unary(Softplus) / beta
    };
    // From the usual threshold on, the curve is the line to within rounding.
    if threshold >= 20.0 {
        curve
    } else {
        x.only_where(scaled.greater(threshold), curve)
    }
}

fn prelu<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let slopes = call.input("Alpha");
    let layout = call.layout();
    let slopes = match call.choice(
        "mode",
        &[
            ("all", None),
            ("channel", Some(true)),
            ("element", Some(false)),
        ],
    ) {
        None => slopes.scalar(),
        Some(true) if layout == Layout::ChannelsLast => slopes.flat(),
        Some(true) => slopes.flat().unsqueeze(1..x.rank()? - 1),
        Some(false) => slopes.reshape_to(&[x.sizes(1, None)]),
    };
    Ok(x.apply(Op::binary(BinaryOp::PRelu), &[slopes]))
}
