//! Simplifies a node by the one before it: casts, negations, nested joins and the like.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{DType, NodeId, Op, UnaryOp, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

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
        (&Op::Unary { kind }, &Op::Unary { kind: second }) if kind == second => match kind {
            UnaryOp::Neg | UnaryOp::Not | UnaryOp::BitNot => rw.replace(node, &[x]),
            UnaryOp::Abs | UnaryOp::Relu | UnaryOp::Ceil | UnaryOp::Floor | UnaryOp::Round => {
                rw.replace(node, &[middle])
            }
            _ => None,
        },
        (Op::Unary { kind: UnaryOp::Not }, Op::Where) => rw.rewrite(
            node,
            Op::Where,
            &[x, rw.input(node, 2)?, rw.input(node, 1)?],
        ),
        (
            Op::Unary {
                kind: UnaryOp::Relu,
            },
            Op::Clip,
        ) => {
            require(rw.scalar(rw.input(node, 1)?)? >= 0.0)?;
            rw.rewrite_with_gaps(
                node,
                Op::Clip,
                &[Some(x), rw.input(node, 1), rw.input(node, 2)],
            )
        }
        (Op::Expand, Op::Expand) => {
            require(covers(rw, rw.input(node, 1)?, rw.input(first, 1)?))?;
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

/// Whether expanding to `outer` does all that expanding to `inner` does.
fn covers(rw: &Rewriter<'_>, outer: ValueId, inner: ValueId) -> bool {
    rw.ty(outer)
        .elements()
        .zip(rw.ty(inner).elements())
        .is_some_and(|(outer, inner)| {
            inner.len() <= outer.len()
                && inner
                    .iter()
                    .rev()
                    .zip(outer.iter().rev())
                    .all(|(a, b)| a == b || a.as_i64() == Some(1))
        })
}

fn flatten_concat(rw: &mut Rewriter<'_>, node: NodeId, axis: i64) -> Option<()> {
    let rank = rw.rank(rw.output(node)?)?;
    let joins_alike = |&inner: &NodeId| match *rw.op(inner) {
        Op::Concat { axis: own } => axis_index(own, rank) == axis_index(axis, rank),
        _ => false,
    };
    // The last of a nest does all the work, since step by step would copy the operands again and again.
    let output = rw.output(node)?;
    require(
        rw.private_producer(output)
            .and(rw.sole_reader(output))
            .filter(joins_alike)
            .is_none(),
    )?;
    let inner = |part: ValueId| rw.private_producer(part).filter(joins_alike);
    require(
        rw.node(node)
            .inputs()
            .iter()
            .flatten()
            .any(|&part| inner(part).is_some()),
    )?;
    let mut pending: Vec<_> = rw
        .node(node)
        .inputs()
        .iter()
        .rev()
        .flatten()
        .copied()
        .collect();
    let mut parts = Vec::new();
    while let Some(part) = pending.pop() {
        match inner(part) {
            Some(inner) => pending.extend(rw.node(inner).inputs().iter().rev().flatten()),
            None => parts.push(part),
        }
    }
    rw.rewrite(node, Op::Concat { axis }, &parts)
}
