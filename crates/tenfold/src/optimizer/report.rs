//! What an optimizer did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tenfold_ir::Module;
use tenfold_opt::verify::DroppedPass;

use crate::{Target, Verdict};

/// What an [`Optimizer`](crate::Optimizer) did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The source.
    pub before: Census,
    /// The file.
    pub after: Census,
    /// The size of the file, with its side file if it has one.
    pub file_bytes: u64,
    /// Whether the file gives the source's answers. One that is found to differ is never written.
    pub verdict: Verdict,
    /// The passes that were found at fault.
    pub dropped_passes: Vec<DroppedPass>,
    /// The side files of the model that was written over. They are left as they are, and the new one does not use them.
    pub unused_files: Vec<PathBuf>,
}

/// What a module is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// How often each of the target format's operators occurs. A source that only the passes make fit for that format
    /// is counted in the graph's own operators.
    pub operators: BTreeMap<String, usize>,
    /// The size of its constants and of its inputs' defaults.
    pub weight_bytes: u64,
}

impl Report {
    /// Whether the file was shown to give the source's answers.
    pub fn is_verified(&self) -> bool {
        matches!(self.verdict, Verdict::Same(_))
    }

    /// The object that `tenfold optimize --json` prints. `source` is the file that the module was read from.
    #[cfg(feature = "json")]
    pub fn to_json(&self, source: &crate::FileInfo) -> serde_json::Value {
        use serde_json::{Value, json};

        let side = |census: &Census, file_bytes: u64| {
            json!({
                "operators": census.operators,
                "nodes": census.nodes(),
                "weight_bytes": census.weight_bytes,
                "file_bytes": file_bytes,
            })
        };
        let agreement = match &self.verdict {
            Verdict::Same(agreement) => Some(agreement),
            _ => None,
        };
        let within_noise = agreement.iter().flat_map(|own| own.within_noise.clone());
        let samples = agreement.iter().flat_map(|own| own.samples.clone());
        let unvaried = agreement.iter().flat_map(|own| own.unvaried.clone());
        let unused_files = self.unused_files.iter().map(|file| file.to_string_lossy());
        let dropped = self.dropped_passes.iter().map(|pass| pass.name.as_str());
        let causes = self.dropped_passes.iter().map(|pass| pass.cause.as_str());
        json!({
            "before": side(&self.before, source.total_bytes),
            "after": side(&self.after, self.file_bytes),
            "verified": self.is_verified(),
            "reason": self.verdict.reason(),
            "largest_difference": agreement.map(|own| own.largest_difference),
            "within_noise": Value::from_iter(within_noise),
            "samples": Value::from_iter(samples.map(Value::from_iter)),
            "unvaried": Value::from_iter(unvaried),
            "unused_files": Value::from_iter(unused_files),
            "dropped_passes": Value::from_iter(dropped.clone()),
            "faults": Value::from_iter(dropped.zip(causes)),
        })
    }
}

impl Census {
    /// The number of all its operators.
    pub fn nodes(&self) -> usize {
        self.operators.values().sum()
    }

    pub(super) fn of(module: &Module, target: Target) -> Census {
        let operators = target.operator_counts(module);
        Census {
            operators: operators.unwrap_or_else(|_| own_operator_counts(module)),
            weight_bytes: weight_bytes(module),
        }
    }
}

fn weight_bytes(module: &Module) -> u64 {
    let mut bytes = 0;
    for graph in module.functions.iter().map(|function| &function.graph) {
        for value in graph.values() {
            if let Some(tensor) = graph.constant(value).or_else(|| graph.default_of(value)) {
                bytes += tensor.bytes().len() as u64;
            }
        }
    }
    bytes
}

fn own_operator_counts(module: &Module) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for graph in module.functions.iter().map(|function| &function.graph) {
        for node in graph.nodes(graph.root()) {
            let name = graph.node(node).op().name();
            *counts.entry(name.into()).or_default() += 1;
        }
    }
    counts
}
