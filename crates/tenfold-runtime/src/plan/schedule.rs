//! Turns groups of nodes into steps, and gives the values between them their slots.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenfold_ir::{Graph, RunContext};
use tenfold_ops::EvalError;

use super::groups::Group;
use super::twins::Twins;
use super::{Action, NestedPlan, Source, Step};
use crate::{Delegate, StaticId, StaticNode, Trace};

pub struct Scheduler<'a> {
    trace: &'a Trace,
    sources: Vec<Option<Source>>,
    /// The plans of the nodes that stand for sections, by their first outputs.
    nested: FxHashMap<StaticId, NestedPlan>,
    pub slots: usize,
    pub bytes: usize,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        trace: &'a Trace,
        given: Vec<(StaticId, Source)>,
        nested: FxHashMap<StaticId, NestedPlan>,
        first_slot: usize,
    ) -> Self {
        let mut sources = vec![None; trace.value_count()];
        given
            .into_iter()
            .for_each(|(id, source)| sources[id.0] = Some(source));
        Scheduler {
            trace,
            sources,
            nested,
            slots: first_slot,
            bytes: 0,
        }
    }

    /// Where a run finds a value that was there before, or that a step gives.
    pub fn source(&self, id: StaticId) -> Source {
        let constant = || self.trace[id].tensor().cloned().map(Source::Constant);
        self.sources[id.0]
            .clone()
            .or_else(constant)
            .expect("a value that leaves a step has a slot, or is a computed constant")
    }

    /// A step for each group. The slots of `wanted` are kept.
    pub fn schedule(
        &mut self,
        groups: Vec<Group<'_>>,
        wanted: &[StaticId],
        delegates: &[Arc<dyn Delegate>],
        graph: &Graph,
        cx: &RunContext,
    ) -> Result<Vec<Step>, EvalError> {
        let mut last_reader = vec![0; self.trace.value_count()];
        for (index, group) in groups.iter().enumerate() {
            group
                .partition
                .inputs
                .iter()
                .for_each(|id| last_reader[id.0] = index);
        }
        wanted.iter().for_each(|id| last_reader[id.0] = usize::MAX);

        let (mut steps, mut twins) = (Vec::with_capacity(groups.len()), Twins::default());
        for (
            index,
            Group {
                delegate,
                partition,
            },
        ) in groups.into_iter().enumerate()
        {
            let (first, inputs, outputs) = (
                partition.nodes[0],
                partition.inputs.clone(),
                partition.outputs.clone(),
            );
            let action = match delegate {
                Some(delegate) => {
                    let plan = twins.share_or_compile(delegate, partition, |partition| {
                        let plan = delegates[delegate].compile(partition, cx);
                        plan.inspect(|plan| self.bytes += plan.bytes())
                            .map_err(|error| error.at(graph.describe(first.source)))
                    })?;
                    Action::Delegated {
                        delegate,
                        plan,
                        inputs: inputs.iter().map(|&id| self.source(id)).collect(),
                    }
                }
                None => self.undelegated(first, cx)?,
            };
            let slots = (self.slots..self.slots + outputs.len()).collect();
            for id in &outputs {
                self.sources[id.0] = Some(Source::Slot(self.slots));
                self.slots += 1;
            }
            let finished = inputs
                .iter()
                .chain(&outputs)
                .filter(|id| last_reader[id.0] <= index);
            let frees = finished.filter_map(|&id| self.source(id).slot()).collect();
            self.bytes += 2 * size_of::<Step>();
            steps.push(Step {
                action,
                outputs: slots,
                frees,
            });
        }
        Ok(steps)
    }

    fn undelegated(&self, node: &StaticNode, cx: &RunContext) -> Result<Action, EvalError> {
        node.inputs
            .iter()
            .flatten()
            .try_for_each(|&id| self.trace[id].compute(cx))?;
        let inputs = node
            .inputs
            .iter()
            .map(|input| input.map(|id| self.source(id)));
        Ok(
            match node
                .outputs
                .first()
                .and_then(|output| self.nested.get(output))
            {
                Some(plan) => Action::Nested {
                    plan: plan.clone(),
                    inputs: inputs.flatten().collect(),
                },
                None => Action::Reference {
                    node: node.source,
                    op: node.op.clone(),
                    inputs: inputs.collect(),
                },
            },
        )
    }
}
