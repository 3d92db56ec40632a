//! Formulas in a graph that already exists.

use super::{BuildError, Expr, ExprBuilder, Place};
use crate::{BlockId, Graph, NodeId, Op, ValueId};

impl Graph {
    /// Lends the graph to a builder for as long as `work` runs. An error that `work` does not
    /// [check](ExprBuilder::check) for is left for the validator to find.
    pub fn build<T>(&mut self, place: Place, work: impl FnOnce(&ExprBuilder) -> T) -> T {
        let builder = ExprBuilder::on(std::mem::take(self), place);
        let outcome = work(&builder);
        *self = builder.into_graph();
        outcome
    }

    /// Replaces a node by a formula over its operands, unless that gives `None`. Gives the new value.
    ///
    /// The formula stands for the first result, so nothing may read another.
    pub fn decompose<E: From<BuildError>>(
        &mut self,
        node: NodeId,
        formula: impl for<'b> FnOnce(&[Option<Expr<'b>>]) -> Result<Option<Expr<'b>>, E>,
    ) -> Result<Option<ValueId>, E> {
        let inputs = self.node(node).inputs().to_vec();
        let Some(&old) = self.node(node).outputs().first() else {
            return Ok(None);
        };
        let new = self.build(Place::Before(node), |builder| {
            let operand = |input: &Option<ValueId>| input.map(|value| builder.value(value));
            let operands: Vec<_> = inputs.iter().map(operand).collect();
            let result = formula(&operands);
            builder.check()?;
            result.map(|new| new.map(Expr::id))
        })?;
        if let Some(new) = new {
            self.replace_uses(old, new);
            self.remove_node(node);
        }
        Ok(new)
    }

    /// Removes the nodes outside composites whose results nothing reads, and that have no effect.
    pub fn remove_unread_nodes(&mut self) {
        self.remove_unread_nodes_of(self.root());
    }

    fn remove_unread_nodes_of(&mut self, block: BlockId) {
        for id in Vec::from_iter(self.nodes(block)).into_iter().rev() {
            let node = self.node(id);
            let is_read = |&output: &ValueId| self.value(output).uses().len() > 0;
            if !node.outputs().iter().any(is_read) && !self.has_effect(id) {
                self.remove_node(id);
            } else if !matches!(node.op(), Op::Composite { .. }) {
                for body in node.bodies().to_vec() {
                    self.remove_unread_nodes_of(body);
                }
            }
        }
    }

    /// The nodes that a writer writes: all but those in the bodies of composites. A node comes before its bodies' nodes.
    pub fn nodes_outside_composites(&self) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.nodes(self.root()).collect();
        let mut next = 0;
        while let Some(node) = nodes.get(next).map(|&id| self.node(id)) {
            if !matches!(node.op(), Op::Composite { .. }) {
                nodes.extend(node.bodies().iter().flat_map(|&body| self.nodes(body)));
            }
            next += 1;
        }
        nodes
    }
}
