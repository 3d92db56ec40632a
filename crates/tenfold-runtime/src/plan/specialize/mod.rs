//! Walks a graph with concrete shapes: computes what they decide, and traces the rest.

mod nested;
mod unroll;

use std::collections::HashSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenfold_ir::infer::{self, Operand};
use tenfold_ir::{BlockId, Graph, NodeId, Op, RunContext, TensorType, Type, ValueId};
use tenfold_ops::EvalError;
use tenfold_tensor::{Tensor, element_count};

use super::groups::Grouping;
use super::narrow::narrow;
use super::schedule::Scheduler;
use super::sections::Section;
use super::settle::settle;
use super::{Binding, Cut, End, FunctionFacts, NestedPlan, Segment, Source};
use crate::program::Shared;
use crate::{Constant, StaticId, StaticNode, StaticValue, Trace};

/// Larger values that depend on the shapes are computed in each run, since every cached plan would hold its own.
const MAX_FOLDED_BYTES: usize = 256 << 10;

#[derive(Clone)]
enum Local {
    Traced { id: StaticId, is_invariant: bool },
    Other(Source),
}

pub struct Specializer<'a> {
    program: &'a Shared,
    function: usize,
    graph: &'a Graph,
    facts: &'a FunctionFacts,
    cx: &'a RunContext,
    /// The block whose outputs end the chain of segments.
    top: BlockId,
    /// The section that is being planned, if it is only that.
    section: Option<&'a Section>,
    locals: FxHashMap<ValueId, Local>,
    /// Values that share a slot stay one traced value, so that the slot is freed after the last read of any of them.
    traced_slots: FxHashMap<usize, StaticId>,
    trace: Trace,
    /// The types of the traced values that have needed one.
    types: Vec<Option<Type>>,
    /// Where a run finds the traced values that were there before the segment.
    sources: Vec<(StaticId, Source)>,
    nodes: Vec<StaticNode>,
    /// The plans of the nodes that stand for sections, by their first outputs.
    nested: FxHashMap<StaticId, NestedPlan>,
    /// How many more nodes may come from unrolling.
    unrollable: usize,
}

impl<'a> Specializer<'a> {
    pub fn new(program: &'a Shared, function: usize, top: BlockId, cx: &'a RunContext) -> Self {
        Specializer {
            program,
            function,
            graph: &program.module.functions[function].graph,
            facts: &program.facts[function],
            cx,
            top,
            section: None,
            locals: FxHashMap::default(),
            traced_slots: FxHashMap::default(),
            trace: Trace::default(),
            types: Vec::new(),
            sources: Vec::new(),
            nodes: Vec::new(),
            nested: FxHashMap::default(),
            unrollable: unroll::MAX_UNROLLED_NODES,
        }
    }

    pub fn bind(&mut self, value: ValueId, binding: Binding) {
        let local = match binding {
            Binding::Known {
                constant,
                dtype,
                shape,
                is_invariant,
            } => self.known(
                StaticValue {
                    dtype,
                    shape,
                    constant: Some(constant),
                },
                is_invariant,
            ),
            Binding::Tensor {
                source,
                dtype,
                shape,
            } => {
                let slot = source.slot();
                let id = slot
                    .and_then(|slot| self.traced_slots.get(&slot).copied())
                    .unwrap_or_else(|| {
                        let id = self.trace.add(StaticValue {
                            dtype,
                            shape,
                            constant: None,
                        });
                        self.sources.push((id, source));
                        id
                    });
                self.traced_slots.extend(slot.map(|slot| (slot, id)));
                Local::Traced {
                    id,
                    is_invariant: false,
                }
            }
            Binding::Other(source) => Local::Other(source),
        };
        self.locals.insert(value, local);
    }

    /// Plans from `next` in `block` as far as the shapes decide the way. Slots below `first_slot` are taken.
    pub fn plan(
        mut self,
        id: u64,
        block: BlockId,
        next: Option<NodeId>,
        first_slot: usize,
    ) -> Result<Segment, EvalError> {
        let exit = self
            .walk(self.top, block, next)?
            .map_or(Exit::Return, Exit::Cut);
        self.finish(id, exit, first_slot)
    }

    /// Goes from `next` in `block` to the end of `top` or of the section, or to a cut, which it gives.
    fn walk(
        &mut self,
        top: BlockId,
        mut block: BlockId,
        mut next: Option<NodeId>,
    ) -> Result<Option<NodeId>, EvalError> {
        let graph = self.graph;
        loop {
            self.cx.check()?;
            let Some(node) = next else {
                let Some(owner) = graph.block(block).owner().filter(|_| block != top) else {
                    return Ok(None);
                };
                self.leave(block, owner)?;
                (block, next) = (graph.node(owner).block(), graph.node(owner).next());
                continue;
            };
            match (self.section, self.facts.section_at(node)) {
                (Some(own), _) if own.end == next => return Ok(None),
                (None, Some(section)) if self.nest(node, section)? => {
                    next = section.end;
                    continue;
                }
                _ => {}
            }
            match self
                .visit(node)
                .map_err(|error| error.at(graph.describe(node)))?
            {
                Visit::Done => next = graph.node(node).next(),
                Visit::Enter(body) => (block, next) = (body, graph.nodes(body).next()),
                Visit::Cut => return Ok(Some(node)),
            }
        }
    }

    fn known(&mut self, value: StaticValue, is_invariant: bool) -> Local {
        Local::Traced {
            id: self.trace.add(value),
            is_invariant,
        }
    }

    fn output_types(&mut self, node: &StaticNode, outputs: usize) -> Result<Vec<Type>, EvalError> {
        self.types.resize(self.trace.value_count(), None);
        for &id in node.inputs.iter().flatten() {
            let value = &self.trace[id];
            let plain = || Type::tensor(value.dtype, value.shape.iter().copied());
            self.types[id.0]
                .get_or_insert_with(|| value.tensor().map_or_else(plain, Type::of_tensor));
        }
        let operand = |id: StaticId| {
            Some(Operand {
                ty: self.types[id.0].as_ref()?,
                constant: self.trace[id].tensor(),
            })
        };
        let operands: SmallVec<[_; 4]> = node
            .inputs
            .iter()
            .map(|input| input.and_then(operand))
            .collect();
        Ok(infer::output_types(&node.op, &operands, outputs)?)
    }

    fn local(&mut self, value: ValueId) -> Result<Local, EvalError> {
        if let Some(local) = self.locals.get(&value) {
            return Ok(local.clone());
        }
        let tensor = self
            .graph
            .constant(value)
            .ok_or_else(|| EvalError::new("a value is read before it is defined"))?;
        let local = self.known(StaticValue::from(tensor.clone()), true);
        self.locals.insert(value, local.clone());
        Ok(local)
    }

    fn leave(&mut self, body: BlockId, owner: NodeId) -> Result<(), EvalError> {
        let (graph, is_branch) = (self.graph, matches!(self.graph.node(owner).op(), Op::If));
        for (&inner, &outer) in graph
            .block(body)
            .outputs()
            .iter()
            .zip(graph.node(owner).outputs())
        {
            let mut local = self.local(inner)?;
            if let Local::Traced { is_invariant, .. } = &mut local {
                // Another plan may take the other branch.
                *is_invariant &= !is_branch;
            }
            self.locals.insert(outer, local);
        }
        Ok(())
    }

    fn visit(&mut self, id: NodeId) -> Result<Visit, EvalError> {
        let (graph, node) = (self.graph, self.graph.node(id));
        let locals: SmallVec<[Option<Local>; 4]> = node
            .inputs()
            .iter()
            .map(|input| input.map(|input| self.local(input)).transpose())
            .collect::<Result<_, _>>()?;
        match (node.op(), node.bodies(), locals.as_slice()) {
            (Op::Identity, _, [Some(local)]) => {
                self.locals
                    .extend(node.outputs().iter().map(|&output| (output, local.clone())));
                return Ok(Visit::Done);
            }
            (Op::Composite { .. }, &[body], _) => {
                self.locals.extend(
                    graph
                        .block(body)
                        .inputs()
                        .iter()
                        .copied()
                        .zip(locals.into_iter().flatten()),
                );
                return Ok(Visit::Enter(body));
            }
            (Op::If, _, [Some(Local::Traced { id: condition, .. })]) => {
                let Some(condition) = self.trace[*condition].tensor() else {
                    return Ok(Visit::Cut);
                };
                return Ok(Visit::Enter(chosen_branch(graph, id, condition.bytes())?));
            }
            (Op::Scan { .. }, &[body], _) if self.unroll(id, body, &locals)? => {
                return Ok(Visit::Done);
            }
            _ if !node.bodies().is_empty() || !graph.is_deterministic(id) => return Ok(Visit::Cut),
            _ => {}
        }

        let mut inputs = SmallVec::new();
        let mut all_invariant = true;
        for local in locals {
            inputs.push(match local {
                Some(Local::Other(_)) => return Ok(Visit::Cut),
                Some(Local::Traced { id, is_invariant }) => {
                    all_invariant &= is_invariant;
                    Some(id)
                }
                None => None,
            });
        }
        let traced = StaticNode {
            op: node.op().clone(),
            inputs,
            outputs: SmallVec::new(),
            source: id,
        };
        self.fold_or_trace(traced, all_invariant)
    }

    fn fold_or_trace(
        &mut self,
        mut node: StaticNode,
        all_invariant: bool,
    ) -> Result<Visit, EvalError> {
        let outputs = self.graph.node(node.source).outputs();
        let types = self.output_types(&node, outputs.len())?;
        self.trace.has_quantization |= matches!(
            node.op,
            Op::Quantize { .. }
                | Op::Dequantize { .. }
                | Op::MatMulInteger
                | Op::ConvInteger { .. }
        );
        let all_known = node
            .inputs
            .iter()
            .flatten()
            .all(|&id| self.trace[id].constant.is_some());

        let values: Option<SmallVec<[_; 2]>> = types.iter().map(static_value).collect();
        let is_small =
            |value: &StaticValue| byte_count(value).is_some_and(|bytes| bytes <= MAX_FOLDED_BYTES);
        let folded = match (&node.op, &values) {
            (Op::Shape { .. } | Op::Size, Some(values)) => {
                let constant = |integers| {
                    Ok::<_, EvalError>(vec![Tensor::new(&values[0].shape, integers)?.into()])
                };
                types[0].integers().map(constant).transpose()?
            }
            _ if types.iter().any(|ty| ty.as_tensor().is_none()) => None,
            _ if all_invariant => Some(self.facts.invariant(node.source, || {
                self.derive(&node, values.as_deref(), outputs.len())
            })?),
            _ if all_known && values.iter().flatten().all(is_small) => {
                Some(self.evaluate(&node, outputs.len())?)
            }
            _ => None,
        };

        if let Some(results) = folded {
            for (index, (&output, constant)) in outputs.iter().zip(results).enumerate() {
                let typed = match &values {
                    Some(values) => values[index].clone(),
                    None => constant.tensor(self.cx)?.clone().into(),
                };
                let local = self.known(
                    StaticValue {
                        constant: Some(constant),
                        ..typed
                    },
                    all_invariant,
                );
                self.locals.insert(output, local);
            }
            return Ok(Visit::Done);
        }
        let Some(values) = values else {
            return Ok(Visit::Cut);
        };
        self.nodes.extend(settle(&mut self.trace, &mut node));
        for ((&output, value), ty) in outputs.iter().zip(values).zip(types) {
            byte_count(&value).ok_or_else(|| {
                EvalError::new(format!("a result of type {ty} is too large to address"))
            })?;
            let id = self.trace.add(value);
            self.types.resize(id.0, None);
            self.types.push(Some(ty));
            node.outputs.push(id);
            self.locals.insert(
                output,
                Local::Traced {
                    id,
                    is_invariant: false,
                },
            );
        }
        self.nodes.push(node);
        Ok(Visit::Done)
    }

    fn constants(&self, node: &StaticNode) -> Vec<Option<Constant>> {
        node.inputs
            .iter()
            .map(|input| self.trace[(*input)?].constant.clone())
            .collect()
    }

    fn evaluate(&self, node: &StaticNode, outputs: usize) -> Result<Vec<Constant>, EvalError> {
        Ok(
            crate::constant::evaluate(&node.op, &self.constants(node), outputs, self.cx)?
                .into_iter()
                .map(Constant::from)
                .collect(),
        )
    }

    /// Like `evaluate`, but leaves a large result for later where a delegate may do without it.
    fn derive(
        &self,
        node: &StaticNode,
        values: Option<&[StaticValue]>,
        outputs: usize,
    ) -> Result<Vec<Constant>, EvalError> {
        let (Some([value]), Some(constant)) =
            (values, Constant::derive(&node.op, self.constants(node)))
        else {
            return self.evaluate(node, outputs);
        };
        if element_count(&value.shape)? <= TensorType::MAX_TRACKED_ELEMENTS {
            constant.tensor(self.cx)?;
        }
        Ok(vec![constant])
    }

    fn finish(mut self, id: u64, exit: Exit<'_>, first_slot: usize) -> Result<Segment, EvalError> {
        let graph = self.graph;
        let Exports {
            inputs,
            captures,
            live,
        } = self.exports(exit);
        let mut wanted = Vec::new();
        for &value in inputs.iter().flatten().chain(&captures) {
            if let Local::Traced { id, .. } = self.local(value)? {
                self.trace[id].compute(self.cx)?;
            }
        }
        for &value in inputs.iter().flatten().chain(&captures).chain(&live) {
            if let Local::Traced { id, .. } = self.local(value)? {
                wanted.push(id);
            }
        }

        let nodes = if self.program.may_rewrite {
            narrow(&mut self.trace, self.nodes, &wanted)
        } else {
            self.nodes
        };
        let mut scheduler = Scheduler::new(&self.trace, self.sources, self.nested, first_slot);
        let (nodes, delegates) = (
            nodes.iter().collect(),
            self.program.working_delegates().collect(),
        );
        let mut grouping = Grouping {
            trace: &self.trace,
            nodes,
            wanted: &wanted,
            delegates,
            left: Vec::new(),
        };
        let steps = scheduler.schedule(
            grouping.groups(),
            &wanted,
            &self.program.delegates,
            graph,
            self.cx,
        )?;
        let source = |value: &ValueId| match &self.locals[value] {
            Local::Traced { id, .. } => scheduler.source(*id),
            Local::Other(source) => source.clone(),
        };
        let binding = |value: &ValueId| match self.locals[value] {
            Local::Traced { id, is_invariant } => match self.trace[id].clone() {
                StaticValue {
                    constant: Some(constant),
                    dtype,
                    shape,
                } => Binding::Known {
                    constant,
                    dtype,
                    shape,
                    is_invariant,
                },
                StaticValue { dtype, shape, .. } => Binding::Tensor {
                    source: source(value),
                    dtype,
                    shape,
                },
            },
            Local::Other(_) => Binding::Other(source(value)),
        };
        let end = match exit {
            Exit::Return => End::Return(inputs.iter().flatten().map(source).collect()),
            Exit::Yield(outputs) => End::Yield(outputs.iter().map(binding).collect()),
            Exit::Cut(node) => {
                let kept: HashSet<_> = live
                    .iter()
                    .filter_map(|value| binding(value).slot())
                    .collect();
                let read = inputs
                    .iter()
                    .flatten()
                    .chain(&captures)
                    .filter_map(|value| source(value).slot());
                let frees = read.filter(|slot| !kept.contains(slot)).collect();
                End::Cut(Cut {
                    node,
                    inputs: inputs
                        .iter()
                        .map(|input| input.as_ref().map(source))
                        .collect(),
                    captures: captures
                        .iter()
                        .map(|value| (*value, source(value)))
                        .collect(),
                    live: live.iter().map(|value| (*value, binding(value))).collect(),
                    frees,
                })
            }
        };
        let own_constants = self.locals.values().filter_map(|local| match local {
            Local::Traced {
                id,
                is_invariant: false,
            } => self.trace[*id].tensor(),
            _ => None,
        });
        let bytes = scheduler.bytes
            + own_constants
                .map(|tensor| tensor.bytes().len())
                .sum::<usize>();
        Ok(Segment {
            id,
            steps,
            left: grouping.left,
            end,
            slots: scheduler.slots,
            bytes,
        })
    }

    fn exports(&self, exit: Exit<'_>) -> Exports {
        let graph = self.graph;
        let node = match exit {
            Exit::Return => {
                let inputs = graph
                    .block(self.top)
                    .outputs()
                    .iter()
                    .copied()
                    .map(Some)
                    .collect();
                return Exports {
                    inputs,
                    ..Exports::default()
                };
            }
            Exit::Yield(outputs) => {
                return Exports {
                    live: outputs.to_vec(),
                    ..Exports::default()
                };
            }
            Exit::Cut(node) => node,
        };
        let is_branch = matches!(graph.node(node).op(), Op::If);
        let is_read = if is_branch {
            FunctionFacts::is_read_after_start
        } else {
            FunctionFacts::is_read_after_end
        };
        let is_live =
            |value: &ValueId| graph.constant(*value).is_none() && is_read(self.facts, *value, node);
        let mut live: Vec<_> = self.locals.keys().copied().filter(is_live).collect();
        live.sort_unstable();
        let captures = if is_branch {
            Vec::new()
        } else {
            graph.captures(node)
        };
        Exports {
            inputs: graph.node(node).inputs().to_vec(),
            captures,
            live,
        }
    }
}

enum Visit {
    Done,
    Enter(BlockId),
    Cut,
}

/// Where a walk stopped.
#[derive(Clone, Copy)]
enum Exit<'a> {
    Return,
    /// At the end of a section with these outputs.
    Yield(&'a [ValueId]),
    Cut(NodeId),
}

/// The values that leave a segment.
#[derive(Default)]
struct Exports {
    /// The operands of the node at the cut, or the block's outputs.
    inputs: Vec<Option<ValueId>>,
    captures: Vec<ValueId>,
    live: Vec<ValueId>,
}

pub fn chosen_branch(graph: &Graph, node: NodeId, condition: &[u8]) -> Result<BlockId, EvalError> {
    match (condition, graph.node(node).bodies()) {
        ([1], &[then, _]) => Ok(then),
        ([0], &[_, otherwise]) => Ok(otherwise),
        _ => Err(EvalError::new("the condition must be one bool")),
    }
}

fn static_value(ty: &Type) -> Option<StaticValue> {
    let tensor = ty.as_tensor()?;
    Some(StaticValue {
        dtype: tensor.dtype,
        shape: tensor.static_shape()?,
        constant: None,
    })
}

fn byte_count(value: &StaticValue) -> Option<usize> {
    value.dtype.bytes_for(element_count(&value.shape).ok()?)
}
