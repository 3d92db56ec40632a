//! Operators with bodies, and optionals.

use tenfold_ir::expr::{Expr, Place};
use tenfold_ir::{Attribute, Op, Type, ValueId};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop, add_node};
use crate::{names, proto, types};

pub fn branch(call: &mut Call<'_, '_>) -> Outcome {
    let mut body = |name| call.reader.read_body(call.attributes.required(name)?, &[]);
    let bodies = [body("then_branch")?, body("else_branch")?];
    let node = call.add_with_bodies(Op::If, &bodies, call.node.outputs.len());
    call.outputs_of(node)
}

/// A `loop` or a `scan`.
fn repeat(call: &mut Call<'_, '_>, op: Op) -> Outcome {
    // If an operand does not suit the node, the validator says so.
    let input_types = call
        .reader
        .graph
        .body_input_types(&op, &call.inputs)
        .unwrap_or_default();
    let body = call
        .reader
        .read_body(call.attributes.required("body")?, &input_types)?;
    let node = call.add_with_bodies(op, &[body], call.node.outputs.len());
    call.reader.graph.narrow_carried_types(node);
    call.outputs_of(node)
}

pub fn counted_loop(call: &mut Call<'_, '_>) -> Outcome {
    let mut outputs = repeat(call, Op::Loop)?;
    let source: &proto::Graph = call.attributes.required("body")?;
    let carried = call.inputs.len().saturating_sub(2);
    for (output, declared) in outputs
        .iter_mut()
        .zip(source.outputs.iter().skip(1))
        .skip(carried)
    {
        let step: Vec<_> = types::dimensions(declared.ty.as_deref())
            .iter()
            .map(|dim| dim.size.unwrap_or(-1))
            .collect();
        *output = with_declared_steps(call, *output, &step).unwrap_or(*output);
    }
    Ok(outputs)
}

/// A loop that makes no turn gives its steps the shape that its body declares, in which -1 is no size. Otherwise the
/// declaration may be wrong, so it does not become a type. `None` says that the type tells as much already.
fn with_declared_steps(
    call: &mut Call<'_, '_>,
    steps: ValueId,
    declared: &[i64],
) -> Option<ValueId> {
    let graph = &mut call.reader.graph;
    let ty = graph.ty(steps).clone();
    let known = |axis: usize| ty.shape().and_then(|shape| shape.get(axis + 1)?.as_i64());
    let tells_more = (0..declared.len())
        .any(|axis| known(axis).is_none() && (declared[axis] > 0 || ty.rank().is_none()));
    if !tells_more
        || ty.dtype().is_none()
        || ty.rank().is_some_and(|rank| rank != declared.len() + 1)
    {
        return None;
    }
    let step = (0..declared.len()).map(|axis| known(axis).unwrap_or(declared[axis].max(0)));
    let empty: Vec<_> = [0].into_iter().chain(step).collect();

    let block = graph.add_block();
    graph.build(Place::EndOf(block), |builder| {
        let steps = builder.input(ty);
        builder.set_outputs(&[reshaped_if_empty(steps, &empty)]);
    });

    let attributes = [(
        "shape".into(),
        Attribute::List(declared.iter().copied().map(Attribute::Int).collect()),
    )]
    .into();
    let op = Op::Composite {
        domain: names::OWN_DOMAIN.into(),
        name: names::DECLARED_STEPS.into(),
        attributes,
    };
    let node = add_node(graph, call.block, op, &[Some(steps)], &[block], 1);
    graph.node(node).outputs().first().copied()
}

/// Gives stacked steps this shape if there are none.
fn reshaped_if_empty<'b>(steps: Expr<'b>, empty: &[i64]) -> Expr<'b> {
    let is_empty = steps.size(0).equal(0);
    if steps.ty().rank().is_some() {
        return steps.reshape_to(steps.shape().unless(is_empty, steps.list(empty)));
    }
    // The two shapes may differ in length, so one is cut from a list of both.
    let border = steps.integer(empty.len() as i64);
    let start = border.unless(is_empty, 0);
    let end = steps.integer(i64::MAX).unless(is_empty, border);
    let both = steps.list(empty).concat(0, &[steps.shape()]);
    steps.reshape_to(both.slice_between(0, start, end))
}

pub fn scan(call: &mut Call<'_, '_>) -> Outcome {
    // The first version is another operator, with a batch axis and lengths.
    if call.opset < 9 {
        return crate::read::withdrawn::batched_scan(call);
    }
    let given = &mut call.attributes;
    let op = Op::Scan {
        scanned: given.required("num_scan_inputs")?,
        input_axes: given.list("scan_input_axes")?,
        reverse_inputs: given.list("scan_input_directions")?,
        output_axes: given.list("scan_output_axes")?,
        reverse_outputs: given.list("scan_output_directions")?,
    };
    repeat(call, op)
}

/// An empty optional has no operand to take its type from, so the node states it.
pub fn optional(call: &mut Call<'_, '_>) -> Outcome {
    let stated = call.attributes.optional::<proto::Type>("type")?;
    let outputs = call.add(Op::MakeOptional)?;
    if call.input(0).is_none() {
        let item = types::plain(stated.as_ref())?.without_shape();
        call.reader
            .graph
            .set_type(outputs[0], Type::Optional(Box::new(item)));
    }
    Ok(outputs)
}

/// A loop over the items of the first sequence. An operand that is a tensor serves every turn.
pub fn sequence_map(call: &mut Call<'_, '_>) -> Outcome {
    let count = call.inputs.len().max(1);
    call.expect_inputs(count, count)?;
    let item = |index| match call.ty(index) {
        Type::Sequence(item) => item.without_shape(),
        other => other.without_shape(),
    };
    let types: Vec<_> = (0..count).map(item).collect();
    if types.contains(&Type::Unknown) {
        return Err(Stop::Untyped);
    }
    let source: &proto::Graph = call.attributes.required("body")?;
    if source.inputs.len() != count || source.outputs.len() != call.node.outputs.len() {
        refuse!("its body must have as many inputs and outputs as it has");
    }
    let body = call.reader.read_body(source, &types)?;
    let graph = &call.reader.graph;
    let dtypes: Vec<_> = graph
        .block(body)
        .outputs()
        .iter()
        .map(|&output| graph.ty(output).dtype())
        .collect();
    call.composite(count - 1, |[first], rest| {
        let empty: Vec<_> = dtypes
            .into_iter()
            .map(|dtype| first.builder().apply(Op::MakeSequence { dtype }, &[]))
            .collect();
        first.apply(Op::SequenceLength, &[]).times(&empty, |turn| {
            let operands = [first].into_iter().chain(rest.iter().flatten().copied());
            let items = operands.map(|x| {
                if matches!(x.ty(), Type::Sequence(_)) {
                    x.apply(Op::SequenceAt, &turn[..1])
                } else {
                    x
                }
            });
            let results = first.builder().inline(body, &items.collect::<Vec<_>>());
            let longer = turn[2..]
                .iter()
                .zip(results)
                .map(|(sequence, item)| sequence.apply(Op::SequenceInsert, &[item]));
            [turn[1]].into_iter().chain(longer).collect()
        })
    })
}
