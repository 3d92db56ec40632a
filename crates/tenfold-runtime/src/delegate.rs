//! What a delegate does, and what it is given.

use std::any::Any;
use std::time::Duration;

use tenfold_ir::{Graph, NodeId, RunContext};
use tenfold_ops::EvalError;
use tenfold_tensor::{Datum, Tensor};

use crate::execute::Frame;
use crate::plan::Source;
use crate::{Numbers, Profile, SizeNames, StaticId, StaticNode, StepProfile, Trace, Work};

/// An engine that runs parts of a graph. One delegate serves all shapes and all threads.
pub trait Delegate: Send + Sync {
    /// A short name, such as `cpu`.
    fn name(&self) -> &str;

    /// Whether it can run this node. Delegates are asked in order, and the first that can gets it.
    fn takes(&self, node: &StaticNode, trace: &Trace) -> bool;

    /// Prepares to run nodes that it took.
    fn compile(
        &self,
        partition: &Partition<'_>,
        cx: &RunContext,
    ) -> Result<Box<dyn Plan>, EvalError>;

    /// Whether it reads only the [`sizes`](crate::StaticValue::sizes) of values, and its plans can be
    /// [resized](Plan::resized). Unless all delegates of a program do, each set of shapes is planned anew.
    fn leaves_sizes_open(&self) -> bool {
        false
    }

    /// Is called when a program is built with it, and may open a device.
    fn attach(&self) -> Result<(), EvalError> {
        Ok(())
    }

    /// Why it cannot run a node, or `None` if it [takes](Self::takes) it. A profile shows the reason.
    fn refusal(&self, node: &StaticNode, trace: &Trace) -> Option<&'static str> {
        (!self.takes(node, trace)).then_some("it has no kernel for this node")
    }

    /// Whether it works in the CPU's memory. If not, each partition costs copies, and the planner makes few of them.
    fn shares_memory(&self) -> bool {
        true
    }

    /// For a delegate that does not share memory: what a partition saves, less the cost of its copies, in any unit.
    /// Those that gain nothing go to the next delegate, except for the best one.
    fn gain(&self, _partition: &Partition<'_>) -> f64 {
        1.0
    }

    /// The last error for which its device was to blame, and not the model. A program that may
    /// [fall back](crate::ProgramBuilder::fall_back) asks after a failed run.
    fn failure(&self) -> Option<EvalError> {
        None
    }
}

/// Nodes that one delegate runs with nothing else between them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Partition<'a> {
    /// The values that the nodes refer to.
    pub trace: &'a Trace,
    /// The nodes, each after those that it reads.
    pub nodes: Vec<&'a StaticNode>,
    /// What they read from outside, constants aside.
    pub inputs: Vec<StaticId>,
    /// What they compute for the outside. Both lists are sorted.
    pub outputs: Vec<StaticId>,
}

/// A compiled partition. Several threads may run it at once.
pub trait Plan: Send + Sync {
    /// Pushes the partition's outputs onto `outputs`, in order.
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<(), EvalError>;

    /// Roughly how much memory the plan holds beside weights that other plans share. This bounds the plan cache.
    fn bytes(&self) -> usize;

    /// The same plan for other values of its [open sizes](Delegate::leaves_sizes_open), or `None` if it serves as it is.
    fn resized(
        &self,
        _numbers: &Numbers,
        _cx: &RunContext,
    ) -> Result<Option<Box<dyn Plan>>, EvalError> {
        Ok(None)
    }

    /// Its steps as text, one to a line.
    fn describe(&self, _names: &SizeNames<'_>) -> String {
        String::new()
    }
}

pub(crate) type Workspace = Option<Box<dyn Any + Send>>;

/// One run of a plan.
pub struct Call<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) tables: &'a [Tensor],
    pub(crate) inputs: &'a [Source],
    pub(crate) cx: &'a RunContext,
    pub(crate) workspace: &'a mut Workspace,
    pub(crate) graph: &'a Graph,
    /// The profile, with the delegate's name.
    pub(crate) profile: Option<(&'a mut Profile, &'a str)>,
}

impl<'a> Call<'a> {
    /// The bytes of one of the partition's inputs, row-major and aligned for their element type.
    pub fn input(&self, index: usize) -> &'a [u8] {
        self.frame.bytes(&self.inputs[index], self.tables)
    }

    /// The same as a tensor. Unless it [is held](crate::StaticValue::is_held), that is a copy.
    pub fn tensor(&self, index: usize) -> Result<Tensor, EvalError> {
        match self
            .frame
            .datum(&self.inputs[index], self.tables, self.cx)?
        {
            Datum::Tensor(tensor) => Ok(tensor),
            _ => Err(EvalError::new("a partition's input is no tensor")),
        }
    }

    /// The run's limits.
    pub fn context(&self) -> &'a RunContext {
        self.cx
    }

    /// Lends `work` the memory that this caller keeps for this delegate from run to run, such as an arena.
    pub fn with_workspace<W: Any + Send + Default, T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut W) -> T,
    ) -> T {
        let mut workspace: Box<W> = self
            .workspace
            .take()
            .and_then(|kept| kept.downcast().ok())
            .unwrap_or_default();
        let result = work(self, &mut workspace);
        *self.workspace = Some(workspace);
        result
    }

    /// Names a node, for [`EvalError::at`].
    pub fn describe(&self, node: NodeId) -> String {
        self.graph.describe(node)
    }

    /// Whether the caller wants each step to be timed and recorded.
    pub fn is_profiling(&self) -> bool {
        self.profile.is_some()
    }

    /// Adds a step to the profile, if there is one.
    pub fn record(&mut self, node: NodeId, kernel: &str, time: Duration, work: Work) {
        let node = self.is_profiling().then(|| self.describe(node));
        if let (Some((profile, delegate)), Some(node)) = (&mut self.profile, node) {
            profile
                .steps
                .push(StepProfile::new(node, delegate, kernel, time, work));
        }
    }
}
