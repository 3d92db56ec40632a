//! `tenfold check`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::Result;
use crate::flags::{self, ProgramFlags};

#[derive(Args)]
pub struct Check {
    /// The model file
    model: PathBuf,
    /// For a graph-mode program, files that give the types of its inputs, bound as for `run`
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    program: ProgramFlags,
}

impl Check {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        if !self.inputs.is_empty() && !source.is_program() {
            return Err("only a graph-mode program is checked with inputs".into());
        }
        let module = flags::read(&source.structure_only())?.module;
        Ok(write!(out, "{}", tenfold::check(&module)?)?)
    }
}
