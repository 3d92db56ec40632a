//! What all plans of one function share.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tenfold_ir::{BlockId, Graph, NodeId, ValueId};
use tenfold_ops::EvalError;

use super::sections::{self, Section};
use crate::Constant;

pub struct FunctionFacts {
    /// For each node, the times at which it starts and at which its last body ends, in a walk over all blocks.
    spans: Vec<(u32, u32)>,
    last_reads: Vec<u32>,
    sections: FxHashMap<NodeId, Section>,
    /// The results of nodes that read only weights. Keeping them lets every plan share one packed copy.
    invariants: Mutex<HashMap<NodeId, Vec<Constant>>>,
}

impl FunctionFacts {
    pub fn new(graph: &Graph) -> Self {
        let (spans, last_reads) = (
            vec![(0, 0); graph.node_bound()],
            vec![0; graph.values().len()],
        );
        let mut facts = FunctionFacts {
            spans,
            last_reads,
            sections: sections::find(graph),
            invariants: Mutex::default(),
        };
        facts.walk(graph, graph.root(), &mut 0);
        facts
    }

    fn walk(&mut self, graph: &Graph, block: BlockId, clock: &mut u32) {
        for id in graph.nodes(block) {
            *clock += 1;
            let (node, start) = (graph.node(id), *clock);
            node.inputs()
                .iter()
                .flatten()
                .for_each(|input| self.last_reads[input.index()] = start);
            node.bodies()
                .iter()
                .for_each(|&body| self.walk(graph, body, clock));
            self.spans[id.index()] = (start, *clock);
        }
        *clock += 1;
        graph
            .block(block)
            .outputs()
            .iter()
            .for_each(|output| self.last_reads[output.index()] = *clock);
    }

    /// Whether anything reads `value` in the bodies of `node` or after it.
    pub fn is_read_after_start(&self, value: ValueId, node: NodeId) -> bool {
        self.last_reads[value.index()] > self.spans[node.index()].0
    }

    /// Whether anything reads `value` once `node` and its bodies are done.
    pub fn is_read_after_end(&self, value: ValueId, node: NodeId) -> bool {
        self.last_reads[value.index()] > self.spans[node.index()].1
    }

    /// The section that starts at `node`.
    pub fn section_at(&self, node: NodeId) -> Option<&Section> {
        self.sections.get(&node)
    }

    pub fn invariant(
        &self,
        node: NodeId,
        compute: impl FnOnce() -> Result<Vec<Constant>, EvalError>,
    ) -> Result<Vec<Constant>, EvalError> {
        let mut invariants = self
            .invariants
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(outputs) = invariants.get(&node) {
            return Ok(outputs.clone());
        }
        let outputs = compute()?;
        invariants.insert(node, outputs.clone());
        Ok(outputs)
    }
}
