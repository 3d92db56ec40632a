//! Fuses a pair of bounds into `clip`, and a choice between `x` and its multiple into `leaky_relu`.

use tenfold_ir::{BinaryOp, CompareOp, DType, NodeId, Op, Tensor, UnaryOp, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses pairs of bounds into clip, and leaky ReLU",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    // The formats' older versions clip no integers, and keep the slope as an `f32`.
    require(rw.ty(rw.output(node)?).dtype() == Some(DType::F32))?;
    if *rw.op(node) == Op::Where {
        leaky(rw, node)
    } else {
        clip(rw, node)
    }
}

/// `x`, and the lower or the upper bound that a node puts on it.
fn bound(rw: &Rewriter<'_>, node: NodeId) -> Option<(ValueId, Option<f64>, Option<f64>)> {
    let by = |kind| {
        rw.either_way(node, kind)
            .find_map(|(x, limit)| Some((x, rw.scalar_beside(limit, x)?)))
    };
    let lower = rw
        .unary(node, UnaryOp::Relu)
        .map(|x| (x, 0.0))
        .or_else(|| by(BinaryOp::Max));
    lower
        .map(|(x, low)| (x, Some(low), None))
        .or_else(|| by(BinaryOp::Min).map(|(x, high)| (x, None, Some(high))))
}

fn clip(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (middle, outer_low, outer_high) = bound(rw, node)?;
    let (x, inner_low, inner_high) = bound(rw, rw.private_producer(middle)?)?;
    let low = outer_low.or(inner_low)?;
    let high = outer_high.or(inner_high)?;
    require(low <= high)?;
    let [low, high] = [low, high].map(|limit| rw.add_constant(Tensor::scalar(limit as f32)));
    rw.rewrite(node, Op::Clip, &[x, low, high])
}

fn leaky(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let test = rw.private_producer(rw.input(node, 0)?)?;
    let a = rw.input(node, 1)?;
    let b = rw.input(node, 2)?;
    let (x, scaled) = match rw.op(test) {
        Op::Compare {
            kind: CompareOp::Greater | CompareOp::GreaterEqual,
        } => (a, b),
        Op::Compare {
            kind: CompareOp::Less | CompareOp::LessEqual,
        } => (b, a),
        _ => return None,
    };
    require(rw.input(test, 0)? == x && rw.scalar_beside(rw.input(test, 1)?, x)? == 0.0)?;
    let (_, alpha) = rw
        .either_way(rw.private_producer(scaled)?, BinaryOp::Mul)
        .find(|&(own, _)| own == x)?;
    let alpha = rw
        .scalar_beside(alpha, x)
        .filter(|alpha| alpha.is_finite() && *alpha > 0.0)? as f32;
    rw.rewrite(node, Op::LeakyRelu { alpha }, &[x])
}
