//! What a graph's arenas hold: values, nodes and blocks.

use std::sync::Arc;

use smallvec::SmallVec;
use tenfold_tensor::Tensor;

use super::uses::Uses;
use super::{BlockId, NodeId, ValueId};
use crate::{Op, Type};

/// Where a value comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Definition {
    /// This input of this block.
    Input(BlockId, usize),
    /// This output of this node.
    Output(NodeId, usize),
    /// A constant. It belongs to no block, and all of them see it.
    Constant(Tensor),
    /// Nowhere: its node or constant was removed, or it was declared and never defined.
    Missing,
}

/// A place that reads a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Use {
    /// This input of this node.
    Input(NodeId, u32),
    /// This output of this block.
    Output(BlockId, u32),
}

/// Something that is computed once and read any number of times.
#[derive(Clone, Debug)]
pub struct Value {
    pub(super) name: Option<Arc<str>>,
    pub(super) ty: Type,
    pub(super) definition: Definition,
    pub(super) uses: Uses,
}

impl Value {
    /// The source's name for it. Only the names of the graph's inputs need be unique.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Where it comes from.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The places that read it, nested blocks included.
    pub fn uses(&self) -> impl ExactSizeIterator<Item = Use> + '_ {
        self.uses.iter()
    }
}

/// An operator applied to values.
#[derive(Clone, Debug)]
pub struct Node {
    pub(super) op: Op,
    pub(super) name: Option<Arc<str>>,
    pub(super) inputs: SmallVec<[Option<ValueId>; 3]>,
    pub(super) outputs: SmallVec<[ValueId; 2]>,
    pub(super) bodies: SmallVec<[BlockId; 2]>,
    pub(super) block: BlockId,
    pub(super) previous: Option<NodeId>,
    pub(super) next: Option<NodeId>,
    pub(super) is_removed: bool,
}

impl Node {
    /// What it computes.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The source's name for it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its operands. An optional one that is left out is `None`, or lies past the end.
    pub fn inputs(&self) -> &[Option<ValueId>] {
        &self.inputs
    }

    /// One operand, if it is present.
    pub fn input(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    /// Its results.
    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }

    /// The blocks nested in it.
    pub fn bodies(&self) -> &[BlockId] {
        &self.bodies
    }

    /// The block that it is in.
    pub fn block(&self) -> BlockId {
        self.block
    }

    /// The node after it in its block.
    pub fn next(&self) -> Option<NodeId> {
        self.next
    }

    /// Whether it was taken out of the graph.
    pub fn is_removed(&self) -> bool {
        self.is_removed
    }
}

/// Nodes in the order in which they run: the graph's top level, or a node's body.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub(super) inputs: Vec<ValueId>,
    pub(super) outputs: Vec<ValueId>,
    pub(super) owner: Option<NodeId>,
    pub(super) first: Option<NodeId>,
    pub(super) last: Option<NodeId>,
}

impl Block {
    /// What it takes.
    pub fn inputs(&self) -> &[ValueId] {
        &self.inputs
    }

    /// What it gives. A value may stand twice, and may be an input, a constant or an outer value.
    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }

    /// The node whose body it is.
    pub fn owner(&self) -> Option<NodeId> {
        self.owner
    }
}
