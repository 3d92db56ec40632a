//! `--json`: the summary and the whole graph.

use crate::ir::{Dim, Function};
use crate::node::{Node, NodeGraph, NodeId, is_unprintable};
use serde_json::{Map, Value, json};

use super::Subject;
use super::census::{Census, annotation, descriptor, flops};
use crate::cli::bench::milliseconds;

pub fn document(subject: &Subject<'_>) -> String {
    let (census, metadata) = (Census::of(subject), &subject.module.metadata);
    let document = json!({
        "format": subject.file.format, "file_bytes": subject.file.bytes,
        "opsets": metadata.opsets, "properties": pairs(&metadata.properties),
        "parameters": census.parameters, "parameter_bytes": census.parameter_bytes,
        "operators": census.operators, "unsupported": census.unsupported,
        "faults": subject.faults.iter().map(ToString::to_string).collect::<Value>(),
        "functions": subject.graphs.iter().map(|(source, graph)| function(source, graph)).collect::<Value>(),
    });
    // JSON allows some characters that a terminal would obey. They can only stand inside strings.
    let mut text = String::new();
    for c in document.to_string().chars() {
        if is_unprintable(c) {
            text.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            text.push(c)
        }
    }
    text + "\n"
}

fn pairs(pairs: &[(String, String)]) -> Map<String, Value> {
    pairs
        .iter()
        .map(|(key, value)| (key.clone(), value.as_str().into()))
        .collect()
}

/// A number, an expression over symbols, or null.
fn size(dim: &Dim) -> Value {
    dim.as_i64().map_or_else(
        || json!((!dim.is_unknown()).then(|| dim.to_string())),
        Value::from,
    )
}

fn function(source: &Function, graph: &NodeGraph) -> Value {
    let names = |ids: &[NodeId]| ids.iter().map(|&id| graph[id].name()).collect::<Value>();
    let variable = |(_, node): (NodeId, &Node)| {
        let variable = descriptor(node)?;
        Some(json!({
            "name": variable.name, "type": variable.ty.to_string(), "dtype": variable.ty.dtype().map(|dtype| dtype.name()),
            "shape": variable.ty.shape().map(|shape| shape.iter().map(size).collect::<Value>()),
            "stored": variable.value.is_some(), "value": variable.short_value(),
        }))
    };
    let operation = |(id, node): (NodeId, &Node)| {
        let (op, annotation) = (node.op().ok()??, annotation(node)?);
        Some(json!({
            "name": node.name(), "operator": op.operator, "inputs": op.inputs, "outputs": op.outputs,
            "attributes": pairs(&op.attributes), "body": graph.body_of(id), "flops": size(&annotation.flops),
            "ms": annotation.time.map(milliseconds), "delegate": annotation.delegate, "remarks": annotation.remarks,
        }))
    };
    let bodies = graph.bodies().iter().map(|body| {
        let (owner, inputs, outputs) = (
            graph[body.owner].name(),
            names(&body.inputs),
            names(&body.outputs),
        );
        json!({ "owner": owner, "name": body.name, "inputs": inputs, "outputs": outputs })
    });
    let outputs = graph
        .outputs()
        .iter()
        .map(|(name, id)| json!({ "name": name, "variable": graph[*id].name() }));
    json!({
        "name": source.name, "is_entry": source.is_entry, "flops": size(&flops(graph)),
        "inputs": names(graph.inputs()), "outputs": outputs.collect::<Value>(), "bodies": bodies.collect::<Value>(),
        "variables": graph.nodes().filter_map(variable).collect::<Value>(),
        "operations": graph.operations().filter_map(operation).collect::<Value>(),
    })
}
