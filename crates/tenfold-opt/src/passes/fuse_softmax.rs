//! Fuses `exp(x - max(x)) / sum(exp(x - max(x)))`, and its logarithm.

use tenfold_ir::{BinaryOp, NodeId, Op, ReduceOp, UnaryOp};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::statistics::Reduction;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses a softmax that is spelled out",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let of_logarithm = || {
        let [shifted, logarithm] = rw.binary(node, BinaryOp::Sub)?;
        let total = rw.unary(rw.producer(logarithm)?, UnaryOp::Log)?;
        let powers = Reduction::of(rw, total, ReduceOp::Sum)?.x;
        (rw.unary(rw.producer(powers)?, UnaryOp::Exp)? == shifted)
            .then_some(([powers, total], true))
    };
    let ([powers, total], log) = rw
        .binary(node, BinaryOp::Div)
        .map(|operands| (operands, false))
        .or_else(of_logarithm)?;
    let shifted = rw.unary(rw.producer(powers)?, UnaryOp::Exp)?;
    let sum = Reduction::of(rw, total, ReduceOp::Sum)
        .filter(|sum| sum.x == powers && sum.lines_up_with(rw, total))?;
    let largest = Reduction::subtracted(rw, shifted, |largest| {
        Reduction::of(rw, largest, ReduceOp::Max)
    })?;
    let [axis] = sum.axes[..] else { return None };
    require(largest.axes == sum.axes && rw.value(powers).uses().len() == if log { 1 } else { 2 })?;
    let axis = axis as i64 - rw.rank(powers)? as i64;
    rw.rewrite(node, Op::Softmax { axis, log }, &[largest.x])
}
