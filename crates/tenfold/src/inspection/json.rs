//! The summary and the whole graph as data.

use serde_json::{Value, json};
use tenfold_ir::Dim;
use tenfold_node::{Body, NodeGraph, NodeId, VarDesc};

use super::totals::{Totals, flops};
use super::{FunctionView, Inspection, annotation, descriptor};
use crate::text::milliseconds;

pub fn document(inspection: &Inspection) -> Value {
    let totals = Totals::of(inspection);
    json!({
        "format": inspection.file.format.to_string(),
        "file_bytes": inspection.file.bytes,
        "opsets": inspection.metadata.opsets,
        "properties": object(&inspection.metadata.properties),
        "parameters": totals.parameters,
        "parameter_bytes": totals.parameter_bytes,
        "operators": totals.operators,
        "unsupported": totals.unsupported,
        "faults": Value::from_iter(inspection.faults.iter().map(ToString::to_string)),
        "functions": Value::from_iter(inspection.functions.iter().map(function)),
    })
}

fn function(function: &FunctionView) -> Value {
    let graph = &function.graph;
    let output =
        |(name, id): &(String, NodeId)| json!({ "name": name, "variable": graph[*id].name() });
    let variables = graph.nodes().filter_map(|(_, node)| descriptor(node));
    let operations = graph
        .operations()
        .filter_map(|(id, _)| operation(graph, id));
    json!({
        "name": function.name,
        "is_entry": function.is_entry,
        "flops": size(&flops(graph)),
        "inputs": names(graph, graph.inputs()),
        "outputs": Value::from_iter(graph.outputs().iter().map(output)),
        "bodies": Value::from_iter(graph.bodies().iter().map(|own| body(graph, own))),
        "variables": Value::from_iter(variables.map(variable)),
        "operations": Value::from_iter(operations),
    })
}

fn variable(variable: &VarDesc) -> Value {
    json!({
        "name": variable.name,
        "type": variable.ty.to_string(),
        "dtype": variable.ty.dtype().map(|dtype| dtype.name()),
        "shape": variable.ty.shape().map(|shape| Value::from_iter(shape.iter().map(size))),
        "stored": variable.value.is_some(),
        "value": variable.short_value(),
    })
}

fn operation(graph: &NodeGraph, id: NodeId) -> Option<Value> {
    let node = &graph[id];
    let op = node.op().ok()??;
    let annotation = annotation(node)?;
    Some(json!({
        "name": node.name(),
        "operator": op.operator,
        "inputs": op.inputs,
        "outputs": op.outputs,
        "attributes": object(&op.attributes),
        "body": graph.body_of(id),
        "flops": size(&annotation.flops),
        "ms": annotation.time.map(milliseconds),
        "delegate": annotation.delegate,
        "remarks": annotation.remarks,
    }))
}

fn body(graph: &NodeGraph, body: &Body) -> Value {
    json!({
        "owner": graph[body.owner].name(),
        "name": body.name,
        "inputs": names(graph, &body.inputs),
        "outputs": names(graph, &body.outputs),
    })
}

fn names(graph: &NodeGraph, ids: &[NodeId]) -> Value {
    ids.iter().map(|&id| graph[id].name()).collect()
}

fn object(pairs: &[(String, String)]) -> Value {
    pairs.iter().cloned().collect()
}

/// A number, an expression over symbols, or null.
fn size(dim: &Dim) -> Value {
    match dim.as_i64() {
        Some(number) => number.into(),
        None if dim.is_unknown() => Value::Null,
        None => dim.to_string().into(),
    }
}
