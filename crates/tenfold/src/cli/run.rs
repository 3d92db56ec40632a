//! `tenfold run`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::tensor::files;
use crate::{Datum, Outputs};
use clap::{Args, ValueEnum};

use crate::cli::flags::{EngineFlags, PassFlags, note_fallbacks};
use crate::cli::source::ProgramFlags;
use crate::cli::{Result, inputs, summary};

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
    /// The format of the files that -o writes
    #[arg(long, value_enum, default_value = "npy")]
    format: Format,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Npy,
    Pb,
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        let model = source.open(&self.engine.options()?)?;
        let inputs = if self.inputs.is_empty() && inputs::are_needed(&model) {
            inputs::generate(&model)?
        } else {
            inputs::bind(&self.inputs, model.inputs())?
        };
        let outputs = model.interpreter().run_named(inputs::by_name(&inputs), &model.limits());
        let outputs = outputs.map_err(|error| source.run_error(error))?;
        note_fallbacks(&model);
        if let Some(folder) = &self.output {
            write_files(folder, self.format, &outputs)?;
        }
        outputs.iter().try_for_each(|(name, datum)| summary::write(out, name, datum))
    }
}

fn write_files(folder: &Path, format: Format, outputs: &Outputs) -> Result {
    fs::create_dir_all(folder).map_err(|cause| format!("cannot make the folder {folder:?}: {cause}"))?;
    for (index, (name, datum)) in outputs.iter().enumerate() {
        match (format, datum) {
            (Format::Pb, _) => {
                let path = folder.join(format!("output_{index}.pb"));
                crate::onnx::write_datum(&path, datum).map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
            }
            (Format::Npy, Datum::Tensor(tensor)) => {
                files::write_npy(folder.join(format!("output_{index}.npy")), tensor)?
            }
            (Format::Npy, _) => return Err(format!("output {name:?} is not a tensor, so it needs --format pb").into()),
        }
    }
    Ok(())
}
