//! From a module to a file.

mod control;
mod draft;
mod elementwise;
mod encode;
mod expansions;
mod layers;
mod movement;
mod resizing;
mod scope;
mod site;
mod state;
#[cfg(test)]
mod tests;
mod verbatim;
mod versions;

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::path::Path;

use tenfold_ir::{Graph, Module, NodeId, Op};
use tenfold_tensor::files::StagedFile;

use crate::error::inexpressible;
use crate::file::{self, Layout, MAX_FLATBUFFER_BYTES};
use crate::{Dialect, WriteError};

type Result<T, E = WriteError> = std::result::Result<T, E>;

/// A model that is written but not yet in its place. Dropping it removes its file.
#[derive(Debug)]
#[must_use = "the model only reaches its path through `commit`"]
pub struct Staged(StagedFile);

/// Writes a well-formed module to a path. The file appears whole or not at all.
pub fn write(module: &Module, path: impl AsRef<Path>, dialect: Dialect) -> Result<()> {
    stage(module, path, dialect)?.commit()
}

/// Writes a well-formed module to a temporary file beside `path`, which stays as it is until [`Staged::commit`].
pub fn stage(module: &Module, path: impl AsRef<Path>, dialect: Dialect) -> Result<Staged> {
    let (path, model) = (path.as_ref(), model(module, dialect)?);
    let layout = Layout::of(&model, MAX_FLATBUFFER_BYTES)?;
    let staged = StagedFile::beside(path).map_err(failure(path))?;
    layout.write(&mut BufWriter::with_capacity(1 << 16, staged.file())).map_err(failure(path))?;
    Ok(Staged(staged))
}

/// A well-formed module as the bytes of a model.
pub fn to_bytes(module: &Module, dialect: Dialect) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Layout::of(&model(module, dialect)?, MAX_FLATBUFFER_BYTES)?.write(&mut bytes).map_err(failure(Path::new("")))?;
    Ok(bytes)
}

/// How many operators of each kind a module is written as, in all subgraphs.
pub fn operator_counts(module: &Module, dialect: Dialect) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    for step in scope::drafts(module, dialect)?.into_iter().flat_map(|draft| draft.steps) {
        *counts.entry(step.name).or_default() += 1;
    }
    Ok(counts)
}

impl Staged {
    /// Where the model can be read from until it is committed.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The size of the model.
    pub fn bytes(&self) -> u64 {
        self.0.file().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Puts the model at its path in one step.
    pub fn commit(self) -> Result<()> {
        let target = self.0.target().to_owned();
        self.0.commit().map_err(failure(&target))
    }
}

fn failure(path: &Path) -> impl Fn(io::Error) -> WriteError {
    move |cause| WriteError::Io { path: path.into(), cause }
}

fn model(module: &Module, dialect: Dialect) -> Result<file::Model> {
    encode::model(module, scope::drafts(module, dialect)?, dialect)
}

fn at(node: String) -> impl FnOnce(WriteError) -> WriteError {
    move |error| match error {
        WriteError::Inexpressible(cause) => WriteError::Inexpressible(format!("{node}: {cause}")),
        other => other,
    }
}

/// The nodes that are written: all but those in the bodies of composites.
fn written_nodes(graph: &Graph) -> Vec<NodeId> {
    let mut nodes: Vec<_> = graph.nodes(graph.root()).collect();
    let mut next = 0;
    while let Some(node) = nodes.get(next).map(|&node| graph.node(node)) {
        let bodies = node.bodies().iter().filter(|_| !matches!(node.op(), Op::Composite { .. }));
        nodes.extend(bodies.flat_map(|&body| graph.nodes(body)));
        next += 1;
    }
    nodes
}

/// The graph with only such nodes as the dialect may have an operator for.
fn legalized(graph: &Graph, dialect: Dialect) -> Result<Graph> {
    let (mut graph, mut changed) = (graph.clone(), true);
    while std::mem::take(&mut changed) {
        for node in written_nodes(&graph) {
            if matches!(graph.node(node).op(), op @ Op::Composite { .. } if !verbatim::is_native(op, dialect)) {
                graph.inline_composite(node);
                changed = true;
            } else {
                let expanded = expansions::expand(&mut graph, node, dialect);
                changed |= expanded.map_err(|error| at(graph.describe(node))(error))?;
            }
        }
    }
    Ok(graph)
}
