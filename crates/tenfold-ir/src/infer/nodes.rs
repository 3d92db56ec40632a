//! Applying the rules to the nodes of a graph.

use smallvec::SmallVec;

use super::lattice::narrow;
use super::site::check_count;
use super::{Operand, Result, Site, control, ensure, output_types};
use crate::{BlockId, Graph, NodeId, Op, Type, ValueId};

/// What the rules say of a node's outputs. Sizes that they do not know stay unknown.
fn infer(
    graph: &Graph,
    op: &Op,
    inputs: &[Option<ValueId>],
    bodies: &[BlockId],
    outputs: usize,
) -> Result<Vec<Type>> {
    check_count("bodies", op.def().bodies, bodies.len())?;
    let operand = |value| Operand {
        ty: graph.ty(value),
        constant: graph.constant(value),
    };
    let operands: SmallVec<[_; 8]> = inputs.iter().map(|input| input.map(operand)).collect();
    match op {
        Op::If | Op::Loop | Op::Scan { .. } | Op::Composite { .. } => {
            control::rule(graph, &Site::new(op, &operands, outputs)?, bodies)
        }
        _ => output_types(op, &operands, outputs),
    }
}

pub(super) fn infer_node(graph: &Graph, node: NodeId) -> Result<Vec<Type>> {
    let node = graph.node(node);
    infer(
        graph,
        node.op(),
        node.inputs(),
        node.bodies(),
        node.outputs().len(),
    )
}

fn checked_types(graph: &Graph, node: NodeId) -> Result<Vec<Type>> {
    let types = infer_node(graph, node)?;
    for (index, (&output, inferred)) in graph.node(node).outputs().iter().zip(&types).enumerate() {
        let stored = graph.ty(output);
        ensure!(
            !stored.conflicts_with(inferred),
            "output {index} is said to be {stored}, but is {inferred}"
        );
    }
    Ok(types)
}

/// Checks a node's arity, attributes and operands, and that its outputs can have the types that they are said to have.
pub fn check_node(graph: &Graph, node: NodeId) -> Result<()> {
    checked_types(graph, node).map(drop)
}

/// Gives each unknown dimension of a tensor a symbol of its own. The items of a sequence share no size, so get none.
pub(super) fn name_unknowns(graph: &mut Graph, ty: &mut Type) -> bool {
    let Type::Tensor(tensor) = ty else {
        return false;
    };
    let mut is_changed = false;
    for dim in tensor.shape.iter_mut().flatten() {
        if dim.is_unknown() {
            *dim = graph.fresh_symbol();
            is_changed = true;
        }
    }
    is_changed
}

/// The types of the outputs of a node that is about to be added.
pub(crate) fn in_graph(
    graph: &mut Graph,
    op: &Op,
    inputs: &[Option<ValueId>],
    bodies: &[BlockId],
    outputs: usize,
) -> Result<Vec<Type>> {
    let mut types = infer(graph, op, inputs, bodies, outputs)?;
    for ty in &mut types {
        name_unknowns(graph, ty);
    }
    Ok(types)
}

impl Graph {
    /// Infers a node again, and adds what that shows to its outputs' types. Says whether one of them changed. On an
    /// error nothing changes. The nodes of its bodies are not visited.
    pub fn refresh_types(&mut self, node: NodeId) -> Result<bool> {
        let mut is_changed = false;
        for (index, inferred) in checked_types(self, node)?.iter().enumerate() {
            let output = self.node(node).outputs()[index];
            let mut ty = self.ty(output).clone();
            if narrow(&mut ty, inferred) | name_unknowns(self, &mut ty) {
                self.set_type(output, ty);
                is_changed = true;
            }
        }
        Ok(is_changed)
    }
}
