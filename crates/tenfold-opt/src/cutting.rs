//! Cuts a function at inner values.

use std::collections::HashMap;

use tenfold_ir::expr::Place;
use tenfold_ir::{Function, Graph, NodeId, Op, Tensor, ValueId};

use crate::copy::Copier;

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

fn find(function: &Function, names: &[String]) -> Result<Vec<ValueId>, String> {
    let values = named_values(function);
    let find = |name: &String| match values.get(name.as_str()) {
        Some(&value) => Ok(value),
        None => Err(format!("no value is named {name:?}")),
    };
    names.iter().map(find).collect()
}

/// Makes the values with these names the first inputs, and drops what leads only to them.
pub(crate) fn cut_start(function: &mut Function, names: &[String]) -> Result<(), String> {
    let values = find(function, names)?;
    let source = &mut function.graph;
    let kept = source.inputs().to_vec();
    let mut added = Vec::new();
    for (name, value) in names.iter().zip(values) {
        let input = source.add_input(source.root(), name, source.ty(value).without_symbols());
        source.replace_uses(value, input);
        added.push(input);
    }
    drop_unneeded(source);

    let mut graph = Graph::new();
    let root = graph.root();
    let mut arguments = HashMap::new();
    let is_read = |input: &ValueId| source.value(*input).uses().len() > 0;
    if let Some(place) = added.iter().position(|input| !is_read(input)) {
        return Err(format!("no output needs {:?} as an input", names[place]));
    }
    for input in added.into_iter().chain(kept).filter(is_read) {
        let ty = graph.build(Place::EndOf(root), |builder| {
            builder.with_symbols(source.ty(input).clone())
        });
        let own = graph.add_input(root, source.value(input).name().unwrap_or_default(), ty);
        source
            .default_of(input)
            .inspect(|&default| graph.set_default(own, default.clone()));
        arguments.insert(input, own);
    }
    let unread = graph.add_constant(Tensor::scalar(0i64));
    let arguments = Vec::from_iter(
        source
            .inputs()
            .iter()
            .map(|own| arguments.get(own).copied().unwrap_or(unread)),
    );
    let outputs = Copier::new(source, &mut graph).inline(source.root(), &arguments, root, None);
    graph.set_outputs(root, &outputs);
    graph.remove_if_unused_constant(unread);
    function.graph = graph;
    Ok(())
}

/// Makes the values with these names the outputs, and drops what they do not need.
pub(crate) fn cut(function: &mut Function, names: &[String]) -> Result<(), String> {
    let outputs = find(function, names)?;
    let graph = &mut function.graph;
    graph.set_outputs(graph.root(), &outputs);
    function.output_names = names.to_vec();
    drop_unneeded(graph);
    Ok(())
}

fn drop_unneeded(graph: &mut Graph) {
    let nodes: Vec<_> = graph.nodes(graph.root()).collect();
    for node in nodes.into_iter().rev() {
        if !is_needed(graph, node) {
            graph.remove_node(node);
        }
    }
    for value in graph.values() {
        graph.remove_if_unused_constant(value);
    }
}

fn is_needed(graph: &Graph, id: NodeId) -> bool {
    let node = graph.node(id);
    let is_read = |&output: &ValueId| graph.value(output).uses().len() > 0;
    // Getting rid of an opaque operator is a common reason to cut.
    let is_opaque = matches!(node.op(), Op::Opaque { .. });
    node.outputs().iter().any(is_read) || (graph.has_effect(id) && !is_opaque)
}
