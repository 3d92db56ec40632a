//! Movements that ONNX lacks.

use tenfold_ir::expr::Expr;
use tenfold_ir::geometry::pad_source;
use tenfold_ir::{DType, Graph, NodeId, Op, PadMode, ScatterOp, Tensor, TensorType, Use};

use super::{Expansion, Result};
use crate::error::inexpressible;

/// The longest axis whose padded indices are listed in a constant.
const MAX_LISTED_SIZE: i64 = 1 << 20;

fn known(list: Expr<'_>) -> Result<Vec<i64>> {
    let Some(known) = list.ty().integers().or_else(|| list.integers()) else {
        inexpressible!("its pads and axes must be constants")
    };
    Ok(known)
}

/// Each padded axis is gathered.
pub fn symmetric_pad<'b>(node: &Expansion<'_, 'b>) -> Result<Expr<'b>> {
    let pads = known(node.operand(1)?)?;
    let axes = match node.optional(3) {
        Some(axes) => known(axes)?,
        None => (0..node.x.rank()?).collect(),
    };
    let (before, after) = pads.split_at(pads.len() / 2);
    let mut y = node.x;
    for (axis, (&before, &after)) in axes.into_iter().zip(before.iter().zip(after)) {
        if before == 0 && after == 0 {
            continue;
        }
        let fits = |&size: &i64| {
            size <= MAX_LISTED_SIZE && before.max(after) <= size && before.min(after) >= 0
        };
        let Some(size) = node.x.known_size(axis).filter(fits) else {
            inexpressible!("symmetric padding needs an axis of known size, and cannot exceed it");
        };
        let source = |position| pad_source(PadMode::Symmetric, size as usize, position);
        let sources = (-before..size + after).filter_map(source);
        y = y.gather(
            axis,
            y.list(&Vec::from_iter(sources.map(|index| index as i64))),
        );
    }
    Ok(y)
}

pub fn sparse_to_dense<'b>(node: &Expansion<'_, 'b>) -> Result<Expr<'b>> {
    let shape = node.operand(1)?;
    let Some(rank) = shape.known_size(0) else {
        inexpressible!("the rank of its result must be known");
    };
    let indices = node.x.to_i64().reshape(&[-1, rank]);
    let defaults = node.operand(3)?.scalar().expand(shape.to_i64());
    let values = node.operand(2)?.expand(indices.size_list(0));
    Ok(defaults.scatter_nd(ScatterOp::Replace, indices, values))
}

/// Makes bytes of a constant table of narrower integers whose rows are gathered and then cast, since `Gather` has none.
pub fn widen_narrow_table(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id);
    let (Op::Gather { .. }, &[rows]) = (node.op(), node.outputs()) else {
        return None;
    };
    let table = graph.constant(node.input(0)?)?;
    let is_cast = |place| matches!(place, Use::Input(reader, _) if matches!(graph.node(reader).op(), Op::Cast { .. }));
    if table.dtype().size().is_some()
        || !table.dtype().is_integer()
        || !graph.value(rows).uses().all(is_cast)
    {
        return None;
    }
    let bytes = table.to_i64s().ok()?.into_iter().map(|code| code as i8);
    let wide = graph.add_constant(Tensor::new(table.shape(), bytes.collect()).ok()?);
    let indices = graph.node(id).input(1);
    graph.set_inputs(id, &[Some(wide), indices]);
    let shape = graph.ty(rows).shape().map(<[_]>::to_vec);
    graph.set_type(rows, TensorType::new(DType::I8, shape).into());
    Some(())
}
