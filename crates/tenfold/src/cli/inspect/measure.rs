//! `--profile`: runs the model, and notes on each operation its time and its delegate.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use crate::Model;
use crate::ir::Graph;
use crate::node::{Annotation, NodeGraph, NodeId};
use crate::runtime::Profile;

use crate::cli::bench::median;
use crate::cli::{Result, inputs};

const RUNS: usize = 5;

/// The profiles of a few warm runs.
pub fn runs(model: &Model, files: &[PathBuf]) -> Result<Vec<Profile>> {
    let given = match files {
        [] if inputs::are_needed(model) => inputs::generate(model)?,
        _ => inputs::bind(files, model.inputs())?,
    };
    let mut interpreter = model.interpreter();
    let profile = |_| {
        interpreter.start_profile();
        interpreter.run_named(inputs::by_name(&given), &model.limits())?;
        Ok(interpreter.take_profile())
    };
    // The first one plans, and packs the weights.
    Ok((0..=RUNS)
        .map(profile)
        .collect::<Result<Vec<_>>>()?
        .split_off(1))
}

/// An operation that no step names was fused into another, computed while planning, or not reached.
pub fn annotate(view: &mut NodeGraph, graph: &Graph, runs: &[Profile]) {
    let described = |node| Some((graph.describe(node), view.operation_of(node)?));
    let operations: HashMap<String, NodeId> = graph
        .nodes_within(graph.root())
        .filter_map(described)
        .collect();
    let mut measured: HashMap<NodeId, (Vec<Duration>, BTreeSet<&str>)> = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        for (step, id) in run
            .steps
            .iter()
            .filter_map(|step| Some((step, *operations.get(&step.node)?)))
        {
            let (times, delegates) = measured
                .entry(id)
                .or_insert_with(|| (vec![Duration::ZERO; runs.len()], BTreeSet::new()));
            times[index] += step.time;
            delegates.insert(&step.delegate);
        }
    }
    for (id, (mut times, delegates)) in measured {
        if let Ok(annotation) = view[id].wrapper_mut::<Annotation>() {
            annotation.time = Some(median(&mut times));
            annotation.delegate = Some(Vec::from_iter(delegates).join(" and "));
        }
    }
}
