//! A `scan`, as a loop around the steps of its body.

use tenfold_ir::Op;
use tenfold_ir::geometry::axis_index;
use tenfold_runtime::Body;
use tenfold_tensor::DType;

use crate::{
    Builder, Carried, Direction, Element, Node, Order, Result, Role, Target, Value, View, row_major,
};

/// The role of a `scan`, if the target `takes` each node of its body and none of those is a loop itself.
pub fn role<T: Target>(node: Node<'_>, takes: impl Fn(Node<'_>) -> bool) -> Option<Role<T>> {
    let is_loop =
        |inner: Node<'_>| inner.body().is_some() || matches!(inner.op(), Op::Recurrent { .. });
    let is_taken = node.body().is_some()
        && node
            .body_nodes()
            .all(|inner| !is_loop(inner) && takes(inner));
    (is_taken && node.outputs().len() > 0).then_some(Role::Multiple(lower))
}

/// A scanned operand or a stacked result.
struct Sequence {
    /// With the scanned axis first.
    view: View,
    direction: Direction,
}

impl Sequence {
    fn new(view: &View, index: usize, axes: &[i64], reversed: &[bool]) -> Sequence {
        Sequence {
            view: view.permuted(&scanned_axis_first(axes, index, view.rank())),
            direction: Direction::backward_if(reversed.get(index) == Some(&true)),
        }
    }
}

fn scanned_axis_first(axes: &[i64], index: usize, rank: usize) -> Order {
    let axis = axis_index(axes.get(index).copied().unwrap_or(0), rank)
        .expect("the trace checked the axis");
    [axis]
        .into_iter()
        .chain((0..rank).filter(|&other| other != axis))
        .collect()
}

fn lower<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<Vec<View>> {
    let (
        Op::Scan {
            scanned,
            input_axes,
            reverse_inputs,
            output_axes,
            reverse_outputs,
        },
        Some(body),
    ) = (node.op(), node.body())
    else {
        unreachable!("the role is for scans")
    };
    let carried = body.inputs.len() - scanned;
    let mut results = Vec::new();
    for initial in node.inputs().take(carried) {
        let initial = builder.stored(initial)?;
        results.push(builder.state(&initial));
    }
    let mut sources = Vec::new();
    for (index, sequence) in node.inputs_from(carried).take(*scanned).enumerate() {
        sources.push(Sequence::new(
            &builder.stored(sequence)?,
            index,
            input_axes,
            reverse_inputs,
        ));
    }
    let mut targets = Vec::new();
    for (index, stacked) in node.outputs().skip(carried).enumerate() {
        let dtype = if stacked.is_real() {
            DType::F32
        } else {
            T::stored_as(stacked.dtype())
        };
        let view = builder.allocate(
            Element::plain(dtype),
            stacked.shape(),
            &row_major(stacked.rank()),
        );
        targets.push(Sequence::new(&view, index, output_axes, reverse_outputs));
        results.push(view);
    }
    let turns = sources[0].view.shape[0];
    builder.repeat(turns, |builder| {
        one_turn(builder, body, &results[..carried], &sources, &targets)
    })?;
    Ok(results)
}

fn one_turn<T: Target>(
    builder: &mut Builder<'_, T>,
    body: &Body,
    states: &[View],
    sources: &[Sequence],
    targets: &[Sequence],
) -> Result<Vec<Carried>> {
    let trace = builder.trace();
    let scan = builder.node;
    let slices = Vec::from_iter(
        sources
            .iter()
            .map(|source| builder.read_turn(&source.view, source.direction)),
    );
    for (&input, view) in body.inputs.iter().zip(states.iter().chain(&slices)) {
        builder.define(Value::new(input, trace), view.clone());
    }
    builder.lower_nodes(&Vec::from_iter(&body.nodes), &body.outputs)?;

    builder.node = scan;
    let mut results = Vec::new();
    for &output in &body.outputs {
        let stored = builder.stored(Value::new(output, trace))?;
        results.push(builder.decoded(&stored));
    }
    for (slice, target) in results[states.len()..].iter().zip(targets) {
        builder.write_turn(slice, &target.view, target.direction);
    }
    Ok(states
        .iter()
        .zip(results)
        .map(|(state, next)| Carried {
            state: state.clone(),
            next,
        })
        .collect())
}
