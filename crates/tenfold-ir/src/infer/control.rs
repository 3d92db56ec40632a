//! Rules of the operators that have bodies, and the types that their bodies may assume.

use std::collections::BTreeSet;

use tenfold_tensor::DType;

use super::lattice::{forget, join, map_tensors};
use super::nodes::{infer_node, name_unknowns};
use super::site::tensor;
use super::sizes::{self, unify};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{BlockId, Dim, Graph, NodeId, Op, Symbol, TensorType, Type, ValueId};

pub fn rule(graph: &Graph, site: &Site<'_>, bodies: &[BlockId]) -> Result<Vec<Type>> {
    match site.op {
        Op::If => branch(graph, site, bodies),
        Op::Loop => repeat(graph, site, bodies[0]),
        Op::Scan { .. } => scan(graph, site, bodies[0]),
        _ => {
            let arguments: Vec<_> = (0..site.len()).filter(|&index| site.has(index)).collect();
            check_signature(graph, bodies[0], arguments.len(), site.outputs)?;
            for (&index, &input) in arguments.iter().zip(graph.block(bodies[0]).inputs()) {
                check_argument(site.ty(index), graph.ty(input))?;
            }
            Ok(results(graph, site, bodies[0]))
        }
    }
}

fn check_signature(graph: &Graph, body: BlockId, inputs: usize, outputs: usize) -> Result<()> {
    let taken = graph.block(body).inputs().len();
    let given = graph.block(body).outputs().len();
    ensure!(
        taken == inputs,
        "a body takes {taken} inputs, expected {inputs}"
    );
    ensure!(
        given == outputs,
        "a body gives {given} outputs, expected {outputs}"
    );
    Ok(())
}

fn check_argument(argument: &Type, input: &Type) -> Result<()> {
    let is_optional = |ty: &Type| matches!(ty, Type::Optional(_));
    let fits = is_optional(argument) != is_optional(input) || !argument.conflicts_with(input);
    ensure!(fits, "a body takes {input}, but is given {argument}");
    Ok(())
}

fn collect_symbols(ty: &Type, symbols: &mut BTreeSet<Symbol>) {
    forget(ty, &mut |dim| {
        symbols.extend(dim.symbols());
        true
    });
}

/// The types of a body's outputs as seen from outside, where the symbols that it binds mean nothing.
fn results(graph: &Graph, site: &Site<'_>, body: BlockId) -> Vec<Type> {
    let mut outer = BTreeSet::new();
    (0..site.len()).for_each(|index| collect_symbols(site.ty(index), &mut outer));
    graph
        .body_captures(&[body])
        .into_iter()
        .for_each(|value| collect_symbols(graph.ty(value), &mut outer));
    let mut is_outer = |dim: &Dim| dim.symbols().iter().all(|symbol| outer.contains(symbol));
    graph
        .block(body)
        .outputs()
        .iter()
        .map(|&output| forget(graph.ty(output), &mut is_outer))
        .collect()
}

fn expect_flag(site: &Site<'_>, index: usize) -> Result<()> {
    site.expect_tensor(index)?;
    site.expect(index, Class::Bool)?;
    site.expect_single(index)
}

fn branch(graph: &Graph, site: &Site<'_>, bodies: &[BlockId]) -> Result<Vec<Type>> {
    expect_flag(site, 0)?;
    bodies
        .iter()
        .try_for_each(|&body| check_signature(graph, body, 0, site.outputs))?;
    let then = results(graph, site, bodies[0]);
    let otherwise = results(graph, site, bodies[1]);
    let either = then
        .iter()
        .zip(&otherwise)
        .map(|(a, b)| join(a, b))
        .collect::<Result<_>>()?;
    Ok(
        match site
            .tracked(0)
            .and_then(|condition| condition.first()?.as_i64())
        {
            Some(0) => otherwise,
            Some(_) => then,
            None => either,
        },
    )
}

/// Steps stacked along an axis. With no steps at all, only a step's constant sizes can be had.
fn stacked(step: &Type, axis: i64, count: Dim) -> Result {
    ensure!(
        matches!(step, Type::Tensor(_) | Type::Unknown),
        "a step output is {step}, expected a tensor"
    );
    let always_runs = count.is_at_least(&1.into());
    let mut shape = forget(step, &mut |dim| always_runs || dim.as_i64().is_some())
        .shape()
        .map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        shape.insert(sizes::axis(axis, shape.len() + 1)?, count);
    }
    Ok(tensor(step.dtype(), shape))
}

fn repeat(graph: &Graph, site: &Site<'_>, body: BlockId) -> Result<Vec<Type>> {
    site.expect_tensor(0)?;
    site.scalar(0)?;
    expect_flag(site, 1)?;
    let carried = site.len().saturating_sub(2);
    ensure!(
        site.outputs >= carried,
        "{carried} values are carried, but there are {} outputs",
        site.outputs
    );
    check_signature(graph, body, carried + 2, site.outputs + 1)?;
    let results = results(graph, site, body);
    let goes_on = &results[0];
    ensure!(
        !goes_on.conflicts_with(&Type::unranked(DType::Bool)),
        "the body's condition is {goes_on}, expected bool"
    );
    let output = |(index, result): (usize, &Type)| {
        if index >= carried {
            return stacked(result, 0, Dim::UNKNOWN);
        }
        check_argument(
            site.ty(index + 2),
            graph.ty(graph.block(body).inputs()[index + 2]),
        )?;
        join(site.ty(index + 2), result)
    };
    results[1..].iter().enumerate().map(output).collect()
}

/// The length of a scanned input, and the type of its slices.
fn sliced(input: &Type, axis: Option<&i64>) -> Result<(Dim, Type)> {
    let Some(mut shape) = input.shape().map(<[Dim]>::to_vec) else {
        return Ok((Dim::UNKNOWN, input.without_shape()));
    };
    let length = shape.remove(sizes::axis(axis.copied().unwrap_or(0), shape.len())?);
    Ok((length, tensor(input.dtype(), Some(shape))))
}

fn scan(graph: &Graph, site: &Site<'_>, body: BlockId) -> Result<Vec<Type>> {
    let Op::Scan {
        scanned,
        input_axes,
        reverse_inputs,
        output_axes,
        reverse_outputs,
    } = site.op
    else {
        return Ok(Vec::new());
    };
    site.expect_tensors()?;
    ensure!(
        (1..=site.len()).contains(scanned),
        "cannot scan {scanned} of {} inputs",
        site.len()
    );
    let states = site.len() - scanned;
    ensure!(
        site.outputs >= states,
        "there are {states} states, but {} outputs",
        site.outputs
    );
    let steps = site.outputs - states;
    let lengths = [
        input_axes.len(),
        reverse_inputs.len(),
        output_axes.len(),
        reverse_outputs.len(),
    ];
    for (length, wanted) in lengths.into_iter().zip([*scanned, *scanned, steps, steps]) {
        ensure!(
            length == 0 || length == wanted,
            "a list of axes or directions has {length} entries, expected {wanted}"
        );
    }
    check_signature(graph, body, site.len(), site.outputs)?;
    let mut count = Dim::UNKNOWN;
    for (index, &input) in graph.block(body).inputs().iter().enumerate() {
        let (length, argument) = match index.checked_sub(states) {
            Some(position) => sliced(site.ty(index), input_axes.get(position))?,
            None => (Dim::UNKNOWN, site.ty(index).clone()),
        };
        count = unify(&count, &length, "the lengths of the scanned inputs")?;
        check_argument(&argument, graph.ty(input))?;
    }
    let output = |(index, result): (usize, &Type)| match index.checked_sub(states) {
        Some(position) => stacked(
            result,
            output_axes.get(position).copied().unwrap_or(0),
            count.clone(),
        ),
        None => join(site.ty(index), result),
    };
    results(graph, site, body)
        .iter()
        .enumerate()
        .map(output)
        .collect()
}

/// For a `loop` or a `scan`: how many values it carries, and where they start among its body's inputs and outputs.
fn carried_places(op: &Op, operands: usize) -> (usize, usize, usize) {
    match op {
        Op::Scan { scanned, .. } => (operands.saturating_sub(*scanned), 0, 0),
        _ => (operands.saturating_sub(2), 2, 1),
    }
}

impl Graph {
    /// Types that hold on every turn for the inputs of the body of a `loop` or `scan` with these operands. Carried
    /// values may change shape, so theirs is left open: see [`narrow_carried_types`](Self::narrow_carried_types).
    #[doc(hidden)]
    pub fn body_input_types(&self, op: &Op, inputs: &[Option<ValueId>]) -> Result<Vec<Type>> {
        let (carried, first, _) = carried_places(op, inputs.len());
        let operand = |index: usize| {
            inputs
                .get(index)
                .copied()
                .flatten()
                .map_or(&Type::Unknown, |value| self.ty(value))
        };
        let input = |index: usize| match op {
            Op::Loop if index == 0 => Ok(Type::tensor(DType::I64, [0; 0])),
            Op::Loop if index == 1 => Ok(Type::unranked(DType::Bool)),
            Op::Scan { input_axes, .. } if index >= carried => {
                Ok(sliced(operand(index), input_axes.get(index - carried))?.1)
            }
            _ => Ok(operand(index).without_shape()),
        };
        (0..inputs.len().max(first)).map(input).collect()
    }

    /// Finds what the carried values of a `loop` or `scan` keep of their first shapes, and types the body and the
    /// outputs anew with that. Call it before anything reads the outputs. A loop around another is left as it is.
    #[doc(hidden)]
    pub fn narrow_carried_types(&mut self, id: NodeId) {
        const ROUNDS: usize = 3;
        let is_loop = |node| matches!(self.node(node).op(), Op::Loop | Op::Scan { .. });
        let node = self.node(id).clone();
        if !is_loop(id)
            || infer_node(self, id).is_err()
            || self.nodes_within(node.bodies()[0]).any(is_loop)
        {
            return;
        }
        let body = node.bodies()[0];
        let (carried, first_input, first_output) = carried_places(node.op(), node.inputs().len());
        let inputs = self.block(body).inputs()[first_input..][..carried].to_vec();
        let outputs = self.block(body).outputs()[first_output..][..carried].to_vec();
        let open: Vec<Type> = inputs.iter().map(|&input| self.ty(input).clone()).collect();
        let first_type = |&operand| {
            map_tensors(self.ty(operand), &mut |t| TensorType {
                elements: None,
                ..t.clone()
            })
        };
        let mut assumed: Vec<Type> = node
            .inputs()
            .iter()
            .skip(first_input)
            .flatten()
            .map(first_type)
            .collect();
        assumed.truncate(carried);

        // What holds on the first turn, and then holds again after a turn, holds on all of them.
        let is_proven = (0..ROUNDS).any(|_| {
            let is_typed = self.retype(body, &inputs, &assumed);
            let mut holds = is_typed;
            for (ty, &output) in assumed.iter_mut().zip(&outputs) {
                // A value that changes its kind, from an optional to what that held, has no type to assume.
                let widened = join(ty, self.ty(output))
                    .ok()
                    .filter(|widened| *widened != Type::Unknown);
                holds &= widened
                    .as_ref()
                    .is_some_and(|widened| widened.to_string() == ty.to_string());
                *ty = widened.unwrap_or_else(|| ty.clone());
            }
            holds
        });
        if !is_proven {
            self.retype(body, &inputs, &open);
        }
        self.retype_node(id);
    }

    /// Gives a block's inputs new types, and infers all of it afresh. Says whether every node was accepted.
    fn retype(&mut self, block: BlockId, inputs: &[ValueId], types: &[Type]) -> bool {
        for (&input, mut ty) in inputs.iter().zip(types.iter().cloned()) {
            name_unknowns(self, &mut ty);
            self.set_type(input, ty);
        }
        let mut is_accepted = true;
        for id in self.nodes(block).collect::<Vec<_>>() {
            let node = self.node(id).clone();
            let is_composite = matches!(node.op(), Op::Composite { .. });
            let arguments = node.inputs().iter().flatten().filter(|_| is_composite);
            let arguments: Vec<Type> = arguments.map(|&operand| self.ty(operand).clone()).collect();
            for &body in node.bodies() {
                let inputs = self.block(body).inputs().to_vec();
                is_accepted &= self.retype(body, &inputs, &arguments);
            }
            is_accepted &= self.retype_node(id);
        }
        is_accepted
    }

    fn retype_node(&mut self, id: NodeId) -> bool {
        if matches!(
            self.node(id).op(),
            Op::Call { .. } | Op::Opaque { .. } | Op::ReadVariable { .. }
        ) {
            return true;
        }
        let inferred = infer_node(self, id);
        for (index, output) in self.node(id).outputs().to_vec().into_iter().enumerate() {
            let mut ty = inferred
                .as_ref()
                .map_or(Type::Unknown, |types| types[index].clone());
            name_unknowns(self, &mut ty);
            self.set_type(output, ty);
        }
        inferred.is_ok()
    }
}
