//! `--text`: a line for each variable that nothing computes, and for each operation.

use std::collections::HashMap;

use crate::node::{Node, NodeGraph, NodeId};

use super::Subject;
use super::census::{annotation, descriptor, type_of};

pub fn lines(subject: &Subject<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for (function, graph) in &subject.graphs {
        let mut listing = Listing {
            graph,
            members: HashMap::new(),
            bodies: HashMap::new(),
            lines: &mut lines,
        };
        graph.operations().for_each(|(id, _)| {
            listing
                .members
                .entry(graph.body_of(id))
                .or_default()
                .push(id)
        });
        graph
            .bodies()
            .iter()
            .enumerate()
            .for_each(|(index, body)| listing.bodies.entry(body.owner).or_default().push(index));
        listing.function(&function.name);
    }
    lines.extend(subject.faults.iter().map(|fault| format!("fault: {fault}")));
    lines
}

struct Listing<'a> {
    graph: &'a NodeGraph,
    /// The operations of each body, and of the top level.
    members: HashMap<Option<usize>, Vec<NodeId>>,
    bodies: HashMap<NodeId, Vec<usize>>,
    lines: &'a mut Vec<String>,
}

fn declaration(variable: &Node) -> String {
    let value = descriptor(variable)
        .and_then(|variable| variable.short_value())
        .map(|value| format!(" = {value}"));
    format!(
        "{variable}: {}{}",
        type_of(variable),
        value.unwrap_or_default()
    )
}

impl Listing<'_> {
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
        self.lines.extend(
            graph
                .outputs()
                .iter()
                .map(|(name, id)| format!("  output {name} = {}", graph[*id])),
        );
    }

    fn operations(&mut self, body: Option<usize>, indent: &str) {
        let graph = self.graph;
        for id in self.members.remove(&body).unwrap_or_default() {
            let node = &graph[id];
            let types: Vec<_> = node
                .outputs()
                .map(|output| type_of(&graph[output]).to_string())
                .collect();
            let attributes = node
                .op()
                .ok()
                .flatten()
                .into_iter()
                .flat_map(|op| &op.attributes);
            let mut notes = vec![format!("{}: {}", node.name(), types.join(", "))];
            notes.extend(attributes.map(|(name, value)| format!("{name} = {value}")));
            if let Some(annotation) = annotation(node) {
                notes.extend(
                    annotation
                        .describe_run()
                        .into_iter()
                        .chain(annotation.remarks.iter().cloned()),
                );
            }
            self.lines
                .push(format!("{indent}{node}  # {}", notes.join("; ")));
            for index in self.bodies.remove(&id).unwrap_or_default() {
                let body = &graph.bodies()[index];
                let inputs: Vec<_> = body
                    .inputs
                    .iter()
                    .map(|&input| declaration(&graph[input]))
                    .collect();
                self.lines
                    .push(format!("{indent}  {}({})", body.name, inputs.join(", ")));
                self.operations(Some(index), &format!("{indent}    "));
                let outputs: Vec<_> = body
                    .outputs
                    .iter()
                    .map(|&output| graph[output].name())
                    .collect();
                self.lines
                    .push(format!("{indent}    yield {}", outputs.join(", ")));
            }
        }
    }
}
