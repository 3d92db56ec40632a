//! An order in which a graph's nodes can run. Files need not list them so.

use std::collections::{HashMap, HashSet};

use super::Result;
use crate::error::refuse;
use crate::proto;

/// The names that a node reads, with those that its bodies read from outside.
pub fn names_read<'m>(node: &'m proto::Node, names: &mut Vec<&'m str>) {
    names.extend(node.inputs.iter().map(String::as_str));
    for body in node.bodies() {
        let mut inner: Vec<&str> = body
            .outputs
            .iter()
            .map(|output| output.name.as_str())
            .collect();
        for node in &body.nodes {
            names_read(node, &mut inner);
        }
        let sparse = body
            .sparse_initializers
            .iter()
            .flat_map(|sparse| &sparse.values);
        let constants = body
            .initializers
            .iter()
            .chain(sparse)
            .map(|tensor| &tensor.name);
        let computed = body.nodes.iter().flat_map(|node| &node.outputs);
        let defined = body
            .inputs
            .iter()
            .map(|input| &input.name)
            .chain(constants)
            .chain(computed);
        let defined: HashSet<&str> = defined.map(String::as_str).collect();
        names.extend(inner.into_iter().filter(|name| !defined.contains(name)));
    }
}

/// Each node comes after those that it reads from. An order that is already right is kept.
pub fn sorted(nodes: &[proto::Node]) -> Result<Vec<&proto::Node>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unseen,
        Waiting,
        Placed,
    }
    let mut producers = HashMap::with_capacity(nodes.len());
    for (index, node) in nodes.iter().enumerate() {
        producers.extend(
            node.outputs
                .iter()
                .filter(|name| !name.is_empty())
                .map(|name| (name.as_str(), index)),
        );
    }
    let mut states = vec![State::Unseen; nodes.len()];
    let mut order = Vec::with_capacity(nodes.len());
    let mut names = Vec::new();
    let mut pending: Vec<usize> = (0..nodes.len()).rev().collect();
    while let Some(&index) = pending.last() {
        if states[index] != State::Unseen {
            pending.pop();
            order.extend((states[index] == State::Waiting).then_some(&nodes[index]));
            states[index] = State::Placed;
            continue;
        }
        states[index] = State::Waiting;
        names_read(&nodes[index], &mut names);
        for (name, &producer) in names
            .drain(..)
            .rev()
            .filter_map(|name| producers.get_key_value(name))
        {
            match states[producer] {
                State::Unseen => pending.push(producer),
                State::Waiting => {
                    refuse!("the graph has a cycle: {name:?} is needed to compute itself")
                }
                State::Placed => {}
            }
        }
    }
    Ok(order)
}
