//! `tenfold check`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use crate::Port;
use crate::ir::{Op, validate};
use clap::Args;

use crate::cli::source::ProgramFlags;
use crate::cli::{Result, counted, printable};

#[derive(Args)]
pub struct Check {
    /// The model file
    model: PathBuf,
    /// For a graph-mode program, files that give the types of its inputs, bound as for `run`
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub program: ProgramFlags,
}

impl Check {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        if !self.inputs.is_empty() && !crate::is_program(&self.model) {
            return Err("only a graph-mode program is checked with inputs".into());
        }
        let module = self
            .program
            .only_source(&self.model, &self.inputs)?
            .read_structure()?;
        let violations = validate(&module);
        if !violations.is_empty() {
            return Err(crate::Error::IllFormed(violations).into());
        }
        let graphs = module.functions.iter().map(|function| &function.graph);
        let ops: Vec<&Op> = graphs
            .flat_map(|graph| {
                graph
                    .nodes_within(graph.root())
                    .map(|node| graph.node(node).op())
            })
            .collect();
        writeln!(out, "well formed: {}", counted(ops.len(), "node"))?;
        for port in Port::inputs_of(&module)
            .iter()
            .filter(|port| !port.has_default)
        {
            writeln!(out, "  input {}: {}", printable(&port.name), port.ty)?;
        }
        for port in Port::outputs_of(&module) {
            writeln!(out, "  output {}: {}", printable(&port.name), port.ty)?;
        }
        let opaque: BTreeSet<_> = ops
            .iter()
            .filter(|op| matches!(op, Op::Opaque { .. }))
            .map(|op| printable(op.name()))
            .collect();
        if !opaque.is_empty() {
            writeln!(
                out,
                "unknown operators, which are not checked and cannot run: {}",
                Vec::from_iter(opaque).join(", ")
            )?;
        }
        Ok(())
    }
}
