//! `tenfold run`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use tenfold::Source;

use crate::flags::{self, EngineFlags, PassFlags, ProgramFlags};
use crate::output_files::{Format, OutputFiles};
use crate::terminal::warn_if_given;
use crate::{Result, inputs, summary};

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
        let options = self.engine.options()?;
        let model = inputs::load_for(&self.inputs, flags::read(&source)?, &options)?;
        let files = match &self.output {
            Some(folder) => {
                let format = self.format.unwrap_or(Format::Npy);
                Some(OutputFiles::new(folder, format, &model, &self.inputs)?)
            }
            None => {
                warn_if_given("--format", self.format.is_some(), "without -o");
                None
            }
        };
        let inputs = inputs::for_run(&self.inputs, &model)?;
        let mut interpreter = model.interpreter();
        if let Some(seed) = self.seed {
            interpreter.reset(seed);
        }
        let outputs = interpreter.run_named(inputs::by_name(&inputs), &model.limits());
        let outputs = outputs.map_err(|error| run_error(&source, error))?;
        self.engine.warn_of_outcome(&model);
        if let Some(files) = files {
            files.write(&outputs)?;
        }
        for (name, datum) in outputs.iter() {
            summary::write(out, name, datum)?;
        }
        Ok(())
    }
}

/// A program's errors have Python's classes. One that it raised itself names its own.
fn run_error(source: &Source, error: tenfold::Error) -> crate::Error {
    let lacks_class = source.is_program() && !error.to_string().contains(", raised at ");
    if lacks_class {
        format!("RuntimeError: {error}").into()
    } else {
        error.into()
    }
}
