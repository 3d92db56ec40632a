//! SSA values, nodes and nested blocks, in arenas with use lists.

mod build;
mod edit;
mod parts;
mod uses;

use std::collections::{BTreeMap, BTreeSet};

use tenfold_tensor::Tensor;

pub use build::Builder;
pub use parts::{Block, Definition, Node, Use, Value};

use crate::{Op, Type};

macro_rules! ids {
    ($($id:ident $what:literal),*) => {$(
        #[doc = concat!("Names a ", $what, " of one graph and of its clones. An id is never used twice.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(u32);

        impl $id {
            /// A small number, for side tables.
            pub fn index(self) -> usize {
                self.0 as usize
            }

            fn after<T>(arena: &[T]) -> Self {
                $id(arena.len() as u32)
            }
        }
    )*};
}

ids!(NodeId "node", ValueId "value", BlockId "block");

/// A computation. Edits keep the use lists right, but only the validator says whether the result is well formed.
///
/// Methods panic when given an id of another graph.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Each node's `next` once more. A walk that chases links through the nodes themselves waits for memory at each.
    successors: Vec<Option<NodeId>>,
    values: Vec<Value>,
    blocks: Vec<Block>,
    defaults: BTreeMap<ValueId, Tensor>,
    anonymous_symbols: u32,
    has_had_quantization: bool,
}

impl Default for Graph {
    fn default() -> Self {
        Graph::new()
    }
}

impl Graph {
    /// A graph with an empty top level.
    pub fn new() -> Graph {
        let blocks = vec![Block::default()];
        Graph {
            nodes: Vec::new(),
            successors: Vec::new(),
            values: Vec::new(),
            blocks,
            defaults: BTreeMap::new(),
            anonymous_symbols: 0,
            has_had_quantization: false,
        }
    }

    /// The top level.
    pub fn root(&self) -> BlockId {
        BlockId(0)
    }

    /// The top level's inputs.
    pub fn inputs(&self) -> &[ValueId] {
        self.block(self.root()).inputs()
    }

    /// The top level's outputs.
    pub fn outputs(&self) -> &[ValueId] {
        self.block(self.root()).outputs()
    }

    /// The value that an input takes when the caller gives none. It is no constant, since the caller may.
    pub fn default_of(&self, input: ValueId) -> Option<&Tensor> {
        self.defaults.get(&input)
    }

    /// A node.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// A value.
    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }

    /// A block.
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    /// A value's type.
    pub fn ty(&self, id: ValueId) -> &Type {
        &self.value(id).ty
    }

    /// False only if no value's type has quantization, which saves looking at each.
    #[doc(hidden)]
    pub fn may_have_quantization(&self) -> bool {
        self.has_had_quantization
    }

    fn note_type(&mut self, ty: &Type) {
        self.has_had_quantization |= ty
            .as_tensor()
            .is_some_and(|tensor| tensor.quantization.is_some());
    }

    /// A value's tensor, if it is a constant.
    pub fn constant(&self, id: ValueId) -> Option<&Tensor> {
        match &self.value(id).definition {
            Definition::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The node that computes a value, if one does.
    pub fn producer(&self, id: ValueId) -> Option<NodeId> {
        match self.value(id).definition {
            Definition::Output(node, _) => Some(node),
            _ => None,
        }
    }

    /// Every value ever made, in the order of their indices.
    pub fn values(&self) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        (0..self.values.len() as u32).map(ValueId)
    }

    /// One more than the largest index of a node.
    pub fn node_bound(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.iter().filter(|node| !node.is_removed).count()
    }

    /// One more than the largest index of a block.
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// The nodes of one block, in order.
    pub fn nodes(&self, block: BlockId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(self.block(block).first, |&node| {
            self.successors[node.index()]
        })
    }

    /// The nodes of a block and of those nested in it. Each comes before those of its bodies.
    pub fn nodes_within(&self, block: BlockId) -> impl Iterator<Item = NodeId> + '_ {
        let mut pending: Vec<NodeId> = self.block(block).first.into_iter().collect();
        std::iter::from_fn(move || {
            let id = pending.pop()?;
            let node = self.node(id);
            pending.extend(self.successors[id.index()]);
            for &body in node.bodies.iter().rev() {
                pending.extend(self.block(body).first);
            }
            Some(id)
        })
    }

    /// The values that a node's bodies read from outside, constants aside, in the order of their ids.
    pub fn captures(&self, node: NodeId) -> Vec<ValueId> {
        self.body_captures(&self.node(node).bodies)
    }

    pub(crate) fn body_captures(&self, bodies: &[BlockId]) -> Vec<ValueId> {
        let mut read = BTreeSet::new();
        let mut defined = BTreeSet::new();
        let mut blocks = bodies.to_vec();
        while let Some(block) = blocks.pop() {
            defined.extend(self.block(block).inputs());
            read.extend(self.block(block).outputs());
            for inner in self.nodes(block).map(|inner| self.node(inner)) {
                read.extend(inner.inputs.iter().flatten());
                defined.extend(inner.outputs());
                blocks.extend(inner.bodies());
            }
        }
        read.difference(&defined)
            .copied()
            .filter(|&value| self.constant(value).is_none())
            .collect()
    }

    /// Whether a node, or one in its bodies, may read or change anything but its operands and results. Such nodes keep
    /// their order, and are never folded, merged or removed. A call counts as one until it is inlined.
    pub fn has_effect(&self, node: NodeId) -> bool {
        self.contains(node, Op::has_effect)
    }

    /// Whether equal operands always give equal results, so that the node may be folded or merged with a twin.
    pub fn is_deterministic(&self, node: NodeId) -> bool {
        !self.has_effect(node) && !self.contains(node, Op::is_random)
    }

    fn contains(&self, node: NodeId, is_wanted: impl Fn(&Op) -> bool) -> bool {
        let inner = self
            .node(node)
            .bodies
            .iter()
            .flat_map(|&body| self.nodes_within(body));
        std::iter::once(node)
            .chain(inner)
            .any(|node| is_wanted(self.node(node).op()))
    }

    /// Names a node in a message, by its own name or else by its first output's.
    pub fn describe(&self, id: NodeId) -> String {
        let node = self.node(id);
        let op = node.op.name().escape_debug();
        let output = node.outputs.first().map(|&output| self.value(output));
        match (node.name(), output.and_then(Value::name)) {
            (Some(name), _) => format!("{op} node {name:?}"),
            (None, Some(output)) => format!("{op} node that gives {output:?}"),
            (None, None) => format!("{op} node #{}", id.0),
        }
    }
}
