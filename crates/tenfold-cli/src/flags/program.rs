//! What a graph-mode program needs beside its source, since it is compiled for the types of its inputs.

use std::path::{Path, PathBuf};

use clap::Args;
use tenfold::ir::{PassContext, Type};
use tenfold::{Contents, Source};

use crate::{Result, inputs, terminal};

#[derive(Args)]
#[command(next_help_heading = "Graph-mode programs")]
pub struct ProgramFlags {
    /// The parameters' values: a .ckpt or .safetensors file
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// The network's class, or a function that makes it [default: Net]
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// The type of an input for which there is no file
    #[arg(long, value_name = "NAME=f32[1,3,224,224]", value_parser = input_type)]
    input_type: Vec<(String, Type)>,
}

impl ProgramFlags {
    /// A program gets these flags, and the types of the input files.
    pub fn source(&self, model: &Path, files: &[PathBuf]) -> Result<Source> {
        let mut source = Source::path(model);
        if !source.is_program() {
            return Ok(source);
        }
        if let Some(weights) = &self.weights {
            source = source.weights(weights);
        }
        if let Some(class) = &self.class {
            source = source.class(class);
        }
        for (name, ty) in &self.input_type {
            source = source.input_type(Some(name), ty.clone());
        }
        for file in inputs::gather(files, &[])? {
            source = source.input_type(file.name.as_deref(), file.content.ty()?);
        }
        Ok(source)
    }

    /// The same for a command's only model, which the flags must then be meant for.
    pub fn only_source(&self, model: &Path, files: &[PathBuf]) -> Result<Source> {
        self.refuse_unless_program(&[model])?;
        self.source(model, files)
    }

    pub fn refuse_unless_program(&self, models: &[&Path]) -> Result {
        let are_given =
            self.weights.is_some() || self.class.is_some() || !self.input_type.is_empty();
        let has_program = models.iter().any(|model| Source::path(model).is_program());
        if are_given && !has_program {
            let cause =
                "--weights, --class and --input-type are for a graph-mode program, a .py file";
            return Err(cause.into());
        }
        Ok(())
    }
}

/// Reads a model for the shapes that `--shape` gives, prints its warnings, and says which flag gives a type that is missing.
pub fn read(source: &Source) -> Result<Contents> {
    let contents = source.read().map_err(|error| -> crate::Error {
        match &error {
            tenfold::Error::UntypedInput(name) => {
                let fix = format!("give an INPUT file, or --input-type '{name}=f32[1,3,224,224]'");
                format!("{error}: {fix}").into()
            }
            _ => error.into(),
        }
    })?;
    for warning in &contents.warnings {
        terminal::warn(warning);
    }
    Ok(contents.resized_for(&PassContext::current())?)
}

fn input_type(text: &str) -> Result<(String, Type)> {
    let usage = "expected NAME=TYPE[N,N,…], such as x=f32[1,3,224,224]";
    let (name, ty) = text.split_once('=').ok_or(usage)?;
    Ok((name.into(), tenfold::parse_input_type(ty)?))
}
