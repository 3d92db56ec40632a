//! When the evaluator may let go of each value.

use tenfold_ir::{BlockId, Definition, Graph, ValueId};

#[derive(Debug)]
pub(crate) struct Schedule<'m> {
    pub graph: &'m Graph,
    /// For each node, the values of its block that nothing after it reads.
    pub last_read: Vec<Vec<ValueId>>,
}

impl<'m> Schedule<'m> {
    pub fn new(graph: &'m Graph) -> Self {
        let mut last_reader = vec![None; graph.values().len()];
        let mut blocks = vec![graph.root()];
        for id in graph.nodes_within(graph.root()) {
            let node = graph.node(id);
            blocks.extend(node.bodies());
            let captures = graph.captures(id);
            let operands = node.inputs().iter().flatten().chain(&captures);
            // A result that nothing reads goes at once.
            for &value in operands.chain(node.outputs()) {
                if defining_block(graph, value) == Some(node.block()) {
                    last_reader[value.index()] = Some(id);
                }
            }
        }
        for block in blocks {
            for &value in graph.block(block).outputs() {
                if defining_block(graph, value) == Some(block) {
                    last_reader[value.index()] = None;
                }
            }
        }
        let mut last_read = vec![Vec::new(); graph.node_bound()];
        for (value, reader) in graph.values().zip(last_reader) {
            if let Some(node) = reader {
                last_read[node.index()].push(value);
            }
        }
        Schedule { graph, last_read }
    }
}

pub(crate) fn defining_block(graph: &Graph, value: ValueId) -> Option<BlockId> {
    match *graph.value(value).definition() {
        Definition::Input(block, _) => Some(block),
        Definition::Output(node, _) => Some(graph.node(node).block()),
        _ => None,
    }
}
