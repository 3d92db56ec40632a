//! A lowered partition: steps over buffers, as plain data with open sizes.

use std::ops::Range;

use tenfold_ir::NodeId;
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::{DType, Tensor};

use crate::{BufferId, Chain, Direction, Element, Order, View};

/// Whose memory a buffer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The plan's own, during one run.
    Scratch,
    /// One of the partition's inputs.
    Input(usize),
    /// One of the partition's outputs.
    Output(usize),
    /// One of the plan's constants.
    Constant(usize),
}

/// An array in memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Whose it is.
    pub place: Place,
    /// How it stores elements.
    pub element: Element,
    /// How many it has.
    pub len: Size,
}

/// A tensor, and the order in which its buffer holds its axes.
#[derive(Clone, Debug)]
pub struct StoredConstant {
    /// The elements.
    pub tensor: Tensor,
    /// Row-major, unless the target asked for another.
    pub order: Order,
}

/// What a step does before its chain.
#[derive(Clone, Debug)]
pub enum Action<K> {
    /// Copies its input to its output, which may be any view.
    Copy,
    /// Nothing: the chain reads only extras.
    Map,
    /// Copies this turn's slice of its input's first axis.
    ReadTurn(Direction),
    /// Copies its input to this turn's slice of its output's first axis.
    WriteTurn(Direction),
    /// One of the target's kernels.
    Kernel(K),
}

/// An action, with what it reads.
#[derive(Clone, Debug)]
pub struct Task<K> {
    /// What it does.
    pub action: Action<K>,
    /// The arrays that it reads.
    pub inputs: Vec<View>,
    /// The sizes that it needs and that its views do not show.
    pub sizes: Sizes,
}

impl<K> Task<K> {
    /// A call of one of the target's kernels.
    pub fn new(kernel: K) -> Self {
        Task::of(Action::Kernel(kernel))
    }

    pub(crate) fn of(action: Action<K>) -> Self {
        Task {
            action,
            inputs: Vec::new(),
            sizes: Sizes::new(),
        }
    }

    /// Adds inputs.
    #[must_use]
    pub fn reading<'a>(mut self, views: impl IntoIterator<Item = &'a View>) -> Self {
        self.inputs.extend(views.into_iter().cloned());
        self
    }

    /// Adds sizes.
    #[must_use]
    pub fn with_sizes(mut self, sizes: impl IntoIterator<Item = Size>) -> Self {
        self.sizes.extend(sizes);
        self
    }
}

/// A task, and the chain that its results go through.
#[derive(Clone, Debug)]
pub struct Step<K> {
    /// The node that it is for, or the main one of those that were fused.
    pub node: NodeId,
    /// What it computes first.
    pub task: Task<K>,
    /// What it then does to each element.
    pub chain: Chain,
    /// What the chain reads. They have the output's shape, or that of a [matrix](crate::Kernel::epilogue_columns).
    pub extras: Vec<View>,
    /// Where the results go. That of an [expression](crate::Expression) has its axes in the order of memory.
    pub output: View,
}

impl<K> Step<K> {
    /// Its inputs, then its extras.
    pub fn reads(&self) -> impl Iterator<Item = &View> + Clone {
        self.task.inputs.iter().chain(&self.extras)
    }

    /// Every size that it depends on.
    pub fn sizes(&self) -> impl Iterator<Item = Size> {
        let views = self.reads().chain([&self.output]);
        let of_views =
            views.flat_map(|view| view.shape.iter().chain(&view.strides).chain([&view.offset]));
        of_views.chain(&self.task.sizes).copied()
    }

    /// The buffers that it reads or writes.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.reads().chain([&self.output]).map(|view| view.buffer)
    }
}

/// Steps that run several times. Loops do not nest.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its body.
    pub steps: Range<usize>,
    /// How often, which is at least once.
    pub turns: Size,
}

/// One of a partition's outputs.
#[derive(Clone, Debug)]
pub struct Output {
    /// The type of its elements.
    pub dtype: DType,
    /// Its dimensions.
    pub shape: Sizes,
    /// It fills this buffer, row by row unless it extends an input.
    pub buffer: BufferId,
    /// The input that the target puts at the start of the buffer, if it is [extending](crate::Builder::extending) one.
    pub extends: Option<usize>,
}

/// What a partition does, with the kernels `K` of one target.
#[derive(Debug)]
pub struct Lowered<K> {
    /// What a [`BufferId`] names.
    pub buffers: Vec<Buffer>,
    /// What a [`Place::Constant`] names.
    pub constants: Vec<StoredConstant>,
    /// The steps, in order.
    pub steps: Vec<Step<K>>,
    /// The loops, in order.
    pub loops: Vec<Loop>,
    /// What a [`Place::Output`] names.
    pub outputs: Vec<Output>,
}
