//! Operators with bodies, and optionals.

use tenfold_ir::{Op, Type};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop, only_if};
use crate::{proto, types};

pub fn branch(call: &mut Call<'_, '_>) -> Outcome {
    let mut body = |name| call.reader.read_body(call.attributes.required(name)?, &[]);
    let bodies = [body("then_branch")?, body("else_branch")?];
    let node = call.add_with_bodies(Op::If, &bodies, call.node.outputs.len());
    call.outputs_of(node)
}

/// A `loop` or a `scan`.
pub fn repeat(call: &mut Call<'_, '_>, op: Op) -> Outcome {
    // If an operand does not suit the node, the validator says so.
    let input_types = call.reader.graph.body_input_types(&op, &call.inputs).unwrap_or_default();
    let body = call.reader.read_body(call.attributes.required("body")?, &input_types)?;
    let node = call.add_with_bodies(op, &[body], call.node.outputs.len());
    call.reader.graph.narrow_carried_types(node);
    call.outputs_of(node)
}

pub fn scan(call: &mut Call<'_, '_>) -> Outcome {
    // The first version is another operator, with a batch axis and lengths.
    if call.opset < 9 {
        return Err(Stop::KeepOpaque);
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
        call.reader.graph.set_type(outputs[0], Type::Optional(Box::new(item)));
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
    only_if(!types.contains(&Type::Unknown))?;
    let source: &proto::Graph = call.attributes.required("body")?;
    if source.inputs.len() != count || source.outputs.len() != call.node.outputs.len() {
        refuse!("its body must have as many inputs and outputs as it has");
    }
    let body = call.reader.read_body(source, &types)?;
    let graph = &call.reader.graph;
    let dtypes: Vec<_> = graph.block(body).outputs().iter().map(|&output| graph.ty(output).dtype()).collect();
    call.composite(count - 1, |[first], rest| {
        let empty: Vec<_> = dtypes.into_iter().map(|dtype| first.source(Op::MakeSequence { dtype })).collect();
        first.apply(Op::SequenceLength, &[]).times(&empty, |turn| {
            let operands = [first].into_iter().chain(rest.iter().flatten().copied());
            let items = operands
                .map(|x| if matches!(x.ty(), Type::Sequence(_)) { x.apply(Op::SequenceAt, &turn[..1]) } else { x });
            let results = first.inlined(body, &items.collect::<Vec<_>>());
            let longer =
                turn[2..].iter().zip(results).map(|(sequence, item)| sequence.apply(Op::SequenceInsert, &[item]));
            [turn[1]].into_iter().chain(longer).collect()
        })
    })
}
