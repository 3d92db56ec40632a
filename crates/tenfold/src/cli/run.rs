//! `tenfold run`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::cli::flags::{EngineFlags, PassFlags, note_fallbacks};
use crate::cli::output_files::{Format, OutputFiles};
use crate::cli::source::ProgramFlags;
use crate::cli::{Result, inputs, summary, warn_of_unused};

#[derive(Args)]
pub struct Run {
    /// The model file
    model: PathBuf,
    /// FILE binds by position and NAME=FILE by name: .npy, .npz, .safetensors or .pb [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Write output_0.npy, output_1.npy, … to this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The format of the files that -o writes [default: npy]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Make the random operators that have no seed draw the same numbers each time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        let model = source.open(&self.engine.options()?)?;
        warn_of_unused(
            &[("--format", self.format.is_some() && self.output.is_none())],
            "without -o",
        );
        let format = self.format.unwrap_or(Format::Npy);
        let files = self
            .output
            .as_ref()
            .map(|folder| OutputFiles::new(folder, format, &model, &self.inputs));
        let files = files.transpose()?;
        let inputs = if self.inputs.is_empty() && inputs::are_needed(&model) {
            inputs::generate(&model)?
        } else {
            inputs::bind(&self.inputs, model.inputs())?
        };
        let mut interpreter = model.interpreter();
        if let Some(seed) = self.seed {
            interpreter.reset(seed);
        }
        let outputs = interpreter.run_named(inputs::by_name(&inputs), &model.limits());
        let outputs = outputs.map_err(|error| source.run_error(error))?;
        note_fallbacks(&model);
        if let Some(files) = files {
            files.write(&outputs)?;
        }
        outputs
            .iter()
            .try_for_each(|(name, datum)| summary::write(out, name, datum))
    }
}
