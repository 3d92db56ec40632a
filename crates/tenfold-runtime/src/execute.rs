//! Runs a block, segment by segment.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;
use tenfold_ir::{BlockId, Graph, NodeId, Op, Reservation, RunContext, ValueId};
use tenfold_ops::{CustomKernels, EvalError, Host, State};
use tenfold_tensor::{Datum, DatumRef, Tensor};

use crate::delegate::Workspace;
use crate::inputs::Arguments;
use crate::plan::{
    Action, Binding, Cut, End, Left, NestedPlan, Segment, SharedPlan, Source, Specializer, Start,
    Step, alias, chosen_branch,
};
use crate::program::Shared;
use crate::{Call, Profile, Refusal, StepProfile, Work};

/// How deep bodies and calls may nest at run time. It stops a function that calls itself without end.
const MAX_DEPTH: usize = 64;

type Slots = Vec<Option<(Datum, Reservation)>>;

/// What a caller keeps from run to run, so that a warm run need not allocate it.
pub struct Memory {
    workspaces: Vec<Workspace>,
    spare_slots: Vec<Slots>,
    key: Vec<u64>,
    results: Vec<Tensor>,
}

impl Memory {
    pub fn new(delegates: usize) -> Self {
        let workspaces = (0..delegates).map(|_| None).collect();
        Memory {
            workspaces,
            spare_slots: Vec::new(),
            key: Vec::new(),
            results: Vec::new(),
        }
    }
}

/// The values of one run of one block.
pub struct Frame<'a> {
    arguments: &'a [Option<&'a DatumRef<'a>>],
    slots: Slots,
    /// Those of a [`NestedPlan`].
    aliases: &'a [[NodeId; 2]],
}

impl Frame<'_> {
    fn argument(&self, index: usize) -> &DatumRef<'_> {
        self.arguments[index].expect("an argument that is left out is planned as a constant")
    }

    fn slot(&self, index: usize) -> &Datum {
        &self.slots[index]
            .as_ref()
            .expect("a slot is freed only after its last read")
            .0
    }

    pub fn bytes<'s>(&'s self, source: &'s Source) -> &'s [u8] {
        let view = match source {
            Source::Argument(index) => self.argument(*index).view(),
            Source::Slot(index) => self.slot(*index).as_tensor().map(Tensor::view),
            Source::Constant(tensor) => Some(tensor.view()),
        };
        view.map_or(&[], |view| view.bytes())
    }

    fn datum(&self, source: &Source) -> Datum {
        match source {
            Source::Argument(index) => self.argument(*index).to_datum(),
            Source::Slot(index) => self.slot(*index).clone(),
            Source::Constant(tensor) => tensor.clone().into(),
        }
    }

    /// Like `datum`, but never copies.
    fn lend(&self, source: &Source) -> DatumRef<'_> {
        match source {
            Source::Argument(index) => self.argument(*index).clone(),
            _ => self.datum(source).into(),
        }
    }

    fn operands(&self, sources: &[Option<Source>]) -> SmallVec<[Option<Datum>; 4]> {
        sources
            .iter()
            .map(|source| source.as_ref().map(|source| self.datum(source)))
            .collect()
    }

    fn store(&mut self, slot: usize, datum: Datum, cx: &RunContext) -> Result<(), EvalError> {
        let reservation = cx.reserve(byte_count(&datum))?;
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, || None);
        }
        self.slots[slot] = Some((datum, reservation));
        Ok(())
    }

    fn free(&mut self, slots: &[usize]) {
        slots.iter().for_each(|&slot| self.slots[slot] = None);
    }
}

pub struct Run<'a> {
    pub program: &'a Shared,
    pub cx: &'a RunContext,
    pub state: &'a mut State,
    pub memory: &'a mut Memory,
    pub profile: Option<&'a mut Profile>,
    pub depth: usize,
}

/// The block that a chain of segments runs.
#[derive(Clone, Copy)]
struct Scope<'a> {
    function: usize,
    graph: &'a Graph,
    top: BlockId,
}

impl Run<'_> {
    /// Runs a block with an argument for each of `parameters`: its inputs, then the outer values that it reads.
    pub fn block(
        &mut self,
        function: usize,
        top: BlockId,
        parameters: &[ValueId],
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Datum>, EvalError> {
        if self.depth >= MAX_DEPTH {
            return Err(EvalError::new(format!(
                "calls and bodies nest more than {MAX_DEPTH} deep"
            )));
        }
        let scope = Scope {
            function,
            graph: &self.program.module.functions[function].graph,
            top,
        };
        let mut frame = Frame {
            arguments,
            slots: self.memory.spare_slots.pop().unwrap_or_default(),
            aliases: &[],
        };
        self.depth += 1;
        let outputs = self.segments(scope, parameters, &mut frame);
        self.depth -= 1;
        frame.slots.clear();
        self.memory.spare_slots.push(frame.slots);
        outputs
    }

    fn segments(
        &mut self,
        scope: Scope<'_>,
        parameters: &[ValueId],
        frame: &mut Frame<'_>,
    ) -> Result<Vec<Datum>, EvalError> {
        let mut segment = self.first_segment(scope, parameters, frame)?;
        loop {
            self.steps(scope.graph, &segment, frame)?;
            segment = match &segment.end {
                End::Return(sources) => {
                    return Ok(sources.iter().map(|source| frame.datum(source)).collect());
                }
                End::Yield(_) => unreachable!("a section's plan runs only as a step"),
                End::Cut(cut) => self.cross(scope, &segment, cut, frame)?,
            };
        }
    }

    fn first_segment(
        &mut self,
        scope: Scope<'_>,
        parameters: &[ValueId],
        frame: &Frame<'_>,
    ) -> Result<Arc<Segment>, EvalError> {
        let (
            Run { program, cx, .. },
            Scope {
                function,
                graph,
                top,
            },
        ) = (&*self, scope);
        let (program, cx, key) = (*program, *cx, &mut self.memory.key);
        key.clear();
        frame
            .arguments
            .iter()
            .for_each(|argument| extend_key(key, *argument));
        program
            .plans
            .get_or_make((function, Start::Block(top)), key, |id| {
                let mut specializer = Specializer::new(program, function, top, cx);
                for (index, (&parameter, argument)) in
                    parameters.iter().zip(frame.arguments).enumerate()
                {
                    match (argument, graph.default_of(parameter)) {
                        (Some(datum), _) => {
                            specializer.bind(parameter, binding(datum, Source::Argument(index)))
                        }
                        (None, Some(default)) => {
                            let (dtype, shape) = (default.dtype(), default.shape().into());
                            specializer.bind(
                                parameter,
                                Binding::Known {
                                    constant: default.clone().into(),
                                    dtype,
                                    shape,
                                    is_invariant: true,
                                },
                            );
                        }
                        (None, None) => {
                            return Err(EvalError::new(format!("argument {index} is missing")));
                        }
                    }
                }
                specializer.plan(id, top, graph.nodes(top).next(), 0)
            })
    }

    /// Runs the node at the end of a segment, and finds the segment that follows from its result.
    fn cross(
        &mut self,
        scope: Scope<'_>,
        segment: &Segment,
        cut: &Cut,
        frame: &mut Frame<'_>,
    ) -> Result<Arc<Segment>, EvalError> {
        let Scope {
            function,
            graph,
            top,
        } = scope;
        let (node, locate) = (graph.node(cut.node), |error: EvalError| {
            error.at(graph.describe(cut.node))
        });
        let (start, results) = match (node.op(), cut.inputs.as_slice()) {
            (Op::If, [Some(condition)]) => (
                Start::Block(
                    chosen_branch(graph, cut.node, frame.bytes(condition)).map_err(locate)?,
                ),
                Vec::new(),
            ),
            _ => (
                Start::After(cut.node),
                self.cut_node(scope, cut, frame).map_err(locate)?,
            ),
        };
        frame.free(&cut.frees);

        let (program, cx, key) = (self.program, self.cx, &mut self.memory.key);
        let results: SmallVec<[DatumRef<'_>; 2]> =
            results.into_iter().map(DatumRef::from).collect();
        key.clear();
        key.push(segment.id);
        for (slot, result) in (segment.slots..).zip(&results) {
            extend_key(key, Some(result));
            frame.store(slot, result.to_datum(), cx)?;
        }
        program.plans.get_or_make((function, start), key, |id| {
            let mut specializer = Specializer::new(program, function, top, cx);
            cut.live
                .iter()
                .for_each(|(value, binding)| specializer.bind(*value, binding.clone()));
            for ((slot, result), &output) in (segment.slots..).zip(&results).zip(node.outputs()) {
                specializer.bind(output, binding(result, Source::Slot(slot)));
            }
            let (block, next) = match start {
                Start::Block(branch) => (branch, graph.nodes(branch).next()),
                _ => (node.block(), node.next()),
            };
            specializer.plan(id, block, next, segment.slots + results.len())
        })
    }

    fn cut_node(
        &mut self,
        scope: Scope<'_>,
        cut: &Cut,
        frame: &Frame<'_>,
    ) -> Result<Vec<Datum>, EvalError> {
        self.cx.check()?;
        let (node, inputs) = (scope.graph.node(cut.node), frame.operands(&cut.inputs));
        let captures = cut
            .captures
            .iter()
            .map(|(value, source)| (*value, frame.datum(source).into()))
            .collect();
        // The steps of bodies and callees are recorded by themselves.
        let is_leaf = node.bodies().is_empty() && !matches!(node.op(), Op::Call { .. });
        let started = (self.profile.is_some() && is_leaf).then(Instant::now);
        let results = tenfold_ops::run_node(
            scope.graph,
            cut.node,
            &inputs,
            &mut NodeHost {
                run: self,
                scope,
                captures,
            },
        )?;
        self.record(scope.graph, cut.node, started, &inputs, &results);
        Ok(results)
    }

    fn steps(
        &mut self,
        graph: &Graph,
        segment: &Segment,
        frame: &mut Frame<'_>,
    ) -> Result<(), EvalError> {
        if let Some(profile) = &mut self.profile {
            profile.refusals.extend(segment.left.iter().map(
                |&Left {
                     node,
                     delegate,
                     reason,
                 }| Refusal {
                    node: graph.describe(alias(frame.aliases, node)),
                    delegate: self.program.delegates[delegate].name().into(),
                    reason,
                },
            ));
        }
        segment
            .steps
            .iter()
            .try_for_each(|step| self.step(graph, step, frame))
    }

    fn step(&mut self, graph: &Graph, step: &Step, frame: &mut Frame<'_>) -> Result<(), EvalError> {
        let cx = self.cx;
        cx.check()?;
        match &step.action {
            Action::Delegated {
                delegate,
                plan: SharedPlan { plan, aliases },
                inputs,
            } => {
                let Memory {
                    workspaces,
                    results,
                    ..
                } = &mut *self.memory;
                let name = self.program.delegates[*delegate].name();
                let profile = self.profile.as_deref_mut().map(|profile| (profile, name));
                let aliases = [aliases, frame.aliases];
                results.clear();
                plan.run(
                    &mut Call {
                        frame,
                        inputs,
                        cx,
                        workspace: &mut workspaces[*delegate],
                        graph,
                        aliases,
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
            Action::Reference { node, op, inputs } => {
                let (started, node) = (
                    self.profile.is_some().then(Instant::now),
                    alias(frame.aliases, *node),
                );
                let inputs = frame.operands(inputs);
                let results = tenfold_ops::evaluate(op, &inputs, step.outputs.len(), cx);
                let results = results.map_err(|error| error.at(graph.describe(node)))?;
                self.record(graph, node, started, &inputs, &results);
                for (&slot, datum) in step.outputs.iter().zip(results) {
                    frame.store(slot, datum, cx)?;
                }
            }
            Action::Nested { plan, inputs } => {
                for (&slot, datum) in step
                    .outputs
                    .iter()
                    .zip(self.section(graph, plan, inputs, frame)?)
                {
                    frame.store(slot, datum, cx)?;
                }
            }
        }
        frame.free(&step.frees);
        Ok(())
    }

    /// Runs a section's plan, and gives those of its outputs that are not constants.
    fn section(
        &mut self,
        graph: &Graph,
        NestedPlan { segment, aliases }: &NestedPlan,
        inputs: &[Source],
        outer: &Frame<'_>,
    ) -> Result<SmallVec<[Datum; 4]>, EvalError> {
        let End::Yield(results) = &segment.end else {
            unreachable!("a section with a cut is planned in line")
        };
        let given: SmallVec<[DatumRef<'_>; 8]> =
            inputs.iter().map(|source| outer.lend(source)).collect();
        let arguments: SmallVec<[_; 8]> = given.iter().map(Some).collect();
        let (slots, aliases) = (
            self.memory.spare_slots.pop().unwrap_or_default(),
            aliases.as_deref().unwrap_or_default(),
        );
        let mut frame = Frame {
            arguments: &arguments,
            slots,
            aliases,
        };
        self.steps(graph, segment, &mut frame)?;
        let computed = results.iter().filter_map(|result| match result {
            Binding::Tensor { source, .. } => Some(frame.datum(source)),
            _ => None,
        });
        let outputs = computed.collect();
        frame.slots.clear();
        self.memory.spare_slots.push(frame.slots);
        Ok(outputs)
    }

    fn record(
        &mut self,
        graph: &Graph,
        node: NodeId,
        started: Option<Instant>,
        inputs: &[Option<Datum>],
        results: &[Datum],
    ) {
        if let (Some(profile), Some(time)) =
            (&mut self.profile, started.map(|started| started.elapsed()))
        {
            let bytes = inputs
                .iter()
                .flatten()
                .chain(results)
                .map(byte_count)
                .sum::<usize>() as u64;
            let kernel = graph.node(node).op().name().escape_debug().to_string();
            profile.steps.push(StepProfile::new(
                graph.describe(node),
                "reference",
                &kernel,
                time,
                Work { flops: 0, bytes },
            ));
        }
    }
}

/// Lets the reference kernels' loops and calls run their bodies on the delegates.
struct NodeHost<'a, 'run> {
    run: &'a mut Run<'run>,
    scope: Scope<'a>,
    captures: Vec<(ValueId, DatumRef<'static>)>,
}

impl Host for NodeHost<'_, '_> {
    fn context(&self) -> &RunContext {
        self.run.cx
    }

    fn state(&mut self) -> &mut State {
        self.run.state
    }

    fn custom_kernels(&self) -> &CustomKernels {
        &self.run.program.custom_kernels
    }

    fn run_body(&mut self, body: BlockId, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let inputs = self.scope.graph.block(body).inputs();
        let given = checked_arguments(inputs, arguments)?;
        let parameters: Vec<_> = inputs
            .iter()
            .copied()
            .chain(self.captures.iter().map(|(value, _)| *value))
            .collect();
        let arguments = given
            .iter()
            .chain(self.captures.iter().map(|(_, datum)| datum))
            .map(Some)
            .collect();
        self.run
            .block(self.scope.function, body, &parameters, &arguments)
    }

    fn call(&mut self, function: &str, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let functions = &self.run.program.module.functions;
        let index = functions
            .iter()
            .position(|candidate| candidate.name == function);
        let index =
            index.ok_or_else(|| EvalError::new(format!("there is no function {function:?}")))?;
        let graph = &functions[index].graph;
        let given = checked_arguments(graph.inputs(), arguments)?;
        self.run.block(
            index,
            graph.root(),
            graph.inputs(),
            &given.iter().map(Some).collect(),
        )
    }
}

fn checked_arguments(
    inputs: &[ValueId],
    arguments: Vec<Datum>,
) -> Result<Vec<DatumRef<'static>>, EvalError> {
    if inputs.len() != arguments.len() {
        return Err(EvalError::new(format!(
            "{} arguments were given for {} inputs",
            arguments.len(),
            inputs.len()
        )));
    }
    Ok(arguments.into_iter().map(DatumRef::from).collect())
}

/// Looks at a tensor's type without aligning its elements, which `view` would do.
fn tensor_type<'a>(datum: &'a DatumRef<'_>) -> Option<(tenfold_tensor::DType, &'a [usize])> {
    match datum {
        DatumRef::Borrowed(view) => Some((view.dtype(), view.shape())),
        DatumRef::Shared(Datum::Tensor(tensor)) => Some((tensor.dtype(), tensor.shape())),
        _ => None,
    }
}

fn binding(datum: &DatumRef<'_>, source: Source) -> Binding {
    match tensor_type(datum) {
        Some((dtype, shape)) => Binding::Tensor {
            source,
            dtype,
            shape: shape.into(),
        },
        None => Binding::Other(source),
    }
}

/// Adds to a key all that [`binding`] tells a plan.
fn extend_key(key: &mut Vec<u64>, datum: Option<&DatumRef<'_>>) {
    match datum.map(tensor_type) {
        None => key.push(u64::MAX),
        Some(None) => key.push(u64::MAX - 1),
        Some(Some((dtype, shape))) => {
            key.extend([dtype as u64, shape.len() as u64]);
            key.extend(shape.iter().map(|&dim| dim as u64));
        }
    }
}

fn byte_count(datum: &Datum) -> usize {
    match datum {
        Datum::Tensor(tensor) => tensor.bytes().len(),
        Datum::Sequence(items) => items.iter().map(byte_count).sum(),
        Datum::Optional(Some(inner)) => byte_count(inner),
        _ => 0,
    }
}
