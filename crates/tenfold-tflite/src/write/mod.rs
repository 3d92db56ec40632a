//! From a module to a file.

mod control;
mod draft;
mod elementwise;
mod encode;
mod expansions;
mod indices;
mod kernels;
mod layers;
mod masks;
mod movement;
mod resizing;
mod scope;
mod shapes;
mod site;
mod state;
#[cfg(test)]
mod tests;
mod verbatim;
mod versions;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tenfold_ir::{Graph, Module, NodeId, Op, TypeError};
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

fn at(node: String) -> impl FnOnce(WriteError) -> WriteError {
    move |error| match error {
        WriteError::Inexpressible(cause) => WriteError::Inexpressible(format!("{node}: {cause}")),
        other => other,
    }
}

fn mistyped(graph: &Graph, node: NodeId, error: TypeError) -> WriteError {
    at(graph.describe(node))(WriteError::Inexpressible(error.to_string()))
}

/// The nodes that are written: all but those in the bodies of composites.
fn written_nodes(graph: &Graph) -> Vec<NodeId> {
    let mut nodes: Vec<_> = graph.nodes(graph.root()).collect();
    let mut next = 0;
    while let Some(node) = nodes.get(next).map(|&node| graph.node(node)) {
        let bodies = node
            .bodies()
            .iter()
            .filter(|_| !matches!(node.op(), Op::Composite { .. }));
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
            if matches!(graph.node(node).op(), op @ Op::Composite { .. } if !verbatim::is_native(op, dialect))
            {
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
