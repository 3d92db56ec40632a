//! Keeping a node that tenfold does not know, with all that a writer needs to put it back.

use std::collections::BTreeMap;

use prost::Message;
use tenfold_ir::{Attribute, BlockId, Op, ValueId};

use super::Result;
use super::call::Call;
use crate::proto::{self, kind};
use crate::{names, tensors};

/// `variant` says what keeps a node of a known operator from being translated.
pub fn keep(mut call: Call<'_, '_>, variant: Option<String>) -> Result<Vec<ValueId>> {
    let mut bodies = Vec::new();
    let mut attributes = attributes(&mut call, Some(&mut bodies))?;
    attributes.extend(variant.map(|text| (Op::VARIANT_KEY.into(), Attribute::Text(text))));
    let op = Op::Opaque {
        domain: names::domain(&call.node.domain).into(),
        name: call.operator().into(),
        attributes,
    };
    let types = call
        .node
        .outputs
        .iter()
        .map(|name| call.reader.declared_type(name))
        .collect();
    let graph = &mut call.reader.graph;
    let node = graph
        .at_end(call.block)
        .node_with_types(op, &call.inputs, &bodies, types);
    graph.set_node_name(node, &call.node.name);
    Ok(graph.node(node).outputs().to_vec())
}

/// A graph becomes `{body: index}`, given a list of bodies. What has no plainer form, an empty list for one, is `{onnx: message}`.
pub fn attributes(
    call: &mut Call<'_, '_>,
    mut bodies: Option<&mut Vec<BlockId>>,
) -> Result<BTreeMap<String, Attribute>> {
    let record = |key: &str, value| Attribute::Record(BTreeMap::from([(key.into(), value)]));
    let text = |text: &[u8]| {
        str::from_utf8(text).map_or_else(
            |_| Attribute::Bytes(text.into()),
            |t| Attribute::Text(t.into()),
        )
    };
    let mut kept = BTreeMap::new();
    for (name, source) in call.attributes.all() {
        let mut items: Vec<Attribute> = Vec::new();
        match source.kind {
            kind::FLOAT => items.push(Attribute::Float(source.float())),
            kind::INT => items.push(Attribute::Int(source.int())),
            kind::TEXT => items.push(text(source.text())),
            kind::FLOATS => items.extend(source.floats.iter().copied().map(Attribute::Float)),
            kind::INTS => items.extend(source.ints.iter().copied().map(Attribute::Int)),
            kind::TEXTS => items.extend(source.texts.iter().map(|bytes| text(bytes))),
            kind::TENSOR | kind::TENSORS => {
                for tensor in source.tensor.as_deref().into_iter().chain(&source.tensors) {
                    items.push(Attribute::Tensor(call.reader.tensors.dense(tensor)?));
                }
            }
            kind::GRAPH | kind::GRAPHS => {
                for graph in source.graph.as_deref().into_iter().chain(&source.graphs) {
                    let Some(bodies) = &mut bodies else { break };
                    items.push(record("body", Attribute::Int(bodies.len() as i64)));
                    bodies.push(call.reader.read_body(graph, &[])?);
                }
            }
            _ => {}
        }
        let value = match items.len() {
            0 => record(
                "onnx",
                Attribute::Bytes(self_contained(call, source)?.encode_to_vec()),
            ),
            1 if source.kind <= kind::GRAPH => items.remove(0),
            _ => Attribute::List(items),
        };
        kept.insert(name.into(), value);
    }
    Ok(kept)
}

/// The attribute with its sparse tensors' external data brought in, since it may be written to another folder.
fn self_contained(call: &mut Call<'_, '_>, source: &proto::Attribute) -> Result<proto::Attribute> {
    let mut copy = source.clone();
    if matches!(source.kind, kind::SPARSE_TENSOR | kind::SPARSE_TENSORS) {
        let all = copy
            .sparse_tensor
            .as_deref_mut()
            .into_iter()
            .chain(&mut copy.sparse_tensors);
        for part in all.flat_map(|sparse| sparse.values.iter_mut().chain(&mut sparse.indices)) {
            *part = tensors::encode(&part.name, &call.reader.tensors.dense(part)?);
        }
    }
    Ok(copy)
}
