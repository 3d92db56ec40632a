//! A line for each variable that nothing computes, and for each operation.

use std::collections::HashMap;

use tenfold_node::{Node, NodeGraph, NodeId};

use super::{Inspection, annotation, descriptor, type_of};

pub fn lines(inspection: &Inspection) -> Vec<String> {
    let mut lines = Vec::new();
    for function in &inspection.functions {
        Listing::new(&function.graph, &mut lines).function(&function.name);
    }
    for fault in &inspection.faults {
        lines.push(format!("fault: {fault}"));
    }
    lines
}

struct Listing<'a> {
    graph: &'a NodeGraph,
    /// The operations of each body, and of the top level.
    members: HashMap<Option<usize>, Vec<NodeId>>,
    /// The bodies of each operation.
    bodies: HashMap<NodeId, Vec<usize>>,
    lines: &'a mut Vec<String>,
}

impl<'a> Listing<'a> {
    fn new(graph: &'a NodeGraph, lines: &'a mut Vec<String>) -> Self {
        let mut members: HashMap<_, Vec<_>> = HashMap::new();
        for (id, _) in graph.operations() {
            members.entry(graph.body_of(id)).or_default().push(id);
        }
        let mut bodies: HashMap<_, Vec<_>> = HashMap::new();
        for (index, body) in graph.bodies().iter().enumerate() {
            bodies.entry(body.owner).or_default().push(index);
        }
        Listing {
            graph,
            members,
            bodies,
            lines,
        }
    }

    fn function(&mut self, name: &str) {
        let graph = self.graph;
        self.lines.push(format!("function {name}"));
        // The inputs are the first nodes.
        for (id, node) in graph.nodes() {
            if id.index() < graph.inputs().len() {
                self.lines.push(format!("  input {}", declaration(node)));
            } else if descriptor(node).is_some_and(|variable| variable.value.is_some()) {
                self.lines.push(format!("  constant {}", declaration(node)));
            }
        }
        self.operations(None, "  ");
        for (name, id) in graph.outputs() {
            self.lines.push(format!("  output {name} = {}", graph[*id]));
        }
    }

    fn operations(&mut self, body: Option<usize>, indent: &str) {
        for id in self.members.remove(&body).unwrap_or_default() {
            let node = &self.graph[id];
            let notes = notes(self.graph, node).join("; ");
            self.lines.push(format!("{indent}{node}  # {notes}"));
            for index in self.bodies.remove(&id).unwrap_or_default() {
                self.body(index, indent);
            }
        }
    }

    fn body(&mut self, index: usize, indent: &str) {
        let graph = self.graph;
        let body = &graph.bodies()[index];
        let inputs = joined(body.inputs.iter().map(|&id| declaration(&graph[id])));
        let outputs = joined(body.outputs.iter().map(|&id| graph[id].name()));
        self.lines
            .push(format!("{indent}  {}({inputs})", body.name));
        self.operations(Some(index), &format!("{indent}    "));
        self.lines.push(format!("{indent}    yield {outputs}"));
    }
}

fn declaration(variable: &Node) -> String {
    let ty = type_of(variable);
    match descriptor(variable).and_then(|variable| variable.short_value()) {
        Some(value) => format!("{variable}: {ty} = {value}"),
        None => format!("{variable}: {ty}"),
    }
}

/// An operation's name and result types, its attributes, and what was noted on it.
fn notes(graph: &NodeGraph, operation: &Node) -> Vec<String> {
    let types = joined(operation.outputs().map(|id| type_of(&graph[id])));
    let mut notes = vec![format!("{}: {types}", operation.name())];
    if let Ok(Some(op)) = operation.op() {
        for (name, value) in &op.attributes {
            notes.push(format!("{name} = {value}"));
        }
    }
    if let Some(annotation) = annotation(operation) {
        notes.extend(annotation.describe_run());
        notes.extend(annotation.remarks.iter().cloned());
    }
    notes
}

fn joined(items: impl Iterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    items.join(", ")
}
