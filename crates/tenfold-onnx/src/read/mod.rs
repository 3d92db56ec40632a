//! From a file to a module.

mod attributes;
mod call;
mod composites;
mod early;
mod graphs;
mod microsoft;
mod ml;
mod opaque;
mod operators;
mod order;
mod table;
mod withdrawn;

use std::collections::BTreeMap;
use std::path::Path;

use prost::Message;
use tenfold_ir::{Function, Module};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::ModelFiles;

use crate::error::refuse;
use crate::tensors::TensorSource;
use crate::{ReadError, census, names, proto};

pub use table::known_operators;

type Result<T, E = ReadError> = std::result::Result<T, E>;

/// Reads a model, and the files of weights that it names.
///
/// An operator that tenfold does not know becomes an opaque node. A node whose operands do not suit it gets outputs of
/// unknown type, so that [`tenfold_ir::validate`] can report all such faults together.
pub fn read(path: impl AsRef<Path>) -> Result<Module> {
    let path = path.as_ref();
    read_files(&mut ModelFiles::open(path).map_err(ReadError::io(path))?)
}

/// Reads a model in memory, which cannot have external data.
pub fn read_bytes(bytes: impl Into<FileBytes>) -> Result<Module> {
    read_files(&mut bytes.into().into())
}

/// Reads a model from its files, which gain those of its external data.
pub fn read_files(files: &mut ModelFiles) -> Result<Module> {
    let file = files.model().clone();
    census::check(census::Kind::Model, &file)?;
    let model = proto::Model::decode(file.to_bytes());
    let mut model =
        model.map_err(|error| ReadError::caused_by(error).within("this is not an ONNX model"))?;
    let Some(main) = &model.graph else {
        refuse!("this is not an ONNX model: it has no graph")
    };
    let mut reader = graphs::Reader::new(&model, file.len(), TensorSource::new(files.clone()))?;
    reader.read_main(main, model.ir_version)?;

    let mut function = Function::entry("main", reader.graph);
    let tensors = reader.tensors;
    function.output_names = main
        .outputs
        .iter()
        .map(|output| output.name.clone())
        .collect();
    let mut module = Module::default();
    module.functions.push(function);
    reader.kernels.store(&mut module);
    module.metadata.opsets = reader
        .opsets
        .into_iter()
        .map(|(domain, version)| match domain {
            "" => (domain.into(), version.max(*names::OPSETS.start())),
            _ => (domain.into(), version),
        })
        .collect();
    let text = |property: proto::Property| {
        (
            property.key,
            String::from_utf8_lossy(&property.value).into_owned(),
        )
    };
    module.metadata.properties = model.properties.drain(..).map(text).collect();
    module
        .metadata
        .format_data
        .insert(proto::HEADER_KEY.into(), header(model).encode_to_vec());
    *files = tensors.files;
    module.metadata.sources = files.sources().clone();
    Ok(module)
}

/// What a writer needs besides the graph: who made the model, its declared interface, and its documentation.
fn header(mut model: proto::Model) -> proto::Model {
    model.functions.clear();
    if let Some(graph) = &mut model.graph {
        graph.initializers.clear();
        graph.sparse_initializers.clear();
        graph.values.clear();
        graph.nodes.retain(|node| {
            node.doc.as_ref().is_some_and(|doc| !doc.is_empty()) || !node.properties.is_empty()
        });
        for node in &mut graph.nodes {
            node.inputs.clear();
            node.attributes.clear();
        }
    }
    model
}

/// The version of each domain.
fn opsets(imports: &[proto::Opset]) -> Result<BTreeMap<&str, i64>> {
    let opsets: BTreeMap<_, _> = imports
        .iter()
        .map(|opset| (names::domain(opset.domain()), opset.version))
        .collect();
    match opsets.get("") {
        Some(version) if !(1..=*names::OPSETS.end()).contains(version) => {
            refuse!(
                "the model uses operator set {version}, and tenfold reads 1 to {}",
                names::OPSETS.end()
            )
        }
        _ => Ok(opsets),
    }
}

#[cfg(test)]
mod tests;
