//! `tenfold diff`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tenfold::ir::Module;
use tenfold::{Deviations, Verdict};

use crate::flags::{self, EngineFlags, InterfaceFlags, ProgramFlags};
use crate::terminal::{deviation_table, write_agreement};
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
    /// Print each output's relative L2 error and cosine, and let the error be up to this. Element types may differ
    #[arg(long, value_name = "E")]
    max_error: Option<f64>,
    /// Print the same for the inner values that both models have a name for
    #[arg(long)]
    layers: bool,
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
        if self.max_error.is_some() || self.layers {
            let deviations =
                context.scope(|| verification.measure(first, second, self.layers))??;
            return self.write_deviations(out, &deviations);
        }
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

    fn write_deviations(&self, out: &mut dyn Write, deviations: &Deviations) -> Result {
        if self.layers {
            writeln!(out, "{}", deviation_table("<value", &deviations.layers))?;
        }
        write!(out, "{}", deviation_table("<output", &deviations.outputs))?;
        let allowed = self.max_error.unwrap_or(f64::INFINITY);
        match deviations.outputs.iter().find(|(_, own)| allowed.is_nan() || own.error() > allowed) {
            Some((name, own)) => Err(format!("the models differ: output {name:?} has an error of {:.6}, and {allowed} is allowed", own.error()).into()),
            None => Ok(()),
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
