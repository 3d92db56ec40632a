//! What all plans of one function share.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tenfold_ir::{BlockId, Graph, NodeId, Op, ValueId};
use tenfold_ops::EvalError;

use crate::Constant;

/// A moment in a walk over all blocks.
type Time = u32;

pub struct FunctionFacts {
    /// For each node: from its start until its last body has ended.
    spans: Vec<Range<Time>>,
    block_starts: Vec<Time>,
    definitions: Vec<Time>,
    last_reads: Vec<Time>,
    /// For each input of a loop's body that every turn hands on unchanged, the loop's operand that it starts as.
    origins: HashMap<ValueId, ValueId>,
    /// The results of nodes that read only weights. Keeping them lets every plan share one packed copy.
    weights: Mutex<HashMap<NodeId, Vec<Constant>>>,
}

impl FunctionFacts {
    pub fn new(graph: &Graph) -> Self {
        let mut facts = FunctionFacts {
            spans: vec![0..0; graph.node_bound()],
            block_starts: vec![0; graph.block_bound()],
            definitions: vec![0; graph.values().len()],
            last_reads: vec![0; graph.values().len()],
            origins: HashMap::new(),
            weights: Mutex::default(),
        };
        facts.walk(graph, graph.root(), &mut 0);
        facts
    }

    fn walk(&mut self, graph: &Graph, block: BlockId, clock: &mut Time) {
        *clock += 1;
        self.block_starts[block.index()] = *clock;
        for input in graph.block(block).inputs() {
            self.definitions[input.index()] = *clock;
        }
        for id in graph.nodes(block) {
            *clock += 1;
            let start = *clock;
            let node = graph.node(id);
            for input in node.inputs().iter().flatten() {
                self.last_reads[input.index()] = start;
            }
            for output in node.outputs() {
                self.definitions[output.index()] = start;
            }
            for &body in node.bodies() {
                self.walk(graph, body, clock);
            }
            self.origins.extend(unchanged(graph, id));
            self.spans[id.index()] = start..*clock + 1;
        }
        *clock += 1;
        for output in graph.block(block).outputs() {
            self.last_reads[output.index()] = *clock;
        }
    }

    /// Whether `value` is there before `node`, and is read by it, in its bodies or after it.
    pub fn is_live_before(&self, value: ValueId, node: NodeId) -> bool {
        let start = self.spans[node.index()].start;
        self.definitions[value.index()] < start && self.last_reads[value.index()] >= start
    }

    /// Whether anything reads `value` in the bodies of `node` or after it.
    pub fn is_read_after_start(&self, value: ValueId, node: NodeId) -> bool {
        self.last_reads[value.index()] > self.spans[node.index()].start
    }

    /// Whether anything reads `value` once `node` and its bodies are done.
    pub fn is_read_after_end(&self, value: ValueId, node: NodeId) -> bool {
        self.last_reads[value.index()] >= self.spans[node.index()].end
    }

    /// Whether a value that a block can see is its own. Any other must outlast it, since the block may run again.
    pub fn belongs_to(&self, value: ValueId, block: BlockId) -> bool {
        self.definitions[value.index()] >= self.block_starts[block.index()]
    }

    /// The value outside its loop that an input of a body always equals.
    pub fn origin(&self, input: ValueId) -> Option<ValueId> {
        self.origins.get(&input).copied()
    }

    pub fn weights(
        &self,
        node: NodeId,
        compute: impl FnOnce() -> Result<Vec<Constant>, EvalError>,
    ) -> Result<Vec<Constant>, EvalError> {
        let mut weights = self.weights.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outputs) = weights.get(&node) {
            return Ok(outputs.clone());
        }
        let outputs = compute()?;
        weights.insert(node, outputs.clone());
        Ok(outputs)
    }
}

/// The carried inputs of a loop's or a scan's body that it gives back as they are, each with the node's operand.
fn unchanged(graph: &Graph, id: NodeId) -> Vec<(ValueId, ValueId)> {
    let node = graph.node(id);
    let &[body] = node.bodies() else {
        return Vec::new();
    };
    let body = graph.block(body);
    // A loop's count and condition come first, and its body gives the condition alone.
    let (carried, first_output) = match *node.op() {
        Op::Loop => (2..node.inputs().len(), 1),
        Op::Scan { scanned, .. } => (0..node.inputs().len().saturating_sub(scanned), 0),
        _ => return Vec::new(),
    };
    let copied = |&value: &ValueId| {
        let producer = graph.node(graph.producer(value)?);
        producer.input(0).filter(|_| *producer.op() == Op::Identity)
    };
    let pair = |(position, &output): (usize, &ValueId)| {
        let input = *body.inputs().get(position)?;
        let is_unchanged = std::iter::successors(Some(output), copied).any(|value| value == input);
        is_unchanged.then_some((input, node.input(position)?))
    };
    carried
        .zip(body.outputs().iter().skip(first_output))
        .filter_map(pair)
        .collect()
}
