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
    Absent,
    Value(ValueId),
    Constant(Tensor),
}

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(rw.op(node).is_elementwise())?;
    let transposed = |value: ValueId| rw.transposition(rw.private_producer(value)?);
    let (source, perm) = rw.operands(node).find_map(transposed)?;
    let transposes = rw.operands(node).filter_map(transposed).count();
    require(transposes > 1 || leads_to_transpose(rw, node) || can_fold_into(rw, node, source))?;

    let untransposed = |input: &Option<ValueId>| {
        let Some(value) = *input else {
            return Some(Untransposed::Absent);
        };
        match transposed(value) {
            Some((x, own)) => (own == perm).then_some(Untransposed::Value(x)),
            None => untransposed_constant(rw, value, &perm),
        }
    };
    let inputs = rw.node(node).inputs().iter();
    let planned: Vec<_> = inputs.map(untransposed).collect::<Option<_>>()?;
    let add = |operand| match operand {
        Untransposed::Absent => None,
        Untransposed::Value(value) => Some(value),
        Untransposed::Constant(tensor) => Some(rw.add_constant(tensor)),
    };
    let operands: Vec<_> = planned.into_iter().map(add).collect();
    let moved = rw.insert_node(node, rw.op(node).clone(), &operands, 1);
    let moved = rw.output(moved)?;
    rw.rewrite(node, Op::Transpose { perm: Some(perm) }, &[moved])
}

fn leads_to_transpose(rw: &Rewriter<'_>, node: NodeId) -> bool {
    let next = |&node: &NodeId| {
        require(rw.op(node).is_elementwise())?;
        rw.sole_reader(rw.output(node)?)
    };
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
    let is_affine = matches!(rw.binary_kind(node), Some(BinaryOp::Add | BinaryOp::Mul));
    let layer = rw.private_producer(source);
    is_affine && layer.is_some_and(|layer| is_layer(layer) || is_biased_layer(layer))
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
