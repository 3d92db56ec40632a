//! From a module to a file.

mod buffers;
mod control;
mod draft;
mod elementwise;
mod encode;
mod expansions;
mod formulas;
mod indices;
mod kernels;
mod layers;
mod legalize;
mod masks;
mod movement;
mod operators;
mod quantized;
mod recurrent;
mod reshaping;
mod resizing;
mod scope;
mod shapes;
mod site;
mod state;
#[cfg(test)]
mod tests;
mod verbatim;
mod versions;
mod windows;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tenfold_ir::Module;
use tenfold_tensor::files::{StagedFile, StagedModel};

use crate::error::inexpressible;
use crate::file::{self, Layout, MAX_FLATBUFFER_BYTES};
use crate::{Dialect, WriteError};

type Result<T, E = WriteError> = std::result::Result<T, E>;

/// Writes a well-formed module to a path. The file appears whole or not at all.
pub fn write(module: &Module, path: impl AsRef<Path>, dialect: Dialect) -> Result<()> {
    let path = path.as_ref();
    stage(module, path, dialect)?
        .commit()
        .map_err(failure(path))
}

/// The same, short of putting the file at its path.
pub fn stage(module: &Module, path: &Path, dialect: Dialect) -> Result<StagedModel> {
    let model = model(module, dialect)?;
    let layout = Layout::of(&model, MAX_FLATBUFFER_BYTES)?;
    let file =
        StagedFile::holding(path, |mut out| layout.write(&mut out)).map_err(failure(path))?;
    Ok(StagedModel {
        model: file.made_from(&module.metadata.sources),
        side_file: None,
    })
}

/// A well-formed module as the bytes of a model.
pub fn to_bytes(module: &Module, dialect: Dialect) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Layout::of(&model(module, dialect)?, MAX_FLATBUFFER_BYTES)?
        .write(&mut bytes)
        .map_err(failure(Path::new("")))?;
    Ok(bytes)
}

/// How many operators of each kind a module is written as, in all subgraphs.
pub fn operator_counts(module: &Module, dialect: Dialect) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    for step in scope::drafts(module, dialect)?
        .into_iter()
        .flat_map(|draft| draft.steps)
    {
        *counts.entry(step.name).or_default() += 1;
    }
    Ok(counts)
}

fn failure(path: &Path) -> impl Fn(io::Error) -> WriteError {
    move |cause| WriteError::Io {
        path: path.into(),
        cause,
    }
}

fn model(module: &Module, dialect: Dialect) -> Result<file::Model> {
    encode::model(module, scope::drafts(module, dialect)?, dialect)
}
