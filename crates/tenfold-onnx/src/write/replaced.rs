//! The side files of a model that is about to be written over.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use prost::Message;
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::find_beside;

use crate::{census, proto};

/// The existing files that the model at a path names as its external data. What is not a model has none.
pub fn side_files(path: &Path) -> BTreeSet<PathBuf> {
    let file = FileBytes::map(path)
        .ok()
        .filter(|file| census::check(census::Kind::Model, file).is_ok());
    let model = file
        .and_then(|file| proto::Model::decode(file.to_bytes()).ok())
        .unwrap_or_default();
    let external = tensors(&model)
        .into_iter()
        .filter(|tensor| tensor.location == proto::EXTERNAL);
    let entries = external
        .flat_map(|tensor| &tensor.external)
        .filter(|entry| entry.key == "location");
    let locations: BTreeSet<_> = entries
        .filter_map(|entry| str::from_utf8(&entry.value).ok())
        .collect();
    locations
        .into_iter()
        .filter_map(|location| find_beside(path, Path::new(location)).ok())
        .collect()
}

fn tensors(model: &proto::Model) -> Vec<&proto::Tensor> {
    let mut graphs: Vec<&proto::Graph> = model.graph.iter().collect();
    let mut nodes: Vec<&proto::Node> = model
        .functions
        .iter()
        .flat_map(|function| &function.nodes)
        .collect();
    let mut tensors = Vec::new();
    loop {
        if let Some(graph) = graphs.pop() {
            nodes.extend(&graph.nodes);
            tensors.extend(&graph.initializers);
            tensors.extend(
                graph
                    .sparse_initializers
                    .iter()
                    .flat_map(|sparse| sparse.values.iter()),
            );
        } else if let Some(node) = nodes.pop() {
            graphs.extend(node.bodies());
            tensors.extend(
                node.attributes
                    .iter()
                    .filter_map(|attribute| attribute.tensor.as_deref()),
            );
        } else {
            return tensors;
        }
    }
}
