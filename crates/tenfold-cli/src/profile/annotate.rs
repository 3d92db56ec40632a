//! Notes on each operation of a graph its time and its delegate.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tenfold::ir::Graph;
use tenfold::node::{Annotation, NodeGraph, NodeId};
use tenfold::runtime::Profile;

use crate::measure::median;

/// What the steps of one operation took.
struct Measured<'a> {
    /// Their sum in each run.
    times: Vec<Duration>,
    delegates: BTreeSet<&'a str>,
}

/// An operation that no step names was fused into another, computed while planning, or not reached.
pub fn annotate(view: &mut NodeGraph, graph: &Graph, runs: &[Profile]) {
    let described = |node| Some((graph.describe(node), view.operation_of(node)?));
    let operations: HashMap<String, NodeId> = graph
        .nodes_within(graph.root())
        .filter_map(described)
        .collect();

    let mut measured = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        for step in &run.steps {
            let Some(&id) = operations.get(&step.node) else {
                continue;
            };
            let operation = measured.entry(id).or_insert_with(|| Measured {
                times: vec![Duration::ZERO; runs.len()],
                delegates: BTreeSet::new(),
            });
            operation.times[index] += step.time;
            operation.delegates.insert(&step.delegate);
        }
    }
    for (id, mut operation) in measured {
        if let Ok(annotation) = view[id].wrapper_mut::<Annotation>() {
            annotation.time = Some(median(&mut operation.times));
            annotation.delegate = Some(Vec::from_iter(operation.delegates).join(" and "));
        }
    }
}
