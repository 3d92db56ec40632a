//! Plans: what a block does for one set of shapes.
//!
//! A block runs as a chain of segments. A segment ends where the way on depends on data: at a branch whose condition
//! is computed, or at a node whose output sizes are. What was learnt there is the key to the next segment.

mod cache;
mod facts;
mod groups;
mod narrow;
mod outline;
mod schedule;
mod sections;
mod settle;
mod specialize;
mod twins;

use std::sync::Arc;

use smallvec::SmallVec;
use tenfold_ir::{BlockId, NodeId, Op, ValueId};
use tenfold_tensor::{DType, Shape, Tensor};

pub use cache::PlanCache;
pub use facts::FunctionFacts;
pub use groups::Left;
pub use sections::put_off_appending;
pub use specialize::{Specializer, chosen_branch};
pub use twins::SharedPlan;

use crate::Constant;

/// Where a run finds a value.
#[derive(Clone, Debug)]
pub enum Source {
    Argument(usize),
    Slot(usize),
    Constant(Tensor),
}

impl Source {
    fn slot(&self) -> Option<usize> {
        if let Source::Slot(slot) = self {
            Some(*slot)
        } else {
            None
        }
    }
}

/// What a plan knows of a value that was there before it.
#[derive(Clone, Debug)]
pub enum Binding {
    /// An invariant constant is the same in every plan, as a weight is.
    Known {
        constant: Constant,
        dtype: DType,
        shape: Shape,
        is_invariant: bool,
    },
    Tensor {
        source: Source,
        dtype: DType,
        shape: Shape,
    },
    /// A sequence, or another value that only the reference kernels handle.
    Other(Source),
}

impl Binding {
    fn slot(&self) -> Option<usize> {
        match self {
            Binding::Known { .. } => None,
            Binding::Tensor { source, .. } | Binding::Other(source) => source.slot(),
        }
    }
}

/// Where a segment starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    Block(BlockId),
    After(NodeId),
    Section(NodeId),
}

pub struct Segment {
    /// Never used twice, so that the keys of the segments after this one can name it.
    pub id: u64,
    pub steps: Vec<Step>,
    pub left: Vec<Left>,
    pub end: End,
    /// How many slots this segment and those before it use.
    pub slots: usize,
    pub bytes: usize,
}

pub struct Step {
    pub action: Action,
    pub outputs: SmallVec<[usize; 2]>,
    /// The slots that nothing reads after this step.
    pub frees: Vec<usize>,
}

pub enum Action {
    Delegated {
        delegate: usize,
        plan: SharedPlan,
        inputs: Vec<Source>,
    },
    Reference {
        node: NodeId,
        op: Op,
        inputs: Vec<Option<Source>>,
    },
    /// A section's plan, with its arguments.
    Nested {
        plan: NestedPlan,
        inputs: Vec<Source>,
    },
}

#[derive(Clone)]
pub struct NestedPlan {
    pub segment: Arc<Segment>,
    /// If it was made for another section: each node of that one, with the node that it stands for here.
    pub aliases: Option<Arc<[[NodeId; 2]]>>,
}

/// The node that `node` stands for.
pub fn alias(aliases: &[[NodeId; 2]], node: NodeId) -> NodeId {
    aliases
        .iter()
        .find(|alias| alias[0] == node)
        .map_or(node, |alias| alias[1])
}

pub enum End {
    Return(Vec<Source>),
    /// The outputs of a section.
    Yield(Vec<Binding>),
    Cut(Cut),
}

/// A node that has to run before the rest can be planned.
pub struct Cut {
    pub node: NodeId,
    pub inputs: Vec<Option<Source>>,
    /// The outer values that its bodies read. A branch has none, since the next segment goes on inside it.
    pub captures: Vec<(ValueId, Source)>,
    /// The values that are still needed afterwards.
    pub live: Vec<(ValueId, Binding)>,
    /// The slots that nothing reads after the node.
    pub frees: Vec<usize>,
}
