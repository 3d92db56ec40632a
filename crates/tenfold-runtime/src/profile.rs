//! Where a run's time went.

use std::collections::HashSet;
use std::time::Duration;

/// The steps of one or more runs, in the order in which they ran.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The steps.
    pub steps: Vec<StepProfile>,
    /// The nodes that a delegate was offered and left to the next.
    pub refusals: Vec<Refusal>,
    /// The text of each plan that ran, once.
    pub plans: Vec<String>,
    /// The numbers of the stages in `plans`.
    pub(crate) described: HashSet<u64>,
}

/// Why a delegate did not run a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The node.
    pub node: String,
    /// The delegate's name.
    pub delegate: String,
    /// The reason, which speaks of the delegate or of the node.
    pub reason: &'static str,
}

/// How much a step has to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Floating-point operations by the operator's definition. A multiply-add counts as two.
    pub flops: u64,
    /// The bytes of its operands and results.
    pub bytes: u64,
}

/// One call of one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepProfile {
    /// The node, or the main one of those that were fused.
    pub node: String,
    /// The delegate's name, or `reference`.
    pub delegate: String,
    /// The kernel's name. Details, such as sizes, may follow after a space.
    pub kernel: String,
    /// How long it took.
    pub time: Duration,
    /// How much it had to do.
    pub work: Work,
}

impl StepProfile {
    pub(crate) fn new(
        node: String,
        delegate: &str,
        kernel: &str,
        time: Duration,
        work: Work,
    ) -> Self {
        StepProfile {
            node,
            delegate: delegate.into(),
            kernel: kernel.into(),
            time,
            work,
        }
    }
}
