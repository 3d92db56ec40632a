//! Printing a module: its header, metadata, variables and functions.

use std::fmt::{self, Formatter};

use super::VERSION;
use super::print_graph::write_graph;
use super::print_literal::{Detail, joined, name, whole_type};
use crate::module::default_output_names;
use crate::{Function, Module};

/// The text form, which parses back to an equal module.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_module(f, self, Detail::Whole)
    }
}

impl Module {
    /// The text form for people to read: large constants show only their type, and their elements are not touched.
    pub fn abridged(&self) -> impl fmt::Display {
        fmt::from_fn(|f| write_module(f, self, Detail::Abridged))
    }
}

fn write_module(f: &mut Formatter<'_>, module: &Module, detail: Detail) -> fmt::Result {
    writeln!(f, "tenfold {VERSION}")?;
    for (domain, version) in &module.metadata.opsets {
        writeln!(f, "opset {domain:?} {version}")?;
    }
    for (key, value) in &module.metadata.properties {
        writeln!(f, "property {key:?} {value:?}")?;
    }
    for (key, bytes) in &module.metadata.format_data {
        writeln!(f, "format_data {key:?} {}", detail.bytes(bytes))?;
    }
    for variable in &module.variables {
        write!(
            f,
            "variable {}: {}",
            name(&variable.name),
            whole_type(&variable.ty)
        )?;
        variable
            .initial
            .iter()
            .try_for_each(|initial| write!(f, " = {}", detail.tensor(initial)))?;
        writeln!(f)?;
    }
    module
        .functions
        .iter()
        .try_for_each(|function| write_function(f, function, detail))
}

fn write_function(f: &mut Formatter<'_>, function: &Function, detail: Detail) -> fmt::Result {
    let (word, usual_names) = if function.is_entry {
        ("entry", default_output_names(&function.graph))
    } else {
        ("function", Vec::new())
    };
    write!(
        f,
        "{word} {}{}",
        name(&function.name),
        if function.is_pure { " pure" } else { "" }
    )?;
    if function.output_names != usual_names {
        write!(
            f,
            " -> ({})",
            joined(function.output_names.iter().map(|output| name(output)))
        )?;
    }
    writeln!(f, " {{")?;
    write_graph(f, &function.graph, detail, 1)?;
    writeln!(f, "}}")
}
