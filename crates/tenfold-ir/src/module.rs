//! A whole model: its functions, its state and what its file said about it.

use std::collections::BTreeMap;

use tenfold_tensor::Tensor;

use crate::{Graph, Op, Type};

/// A whole model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The entry points and the functions that they call. The first entry point is the default one.
    pub functions: Vec<Function>,
    /// State that outlives a run. Each caller has its own copy.
    pub variables: Vec<Variable>,
    /// What the file said, kept for a writer. Passes and delegates never read it.
    pub metadata: Metadata,
}

/// A named graph. Its symbols are its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Unique in its module.
    pub name: String,
    /// What it computes.
    pub graph: Graph,
    /// Whether users may run it, under its name.
    pub is_entry: bool,
    /// Whether it promises to have no effect, at any depth.
    pub is_pure: bool,
    /// The names under which an entry point gives its outputs, one for each. They belong to the function, not to the
    /// values, so that a pass may replace an output by any equal value.
    pub output_names: Vec<String>,
}

/// State that outlives a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Unique in its module.
    pub name: String,
    /// The type of every value that it takes.
    pub ty: Type,
    /// Its value before the first assignment. Without one, reading it first is an error.
    pub initial: Option<Tensor>,
}

/// What a file said about its model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The operator sets that the source used: the version for each domain.
    pub opsets: BTreeMap<String, i64>,
    /// The author's own keys and values, in their order.
    pub properties: Vec<(String, String)>,
    /// Anything else that the source's writer needs, under keys that start with the format's name.
    pub format_data: BTreeMap<String, Vec<u8>>,
    /// The files that it was read from. They are neither compared nor written.
    #[doc(hidden)]
    pub sources: tenfold_tensor::files::Sources,
}

impl Module {
    /// The opaque operators that keep it from running, given the domains and names that have kernels. Those that only
    /// lack their operands' types are left out, as long as any other can be the cause of that.
    pub fn unsupported_operators(&self, has_kernel: impl Fn(&str, &str) -> bool) -> Vec<&Op> {
        let graphs = self.functions.iter().map(|function| &function.graph);
        let ops = graphs.flat_map(|graph| {
            let nodes = graph.nodes_within(graph.root());
            nodes.map(|node| graph.node(node).op())
        });
        let (untyped, others): (Vec<_>, Vec<_>) = ops
            .filter(|op| matches!(op, Op::Opaque { domain, name, .. } if !has_kernel(domain, name)))
            .partition(|op| op.unsupported_variant() == Some(Op::UNTYPED_VARIANT));
        if others.is_empty() { untyped } else { others }
    }

    /// A module whose only function is the entry point `main`.
    pub fn from_graph(graph: Graph) -> Module {
        Module {
            functions: vec![Function::entry("main", graph)],
            ..Module::default()
        }
    }

    /// The default entry point.
    pub fn main(&self) -> Option<&Function> {
        self.functions.iter().find(|function| function.is_entry)
    }

    /// The function with this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}

impl Function {
    /// A function for others to call. It promises nothing about effects.
    pub fn new(name: impl Into<String>, graph: Graph) -> Function {
        Function {
            name: name.into(),
            graph,
            is_entry: false,
            is_pure: false,
            output_names: Vec::new(),
        }
    }

    /// An entry point whose outputs are named after their values, or else `output_0`, `output_1` and so on.
    pub fn entry(name: impl Into<String>, graph: Graph) -> Function {
        let output_names = default_output_names(&graph);
        Function {
            is_entry: true,
            output_names,
            ..Function::new(name, graph)
        }
    }
}

pub(crate) fn default_output_names(graph: &Graph) -> Vec<String> {
    let name_of = |(index, &value)| {
        graph
            .value(value)
            .name()
            .map_or_else(|| format!("output_{index}"), String::from)
    };
    graph.outputs().iter().enumerate().map(name_of).collect()
}

impl Variable {
    /// A variable of this type.
    pub fn new(name: impl Into<String>, ty: Type, initial: Option<Tensor>) -> Variable {
        Variable {
            name: name.into(),
            ty,
            initial,
        }
    }
}
