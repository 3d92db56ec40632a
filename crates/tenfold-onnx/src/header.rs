//! What a model says of itself.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use tenfold_ir::Module;

use crate::{proto, types};

/// What an ONNX model says of itself, apart from its [properties](tenfold_ir::Metadata::properties).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The program that made it.
    pub producer: String,
    /// Its namespace.
    pub domain: String,
    /// Its own version.
    pub version: i64,
    /// Its documentation.
    pub description: String,
    /// The name of its graph.
    pub graph_name: String,
    /// The documentation of its graph.
    pub graph_description: String,
    /// For each input and output, the names that it declares for its dimensions.
    pub dimension_names: BTreeMap<String, Vec<Option<String>>>,
}

impl Header {
    /// It is empty for a module from any other format.
    pub fn of(module: &Module) -> Header {
        let stored = module.metadata.format_data.get(proto::HEADER_KEY);
        let model = stored
            .and_then(|bytes| proto::Model::decode(bytes.as_slice()).ok())
            .unwrap_or_default();
        let text =
            |field: Option<Bytes>| String::from_utf8_lossy(&field.unwrap_or_default()).into_owned();
        let graph = model.graph.unwrap_or_default();
        let names_of = |value: &proto::Value| {
            let names = types::dimensions(value.ty.as_deref())
                .iter()
                .map(|dim| dim.name.clone());
            (
                value.name.clone(),
                names
                    .map(|name| name.filter(|name| !name.is_empty()))
                    .collect(),
            )
        };
        Header {
            dimension_names: graph
                .outputs
                .iter()
                .chain(&graph.inputs)
                .map(names_of)
                .collect(),
            producer: text(model.producer_name),
            domain: text(model.domain),
            version: model.version.unwrap_or(0),
            description: text(model.doc),
            graph_name: graph.name,
            graph_description: text(graph.doc),
        }
    }
}
