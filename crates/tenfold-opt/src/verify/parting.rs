//! Finds the first value at which two modules part.

use std::slice;

use tenfold_ir::{Datum, Function, Module};

use super::Verifier;
use super::closeness::gap;
use super::jitter::DRAWS;
use super::noise::{Judgement, judge};
use super::samples::{Sample, run_once};
use crate::cutting::{cut, named_values};

/// The most inner values that are held at once.
const MAX_WINDOW: usize = 256;
/// Each window costs a run of both modules, so a small model is cut into no more than this many.
const FEW_WINDOWS: usize = 16;

/// The first value that two modules both have a name for, and that differs between them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parting {
    /// The value's name.
    pub value: String,
    /// The source's node that computes it.
    pub node: String,
    /// How it differs.
    pub cause: String,
}

impl Verifier<'_> {
    /// Looks inside both modules on the sample that a [`Disagreement`](super::VerifyError::Disagreement) names, in the
    /// order in which the source computes. It finds nothing if they share no name that differs, or if one fails first.
    pub fn first_parting(&self, module: &Module, sample: usize) -> Option<Parting> {
        Some(self.find_parting(module, self.samples.get(sample)?)?.0)
    }

    /// The first parting, if rounding does not explain it.
    pub(super) fn steady_parting(&self, module: &Module, sample: &Sample) -> Option<Parting> {
        let (parting, [expected, found]) = self.find_parting(module, sample)?;
        // In another format, a value may keep its name and change its layout.
        gap(&expected, &found).ok()?;
        let start = ending_at(self.source, &sample.entry, slice::from_ref(&parting.value))?;
        let run = |draw| {
            self.run_jittered(&start, slice::from_ref(sample), draw)
                .concat()
                .into_iter()
                .next()
        };
        let moved = Vec::from_iter((0..DRAWS).filter_map(run));
        (judge(&expected, &found, moved.iter()) == Judgement::Different).then_some(parting)
    }

    /// It comes with its value in the source and in `module`.
    fn find_parting(&self, module: &Module, sample: &Sample) -> Option<(Parting, [Datum; 2])> {
        let (source, other) = self.counterparts(sample, module).ok()?;

        // A run stops at its window's last value, so early windows are cheap.
        windows(&shared_names(source, other)).find_map(|names| {
            let start = ending_at(self.source, &source.name, names)?;
            let session = self.engine.load_source(&start).ok()?;
            let expected = run_once(session, &source.name, &sample.inputs)?;
            let start = ending_at(module, &other.name, names)?;
            let session = self.engine.load(&start).ok()?;
            let found = run_once(session, &other.name, &sample.inputs)?;
            let mut values = names.iter().zip(expected).zip(found);
            values.find_map(|((name, expected), found)| {
                let cause = gap(&expected, &found).map_or_else(Some, |gap| gap.excess)?;
                let producer = source.graph.producer(named_values(source)[name.as_str()])?;
                let parting = Parting {
                    value: name.clone(),
                    node: source.graph.describe(producer),
                    cause,
                };
                Some((parting, [expected, found]))
            })
        })
    }
}

/// The names of the values that the source computes and that the other has too, in the source's order.
pub(super) fn shared_names(source: &Function, other: &Function) -> Vec<String> {
    let graph = &source.graph;
    let others = named_values(other);
    let shared = named_values(source)
        .into_iter()
        .filter(|(name, _)| others.contains_key(name));
    let mut position = vec![0; graph.node_bound()];
    for (index, node) in graph.nodes(graph.root()).enumerate() {
        position[node.index()] = index;
    }
    let mut shared: Vec<_> = shared
        .filter_map(|(name, value)| Some((graph.producer(value)?, name)))
        .collect();
    shared.sort_by_key(|&(node, name)| (position[node.index()], name));
    shared.into_iter().map(|(_, name)| name.into()).collect()
}

/// The values that are looked at together.
pub(super) fn windows(names: &[String]) -> slice::Chunks<'_, String> {
    names.chunks(names.len().div_ceil(FEW_WINDOWS).clamp(1, MAX_WINDOW))
}

/// A copy of a module in which an entry point gives the values with these names.
pub(super) fn ending_at(module: &Module, entry: &str, names: &[String]) -> Option<Module> {
    let mut module = module.clone();
    let function = module.functions.iter_mut().find(|f| f.name == entry)?;
    cut(function, names).ok()?;
    Some(module)
}
