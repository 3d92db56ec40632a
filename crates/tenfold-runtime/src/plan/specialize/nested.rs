//! Traces a [`Section`] as one step, whose own plan serves every length of the cache.

use smallvec::SmallVec;
use tenfold_ir::{NodeId, Op, ValueId};
use tenfold_ops::EvalError;

use super::{Exit, Local, Specializer};
use crate::plan::sections::Section;
use crate::plan::{Binding, End, NestedPlan, Segment, Source, Start};
use crate::{StaticId, StaticNode, StaticValue};

/// How a section's plan sees one of its inputs.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Argument,
    Weight,
    /// Sizes that the section's shapes may depend on. They are part of its key.
    Sizes,
}

impl Specializer<'_> {
    /// Says whether it traced the section. It does not if the section turns out to have a cut, or if more partitions
    /// would mean more copies.
    pub(super) fn nest(&mut self, first: NodeId, section: &Section) -> Result<bool, EvalError> {
        if !self
            .program
            .working_delegates()
            .flatten()
            .all(|delegate| delegate.shares_memory())
        {
            return Ok(false);
        }
        let mut inputs = SmallVec::<[_; 8]>::new();
        for &value in &section.inputs {
            let Local::Traced { id, is_invariant } = self.local(value)? else {
                return Ok(false);
            };
            let are_sizes = || {
                self.graph
                    .ty(value)
                    .elements()
                    .is_some_and(|sizes| !sizes.iter().any(|size| size.is_unknown()))
            };
            let passing = match self.trace[id].constant {
                Some(_) if is_invariant => Passing::Weight,
                Some(_) if self.trace[id].tensor().is_some() && are_sizes() => Passing::Sizes,
                _ => Passing::Argument,
            };
            inputs.push((value, id, passing));
        }
        let model = section
            .model
            .as_ref()
            .and_then(|model| Some((model, self.facts.section_at(model.first)?)));
        // What a plan derives from weights is kept with its nodes, so it serves only the same weights.
        let has_same_weights = |theirs: &Section| {
            inputs
                .iter()
                .zip(&theirs.inputs)
                .all(|(own, &value)| own.2 != Passing::Weight || own.0 == value)
        };
        let (start, planned, aliases) = match model.filter(|(_, theirs)| has_same_weights(theirs)) {
            Some((model, theirs)) => (model.first, theirs, Some(model.aliases.clone())),
            None => (first, section, None),
        };
        let plan = |id| self.plan_section(id, start, planned, &inputs);
        let segment = match self.program.plans.get_or_make(
            (self.function, Start::Section(start)),
            &self.key(&inputs),
            plan,
        ) {
            // In line, the error will name this section's own node.
            Err(_) if aliases.is_some() => return Ok(false),
            outcome => outcome?,
        };
        let End::Yield(results) = &segment.end else {
            return Ok(false);
        };

        let mut outputs = SmallVec::new();
        for (&value, result) in section.outputs.iter().zip(results) {
            if let Binding::Tensor { dtype, shape, .. } = result {
                let id = self.trace.add(StaticValue {
                    dtype: *dtype,
                    shape: shape.clone(),
                    constant: None,
                });
                self.locals.insert(
                    value,
                    Local::Traced {
                        id,
                        is_invariant: false,
                    },
                );
                outputs.push(id);
            } else {
                self.bind(value, result.clone());
            }
        }
        if let Some(&output) = outputs.first() {
            let inputs = inputs
                .iter()
                .filter(|input| input.2 == Passing::Argument)
                .map(|input| Some(input.1))
                .collect();
            self.nodes.push(StaticNode {
                op: Op::Call {
                    function: String::new(),
                },
                inputs,
                outputs,
                source: first,
            });
            self.nested.insert(output, NestedPlan { segment, aliases });
        }
        Ok(true)
    }

    fn key(&self, inputs: &[(ValueId, StaticId, Passing)]) -> SmallVec<[u64; 64]> {
        let mut key = SmallVec::new();
        for &(_, id, passing) in inputs {
            let value = &self.trace[id];
            key.extend([passing as u64, value.dtype as u64, value.shape.len() as u64]);
            key.extend(value.shape.iter().map(|&size| size as u64));
            if let (Passing::Sizes, Some(sizes)) = (passing, value.tensor()) {
                key.extend(sizes.bytes().iter().map(|&byte| u64::from(byte)));
            }
        }
        key
    }

    fn plan_section(
        &self,
        id: u64,
        first: NodeId,
        section: &Section,
        inputs: &[(ValueId, StaticId, Passing)],
    ) -> Result<Segment, EvalError> {
        let block = self.graph.node(first).block();
        let mut inner = Specializer {
            section: Some(section),
            ..Specializer::new(self.program, self.function, block, self.cx)
        };
        let mut arguments = 0;
        for (&value, &(_, traced, passing)) in section.inputs.iter().zip(inputs) {
            let StaticValue {
                dtype,
                shape,
                constant,
            } = self.trace[traced].clone();
            let binding = match constant.filter(|_| passing != Passing::Argument) {
                Some(constant) => Binding::Known {
                    constant,
                    dtype,
                    shape,
                    is_invariant: passing == Passing::Weight,
                },
                None => Binding::Tensor {
                    source: Source::Argument(arguments),
                    dtype,
                    shape,
                },
            };
            inner.bind(value, binding);
            arguments += usize::from(passing == Passing::Argument);
        }
        let exit = inner
            .walk(block, block, Some(first))?
            .map_or(Exit::Yield(&section.outputs), Exit::Cut);
        inner.finish(id, exit, 0)
    }
}
