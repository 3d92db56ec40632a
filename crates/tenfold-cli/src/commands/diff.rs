//! `tenfold diff`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tenfold::Verdict;
use tenfold::ir::Module;

use crate::flags::{self, EngineFlags, InterfaceFlags, ProgramFlags};
use crate::terminal::write_agreement;
use crate::{Result, inputs};

#[derive(Args)]
pub struct Diff {
    /// The model whose answers count as right
    first: PathBuf,
    /// The model to compare with it
    second: PathBuf,
    /// Inputs to compare on, bound as for `run` [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    interface: InterfaceFlags,
}

impl Diff {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        self.program
            .refuse_unless_program(&[&self.first, &self.second])?;
        let mut context = self.interface.context();
        let first = context.scope(|| self.read(&self.first))??;
        let second = context.scope(|| self.read(&self.second))??;
        let verification =
            inputs::for_verification(&self.inputs, &first, self.engine.options_for_comparing()?)?;
        match context.scope(|| verification.compare(first, second))?? {
            Verdict::Same(agreement) => write_agreement(out, "the same", &agreement),
            Verdict::Different { cause, parting, .. } => {
                let mut message = format!("the models differ: {cause}");
                if let Some(parting) = parting {
                    message += &format!(
                        "\nthey first part at {:?}, from the {}: {}",
                        parting.value, parting.node, parting.cause
                    );
                }
                Err(message.into())
            }
            other => {
                let reason = other.reason().unwrap_or_default();
                Err(format!("the models cannot be compared: {reason}").into())
            }
        }
    }

    /// An error says which of the two models it is about.
    fn read(&self, path: &Path) -> Result<Module> {
        let source = self.program.source(path, &self.inputs);
        match source.and_then(|source| flags::read(&source)) {
            Ok(contents) => Ok(contents.module),
            Err(error) => Err(format!("{path:?}: {error}").into()),
        }
    }
}
