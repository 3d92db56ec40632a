//! Compares two modules piece by piece, so that no rounding error reaches the next piece and grows there.
//!
//! A piece ends at a value that both have a name for, and starts from the source's own values.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Datum, Function, Module, Type, ValueId};

use super::Verifier;
use super::closeness::gap;
use super::parting::{ending_at, shared_names, windows};
use super::samples::{Sample, run_once, runs_for};
use crate::cutting::{cut, named_values};

impl Verifier<'_> {
    /// Whether every piece of `module` is within tolerance on a sample, those that end at its outputs too.
    pub(super) fn agrees_piece_by_piece(&self, module: &Module, sample: &Sample) -> bool {
        let Ok((source, other)) = self.counterparts(sample, module) else {
            return false;
        };
        let names = shared_names(source, other);
        let values = named_values(other);
        let ends: HashMap<ValueId, &String> = names
            .iter()
            .map(|name| (values[name.as_str()], name))
            .collect();
        let agrees = |window: &[String]| {
            let in_window = window.iter().map(|name| values[name.as_str()]);
            let starts = starts_of(other, in_window, &ends);
            self.pieces_agree(module, other, window, &starts, sample) == Some(true)
        };
        let has_all_outputs = source
            .output_names
            .iter()
            .all(|name| other.output_names.contains(name));
        has_all_outputs && runs_for(self.source) == 1 && windows(&names).all(agrees)
    }

    fn pieces_agree(
        &self,
        module: &Module,
        entry: &Function,
        ends: &[String],
        starts: &[String],
        sample: &Sample,
    ) -> Option<bool> {
        let source = ending_at(self.source, &sample.entry, &[ends, starts].concat())?;
        let session = self.engine.load_source(&source).ok()?;
        let mut expected = run_once(session, &sample.entry, &sample.inputs)?;
        let given = Vec::from_iter(starts.iter().zip(expected.split_off(ends.len())));

        let mut pieces = ending_at(module, &entry.name, ends)?;
        let function = pieces
            .functions
            .iter_mut()
            .find(|function| function.name == entry.name)?;
        let values = named_values(entry);
        let outputs = function.graph.outputs().to_vec();
        let graph = &mut function.graph;
        let mut inputs = sample.inputs.clone();
        for (name, datum) in given {
            let input_name = format!("the source's {name}");
            let input = graph.add_input(graph.root(), &input_name, Type::of_datum(&datum));
            graph.replace_uses(values[name.as_str()], input);
            inputs.push((input_name, datum));
        }
        graph.set_outputs(graph.root(), &outputs);
        cut(function, ends).ok()?;

        let found = run_once(self.engine.load(&pieces).ok()?, &entry.name, &inputs)?;
        let is_close = |(expected, found): (&Datum, &Datum)| {
            gap(expected, found).is_ok_and(|gap| gap.excess.is_none())
        };
        Some(expected.iter().zip(&found).all(is_close))
    }
}

/// The names of the nearest `ends` before some values.
fn starts_of(
    function: &Function,
    values: impl Iterator<Item = ValueId>,
    ends: &HashMap<ValueId, &String>,
) -> Vec<String> {
    let graph = &function.graph;
    let mut pending = Vec::from_iter(values);
    let mut seen = HashSet::new();
    let mut starts = Vec::new();
    while let Some(value) = pending.pop() {
        let Some(node) = graph.producer(value) else {
            continue;
        };
        let operands = graph
            .node(node)
            .inputs()
            .iter()
            .flatten()
            .copied()
            .chain(graph.captures(node));
        for operand in operands.filter(|&operand| seen.insert(operand)) {
            match ends.get(&operand) {
                Some(&name) if graph.producer(operand).is_some() => starts.push(name.clone()),
                _ => pending.push(operand),
            }
        }
    }
    starts
}
