//! The model that a command works on. A graph-mode program is compiled for the types of its inputs.

use std::path::{Path, PathBuf};

use crate::graphmode::{self, Program, Value, Weights};
use crate::ir::{Module, Type};
use crate::{DType, FileInfo, Model, Options, formats};
use clap::Args;

use crate::cli::{Held, Result, counted, inputs, note, printable};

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
    #[arg(skip)]
    pub held: Held,
}

/// A model file, with what is needed to read it.
pub struct Source<'a> {
    path: &'a Path,
    flags: &'a ProgramFlags,
    /// The types of a program's inputs, each with its name unless it binds by position.
    types: Vec<(Option<String>, Type)>,
}

impl ProgramFlags {
    /// Reads the types of the input files, if the model is a program.
    pub fn source<'a>(&'a self, path: &'a Path, files: &[PathBuf]) -> Result<Source<'a>> {
        let mut types = Vec::new();
        if crate::is_program(path) {
            types.extend(
                self.input_type
                    .iter()
                    .map(|(name, ty)| (Some(name.clone()), ty.clone())),
            );
            types.extend(inputs::types(files)?);
            let held = self
                .held
                .inputs
                .iter()
                .filter(|(name, _)| self.input_type.iter().all(|(own, _)| own != name));
            types.extend(held.map(|(name, tensor)| {
                (Some(name.clone()), Type::of_datum(&tensor.clone().into()))
            }));
        }
        Ok(Source {
            path,
            flags: self,
            types,
        })
    }

    /// The same for a command's only model, which the flags must then be meant for.
    pub fn only_source<'a>(&'a self, path: &'a Path, files: &[PathBuf]) -> Result<Source<'a>> {
        self.refuse_unless_program(&[path])?;
        self.source(path, files)
    }

    pub fn refuse_unless_program(&self, paths: &[&Path]) -> Result {
        let are_given =
            self.weights.is_some() || self.class.is_some() || !self.input_type.is_empty();
        if are_given && !paths.iter().any(|path| crate::is_program(path)) {
            return Err(
                "--weights, --class and --input-type are for a graph-mode program, a .py file"
                    .into(),
            );
        }
        Ok(())
    }
}

impl Source<'_> {
    pub fn open(&self, options: &Options) -> Result<Model> {
        Ok(if crate::is_program(self.path) {
            options.load(self.read()?)?
        } else {
            options.open(self.path)?
        })
    }

    pub fn read(&self) -> Result<Module> {
        self.read_allowing(false)
    }

    /// For a command that looks at the graph and never runs it, so that a program needs no weights.
    pub fn read_structure(&self) -> Result<Module> {
        self.read_allowing(true)
    }

    fn read_allowing(&self, random_parameters: bool) -> Result<Module> {
        if let Some(files) = &self.flags.held.model {
            return Ok(formats::read_files(&mut files.clone())?.0);
        }
        if !crate::is_program(self.path) {
            return Ok(crate::read(self.path)?);
        }
        let mut program = Program::from_file(self.path).allow_random_parameters(random_parameters);
        program = self
            .flags
            .class
            .as_deref()
            .into_iter()
            .fold(program, Program::class);
        program = self
            .flags
            .weights
            .as_ref()
            .map(Weights::read)
            .transpose()?
            .into_iter()
            .fold(program, Program::weights);
        let types = &self.types;
        let compiled = program
            .compile_with(|parameters| arguments(types, parameters))
            .map_err(|error| error as Box<dyn std::error::Error>)?;
        note_surplus(&compiled);
        Ok(compiled.module)
    }

    /// A program's errors have Python's classes. One that it raised itself names its own.
    pub fn run_error(&self, error: crate::Error) -> Box<dyn std::error::Error> {
        let lacks_class =
            crate::is_program(self.path) && !error.to_string().contains(", raised at ");
        if lacks_class {
            format!("RuntimeError: {error}").into()
        } else {
            error.into()
        }
    }

    pub fn info(&self) -> Result<FileInfo> {
        Ok(match &self.flags.held.model {
            Some(files) => FileInfo::of_bytes(files.model())?,
            None => FileInfo::of(self.path)?,
        })
    }

    /// The size of the files that a module was read from.
    pub fn bytes(&self, module: &Module) -> Result<u64> {
        let sizes = module
            .metadata
            .sources
            .paths()
            .map(|path| Ok(path.metadata()?.len()));
        Ok(self.info()?.bytes.max(sizes.sum::<Result<u64>>()?))
    }
}

/// Refuses a path to write to that leads to a file of the model, or to an input.
pub fn refuse_to_destroy(output: &Path, module: &Module, arguments: &[PathBuf]) -> Result {
    let sources = inputs::with_sources(module, arguments);
    if sources.is_model(output) || sources.is_other(output) {
        return Err(crate::Error::WouldDestroyInput(output.into()).into());
    }
    Ok(())
}

fn note_surplus(
    graphmode::Compiled {
        surplus_weights: names,
        ..
    }: &graphmode::Compiled,
) {
    const SHOWN: usize = 8;
    if !names.is_empty() {
        let mut shown: Vec<String> = names
            .iter()
            .take(SHOWN)
            .map(|name| printable(name))
            .collect();
        shown.extend((names.len() > SHOWN).then(|| "…".into()));
        note(&format!(
            "warning: the network has no parameter for {}: {}",
            counted(names.len(), "surplus weight"),
            shown.join(", ")
        ));
    }
}

type Sendable<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Puts the inputs in the order of `construct`'s parameters, which is then the order of the graph's inputs.
fn arguments(
    types: &[(Option<String>, Type)],
    parameters: &[(String, bool)],
) -> Sendable<Vec<(Option<String>, Value)>> {
    let (mut named, mut positional): (Vec<_>, Vec<_>) =
        types.iter().cloned().partition(|(name, _)| name.is_some());
    let (mut arguments, mut has_gap) = (Vec::new(), false);
    positional.reverse();
    for (name, has_default) in parameters {
        let by_name = named
            .iter()
            .position(|(own, _)| own.as_ref() == Some(name))
            .map(|at| named.remove(at));
        match by_name.or_else(|| positional.pop()) {
            Some((_, ty)) => arguments.push((has_gap.then(|| name.clone()), ty)),
            None if *has_default => has_gap = true,
            None => {
                let name = printable(name);
                let fix = format!("give an INPUT file, or --input-type '{name}=f32[1,3,224,224]'");
                return Err(format!(
                    "a program is compiled for the types of its inputs, and {name} has none: {fix}"
                )
                .into());
            }
        }
    }
    arguments.extend(positional.into_iter().rev().chain(named));
    Ok(arguments
        .into_iter()
        .map(|(name, ty)| (name, Value::Tensor(ty)))
        .collect())
}

fn input_type(text: &str) -> Sendable<(String, Type)> {
    let parts = text
        .split_once('=')
        .and_then(|(name, ty)| Some((name, ty.strip_suffix(']')?.split_once('[')?)));
    let (name, (dtype, sizes)) =
        parts.ok_or("expected NAME=TYPE[N,N,…], such as x=f32[1,3,224,224]")?;
    let dtype = DType::from_name(dtype)
        .ok_or("expected an element type such as f32, f16, i64, i32, u8 or bool")?;
    let sizes: Vec<u32> = sizes
        .split_terminator(',')
        .map(|size| size.trim().parse())
        .collect::<std::result::Result<_, _>>()?;
    Ok((
        name.into(),
        Type::tensor(dtype, sizes.into_iter().map(i64::from)),
    ))
}
