//! What a model is made of, in numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tenfold_ir::Dim;
use tenfold_node::{Category, Node, NodeGraph};

use super::{Inspection, annotation, descriptor};

#[derive(Default)]
pub struct Totals<'a> {
    pub operators: BTreeMap<&'a str, usize>,
    pub unsupported: BTreeSet<&'a str>,
    /// The elements of all stored tensors.
    pub parameters: u64,
    pub parameter_bytes: u64,
    pub delegates: BTreeMap<&'a str, DelegateShare>,
}

/// What one delegate ran.
#[derive(Default)]
pub struct DelegateShare {
    pub nodes: usize,
    pub time: Duration,
}

impl<'a> Totals<'a> {
    pub fn of(inspection: &'a Inspection) -> Self {
        let mut totals = Totals::default();
        for function in &inspection.functions {
            for (_, node) in function.graph.nodes() {
                totals.add(node);
            }
        }
        totals
    }

    fn add(&mut self, node: &'a Node) {
        if let Some(tensor) = descriptor(node).and_then(|variable| variable.value.as_ref()) {
            self.parameters += tensor.len() as u64;
            self.parameter_bytes += tensor.bytes().len() as u64;
        }
        let (Ok(Some(op)), Some(annotation)) = (node.op(), annotation(node)) else {
            return;
        };
        *self.operators.entry(&op.operator).or_default() += 1;
        if annotation.category == Category::Unsupported {
            self.unsupported.insert(&op.operator);
        }
        if let Some(delegate) = &annotation.delegate {
            let share = self.delegates.entry(delegate).or_default();
            share.nodes += 1;
            share.time += annotation.time.unwrap_or_default();
        }
    }
}

/// Each branch and each loop's body counts once.
pub fn flops(graph: &NodeGraph) -> Dim {
    graph
        .operations()
        .filter_map(|(_, node)| annotation(node))
        .fold(0.into(), |sum, annotation| &sum + &annotation.flops)
}
