//! Turns the graph that evaluation left into the one that is handed out.

use tenfold_ir::{BlockId, Op, ValueId};

use crate::fault::Result;
use crate::python::Machine;

/// A static value up to this size becomes a constant. NumPy's `float64` steps then stay out of an exported model.
const FOLDED_ELEMENTS: usize = 1 << 23;

/// The same for one that only repeats its operand, which is smaller as a node.
const FOLDED_REPETITIONS: usize = 1 << 12;

impl Machine {
    /// Passes `value` on, but fails the run with `message` if `raised` is `number`. The graph has no assertion, so
    /// this takes an index that is out of range, at a node that is named after the message.
    pub fn guard(
        &mut self,
        value: ValueId,
        raised: ValueId,
        number: i64,
        message: &str,
    ) -> Result<ValueId> {
        let guarded = self.formula(&[value, raised], |x| {
            x[0].unsqueeze([0]).gather(0, x[1].equal(number).to_i64())
        })?;
        if let Some(node) = self.graph.producer(guarded) {
            self.graph.set_node_name(node, message);
        }
        Ok(guarded)
    }

    /// The same elements as a value that is not static, as a parameter's are not.
    pub fn conceal(&mut self, value: ValueId) -> Result<ValueId> {
        if !self.is_foldable(value) {
            return self.formula(&[value], |x| x[0].apply(Op::Identity, &[]));
        }
        let constant = self.folded(value)?;
        self.statics.parameters.insert(constant);
        Ok(constant)
    }

    fn is_foldable(&self, value: ValueId) -> bool {
        let count = self.element_count(value).unwrap_or(usize::MAX);
        let is_repetition =
            |node| matches!(self.graph.node(node).op(), Op::Fill { .. } | Op::Expand);
        let limit = if self.graph.producer(value).is_some_and(is_repetition) {
            FOLDED_REPETITIONS
        } else {
            FOLDED_ELEMENTS
        };
        self.statics.contains(&self.graph, value) && count <= limit
    }

    /// Removes what the outputs do not need, and computes the static values that remain.
    pub fn finish(&mut self, outputs: &[ValueId]) -> Result<()> {
        let root = self.graph.root();
        self.graph.set_outputs(root, outputs);
        self.sweep(root);
        let mut read = outputs.to_vec();
        for node in self
            .graph
            .nodes_within(root)
            .map(|node| self.graph.node(node))
        {
            if !node
                .outputs()
                .iter()
                .all(|&output| self.is_foldable(output))
            {
                let is_static = node
                    .outputs()
                    .iter()
                    .all(|&output| self.statics.contains(&self.graph, output));
                read.extend(node.inputs().iter().flatten().filter(|_| !is_static));
                read.extend(
                    node.bodies()
                        .iter()
                        .flat_map(|&body| self.graph.block(body).outputs()),
                );
            }
        }
        read.sort_unstable();
        read.dedup();
        read.retain(|&value| self.is_foldable(value) && self.graph.constant(value).is_none());
        for value in read {
            let constant = self.folded(value)?;
            self.graph.replace_uses(value, constant);
        }
        self.sweep(root);
        for value in self.graph.values() {
            self.graph.remove_if_unused_constant(value);
        }
        Ok(())
    }

    fn sweep(&mut self, block: BlockId) {
        for id in self
            .graph
            .nodes(block)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            let node = self.graph.node(id);
            if node
                .outputs()
                .iter()
                .all(|&output| self.graph.value(output).uses().len() == 0)
            {
                self.graph.remove_node(id);
            } else {
                for body in node.bodies().to_vec() {
                    self.sweep(body);
                }
            }
        }
    }
}
