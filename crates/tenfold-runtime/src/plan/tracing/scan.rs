//! Traces a `scan` as one node with a body, so that a delegate can run all its turns as a part of its own plan.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BlockId, NodeId, Op};
use tenfold_ops::EvalError;

use super::{Exit, Kind, Local, Tracer, Visit};
use crate::plan::Position;
use crate::trace::Runner;
use crate::{Body, Size, StaticId, StaticNode, StaticValue};

fn axis_at(axes: &[i64], index: usize, rank: usize) -> Option<usize> {
    axis_index(axes.get(index).copied().unwrap_or(0), rank)
}

/// The items whose mark is as wanted. Those past the last mark count as not marked.
fn marked<T: Copy>(items: &[T], marks: &[bool], wanted: bool) -> impl Iterator<Item = T> {
    let marks = marks.iter().chain(std::iter::repeat(&false));
    items
        .iter()
        .zip(marks)
        .filter(move |&(_, &mark)| mark == wanted)
        .map(|(&item, _)| item)
}

impl Tracer<'_> {
    /// A scan that no delegate takes runs between two stages, as any loop does.
    pub(super) fn scan(&mut self, id: NodeId, body: BlockId) -> Result<Visit, EvalError> {
        let read = self.graph.node(id).inputs().iter().flatten().copied();
        let operands = Vec::from_iter(read.map(|value| self.local(value)));
        let captures = Vec::from_iter(
            self.graph
                .captures(id)
                .into_iter()
                .map(|value| self.local(value)),
        );
        if operands
            .iter()
            .chain(&captures)
            .any(|local| local.kind == Kind::Unsized)
        {
            return Ok(Visit::Stop(Exit::Sizes(id)));
        }
        let may_trace =
            self.leaves_sizes_open && operands.iter().all(|local| local.kind != Kind::Other);
        // What every turn hands on unchanged is not carried. The body reads it from outside, and so may know it as a weight.
        let inputs = self.graph.block(body).inputs();
        let is_unchanged = Vec::from_iter(
            inputs
                .iter()
                .map(|&input| self.facts.origin(input).is_some()),
        );
        let outputs = self.graph.node(id).outputs();
        let outer_nodes = std::mem::take(&mut self.nodes);
        let traced = if may_trace {
            self.locals
                .extend(marked(inputs, &is_unchanged, true).zip(marked(
                    &operands,
                    &is_unchanged,
                    true,
                )));
            let operands = Vec::from_iter(marked(&operands, &is_unchanged, false));
            self.scan_node(id, body, &operands, &is_unchanged)?
        } else {
            None
        };
        self.nodes = outer_nodes;

        let is_taken = |node: &StaticNode| {
            let mut delegates = self.program.working_delegates().flatten();
            delegates.any(|delegate| delegate.shares_memory() && delegate.takes(node, &self.trace))
        };
        let Some(node) = traced.filter(is_taken) else {
            return Ok(Visit::Stop(Exit::Control(id)));
        };
        let results = node.outputs.iter().map(|&id| Local {
            id,
            kind: Kind::Tensor,
        });
        self.locals
            .extend(marked(outputs, &is_unchanged, false).zip(results));
        self.locals
            .extend(marked(outputs, &is_unchanged, true).zip(marked(
                &operands,
                &is_unchanged,
                true,
            )));
        self.nodes.push(node);
        Ok(Visit::Done)
    }

    /// `None` if it has no turns, or if its turns could differ in their sizes.
    fn scan_node(
        &mut self,
        id: NodeId,
        block: BlockId,
        operands: &[Local],
        is_unchanged: &[bool],
    ) -> Result<Option<StaticNode>, EvalError> {
        let op = self.graph.node(id).op();
        let Op::Scan {
            scanned,
            input_axes,
            output_axes,
            ..
        } = op
        else {
            return Ok(None);
        };
        let (carried, sequences) = operands.split_at(operands.len().saturating_sub(*scanned));
        let Some((turns, slices)) = self.slices(sequences, input_axes) else {
            return Ok(None);
        };
        let like = |value: &StaticValue| StaticValue::new(value.dtype, value.sizes.clone());
        let states = Vec::from_iter(carried.iter().map(|local| like(&self.trace[local.id])));
        let Some(body) = self.body(block, [states.clone(), slices].concat(), is_unchanged)? else {
            return Ok(None);
        };

        let mut results = Vec::new();
        for (index, &output) in body.outputs.iter().enumerate() {
            let mut result = like(&self.trace[output]);
            let fits = match states.get(index) {
                Some(state) => state.dtype == result.dtype && state.sizes == result.sizes,
                None => {
                    let axis = axis_at(output_axes, index - states.len(), result.sizes.len() + 1);
                    axis.inspect(|&axis| result.sizes.insert(axis, turns))
                        .is_some()
                }
            };
            if !fits {
                return Ok(None);
            }
            results.push(like(&result));
        }
        let inputs = operands
            .iter()
            .map(|local| local.id)
            .chain(outer_values(&body));
        let mut node = StaticNode::new(op.clone(), inputs.map(Some), id);
        node.outputs
            .extend(results.into_iter().map(|result| self.trace.add(result)));
        node.body = Some(Arc::new(body));
        Ok(Some(node))
    }

    /// The number of turns, and the type of each sequence's slices.
    fn slices(&self, sequences: &[Local], axes: &[i64]) -> Option<(Size, Vec<StaticValue>)> {
        let mut turns = None;
        let mut slices = Vec::new();
        for (index, sequence) in sequences.iter().enumerate() {
            let sequence = &self.trace[sequence.id];
            let mut sizes = sequence.sizes.clone();
            let length = sizes.remove(axis_at(axes, index, sizes.len())?);
            (length > 0 && length == *turns.get_or_insert(length)).then_some(())?;
            slices.push(StaticValue::new(sequence.dtype, sizes));
        }
        Some((turns?, slices))
    }

    /// `None` unless all its sizes are known before it runs.
    fn body(
        &mut self,
        block: BlockId,
        arguments: Vec<StaticValue>,
        is_unchanged: &[bool],
    ) -> Result<Option<Body>, EvalError> {
        let graph = self.graph;
        let mut inputs = Vec::new();
        for (input, argument) in
            marked(graph.block(block).inputs(), is_unchanged, false).zip(arguments)
        {
            let local = self.add(argument, Kind::Tensor);
            self.locals.insert(input, local);
            inputs.push(local.id);
        }
        let exit = self.walk(block, Position::start_of(graph, block))?;
        if !matches!(exit, Exit::Return) || self.nodes.iter().any(|node| node.runner != Runner::Any)
        {
            return Ok(None);
        }
        let outputs = Vec::from_iter(
            marked(graph.block(block).outputs(), is_unchanged, false)
                .map(|output| self.local(output)),
        );
        let are_tensors = outputs
            .iter()
            .all(|local| matches!(local.kind, Kind::Tensor | Kind::Weight));
        let outputs = Vec::from_iter(outputs.iter().map(|local| local.id));
        let gives_anything = !outputs.is_empty();
        Ok((are_tensors && gives_anything).then(|| Body {
            inputs,
            nodes: std::mem::take(&mut self.nodes),
            outputs,
        }))
    }
}

/// What a body reads but does not define.
fn outer_values(body: &Body) -> Vec<StaticId> {
    let computed = body.nodes.iter().flat_map(|node| &node.outputs);
    let mut seen: FxHashSet<StaticId> = body.inputs.iter().chain(computed).copied().collect();
    let read = body
        .nodes
        .iter()
        .flat_map(|node| node.inputs.iter().flatten())
        .chain(&body.outputs);
    read.copied().filter(|&id| seen.insert(id)).collect()
}
