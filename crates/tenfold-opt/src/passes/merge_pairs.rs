//! Simplifies a node by the one before it: casts, negations, nested joins and the like.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{DType, NodeId, Op, Property, UnaryOp, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::queries::{require, stretches_to};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Simplifies pairs of casts, negations, expansions and joins",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    if let Op::Concat { axis } = *rw.op(node) {
        return flatten_concat(rw, node, axis);
    }
    let middle = rw.input(node, 0)?;
    let first = rw
        .producer(middle)
        .filter(|&first| !rw.is_quantized(first))?;
    let x = rw.input(first, 0)?;
    match (rw.op(first), rw.op(node)) {
        (&Op::Cast { to: through }, &Op::Cast { to }) => {
            let from = rw.ty(x).dtype()?;
            require(is_skippable(from, through, to))?;
            if from == to {
                rw.replace(node, &[x])
            } else {
                rw.rewrite(node, Op::Cast { to }, &[x])
            }
        }
        (op, second) if op.has(Property::SelfInverse) && op == second => rw.replace(node, &[x]),
        (op, second) if op.has(Property::Idempotent) && op == second => rw.replace(node, &[middle]),
        (Op::Unary { kind: UnaryOp::Not }, Op::Where) => {
            let swapped = [x, rw.input(node, 2)?, rw.input(node, 1)?];
            rw.rewrite(node, Op::Where, &swapped)
        }
        (
            Op::Unary {
                kind: UnaryOp::Relu,
            },
            Op::Clip,
        ) => {
            require(rw.scalar(rw.input(node, 1)?)? >= 0.0)?;
            let operands = [Some(x), rw.input(node, 1), rw.input(node, 2)];
            rw.rewrite_with_gaps(node, Op::Clip, &operands)
        }
        (Op::Expand, Op::Expand) => {
            let target = |expand| rw.ty(rw.input(expand, 1)?).elements();
            require(stretches_to(target(first)?, target(node)?))?;
            rw.rewrite(node, Op::Expand, &[x, rw.input(node, 1)?])
        }
        _ => None,
    }
}

/// Whether the middle type holds every value of the first, and the last cast treats both alike.
fn is_skippable(from: DType, through: DType, to: DType) -> bool {
    let is_number = |dtype: DType| {
        dtype == DType::Bool || dtype.is_float() || (dtype.is_integer() && dtype.bits() >= 8)
    };
    let is_wider = through.bits() > from.bits();
    let is_lossless = match from {
        DType::Bool => true,
        _ if from.is_float() => through.is_float() && is_wider,
        _ if through.is_integer() => {
            is_wider && (through.is_signed_integer() || !from.is_signed_integer())
        }
        // A float saturates where an integer wraps.
        _ => {
            through.is_float()
                && through.bits() >= 32
                && is_wider
                && (to == from || !to.is_integer())
        }
    };
    [from, through, to].into_iter().all(is_number) && is_lossless
}

fn flatten_concat(rw: &mut Rewriter<'_>, node: NodeId, axis: i64) -> Option<()> {
    let output = rw.output(node)?;
    let rank = rw.rank(output)?;
    let joins_alike = |&other: &NodeId| match *rw.op(other) {
        Op::Concat { axis: own } => axis_index(own, rank) == axis_index(axis, rank),
        _ => false,
    };
    // The last of a nest does all the work, since step by step would copy the operands again and again.
    let reader = rw.private_producer(output).and(rw.sole_reader(output));
    require(reader.filter(joins_alike).is_none())?;
    let inner = |part: ValueId| rw.private_producer(part).filter(joins_alike);
    require(rw.operands(node).any(|part| inner(part).is_some()))?;
    let mut pending: Vec<_> = rw.operands(node).rev().collect();
    let mut parts = Vec::new();
    while let Some(part) = pending.pop() {
        match inner(part) {
            Some(inner) => pending.extend(rw.operands(inner).rev()),
            None => parts.push(part),
        }
    }
    rw.rewrite(node, Op::Concat { axis }, &parts)
}
