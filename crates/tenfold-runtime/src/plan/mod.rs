//! Plans: what a block does, for a whole class of sizes.
//!
//! A block runs as a chain of *stages*, and most blocks have one. A stage ends before a node that has a body or an
//! effect, or that needs a size which only running the stage can tell. Each stage is found by its own inputs, whatever
//! came before it. It is made once for a class of sizes, and *bound* for each set of numbers.

mod cache;
mod facts;
mod groups;
mod key;
mod narrow;
mod schedule;
mod settle;
mod text;
mod tracing;

use std::sync::Arc;

use smallvec::SmallVec;
use tenfold_ir::{BlockId, Graph, NodeId, Op, RunContext, ValueId};
use tenfold_ops::{EvalError, Memo};
use tenfold_tensor::Tensor;

pub use cache::PlanCache;
pub use facts::FunctionFacts;
pub use groups::Left;
pub use tracing::{chosen_branch, make_stage};

use crate::execute::Frame;
use crate::sizes::Tape;
use crate::trace::Appending;
use crate::{Numbers, Plan, StaticValue};
use key::Pattern;

/// Where a stage starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub block: BlockId,
    /// `None` at the block's end.
    pub next: Option<NodeId>,
}

impl Position {
    pub fn start_of(graph: &Graph, block: BlockId) -> Position {
        Position {
            block,
            next: graph.nodes(block).next(),
        }
    }

    pub fn before(graph: &Graph, node: NodeId) -> Position {
        Position {
            block: graph.node(node).block(),
            next: Some(node),
        }
    }

    pub fn after(graph: &Graph, node: NodeId) -> Position {
        Position {
            block: graph.node(node).block(),
            next: graph.node(node).next(),
        }
    }
}

/// Where a run finds a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// It was there before the stage.
    Outer(ValueId),
    /// A step of the stage gives it.
    Slot(usize),
    Table(usize),
    Constant(Tensor),
}

pub struct Stage {
    /// No other stage has it.
    pub number: u64,
    /// What it takes its inputs to be.
    pattern: Pattern,
    tape: Tape,
    pub steps: Vec<Step>,
    pub slots: usize,
    pub left: Vec<Left>,
    /// What is needed after the stage.
    pub exports: Vec<(ValueId, Export)>,
    /// The outer values that nothing reads once the exports are made.
    pub finished: Vec<ValueId>,
    pub end: End,
    bytes: usize,
}

pub struct Step {
    pub action: Action,
    pub outputs: SmallVec<[usize; 2]>,
    /// What nothing reads after this step.
    pub frees: Vec<Source>,
}

pub enum Action {
    Append {
        node: NodeId,
        appending: Appending,
        state: Source,
        more: Source,
    },
    /// Runs the binding's plan of this number.
    Delegated {
        delegate: usize,
        plan: usize,
        inputs: Vec<Source>,
    },
    Reference {
        node: NodeId,
        op: Op,
        inputs: Vec<Option<Source>>,
        memo: Option<Memo>,
    },
}

pub enum Export {
    /// Empties a slot, or takes an outer value that nothing reads later.
    Move(Source),
    Share(Source),
    Weight(Arc<StaticValue>),
}

pub enum End {
    Return,
    /// The next stage starts at this node, which needs a size that this one has found.
    Sizes(NodeId),
    Control(Control),
}

/// A node with a body or an effect, which runs between two stages.
pub struct Control {
    pub node: NodeId,
    /// The outer values that its bodies read. A branch has none, since the next stage goes on inside it.
    pub captures: Vec<ValueId>,
    /// What nothing reads after it.
    pub finished: Vec<ValueId>,
}

/// A stage, for one set of sizes.
pub struct Binding {
    pub stage: Arc<Stage>,
    pub numbers: Numbers,
    pub plans: Vec<Arc<dyn Plan>>,
    /// What the stage saw of its inputs.
    key: Box<[usize]>,
}

impl Binding {
    /// The same stage for the inputs in a frame, or `None` if it does not serve them.
    fn resized(&self, frame: &Frame<'_>, cx: &RunContext) -> Result<Option<Binding>, EvalError> {
        let stage = &self.stage;
        let mut key = Vec::with_capacity(self.key.len());
        stage.pattern.read_key(frame, &mut key);
        if !stage.pattern.matches(&key) {
            return Ok(None);
        }
        let Some(numbers) = stage
            .tape
            .replay(&key, &|value| frame.table(value).cloned(), cx)
        else {
            return Ok(None);
        };
        let resized = |plan: &Arc<dyn Plan>| {
            Ok(plan
                .resized(&numbers, cx)?
                .map_or_else(|| plan.clone(), Arc::from))
        };
        let plans = self
            .plans
            .iter()
            .map(resized)
            .collect::<Result<_, EvalError>>()?;
        Ok(Some(Binding {
            stage: stage.clone(),
            numbers,
            plans,
            key: key.into(),
        }))
    }

    /// Roughly the memory that it holds beside its stage.
    fn bytes(&self) -> usize {
        let plans: usize = self.plans.iter().map(|plan| plan.bytes()).sum();
        plans.saturating_add(size_of::<Binding>() + size_of_val(&*self.key) + self.numbers.bytes())
    }
}
