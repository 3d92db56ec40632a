//! The graph's gathers count a negative index from the end. LiteRT's fail on one.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, CompareOp, DType, Graph, NodeId, Op, Tensor, TypeError, ValueId};

use super::{Result, mistyped, written_nodes};

/// Adds the size of its axis to each index that may be negative.
pub fn count_from_the_start(graph: &mut Graph) -> Result<()> {
    for id in written_nodes(graph) {
        if let Some(axes) = indexed_axes(graph, id) {
            let indices = wrapped(graph, id, axes).map_err(|error| mistyped(graph, id, error))?;
            graph.set_inputs(id, &[graph.node(id).input(0), Some(indices)]);
        }
    }
    Ok(())
}

/// The axes that a gather indexes, if one of its indices may be negative.
fn indexed_axes(graph: &Graph, id: NodeId) -> Option<Tensor> {
    let node = graph.node(id);
    let shape = graph.ty(node.input(0)?).shape()?;
    let indices = node.input(1)?;
    let axes = match *node.op() {
        Op::Gather { axis } => {
            let axis = axis_index(axis, shape.len())?;
            // The operator's own writer adds a known size to a constant.
            if graph.constant(indices).is_some() && shape[axis].as_i64().is_some() {
                return None;
            }
            Tensor::scalar(axis as i64)
        }
        Op::GatherNd { batch_dims: 0 } => {
            Tensor::vector((0..graph.ty(indices).shape()?.last()?.as_i64()?).collect())
        }
        _ => return None,
    };
    let known = graph
        .constant(indices)
        .and_then(|indices| indices.to_i64s().ok());
    known
        .is_none_or(|indices| indices.iter().any(|&index| index < 0))
        .then_some(axes)
}

fn wrapped(graph: &mut Graph, id: NodeId, axes: Tensor) -> Result<ValueId, TypeError> {
    let operands: Vec<_> = graph.node(id).inputs().iter().flatten().copied().collect();
    let indices = operands[1];
    let to = graph.ty(indices).dtype().unwrap_or(DType::I64);
    let mut builder = graph.before(id);
    let shape = builder.op(
        Op::Shape {
            start: 0,
            end: None,
        },
        &[operands[0]],
    )?;
    let shape = builder.op(Op::Cast { to }, &[shape])?;
    let axes = builder.constant(axes);
    let sizes = builder.op(Op::Gather { axis: 0 }, &[shape, axes])?;
    let zero = builder.constant(Tensor::scalar(0i64));
    let zero = builder.op(Op::Cast { to }, &[zero])?;
    let is_negative = builder.op(
        Op::Compare {
            kind: CompareOp::Less,
        },
        &[indices, zero],
    )?;
    let from_start = builder.op(Op::binary(BinaryOp::Add), &[indices, sizes])?;
    builder.op(Op::Where, &[is_negative, from_start, indices])
}
