//! Moves a `transpose` past elementwise nodes, where it then meets another or frees them to fold into a layer.

use std::iter::successors;

use tenfold_ir::{BinaryOp, NodeId, Op, Tensor, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Moves transposes past elementwise nodes until they cancel",
    run: |module, context| apply(module, context, &mut rule),
};

/// How far ahead to look for a transpose to meet.
const MAX_LOOKAHEAD: usize = 8;

/// An operand as it would be without the transpose.
enum Untransposed {
    Value(ValueId),
    Constant(Tensor),
}

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(is_elementwise(rw.op(node)))?;
    let transposed = |&value: &ValueId| rw.transposition(rw.private_producer(value)?);
    let (source, perm) = rw
        .node(node)
        .inputs()
        .iter()
        .flatten()
        .find_map(transposed)?;
    let transposes = rw
        .node(node)
        .inputs()
        .iter()
        .flatten()
        .filter_map(transposed)
        .count();
    require(transposes > 1 || leads_to_transpose(rw, node) || can_fold_into(rw, node, source))?;

    let operand = |value: ValueId| match transposed(&value) {
        Some((x, own)) => (own == perm).then_some(Untransposed::Value(x)),
        None => untransposed_constant(rw, value, &perm),
    };
    let operands = rw
        .node(node)
        .inputs()
        .iter()
        .map(|input| input.map_or(Some(None), |value| operand(value).map(Some)));
    let operands =
        operands
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .map(|operand| match operand? {
                Untransposed::Value(value) => Some(value),
                Untransposed::Constant(tensor) => Some(rw.add_constant(tensor)),
            });
    let operands: Vec<_> = operands.collect();
    let moved = rw.insert_node(node, rw.op(node).clone(), &operands, 1);
    rw.rewrite(
        node,
        Op::Transpose { perm: Some(perm) },
        &[rw.output(moved)?],
    )
}

fn is_elementwise(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary { .. }
            | Op::Binary { .. }
            | Op::Compare { .. }
            | Op::LeakyRelu { .. }
            | Op::Elu { .. }
            | Op::HardSigmoid { .. }
            | Op::Clip
            | Op::Where
            | Op::Cast { .. }
    )
}

fn leads_to_transpose(rw: &Rewriter<'_>, node: NodeId) -> bool {
    let next =
        |&node: &NodeId| is_elementwise(rw.op(node)).then(|| rw.sole_reader(rw.output(node)?))?;
    successors(Some(node), next)
        .take(MAX_LOOKAHEAD)
        .any(|node| matches!(rw.op(node), Op::Transpose { .. }))
}

/// Whether the node scales or shifts what a layer gives, with or without its bias.
fn can_fold_into(rw: &Rewriter<'_>, node: NodeId, source: ValueId) -> bool {
    let is_layer = |layer| {
        matches!(
            rw.op(layer),
            Op::LayerNorm { .. }
                | Op::RmsNorm { .. }
                | Op::Conv { .. }
                | Op::Gemm { .. }
                | Op::MatMul
        )
    };
    let is_biased_layer = |sum| {
        rw.either_way(sum, BinaryOp::Add)
            .any(|(x, _)| rw.private_producer(x).is_some_and(is_layer))
    };
    matches!(
        rw.op(node),
        Op::Binary {
            kind: BinaryOp::Add | BinaryOp::Mul
        }
    ) && rw
        .private_producer(source)
        .is_some_and(|layer| is_layer(layer) || is_biased_layer(layer))
}

/// Only a constant that lies along one axis, which needs no copy, and that leaves no other form of itself behind.
fn untransposed_constant(
    rw: &Rewriter<'_>,
    value: ValueId,
    perm: &[usize],
) -> Option<Untransposed> {
    let tensor = rw.constant(value)?;
    let missing = perm.len().checked_sub(tensor.rank())?;
    if tensor.len() == 1 {
        return Some(Untransposed::Value(value));
    }
    let axis = tensor
        .shape()
        .iter()
        .position(|&size| size == tensor.len())?;
    let mut shape = vec![1; perm.len() - perm[missing + axis]];
    shape[0] = tensor.len();
    let reshaped = tensor.reshape(&shape).ok()?;
    require(rw.sole_reader(value).is_some() || rw.growth.book(tensor.bytes().len(), 0).is_some())?;
    Some(Untransposed::Constant(reshaped))
}
