//! Several copies of a graph in one, which read each weight once for all.

use std::collections::HashSet;

use tenfold_ir::expr::{Expr, ExprBuilder};
use tenfold_ir::{Graph, Module, NodeId, Op, ValueId};

use crate::copy::Copier;

/// A module that runs the main function `count` times, on inputs of any sizes. Each copy's inputs and outputs follow
/// those of the one before, and an input that has a default keeps that value.
///
/// Where the copies multiply by one matrix of weights, their rows go into one product. The function must have no effects.
pub fn side_by_side(module: &Module, count: usize) -> Module {
    let mut joined = module.clone();
    let main = module.main().map(|main| &main.name);
    if let Some(function) = joined
        .functions
        .iter_mut()
        .find(|own| Some(&own.name) == main)
    {
        open_products(&mut function.graph);
        function.graph = joined_copies(&function.graph, count);
    }
    joined
}

/// Puts the bodies of composites with products in their places.
fn open_products(graph: &mut Graph) {
    for id in Vec::from_iter(graph.nodes(graph.root())) {
        let multiplies = |&body| {
            graph
                .nodes(body)
                .any(|inner| is_product(graph.node(inner).op()))
        };
        if graph.node(id).bodies().iter().any(multiplies) {
            graph.inline_composite(id);
        }
    }
}

fn is_product(op: &Op) -> bool {
    matches!(
        op,
        Op::MatMul
            | Op::Gemm {
                transpose_a: false,
                ..
            }
    )
}

fn joined_copies(source: &Graph, count: usize) -> Graph {
    let builder = ExprBuilder::new();
    let copies =
        Vec::from_iter((0..count).map(|number| add_copy(source, &mut builder.graph(), number)));
    let root = builder.graph().root();
    let weights = weights(source);
    // Taking the copies' nodes in turn brings each product's rows together.
    for (position, original) in source.nodes(source.root()).enumerate() {
        let nodes = Vec::from_iter(copies.iter().map(|copy| copy[position]));
        nodes
            .iter()
            .for_each(|&node| builder.graph().move_to_end(node, root));
        if multiplies_by_weights(source, original, &weights) {
            join_products(&builder, &nodes);
        }
    }
    let mut graph = builder.into_graph();
    graph.remove_unread_nodes();
    graph
}

/// Gives the copy's own top-level nodes.
fn add_copy(source: &Graph, target: &mut Graph, number: usize) -> Vec<NodeId> {
    let root = target.root();
    let name = |value| {
        format!(
            "{number}/{}",
            source.value(value).name().unwrap_or_default()
        )
    };
    let argument = |&input: &ValueId| match source.default_of(input) {
        Some(default) => target.add_constant(default.clone()),
        None => target.add_input(root, &name(input), source.ty(input).without_symbols()),
    };
    let arguments = Vec::from_iter(source.inputs().iter().map(argument));
    let earlier = target.nodes(root).count();
    let results = Copier::new(source, target).inline(source.root(), &arguments, root, None);
    let outputs = [target.outputs(), &results].concat();
    target.set_outputs(root, &outputs);
    target.nodes(root).skip(earlier).collect()
}

/// The values that are the same in every copy.
fn weights(graph: &Graph) -> HashSet<ValueId> {
    let mut weights = HashSet::from_iter(
        graph
            .values()
            .filter(|&value| graph.constant(value).is_some()),
    );
    for id in graph.nodes(graph.root()) {
        let node = graph.node(id);
        let captures = graph.captures(id);
        let mut operands = node.inputs().iter().flatten().chain(&captures);
        if graph.is_deterministic(id) && operands.all(|operand| weights.contains(operand)) {
            weights.extend(node.outputs());
        }
    }
    weights
}

/// Whether a node multiplies rows by one matrix of weights, and adds no more than a weight for each column.
fn multiplies_by_weights(graph: &Graph, id: NodeId, weights: &HashSet<ValueId>) -> bool {
    let node = graph.node(id);
    let is_weight = |value: ValueId, ranks: &[usize]| {
        weights.contains(&value)
            && graph
                .ty(value)
                .rank()
                .is_some_and(|rank| ranks.contains(&rank))
    };
    is_product(node.op())
        && node.input(0).is_some_and(|rows| !weights.contains(&rows))
        && node.input(1).is_some_and(|matrix| is_weight(matrix, &[2]))
        && node.input(2).is_none_or(|bias| is_weight(bias, &[0, 1]))
}

/// The products that it replaces are left without readers.
fn join_products(builder: &ExprBuilder, nodes: &[NodeId]) {
    let first = builder.graph().node(nodes[0]).clone();
    let left = |&node: &NodeId| {
        builder
            .graph()
            .node(node)
            .input(0)
            .map(|rows| builder.value(rows))
    };
    let lefts: Vec<Expr<'_>> = nodes.iter().filter_map(left).collect();
    let matrices = Vec::from_iter(lefts.iter().map(|left| left.flatten(-1)));
    let counts = Vec::from_iter(matrices.iter().map(|matrix| matrix.size_list(0)));
    let weights = Vec::from_iter(
        first.inputs()[1..]
            .iter()
            .map(|own| own.map(|own| builder.value(own))),
    );
    let product = builder
        .concat(0, &matrices)
        .apply_optional(first.op().clone(), &weights);
    let parts = product.split(0, Some(builder.concat(0, &counts)), nodes.len());
    for ((&node, left), part) in nodes.iter().zip(lefts).zip(parts) {
        let result = part.reshape_to(&[left.sizes(0, -1), part.size(1)]);
        let replaced = builder.outputs(node)[0];
        builder.graph().replace_uses(replaced.id(), result.id());
    }
}
