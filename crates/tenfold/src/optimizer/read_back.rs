//! Reads a written model again, so that what is verified is the file.

use tenfold_ir::{Graph, Module, NodeId, Op, validate};
use tenfold_tensor::files::ModelFiles;

use crate::Error;
use crate::source::read_files;

/// The module in `files`, whose random operators draw the same numbers as those of `written`.
pub(super) fn read_back(mut files: ModelFiles, written: &Module) -> Result<Module, Error> {
    let contents = read_files(&mut files).map_err(|error| Error::WrongFile(error.to_string()))?;
    let mut module = contents.module;
    if let Some(violation) = validate(&module).first() {
        return Err(Error::WrongFile(violation.to_string()));
    }
    for (function, written) in module.functions.iter_mut().zip(&written.functions) {
        copy_random_streams(&written.graph, &mut function.graph);
    }
    Ok(module)
}

/// A file does not keep the identities of random operators, but it keeps their order.
fn copy_random_streams(from: &Graph, to: &mut Graph) {
    for ((_, written_stream), (node, _)) in random_nodes(from).into_iter().zip(random_nodes(to)) {
        let mut op = to.node(node).op().clone();
        if let Op::Random { stream, .. } = &mut op {
            *stream = written_stream;
        }
        to.set_op(node, op);
    }
}

/// Each with its stream.
fn random_nodes(graph: &Graph) -> Vec<(NodeId, usize)> {
    let with_stream = |node| match *graph.node(node).op() {
        Op::Random { stream, .. } => Some((node, stream)),
        _ => None,
    };
    graph
        .nodes_within(graph.root())
        .filter_map(with_stream)
        .collect()
}
