//! The graph's gathers count a negative index from the end. LiteRT's fail on one.

use tenfold_ir::expr::Place;
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{Graph, NodeId, Op, Tensor, ValueId};

use super::Result;

/// Adds the size of its axis to each index that may be negative.
pub fn count_from_the_start(graph: &mut Graph) -> Result<()> {
    for id in graph.nodes_outside_composites() {
        if let Some(axes) = indexed_axes(graph, id) {
            let indices = wrapped(graph, id, axes).map_err(|error| error.at(graph, id))?;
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

fn wrapped(graph: &mut Graph, id: NodeId, axes: Tensor) -> Result<ValueId> {
    let operands: Vec<_> = graph.node(id).inputs().iter().flatten().copied().collect();
    graph.build(Place::Before(id), |builder| {
        let x = builder.value(operands[0]);
        let indices = builder.value(operands[1]);
        let sizes = x
            .shape()
            .cast(indices.dtype())
            .gather(0, builder.constant(axes));
        let from_start = indices.unless(indices.less(0), indices + sizes);
        builder.check()?;
        Ok(from_start.id())
    })
}
