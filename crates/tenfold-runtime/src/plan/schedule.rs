//! Turns groups of nodes into steps, and gives the values between them their slots.

use std::sync::Arc;

use tenfold_ir::{Graph, ValueId};
use tenfold_ops::{EvalError, Memo};

use super::groups::Group;
use super::{Action, Source, Step};
use crate::trace::Runner;
use crate::{Delegate, Plan, StaticId, StaticNode, Trace};

pub struct Scheduler<'a> {
    trace: &'a Trace,
    sources: Vec<Option<Source>>,
    pub slots: usize,
    pub plans: Vec<Arc<dyn Plan>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(trace: &'a Trace, inputs: &[(ValueId, StaticId)]) -> Self {
        let mut sources = vec![None; trace.value_count()];
        for &(value, id) in inputs.iter().filter(|(_, id)| !trace[*id].is_known()) {
            sources[id.0] = Some(Source::Outer(value));
        }
        Scheduler {
            trace,
            sources,
            slots: 0,
            plans: Vec::new(),
        }
    }

    /// Where a run finds a value that is known, was there before, or comes from a step.
    pub fn source(&self, id: StaticId) -> Result<Source, EvalError> {
        let value = &self.trace[id];
        Ok(match (&value.constant, &value.table) {
            (Some(constant), _) => Source::Constant(constant.tensor(&self.trace.cx)?.clone()),
            (_, Some(table)) => Source::Table(table.index),
            _ => self.sources[id.0]
                .clone()
                .expect("a value that leaves a step has a slot"),
        })
    }

    /// A step for each group. It frees each value that it reads last, unless that is `kept`.
    pub fn schedule(
        &mut self,
        groups: Vec<Group<'_>>,
        kept: &[StaticId],
        delegates: &[Arc<dyn Delegate>],
        graph: &Graph,
    ) -> Result<Vec<Step>, EvalError> {
        let mut last_reader = vec![0; self.trace.value_count()];
        for (index, group) in groups.iter().enumerate() {
            group
                .partition
                .inputs
                .iter()
                .for_each(|id| last_reader[id.0] = index);
        }
        kept.iter().for_each(|id| last_reader[id.0] = usize::MAX);

        let mut steps = Vec::with_capacity(groups.len());
        for (
            index,
            Group {
                delegate,
                partition,
            },
        ) in groups.into_iter().enumerate()
        {
            let first = partition.nodes[0];
            let action = match delegate {
                Some(delegate) => {
                    let plan = delegates[delegate].compile(&partition, &self.trace.cx);
                    self.plans.push(
                        plan.map_err(|error| error.at(graph.describe(first.source)))?
                            .into(),
                    );
                    let inputs = partition
                        .inputs
                        .iter()
                        .map(|&id| self.source(id))
                        .collect::<Result<_, _>>()?;
                    Action::Delegated {
                        delegate,
                        plan: self.plans.len() - 1,
                        inputs,
                    }
                }
                None => self.undelegated(first)?,
            };
            let outputs = partition
                .outputs
                .iter()
                .map(|&id| self.add_slot(id))
                .collect();
            let touched = partition.inputs.iter().chain(&partition.outputs);
            let finished = touched.filter(|id| last_reader[id.0] <= index);
            let frees = finished
                .filter_map(|id| self.sources[id.0].clone())
                .collect();
            steps.push(Step {
                action,
                outputs,
                frees,
            });
        }
        Ok(steps)
    }

    fn add_slot(&mut self, id: StaticId) -> usize {
        self.sources[id.0] = Some(Source::Slot(self.slots));
        self.slots += 1;
        self.slots - 1
    }

    fn undelegated(&self, node: &StaticNode) -> Result<Action, EvalError> {
        if let (Runner::Append(appending), &[Some(state), Some(more)]) =
            (&node.runner, node.inputs.as_slice())
        {
            return Ok(Action::Append {
                node: node.source,
                appending: appending.clone(),
                state: self.source(state)?,
                more: self.source(more)?,
            });
        }
        let inputs = node
            .inputs
            .iter()
            .map(|input| input.map(|id| self.source(id)).transpose());
        let is_constant = |index| {
            node.input(index)
                .is_some_and(|id| self.trace[id].constant.is_some())
        };
        Ok(Action::Reference {
            memo: Memo::of(&node.op, is_constant),
            node: node.source,
            op: node.op.clone(),
            inputs: inputs.collect::<Result<_, _>>()?,
        })
    }
}
