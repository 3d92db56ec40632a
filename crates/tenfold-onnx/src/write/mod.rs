//! From a module to a file.

mod attributes;
mod casts;
mod control;
mod elementwise;
mod expansions;
mod files;
mod foreign;
mod graphs;
mod interface;
mod layers;
mod layout;
mod movement;
mod operators;
mod replaced;
mod sampling;
mod site;

mod sources;
mod suppression;
mod windows;

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
pub use files::{stage, write};
use prost::Message;
pub use replaced::side_files;
use tenfold_ir::{Module, Tensor};

use crate::engine::SourceKernels;
use crate::error::inexpressible;
use crate::{WriteError, proto};

type Result<T, E = WriteError> = std::result::Result<T, E>;

/// The largest message that protobuf allows.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// The operator set and the format version for a module that did not come from ONNX.
const DEFAULT_OPSET: i64 = 21;
const DEFAULT_IR_VERSION: i64 = 10;

/// A well-formed module as the bytes of a model. One past 2 GB needs a side file, and so [`write()`].
pub fn to_bytes(module: &Module) -> Result<Vec<u8>> {
    let (model, _) = model(module)?;
    if model.encoded_len() > MAX_MESSAGE_BYTES {
        inexpressible!("a model past 2 GB can only be written to a path");
    }
    Ok(model.encode_to_vec())
}

/// How many nodes of each ONNX operator a module is written as, nested graphs included and constants aside.
pub fn operator_counts(module: &Module) -> Result<BTreeMap<String, usize>> {
    let model = model(module)?.0;
    let mut counts = BTreeMap::new();
    let mut pending: Vec<&proto::Graph> = model.graph.iter().collect();
    while let Some(graph) = pending.pop() {
        for node in graph
            .nodes
            .iter()
            .filter(|node| node.operator != "Constant")
        {
            *counts.entry(node.operator.clone()).or_default() += 1;
            pending.extend(node.bodies());
        }
    }
    Ok(counts)
}

/// The message for a module, and by name the large tensors whose elements it shares.
fn model(module: &Module) -> Result<(proto::Model, HashMap<String, Tensor>)> {
    let mut entries = module.functions.iter().filter(|function| function.is_entry);
    let (Some(main), None) = (entries.next(), entries.next()) else {
        inexpressible!("an ONNX model has exactly one entry point");
    };
    let header = module.metadata.format_data.get(proto::HEADER_KEY);
    let mut model = header
        .and_then(|bytes| proto::Model::decode(&bytes[..]).ok())
        .unwrap_or_else(|| proto::Model {
            ir_version: DEFAULT_IR_VERSION,
            producer_name: Some(Bytes::from_static(b"tenfold")),
            ..Default::default()
        });
    let mut opsets = module.metadata.opsets.clone();
    let opset = opsets.get("").copied().unwrap_or(DEFAULT_OPSET);
    let source = SourceKernels::of(module);
    let mut graph = main.graph.clone();
    foreign::inline_foreign_composites(&mut graph);
    layout::put_channels_first(&mut graph)?;
    let origins = expansions::expand_all(&mut graph, opset, &source)?;
    let mut writer = graphs::Writer::new(&graph, origins, opset, source);
    model.graph = Some(writer.main(main, model.graph.take().unwrap_or_default())?);
    for domain in writer
        .domains
        .into_iter()
        .chain(opsets.is_empty().then(String::new))
    {
        let version = if domain.is_empty() { opset } else { 1 };
        opsets.entry(domain).or_insert(version);
    }

    // Before version 4, every initializer would have to be an input too.
    model.ir_version = model.ir_version.max(4);
    model.opsets = opsets
        .into_iter()
        .map(|(domain, version)| proto::Opset {
            domain: Some(domain),
            version,
        })
        .collect();
    let property = |(key, value): &(String, String)| proto::Property {
        key: key.clone(),
        value: value.clone().into(),
    };
    model.properties = module.metadata.properties.iter().map(property).collect();
    Ok((model, writer.weights))
}

/// Refuses what came in a later operator set than the model's.
fn require_opset(opset: i64, since: i64, what: &str) -> Result<()> {
    if opset < since {
        inexpressible!("{what} needs operator set {since}, and the model has {opset}");
    }
    Ok(())
}
