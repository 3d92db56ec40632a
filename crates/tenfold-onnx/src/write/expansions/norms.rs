//! Normalization and softmax.

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::geometry::axis_index;
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{Dim, ReduceOp};

use super::{Expansion, Replacement, Result};
use crate::names;

pub fn layer_norm<'b>(node: &Expansion<'_, 'b>, axis: i64, epsilon: f32) -> Replacement<'b> {
    if is_written_whole(node, "LayerNormalization", axis) {
        return Ok(None);
    }
    let x = node.typed()?;
    let axes = axes_from(x, axis)?;
    let centered = x - x.reduce_keepdims(ReduceOp::Mean, &axes);
    Ok(Some(normalized(node, centered, &axes, epsilon)))
}

pub fn rms_norm<'b>(node: &Expansion<'_, 'b>, axis: i64, epsilon: f32) -> Replacement<'b> {
    if is_written_whole(node, "RMSNormalization", axis) {
        return Ok(None);
    }
    let x = node.typed()?;
    Ok(Some(normalized(node, x, &axes_from(x, axis)?, epsilon)))
}

fn axes_from(x: Expr<'_>, axis: i64) -> Result<Vec<i64>> {
    let end = if axis < 0 { 0 } else { x.rank()? };
    Ok((axis..end).take(MAX_RANK).collect())
}

/// Engines look for `Pow`, `Sqrt` and `Div`, so [`decompose::inverse_rms`] does not serve.
fn normalized<'b>(node: &Expansion<'_, 'b>, x: Expr<'b>, axes: &[i64], epsilon: f32) -> Expr<'b> {
    let mut variance = x.pow(2.0).reduce_keepdims(ReduceOp::Mean, axes);
    if epsilon != 0.0 {
        variance = variance + f64::from(epsilon);
    }
    decompose::affine(x / variance.sqrt(), node.optional(1), node.optional(2))
}

fn is_written_whole(node: &Expansion<'_, '_>, operator: &str, axis: i64) -> bool {
    let is_untyped = node.x.ty().dtype().is_none();
    let runs = node.runs(operator) && !may_be_empty(node, operator, axis);
    node.opset >= names::since(operator) && (is_untyped || runs)
}

/// ONNX Runtime fails on a norm over no elements.
fn may_be_empty(node: &Expansion<'_, '_>, operator: &str, axis: i64) -> bool {
    let ty = node.x.ty();
    let scale = node.optional(1);
    let Some(sizes) = ty
        .shape()
        .and_then(|shape| shape.get(axis_index(axis, shape.len())?..))
    else {
        return scale.is_none();
    };
    // A computed scale is how the source's own node looks.
    if scale.is_some_and(|scale| scale.tensor().is_none()) && node.source.has_operator(operator) {
        return false;
    }
    let scale = scale.map(Expr::ty);
    let scale = scale.as_ref().and_then(|ty| ty.shape()).unwrap_or_default();
    let is_filled = |(from_end, size): (usize, &Dim)| {
        let scaled = scale.iter().rev().nth(from_end);
        size.is_at_least(&1.into()) || scaled.is_some_and(|own| own.is_at_least(&2.into()))
    };
    !sizes.iter().rev().enumerate().all(is_filled)
}

/// Before operator set 13 it takes all axes from its own on, so that one must be the last.
pub fn softmax<'b>(node: &Expansion<'_, 'b>, axis: i64, log: bool) -> Replacement<'b> {
    if node.opset >= 13 || axis == -1 {
        return Ok(None);
    }
    let rank = node.x.rank()? as usize;
    let axis = node.x.axis(axis)? as usize;
    Ok((axis + 1 < rank).then(|| decompose::softmax_along_last_axis(node.x, axis, rank, log)))
}
