//! Validates a model, and says in a few lines what it is.

use std::collections::BTreeSet;
use std::fmt;

use tenfold_ir::{Module, validate};
use tenfold_node::printable;

use crate::text::counted;
use crate::{Error, Port};

/// What [`check()`] tells of a well-formed module. It prints as `tenfold check` does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The nodes of all its functions and bodies.
    pub nodes: usize,
    /// The default entry point's inputs that have no default.
    pub inputs: Vec<Port>,
    /// The default entry point's outputs.
    pub outputs: Vec<Port>,
    /// The operators that tenfold does not know. They are not checked, and run only on custom kernels.
    pub unknown_operators: BTreeSet<String>,
}

/// Validates a module. The error, [`Error::IllFormed`], lists all of its faults.
///
/// ```
/// let checked = tenfold::check(&"x: f32[n]; y = relu x; return y".parse()?)?;
/// assert_eq!(checked.to_string(), "well formed: 1 node\n  input x: f32[n]\n  output y: f32[n]\n");
/// assert!(tenfold::check(&"x: f32[2]; y: i64[2] = neg x; return y".parse()?).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(module: &Module) -> Result<Checked, Error> {
    require_well_formed(module)?;
    let mut checked = Checked {
        nodes: 0,
        inputs: Port::inputs_of(module),
        outputs: Port::outputs_of(module),
        unknown_operators: BTreeSet::new(),
    };
    checked.inputs.retain(|input| !input.has_default);
    for graph in module.functions.iter().map(|function| &function.graph) {
        checked.nodes += graph.nodes_within(graph.root()).count();
    }
    for op in module.unsupported_operators(|_, _| false) {
        let variant = op.unsupported_variant().map(|text| format!(" ({text})"));
        let text = op.name().to_owned() + &variant.unwrap_or_default();
        checked.unknown_operators.insert(text);
    }
    Ok(checked)
}

pub(crate) fn require_well_formed(module: &Module) -> Result<(), Error> {
    let violations = validate(module);
    if violations.is_empty() {
        Ok(())
    } else {
        Err(Error::IllFormed(violations))
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "well formed: {}", counted(self.nodes, "node"))?;
        for port in &self.inputs {
            writeln!(f, "  input {}: {}", printable(&port.name), port.ty)?;
        }
        for port in &self.outputs {
            writeln!(f, "  output {}: {}", printable(&port.name), port.ty)?;
        }
        if !self.unknown_operators.is_empty() {
            let names: Vec<_> = self
                .unknown_operators
                .iter()
                .map(|name| printable(name))
                .collect();
            let names = names.join(", ");
            writeln!(
                f,
                "unknown operators, which are not checked and cannot run: {names}"
            )?;
        }
        Ok(())
    }
}
