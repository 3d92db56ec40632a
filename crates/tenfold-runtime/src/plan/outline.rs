//! What a section computes, whichever values it reads.

use rustc_hash::FxHashMap;
use tenfold_ir::{Graph, NodeId, Op, Tensor, ValueId};

use super::sections::Section;

/// Larger constants count as equal only if they are one value.
const MAX_COMPARED_BYTES: usize = 1024;

#[derive(PartialEq)]
enum Token<'a> {
    /// An operator, with the number of its inputs, its outputs and its bodies.
    Node(&'a Op, [usize; 3]),
    /// The number of a body's inputs, nodes and outputs.
    Body([usize; 3]),
    Absent,
    /// Values are numbered as they first appear.
    Value(usize),
    Small(&'a Tensor),
    Large(ValueId),
}

pub struct Outline<'a> {
    /// Each node, before those of its bodies.
    pub nodes: Vec<NodeId>,
    tokens: Vec<Token<'a>>,
    numbers: FxHashMap<ValueId, usize>,
}

impl<'a> Outline<'a> {
    pub fn of(graph: &'a Graph, nodes: &[NodeId], section: &Section) -> Self {
        let mut outline = Outline {
            nodes: Vec::new(),
            tokens: Vec::new(),
            numbers: FxHashMap::default(),
        };
        outline.add_values(graph, &section.inputs);
        nodes.iter().for_each(|&node| outline.add_node(graph, node));
        outline.add_values(graph, &section.outputs);
        outline
    }

    pub fn computes_as(&self, other: &Outline<'_>) -> bool {
        self.tokens == other.tokens
    }

    fn add_node(&mut self, graph: &'a Graph, id: NodeId) {
        let node = graph.node(id);
        self.nodes.push(id);
        self.tokens.push(Token::Node(
            node.op(),
            [
                node.inputs().len(),
                node.outputs().len(),
                node.bodies().len(),
            ],
        ));
        for input in node.inputs() {
            match input {
                Some(value) => self.add_values(graph, &[*value]),
                None => self.tokens.push(Token::Absent),
            }
        }
        for &body in node.bodies() {
            let block = graph.block(body);
            self.tokens.push(Token::Body([
                block.inputs().len(),
                graph.nodes(body).count(),
                block.outputs().len(),
            ]));
            self.add_values(graph, block.inputs());
            graph
                .nodes(body)
                .for_each(|inner| self.add_node(graph, inner));
            self.add_values(graph, block.outputs());
        }
        self.add_values(graph, node.outputs());
    }

    fn add_values(&mut self, graph: &'a Graph, values: &[ValueId]) {
        for &value in values {
            let next = self.numbers.len();
            self.tokens.push(match graph.constant(value) {
                Some(tensor) if tensor.bytes().len() <= MAX_COMPARED_BYTES => Token::Small(tensor),
                Some(_) => Token::Large(value),
                None => Token::Value(*self.numbers.entry(value).or_insert(next)),
            });
        }
    }
}
