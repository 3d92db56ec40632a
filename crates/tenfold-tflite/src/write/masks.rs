//! Masks that hold `-inf`. Without XNNPACK, LiteRT's `ADD` gives the lowest finite number in its place.

use tenfold_ir::expr::Place;
use tenfold_ir::{BinaryOp, DType, Graph, NodeId, Op, Use, ValueId};

use super::Result;

/// How many values are searched for the origin of one operand.
const MAX_SEARCHED: usize = 64;

/// Restores the infinities after each addition of a mask, unless only a softmax reads the sum.
pub fn keep_infinite(graph: &mut Graph) -> Result<()> {
    let sums: Vec<_> = graph
        .nodes_outside_composites()
        .into_iter()
        .map(|id| (id, masks_added_by(graph, id)))
        .collect();
    for (id, masks) in sums.into_iter().filter(|(_, masks)| !masks.is_empty()) {
        restore(graph, id, &masks).map_err(|error| error.at(graph, id))?;
    }
    Ok(())
}

fn masks_added_by(graph: &Graph, id: NodeId) -> Vec<ValueId> {
    let node = graph.node(id);
    let is_softmax = |place| matches!(place, Use::Input(reader, _) if matches!(graph.node(reader).op(), Op::Softmax { log: false, .. }));
    match (node.op(), node.outputs()) {
        (
            Op::Binary {
                kind: BinaryOp::Add,
            },
            &[sum],
        ) if graph.ty(sum).dtype() == Some(DType::F32)
            && !graph.value(sum).uses().all(is_softmax) =>
        {
            node.inputs()
                .iter()
                .flatten()
                .copied()
                .filter(|&operand| is_mask(graph, operand))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a constant's `-inf` may reach a value.
fn is_mask(graph: &Graph, value: ValueId) -> bool {
    let mut pending = vec![value];
    for _ in 0..MAX_SEARCHED {
        let Some(value) = pending.pop() else { break };
        let floats = graph
            .constant(value)
            .and_then(|tensor| tensor.as_slice::<f32>().ok());
        if floats.is_some_and(|floats| floats.contains(&f32::NEG_INFINITY)) {
            return true;
        }
        if let Some(node) = graph
            .producer(value)
            .map(|id| graph.node(id))
            .filter(|node| passes_on(node.op()))
        {
            pending.extend(node.inputs().iter().flatten());
        }
    }
    false
}

/// Whether an operator is one that masks are made with, and keeps an operand's `-inf`.
fn passes_on(op: &Op) -> bool {
    use Op::*;
    let moves = matches!(
        op,
        Identity | Expand | Tile | Slice | Concat { .. } | Pad { .. } | Transpose { .. }
    );
    moves || op.is_reshape() || *op == Where || *op == Op::binary(BinaryOp::Add)
}

/// Where the sum is the lowest finite number, a mask that is lower still takes its place.
fn restore(graph: &mut Graph, id: NodeId, masks: &[ValueId]) -> Result<()> {
    let terms: Vec<_> = graph.node(id).inputs().iter().flatten().copied().collect();
    let operands = graph.build(Place::Before(id), |builder| {
        let sum = builder.value(terms[0]) + builder.value(terms[1]);
        let lowest = sum.number(f32::MIN.into());
        let is_lowest = sum.equal(lowest);
        let least = masks
            .iter()
            .fold(lowest, |least, &mask| least.min(builder.value(mask)));
        builder
            .check()
            .map(|()| [is_lowest, least, sum].map(|operand| Some(operand.id())))
    })?;
    graph.set_op(id, Op::Where);
    graph.set_inputs(id, &operands);
    Ok(())
}
