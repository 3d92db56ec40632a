//! Reads the input files of a command, and binds them to a model's inputs.

use std::path::{Path, PathBuf};

use crate::ir::{Module, Type};
use crate::opt::verify::Inputs;
use crate::tensor::files::{self, Sources};
use crate::{Datum, Model, Port, Tensor};

use crate::cli::{Result, counted, note, printable};

/// What is known of a file's content before its input is.
enum Pending {
    Tensor(Tensor),
    /// Only the input's type tells a tensor from a sequence.
    Protobuf(PathBuf),
}

/// Binds `NAME=FILE` by name, then each `FILE` to the next free input that has no default. The arrays of an archive
/// bind by their own names, or in order if they are NumPy's `arr_0`, `arr_1` and so on.
pub fn bind(arguments: &[PathBuf], ports: &[Port]) -> Result<Inputs> {
    bind_all(gather(arguments, ports)?, ports)
}

/// The same for tensors in memory.
pub fn bind_held(tensors: &[(String, Tensor)], ports: &[Port]) -> Result<Inputs> {
    let pending =
        |(name, tensor): &(String, Tensor)| (Some(name.clone()), Pending::Tensor(tensor.clone()));
    bind_all(tensors.iter().map(pending).collect(), ports)
}

fn bind_all(gathered: Vec<(Option<String>, Pending)>, ports: &[Port]) -> Result<Inputs> {
    let (mut named, mut positional) = (Vec::new(), Vec::new());
    for (name, content) in gathered {
        match name {
            Some(name) => named.push((name, content)),
            None => positional.push(content),
        }
    }
    let is_free = |port: &&Port| named.iter().all(|(name, _)| *name != port.name);
    let (given, all_free) = (
        named.len() + positional.len(),
        ports.iter().filter(is_free).count(),
    );
    let free = ports
        .iter()
        .filter(is_free)
        .filter(|port| !port.has_default || positional.len() == all_free);
    let free: Vec<String> = free.map(|port| port.name.clone()).collect();
    if positional.len() > free.len() {
        let required: Vec<_> = ports
            .iter()
            .filter(|port| !port.has_default)
            .map(|port| &port.name)
            .collect();
        return Err(format!(
            "the model takes {}, {required:?}, but {given} were given",
            counted(required.len(), "input")
        )
        .into());
    }
    let load = |(name, content): (String, Pending)| {
        let ty = ports
            .iter()
            .find(|port| port.name == name)
            .map_or(&Type::Unknown, |port| &port.ty);
        let datum = match (content, ty) {
            (Pending::Tensor(tensor), Type::Optional(_)) => {
                Datum::Optional(Some(Box::new(tensor.into())))
            }
            (Pending::Tensor(tensor), _) => tensor.into(),
            (Pending::Protobuf(path), _) => crate::onnx::read_datum(path, ty)?,
        };
        Ok((name, datum))
    };
    named
        .into_iter()
        .chain(free.into_iter().zip(positional))
        .map(load)
        .collect()
}

/// The types of the files' tensors, each with its name unless it binds by position.
pub fn types(arguments: &[PathBuf]) -> Result<Vec<(Option<String>, Type)>> {
    let type_of = |content| match content {
        Pending::Tensor(tensor) => Ok(Type::of_datum(&tensor.into())),
        Pending::Protobuf(path) => {
            crate::onnx::read_datum(path, &Type::Unknown).map(|datum| Type::of_datum(&datum))
        }
    };
    gather(arguments, &[])?
        .into_iter()
        .map(|(name, content)| Ok((name, type_of(content)?)))
        .collect()
}

fn gather(arguments: &[PathBuf], ports: &[Port]) -> Result<Vec<(Option<String>, Pending)>> {
    let mut gathered = Vec::new();
    for argument in arguments {
        let (name, path) = split(argument);
        let mut found = read(path)?;
        if let Some(name) = name {
            if found.len() != 1 {
                found.retain(|(own, _)| own.as_deref() == Some(name));
            }
            let (_, content) = found
                .pop()
                .ok_or_else(|| format!("{path:?} holds no array named {name:?}"))?;
            gathered.push((Some(name.to_owned()), content));
            continue;
        }
        let is_name =
            |own: &String| !own.starts_with("arr_") || ports.iter().any(|port| port.name == *own);
        gathered.extend(
            found
                .into_iter()
                .map(|(own, content)| (own.filter(is_name), content)),
        );
    }
    Ok(gathered)
}

/// The files that a module was read from, and those that these arguments name.
pub fn with_sources(module: &Module, arguments: &[PathBuf]) -> Sources {
    let mut sources = module.metadata.sources.clone();
    arguments
        .iter()
        .for_each(|argument| sources.add(split(argument).1));
    sources
}

/// Both a name and a path may hold `=`, so the files that exist decide.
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

fn read(path: &Path) -> Result<Vec<(Option<String>, Pending)>> {
    let archive = |arrays: Vec<(String, Tensor)>| {
        arrays
            .into_iter()
            .map(|(name, x)| (Some(name), Pending::Tensor(x)))
            .collect()
    };
    Ok(
        match path
            .extension()
            .and_then(|extension| extension.to_str())
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("npy") => vec![(None, Pending::Tensor(files::read_npy(path)?))],
            Some("npz") => archive(files::read_npz(path)?),
            Some("safetensors") => archive(files::read_safetensors(path)?),
            Some("pb") => vec![(None, Pending::Protobuf(path.into()))],
            _ => {
                return Err(
                    format!("input {path:?} is not a .npy, .npz, .safetensors or .pb file").into(),
                );
            }
        },
    )
}

pub fn are_needed(model: &Model) -> bool {
    model.inputs().iter().any(|port| !port.has_default)
}

/// Makes inputs, and says so.
pub fn generate(model: &Model) -> Result<Inputs> {
    let inputs = model
        .generate_inputs()
        .map_err(|error| format!("no inputs were given, and generated ones fail: {error}"))?;
    let describe =
        |(name, datum): &(String, Datum)| format!("{} {}", printable(name), Type::of_datum(datum));
    let mut shown: Vec<String> = inputs.iter().take(6).map(describe).collect();
    shown.extend(
        (inputs.len() > shown.len()).then(|| format!("and {} more", inputs.len() - shown.len())),
    );
    note(&format!(
        "no inputs were given, so these are seeded random ones: {}",
        shown.join(", ")
    ));
    Ok(inputs)
}

pub fn by_name(inputs: &Inputs) -> impl Iterator<Item = (&str, &Datum)> {
    inputs.iter().map(|(name, datum)| (name.as_str(), datum))
}
