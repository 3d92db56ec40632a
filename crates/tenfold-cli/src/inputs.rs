//! Reads the input files of a command, and binds them to a model's inputs.

use std::path::{Path, PathBuf};

use tenfold::ir::{Module, Type};
use tenfold::opt::verify::Inputs;
use tenfold::tensor::files::{self, Sources};
use tenfold::text::counted;
use tenfold::{Contents, Datum, Format, Model, Options, Port, Tensor, Verification};

use crate::Result;
use crate::terminal::{note, printable};

/// A decoder has dozens of inputs, so a note names only this many.
const GENERATED_INPUTS_SHOWN: usize = 6;

/// One value from the command line, before it is bound.
pub struct Given {
    /// Without one, it binds by position.
    pub name: Option<String>,
    pub content: Content,
}

/// What is known of a file's content before its input is.
pub enum Content {
    Tensor(Tensor),
    /// Only the input's type tells a tensor from a sequence.
    Protobuf(PathBuf),
}

impl Content {
    pub fn ty(self) -> Result<Type> {
        Ok(Type::of_datum(&self.load(None)?))
    }

    fn load(self, port: Option<&Port>) -> Result<Datum> {
        Ok(match (self, port) {
            (Content::Tensor(tensor), Some(port)) => port.datum_of(tensor),
            (Content::Tensor(tensor), None) => tensor.into(),
            (Content::Protobuf(path), Some(port)) => tenfold::onnx::read_datum(path, &port.ty)?,
            (Content::Protobuf(path), None) => tenfold::onnx::read_datum(path, &Type::Unknown)?,
        })
    }
}

/// Whether a run of the model gets generated inputs.
pub fn are_generated(arguments: &[PathBuf], model: &Model) -> bool {
    arguments.is_empty() && model.inputs().iter().any(|port| !port.has_default)
}

/// Loads a model. A Paddle model is made for the shapes of the inputs that the arguments name.
pub fn load_for(arguments: &[PathBuf], contents: Contents, options: &Options) -> Result<Model> {
    let is_paddle = contents.file.format == Format::Paddle;
    let model = options.load_contents(contents)?;
    if !is_paddle {
        return Ok(model);
    }
    let inputs = bind(arguments, model.inputs())?;
    let inputs = Vec::from_iter(by_name(&inputs).map(|(name, datum)| (name, datum.into())));
    let fitting = model.for_inputs(inputs.iter().map(|(name, datum)| (*name, datum)))?;
    Ok(fitting.into_owned())
}

/// The inputs that the arguments name, or else generated ones.
pub fn for_run(arguments: &[PathBuf], model: &Model) -> Result<Inputs> {
    if are_generated(arguments, model) {
        generate(model)
    } else {
        bind(arguments, model.inputs())
    }
}

/// Makes the inputs that the arguments name, if any, the first sample.
pub fn for_verification(
    arguments: &[PathBuf],
    source: &Module,
    options: Options,
) -> Result<Verification> {
    let verification = Verification::new(options);
    if arguments.is_empty() {
        return Ok(verification);
    }
    Ok(verification.inputs(bind(arguments, &Port::inputs_of(source))?))
}

pub fn by_name(inputs: &Inputs) -> impl Iterator<Item = (&str, &Datum)> {
    inputs.iter().map(|(name, datum)| (name.as_str(), datum))
}

/// Counts the files that these arguments name among those that must not be written over.
pub fn add_to_sources(arguments: &[PathBuf], sources: &mut Sources) {
    for argument in arguments {
        let (_, path) = split(argument);
        sources.add(path);
    }
}

/// Refuses a path to write to that leads to a file of the model, or to an input.
pub fn refuse_to_destroy(output: &Path, model: &Sources, arguments: &[PathBuf]) -> Result {
    let mut sources = model.clone();
    add_to_sources(arguments, &mut sources);
    if sources.is_model(output) || sources.is_other(output) {
        return Err(tenfold::Error::WouldDestroyInput(output.into()).into());
    }
    Ok(())
}

/// Binds `NAME=FILE` by name, then each `FILE` to the next free input that has no default. With a file for every free
/// input, those with a default count too.
pub fn bind(arguments: &[PathBuf], ports: &[Port]) -> Result<Inputs> {
    let mut named = Vec::new();
    let mut positional = Vec::new();
    for Given { name, content } in gather(arguments, ports)? {
        match name {
            Some(name) => named.push((name, content)),
            None => positional.push(content),
        }
    }
    let mut free: Vec<&Port> = ports.iter().collect();
    free.retain(|port| named.iter().all(|(name, _)| *name != port.name));
    if positional.len() != free.len() {
        free.retain(|port| !port.has_default);
    }
    if positional.len() > free.len() {
        return Err(too_many(named.len() + positional.len(), ports));
    }
    named.extend(free.iter().map(|port| port.name.clone()).zip(positional));

    let mut inputs = Inputs::new();
    for (name, content) in named {
        let datum = content.load(ports.iter().find(|port| port.name == name))?;
        inputs.push((name, datum));
    }
    Ok(inputs)
}

fn too_many(given: usize, ports: &[Port]) -> crate::Error {
    let required = ports.iter().filter(|port| !port.has_default);
    let names: Vec<_> = required.map(|port| &port.name).collect();
    let count = counted(names.len(), "input");
    format!("the model takes {count}, {names:?}, but {given} were given").into()
}

/// The arrays of an archive have their own names. NumPy's `arr_0`, `arr_1` and so on count as none, unless one of
/// `ports` is named so.
pub fn gather(arguments: &[PathBuf], ports: &[Port]) -> Result<Vec<Given>> {
    let is_name =
        |own: &String| !own.starts_with("arr_") || ports.iter().any(|port| port.name == *own);
    let mut gathered = Vec::new();
    for argument in arguments {
        match split(argument) {
            (Some(name), path) => gathered.push(read_named(path, name)?),
            (None, path) => {
                for Given { name, content } in read(path)? {
                    let name = name.filter(is_name);
                    gathered.push(Given { name, content });
                }
            }
        }
    }
    Ok(gathered)
}

/// The name and the file of `NAME=FILE`. Both may hold `=`, so the files that exist decide.
fn split(argument: &Path) -> (Option<&str>, &Path) {
    let Some(text) = argument.to_str().filter(|_| !argument.exists()) else {
        return (None, argument);
    };
    let splits = || {
        text.match_indices('=')
            .map(|(at, _)| (Some(&text[..at]), Path::new(&text[at + 1..])))
    };
    splits()
        .find(|(_, path)| path.exists())
        .or_else(|| splits().next())
        .unwrap_or((None, argument))
}

/// A file's only value, or else the one with this name.
fn read_named(path: &Path, name: &str) -> Result<Given> {
    let mut found = read(path)?;
    if found.len() != 1 {
        found.retain(|given| given.name.as_deref() == Some(name));
    }
    let Some(Given { content, .. }) = found.pop() else {
        return Err(format!("{path:?} holds no array named {name:?}").into());
    };
    let name = Some(name.into());
    Ok(Given { name, content })
}

fn read(path: &Path) -> Result<Vec<Given>> {
    let single = |content| {
        vec![Given {
            name: None,
            content,
        }]
    };
    let array = |(name, tensor)| Given {
        name: Some(name),
        content: Content::Tensor(tensor),
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    Ok(match extension.to_lowercase().as_str() {
        "npy" => single(Content::Tensor(files::read_npy(path)?)),
        "pb" => single(Content::Protobuf(path.into())),
        "npz" => files::read_npz(path)?.into_iter().map(array).collect(),
        "safetensors" => files::read_safetensors(path)?
            .into_iter()
            .map(array)
            .collect(),
        _ => {
            let cause = format!("input {path:?} is not a .npy, .npz, .safetensors or .pb file");
            return Err(cause.into());
        }
    })
}

/// Makes inputs, and says so.
fn generate(model: &Model) -> Result<Inputs> {
    let inputs = model
        .generate_inputs()
        .map_err(|error| format!("no inputs were given, and generated ones fail: {error}"))?;
    let mut shown = Vec::new();
    for (name, datum) in inputs.iter().take(GENERATED_INPUTS_SHOWN) {
        shown.push(format!("{} {}", printable(name), Type::of_datum(datum)));
    }
    if inputs.len() > shown.len() {
        shown.push(format!("and {} more", inputs.len() - shown.len()));
    }
    let shown = shown.join(", ");
    note(&format!(
        "no inputs were given, so these are seeded random ones: {shown}"
    ));
    Ok(inputs)
}
