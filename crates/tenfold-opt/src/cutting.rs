//! Cuts a function at inner values.

use std::collections::HashMap;

use tenfold_ir::{Function, Graph, NodeId, Op, ValueId};

/// The top level's values by name. An output's name wins over a value's own.
pub(crate) fn named_values(function: &Function) -> HashMap<&str, ValueId> {
    let graph = &function.graph;
    let constants = graph
        .values()
        .filter(|&value| graph.constant(value).is_some());
    let inputs = graph.inputs().iter().copied();
    let computed = graph
        .nodes(graph.root())
        .flat_map(|node| graph.node(node).outputs());
    let mut values = HashMap::new();
    for value in constants.chain(inputs).chain(computed.copied()) {
        if let Some(name) = graph.value(value).name() {
            values.insert(name, value);
        }
    }
    for (name, &output) in function.output_names.iter().zip(graph.outputs()) {
        values.insert(name, output);
    }
    values
}

/// Makes the values with these names the outputs, and drops what they do not need.
pub(crate) fn cut(function: &mut Function, names: &[String]) -> Result<(), String> {
    let values = named_values(function);
    let find = |name: &String| match values.get(name.as_str()) {
        Some(&value) => Ok(value),
        None => Err(format!("no value is named {name:?}")),
    };
    let outputs = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let graph = &mut function.graph;
    graph.set_outputs(graph.root(), &outputs);
    function.output_names = names.to_vec();
    let nodes: Vec<_> = graph.nodes(graph.root()).collect();
    for node in nodes.into_iter().rev() {
        if !is_needed(graph, node) {
            graph.remove_node(node);
        }
    }
    for value in graph.values() {
        graph.remove_if_unused_constant(value);
    }
    Ok(())
}

fn is_needed(graph: &Graph, id: NodeId) -> bool {
    let node = graph.node(id);
    let is_read = |&output: &ValueId| graph.value(output).uses().len() > 0;
    // Getting rid of an opaque operator is a common reason to cut.
    let is_opaque = matches!(node.op(), Op::Opaque { .. });
    node.outputs().iter().any(is_read) || (graph.has_effect(id) && !is_opaque)
}
