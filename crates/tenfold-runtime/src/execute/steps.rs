//! Runs the steps of one stage.

use smallvec::SmallVec;
use tenfold_ir::clock::Instant;
use tenfold_ir::{Graph, NodeId};
use tenfold_ops::EvalError;
use tenfold_tensor::Datum;

use super::frame::{Held, byte_count};
use super::sequences::SequenceStep;
use super::{Frame, Memory, Run};
use crate::plan::{Action, Binding, Export, Step};
use crate::{Call, Refusal, StepProfile, Work};

impl Run<'_> {
    pub(super) fn stage(
        &mut self,
        graph: &Graph,
        binding: &Binding,
        frame: &mut Frame<'_>,
    ) -> Result<(), EvalError> {
        let stage = &binding.stage;
        self.record_stage(graph, binding);
        frame.clear_slots(stage.slots);
        for step in &stage.steps {
            self.cx.check()?;
            self.step(graph, binding, step, frame)?;
            step.frees.iter().for_each(|source| frame.free(source));
        }
        for (value, export) in &stage.exports {
            let held = match export {
                Export::Move(source) => frame.take(source),
                Export::Share(source) => frame.share(source, &binding.numbers.tables, self.cx)?,
                Export::Weight(weight) => Held::Weight(weight.clone()),
            };
            frame.define(*value, held);
        }
        frame.forget(&stage.finished);
        Ok(())
    }

    fn step(
        &mut self,
        graph: &Graph,
        binding: &Binding,
        step: &Step,
        frame: &mut Frame<'_>,
    ) -> Result<(), EvalError> {
        let cx = self.cx;
        let tables = &binding.numbers.tables;
        match &step.action {
            Action::Delegated {
                delegate,
                plan,
                inputs,
            } => {
                let Memory {
                    workspaces,
                    results,
                    ..
                } = &mut *self.memory;
                let name = self.program.delegates[*delegate].name();
                let profile = self.profile.as_deref_mut().map(|profile| (profile, name));
                let workspace = &mut workspaces[*delegate];
                results.clear();
                binding.plans[*plan].run(
                    &mut Call {
                        frame,
                        tables,
                        inputs,
                        cx,
                        workspace,
                        graph,
                        profile,
                    },
                    results,
                )?;
                if results.len() != step.outputs.len() {
                    return Err(EvalError::new(format!(
                        "the {name} delegate gave the wrong number of results"
                    )));
                }
                for (&slot, tensor) in step.outputs.iter().zip(results.drain(..)) {
                    frame.store(slot, tensor.into(), cx)?;
                }
            }
            Action::Append {
                node,
                appending,
                state,
                more,
            } => {
                let started = self.profile.is_some().then(Instant::now);
                let more = frame.datum(more, tables, cx)?;
                let past = frame.datum(state, tables, cx)?;
                if step.frees.contains(state) {
                    frame.free(state);
                }
                let result = self
                    .append(appending, past, &more)
                    .map_err(|error| error.at(graph.describe(*node)))?;
                self.record_node(graph, *node, started, &[], &[more]);
                frame.store(step.outputs[0], result, cx)?;
            }
            Action::Reference {
                node,
                op,
                inputs,
                memo,
            } => {
                let started = self.profile.is_some().then(Instant::now);
                let mut operands = SmallVec::<[_; 4]>::new();
                let results = match SequenceStep::of(op, inputs, &step.frees, frame) {
                    Some(in_place) => in_place.run(frame, tables, cx),
                    None => {
                        for input in inputs {
                            operands.push(
                                input
                                    .as_ref()
                                    .map(|own| frame.datum(own, tables, cx))
                                    .transpose()?,
                            );
                        }
                        tenfold_ops::evaluate_with(
                            op,
                            &operands,
                            step.outputs.len(),
                            memo.as_ref(),
                            cx,
                        )
                    }
                };
                let results = results.map_err(|error| error.at(graph.describe(*node)))?;
                self.record_node(graph, *node, started, &operands, &results);
                for (&slot, datum) in step.outputs.iter().zip(results) {
                    frame.store(slot, datum, cx)?;
                }
            }
        }
        Ok(())
    }

    fn record_stage(&mut self, graph: &Graph, binding: &Binding) {
        let Some(profile) = &mut self.profile else {
            return;
        };
        profile
            .refusals
            .extend(binding.stage.left.iter().map(|left| Refusal {
                node: graph.describe(left.node),
                delegate: self.program.delegates[left.delegate].name().into(),
                reason: left.reason,
            }));
        if profile.described.insert(binding.stage.number) {
            profile.plans.push(binding.describe(self.program, graph));
        }
    }

    pub(super) fn record_node(
        &mut self,
        graph: &Graph,
        node: NodeId,
        started: Option<Instant>,
        operands: &[Option<Datum>],
        results: &[Datum],
    ) {
        let (Some(profile), Some(started)) = (&mut self.profile, started) else {
            return;
        };
        let time = started.elapsed();
        let bytes: usize = operands
            .iter()
            .flatten()
            .chain(results)
            .map(byte_count)
            .sum();
        let work = Work {
            flops: 0,
            bytes: bytes as u64,
        };
        let kernel = graph.node(node).op().name().escape_debug().to_string();
        profile.steps.push(StepProfile::new(
            graph.describe(node),
            "reference",
            &kernel,
            time,
            work,
        ));
    }
}
