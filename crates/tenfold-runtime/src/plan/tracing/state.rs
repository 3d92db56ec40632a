//! Finds state that is appended to: a variable or a loop's value whose next version is itself with more at its end.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{NodeId, Op, ValueId};

use super::Tracer;
use crate::StaticNode;
use crate::trace::Appending;

impl Tracer<'_> {
    /// `None` unless a node adds to state, at the end of its memory.
    pub(super) fn appending(&self, traced: &StaticNode) -> Option<Appending> {
        let node = self.graph.node(traced.source);
        let (&Op::Concat { axis }, &[Some(past), Some(_)]) = (node.op(), node.inputs()) else {
            return None;
        };
        let is_carried =
            self.top != self.graph.root() && self.graph.block(self.top).inputs().contains(&past);
        let variable = if is_carried {
            None
        } else {
            Some(self.variable_updated_by(traced.source, past)?)
        };

        let state = &self.trace[traced.input(0)?];
        let axis = axis_index(axis, state.sizes.len())?;
        let is_outermost =
            state.dtype.size().is_some() && state.sizes[..axis].iter().all(|&size| size == 1);
        is_outermost.then_some(Appending { axis, variable })
    }

    /// The variable that `past` was read from, if its next use is to be assigned the node's result.
    fn variable_updated_by(&self, id: NodeId, past: ValueId) -> Option<String> {
        let graph = self.graph;
        let Op::ReadVariable { variable } = graph.node(graph.producer(past)?).op() else {
            return None;
        };
        let may_use_it = |later: &NodeId| match graph.node(*later).op() {
            Op::ReadVariable { variable: other } | Op::AssignVariable { variable: other } => {
                other == variable
            }
            _ => graph.has_effect(*later),
        };
        let mut later =
            std::iter::successors(graph.node(id).next(), |&node| graph.node(node).next());
        let next_use = graph.node(later.find(may_use_it)?);
        let is_assigned = matches!(next_use.op(), Op::AssignVariable { .. })
            && next_use.input(0) == Some(graph.node(id).outputs()[0]);
        is_assigned.then(|| variable.clone())
    }
}
