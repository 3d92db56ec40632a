//! Rules of the operators that have bodies.

use std::collections::BTreeSet;

use tenfold_tensor::DType;

use super::lattice::{forget, join};
use super::site::tensor;
use super::sizes::{self, unify};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{BlockId, Dim, Graph, Op, Symbol, Type};

pub fn rule(graph: &Graph, site: &Site<'_>, bodies: &[BlockId]) -> Result<Vec<Type>> {
    match site.op {
        Op::If => branch(graph, site, bodies),
        Op::Loop => repeat(graph, site, bodies[0]),
        Op::Scan { .. } => scan(graph, site, bodies[0]),
        _ => composite(graph, site, bodies[0]),
    }
}

fn composite(graph: &Graph, site: &Site<'_>, body: BlockId) -> Result<Vec<Type>> {
    let arguments: Vec<_> = (0..site.len()).filter(|&index| site.has(index)).collect();
    check_signature(graph, body, arguments.len(), site.outputs)?;
    for (&index, &input) in arguments.iter().zip(graph.block(body).inputs()) {
        check_argument(site.ty(index), graph.ty(input))?;
    }
    Ok(results(graph, site, body))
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
    for index in 0..site.len() {
        collect_symbols(site.ty(index), &mut outer);
    }
    for value in graph.body_captures(&[body]) {
        collect_symbols(graph.ty(value), &mut outer);
    }
    let mut is_outer = |dim: &Dim| dim.symbols().iter().all(|symbol| outer.contains(symbol));
    let outputs = graph.block(body).outputs().iter();
    outputs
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
    for &body in bodies {
        check_signature(graph, body, 0, site.outputs)?;
    }
    let then = results(graph, site, bodies[0]);
    let otherwise = results(graph, site, bodies[1]);
    let pairs = then.iter().zip(&otherwise);
    let either = pairs.map(|(a, b)| join(a, b)).collect::<Result<_>>()?;
    let condition = site.tracked(0).and_then(|flags| flags.first()?.as_i64());
    Ok(match condition {
        Some(0) => otherwise,
        Some(_) => then,
        None => either,
    })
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
pub fn sliced(input: &Type, axis: Option<&i64>) -> Result<(Dim, Type)> {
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
