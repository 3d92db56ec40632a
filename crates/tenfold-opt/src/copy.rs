//! Copying nodes from one graph into another, whose symbols are not the same.

use std::collections::HashMap;

use tenfold_ir::{BlockId, Graph, NodeId, ValueId};

pub struct Copier<'a> {
    source: &'a Graph,
    target: &'a mut Graph,
    copies: HashMap<ValueId, ValueId>,
    /// The nodes that were added to the target.
    pub added: Vec<NodeId>,
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Graph, target: &'a mut Graph) -> Self {
        Copier {
            source,
            target,
            copies: HashMap::new(),
            added: Vec::new(),
        }
    }

    /// Copies a block's nodes into `into`, before a node or else at the end, and gives the copies of its outputs.
    pub fn inline(
        &mut self,
        block: BlockId,
        arguments: &[ValueId],
        into: BlockId,
        before: Option<NodeId>,
    ) -> Vec<ValueId> {
        let source = self.source;
        for (&input, &argument) in source.block(block).inputs().iter().zip(arguments) {
            self.copies.insert(input, argument);
        }
        for node in source.nodes(block) {
            self.node(node, into, before);
        }
        source
            .block(block)
            .outputs()
            .iter()
            .filter_map(|&output| self.value(output))
            .collect()
    }

    fn node(&mut self, id: NodeId, into: BlockId, before: Option<NodeId>) {
        let source = self.source;
        let node = source.node(id);
        let inputs: Vec<_> = node
            .inputs()
            .iter()
            .map(|&input| self.value(input?))
            .collect();
        let bodies: Vec<_> = node.bodies().iter().map(|&body| self.body(body)).collect();
        let types = node
            .outputs()
            .iter()
            .map(|&output| source.ty(output).without_symbols())
            .collect();
        let mut builder = match before {
            Some(next) => self.target.before(next),
            None => self.target.at_end(into),
        };
        let copy = builder.node_with_types(node.op().clone(), &inputs, &bodies, types);
        self.added.push(copy);
        // A node that is ill typed for these arguments keeps the types that it had.
        self.target.refresh_types(copy).ok();
        for (&old, &new) in node.outputs().iter().zip(self.target.node(copy).outputs()) {
            self.copies.insert(old, new);
        }
    }

    fn body(&mut self, block: BlockId) -> BlockId {
        let source = self.source;
        let copy = self.target.add_block();
        let input = |&input: &ValueId| {
            self.target
                .add_input(copy, "", source.ty(input).without_symbols())
        };
        let inputs: Vec<_> = source.block(block).inputs().iter().map(input).collect();
        let outputs = self.inline(block, &inputs, copy, None);
        self.target.set_outputs(copy, &outputs);
        copy
    }

    fn value(&mut self, value: ValueId) -> Option<ValueId> {
        if let Some(tensor) = self.source.constant(value)
            && !self.copies.contains_key(&value)
        {
            let copy = self.target.add_constant(tensor.clone());
            self.target.set_type(copy, self.source.ty(value).clone());
            self.copies.insert(value, copy);
        }
        self.copies.get(&value).copied()
    }
}
