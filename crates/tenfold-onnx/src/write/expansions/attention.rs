//! Attention as products and a softmax.

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::{DType, Dim, Graph, Op, ValueId};

use super::{Expansion, Replacement};

/// Up to this many heads, the group of each is listed in a constant.
const MAX_LISTED_HEADS: i64 = 1 << 12;

pub fn expand<'b>(node: &Expansion<'_, 'b>, scale: f32, zero_nans: bool) -> Replacement<'b> {
    let query = node.typed()?;
    let key = node.operand(1)?;
    let mut values = node.operand(2)?;
    let mask = node.optional(3);
    // ONNX's operator differs where a mask hides a whole row or is shorter than the keys.
    if node.opset >= 23
        && mask.is_none()
        && !zero_nans
        && scale > 0.0
        && has_kernel(query, key, values)
    {
        return Ok(None);
    }
    let mut keys = transposed_keys(key);
    if let Some(groups) = group_of_each_head(query, key, values) {
        keys = keys.gather(1, groups);
        values = values.gather(1, groups);
    }
    let scores = match query.dtype() {
        // Scores that are not yet scaled can overflow 16 bits.
        DType::F16 => query.scaled(scale.into()).matmul(keys),
        _ => query.matmul(keys).scaled(scale.into()),
    };
    let mut weights = scores.plus(mask).softmax(3);
    if zero_nans {
        weights = weights.unless(weights.is_nan(), 0.0);
    }
    Ok(Some(weights.matmul(values)))
}

fn dim(x: Expr<'_>, axis: usize) -> Option<Dim> {
    x.ty().shape()?.get(axis).cloned()
}

/// ONNX's operator does not broadcast, and ONNX Runtime fails on empty operands.
fn has_kernel<'b>(query: Expr<'b>, key: Expr<'b>, value: Expr<'b>) -> bool {
    let agree = |a, b, axis| dim(a, axis).is_some() && dim(a, axis) == dim(b, axis);
    let is_filled =
        |x| (0..4).all(|axis| dim(x, axis).is_some_and(|size| size.is_at_least(&1.into())));
    matches!(query.dtype(), DType::F16 | DType::F32)
        && agree(query, key, 0)
        && agree(key, value, 0)
        && agree(key, value, 2)
        && [query, key, value].into_iter().all(is_filled)
}

/// The keys with their last two axes swapped, in one step from any transpose that gave them.
fn transposed_keys(key: Expr<'_>) -> Expr<'_> {
    const UNMOVED: [usize; 4] = [0, 1, 2, 3];
    let builder = key.builder();
    let earlier = transposed_from(&builder.graph(), key.id());
    let (source, mut perm) = earlier.unwrap_or((key.id(), UNMOVED));
    perm.swap(2, 3);
    match perm {
        UNMOVED => builder.value(source),
        _ => builder.value(source).transpose(&perm),
    }
}

/// What a value is a transpose of, and by which permutation.
fn transposed_from(graph: &Graph, value: ValueId) -> Option<(ValueId, [usize; 4])> {
    let node = graph.node(graph.producer(value)?);
    match node.op() {
        Op::Transpose { perm: Some(perm) } => Some((node.input(0)?, perm[..].try_into().ok()?)),
        _ => None,
    }
}

/// Removes the transpose that gave an attention its keys, once nothing else reads it.
pub fn drop_merged_transpose(graph: &mut Graph, key: ValueId) {
    let is_merged = transposed_from(graph, key).is_some() && graph.value(key).uses().len() == 0;
    if let Some(transpose) = graph.producer(key).filter(|_| is_merged) {
        graph.remove_node(transpose);
    }
}

/// The indices that repeat each group for its heads, unless broadcasting does that.
fn group_of_each_head<'b>(query: Expr<'b>, key: Expr<'b>, value: Expr<'b>) -> Option<Expr<'b>> {
    let heads = dim(query, 1).unwrap_or(Dim::UNKNOWN);
    let groups = dim(key, 1).unwrap_or(Dim::UNKNOWN);
    if heads == groups || groups == 1.into() {
        return None;
    }
    Some(match (heads.as_i64(), groups.as_i64()) {
        (Some(heads @ ..=MAX_LISTED_HEADS), Some(groups @ 1..)) => query.list(&Vec::from_iter(
            (0..heads).map(|head| head * groups / heads),
        )),
        _ => decompose::group_of_each(query.size(1), value.size(1)),
    })
}
