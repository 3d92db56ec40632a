//! Adding values, nodes and blocks.

use smallvec::SmallVec;
use tenfold_tensor::Tensor;

use super::uses::Uses;
use super::*;
use crate::{Dim, Symbol, TypeError, infer};

/// Adds nodes at one place of a graph, each after the one before.
pub struct Builder<'a> {
    graph: &'a mut Graph,
    block: BlockId,
    before: Option<NodeId>,
}

impl Graph {
    /// Adds nodes at the end of a block.
    pub fn at_end(&mut self, block: BlockId) -> Builder<'_> {
        Builder {
            graph: self,
            block,
            before: None,
        }
    }

    /// Adds nodes just before a node.
    pub fn before(&mut self, node: NodeId) -> Builder<'_> {
        let block = self.node(node).block;
        Builder {
            graph: self,
            block,
            before: Some(node),
        }
    }

    /// An empty block, to fill and then give to a node as its body.
    pub fn add_block(&mut self) -> BlockId {
        let id = BlockId::after(&self.blocks);
        self.blocks.push(Block::default());
        id
    }

    /// Adds an input to a block. An empty name is none.
    pub fn add_input(&mut self, block: BlockId, name: &str, ty: Type) -> ValueId {
        let id = self.add_value(ty, Definition::Input(block, self.block(block).inputs.len()));
        self.set_name(id, name);
        self.blocks[block.index()].inputs.push(id);
        id
    }

    /// Adds a constant.
    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        self.add_value(Type::of_tensor(&tensor), Definition::Constant(tensor))
    }

    /// A symbol that nothing in the graph mentions yet, or an unknown dimension if their numbers have run out.
    pub fn fresh_symbol(&mut self) -> Dim {
        let Some(next) = self.anonymous_symbols.checked_add(1) else {
            return Dim::UNKNOWN;
        };
        Symbol::Anonymous(std::mem::replace(&mut self.anonymous_symbols, next)).into()
    }

    /// Keeps `fresh_symbol` from giving any anonymous symbol below `bound`.
    pub(crate) fn reserve_symbols(&mut self, bound: u32) {
        self.anonymous_symbols = self.anonymous_symbols.max(bound);
    }

    pub(crate) fn add_value(&mut self, ty: Type, definition: Definition) -> ValueId {
        self.note_type(&ty);
        let id = ValueId::after(&self.values);
        self.values.push(Value {
            name: None,
            ty,
            definition,
            uses: Uses::default(),
        });
        id
    }

    pub(super) fn link(&mut self, id: NodeId, block: BlockId, next: Option<NodeId>) {
        let previous = match next {
            Some(next) => self.nodes[next.index()].previous.replace(id),
            None => self.blocks[block.index()].last.replace(id),
        };
        match previous {
            Some(previous) => self.set_next(previous, Some(id)),
            None => self.blocks[block.index()].first = Some(id),
        }
        let node = &mut self.nodes[id.index()];
        node.block = block;
        node.previous = previous;
        self.set_next(id, next);
    }

    pub(super) fn set_next(&mut self, node: NodeId, next: Option<NodeId>) {
        self.nodes[node.index()].next = next;
        self.successors[node.index()] = next;
    }
}

impl Builder<'_> {
    /// The graph that is being built.
    pub fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    /// Adds a constant.
    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        self.graph.add_constant(tensor)
    }

    /// Adds a constant list of `i64`, such as axes or a shape.
    pub fn integers(&mut self, integers: &[i64]) -> ValueId {
        self.constant(Tensor::vector(integers.to_vec()))
    }

    /// Adds a node with one output, and gives that.
    pub fn op(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId, TypeError> {
        let inputs: SmallVec<[_; 4]> = inputs.iter().copied().map(Some).collect();
        let node = self.node(op, &inputs, &[], 1)?;
        Ok(self.graph.node(node).outputs[0])
    }

    /// Adds a node, and infers the types of its outputs. On an error, nothing is added.
    pub fn node(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        bodies: &[BlockId],
        outputs: usize,
    ) -> Result<NodeId, TypeError> {
        let types = infer::in_graph(self.graph, &op, inputs, bodies, outputs)?;
        Ok(self.node_with_types(op, inputs, bodies, types))
    }

    /// Adds a node whose outputs have the given types. Nothing is checked.
    pub fn node_with_types(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        bodies: &[BlockId],
        types: Vec<Type>,
    ) -> NodeId {
        let graph = &mut *self.graph;
        let id = NodeId::after(&graph.nodes);
        let outputs = types
            .into_iter()
            .enumerate()
            .map(|(index, ty)| graph.add_value(ty, Definition::Output(id, index)));
        let outputs = outputs.collect();
        graph.nodes.push(Node {
            op,
            name: None,
            inputs: SmallVec::new(),
            outputs,
            bodies: bodies.into(),
            block: self.block,
            previous: None,
            next: None,
            is_removed: false,
        });
        graph.successors.push(None);
        graph.link(id, self.block, self.before);
        graph.set_inputs(id, inputs);
        for body in bodies {
            graph.blocks[body.index()].owner = Some(id);
        }
        id
    }
}
