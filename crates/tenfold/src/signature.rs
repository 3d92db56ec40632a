//! An entry point as its file declares it, before any pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenfold_ir::{Function, Graph, Module, Op};

use crate::{Port, litert};

pub(crate) struct Signature {
    pub key: String,
    /// Those that have no default.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub aliases: Aliases,
    /// The shape of each input until it is resized.
    pub default_shapes: Vec<Vec<usize>>,
    /// The variables that allocating resets: the recurrent state of a TFLite subgraph.
    pub variable_tensors: BTreeSet<String>,
}

/// The names under which a signature runner finds its tensors, each with the tensor's position.
pub(crate) struct Aliases {
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

impl Signature {
    /// One for each entry point, the default one first.
    pub fn all(module: &Module) -> Vec<Arc<Signature>> {
        let mut declared = litert::aliases(module);
        let entries = module.functions.iter().filter(|function| function.is_entry);
        entries
            .map(|entry| Arc::new(Signature::of(module, entry, declared.remove(&entry.name))))
            .collect()
    }

    fn of(module: &Module, entry: &Function, declared: Option<Aliases>) -> Signature {
        let inputs = Port::required_inputs(entry);
        let outputs = Port::function_outputs(entry);
        let aliases = declared.unwrap_or_else(|| Aliases {
            inputs: own_names(&inputs),
            outputs: own_names(&outputs),
        });
        let default_shapes = inputs
            .iter()
            .map(|input| default_shape(module, &entry.name, input))
            .collect();
        Signature {
            key: entry.name.clone(),
            inputs,
            outputs,
            aliases,
            default_shapes,
            variable_tensors: variable_tensors(&entry.graph),
        }
    }
}

fn own_names(ports: &[Port]) -> Vec<(String, usize)> {
    let names = ports.iter().map(|port| port.name.clone());
    names.zip(0..).collect()
}

/// A dynamic size starts as the file says, or else as 1.
fn default_shape(module: &Module, entry: &str, input: &Port) -> Vec<usize> {
    let dims = input.ty.shape().unwrap_or_default();
    if let Some(shape) = dims.iter().map(|dim| dim.as_usize()).collect() {
        return shape;
    }
    let stated = litert::default_shape(module, entry, &input.name).unwrap_or_default();
    dims.iter()
        .enumerate()
        .map(|(axis, dim)| dim.as_usize().or(stated.get(axis).copied()).unwrap_or(1))
        .collect()
}

fn variable_tensors(graph: &Graph) -> BTreeSet<String> {
    let mut variables = BTreeSet::new();
    for node in graph.nodes_within(graph.root()) {
        if let Op::ReadVariable { variable } = graph.node(node).op()
            && litert::is_variable_tensor(variable)
        {
            variables.insert(variable.clone());
        }
    }
    variables
}
