//! The declared types of inputs and outputs, and the documentation that the source had.

use std::collections::HashMap;

use tenfold_ir::{Dim, Symbol, Type};

use crate::{proto, types};

fn dimension(dim: &Dim) -> proto::Dimension {
    let name = match dim.as_symbol().map(Symbol::declared) {
        Some(Symbol::Named(name)) => Some(name.to_string()),
        _ => None,
    };
    proto::Dimension {
        size: dim.as_i64(),
        name,
        denotation: None,
    }
}

/// As much of a type as the format can say.
pub fn encode(ty: &Type) -> Option<Box<proto::Type>> {
    let mut encoded = Box::new(proto::Type::default());
    let holding = |item| {
        Some(Box::new(proto::ItemType {
            item: Some(encode(item)?),
        }))
    };
    match ty {
        Type::Tensor(tensor) => {
            let shape = ty.shape().map(|dims| proto::Shape {
                dims: dims.iter().map(dimension).collect(),
            });
            encoded.tensor = Some(proto::TensorType {
                dtype: types::code(tensor.dtype),
                shape,
            });
        }
        Type::Sequence(item) => encoded.sequence = Some(holding(item)?),
        Type::Optional(item) => encoded.optional = Some(holding(item)?),
        Type::Map(key, value) => {
            encoded.map = Some(Box::new(proto::MapType {
                key: types::code(*key),
                value: encode(value),
            }));
        }
        _ => return None,
    }
    Some(encoded)
}

pub fn value(name: &str, ty: &Type) -> proto::Value {
    proto::Value {
        name: name.into(),
        ty: encode(ty),
        ..Default::default()
    }
}

/// The source's declaration, where the type bears it out, and else the type. `fixes_sizes` puts a known size in the
/// place of a dimension's name.
fn declaration(
    name: &str,
    ty: &Type,
    source: Option<&proto::Value>,
    fixes_sizes: bool,
) -> proto::Value {
    let Some(mut declared) = source.cloned() else {
        return value(name, ty);
    };
    let stated = types::plain(declared.ty.as_deref()).unwrap_or(Type::Unknown);
    if declared.ty.is_none()
        || stated.conflicts_with(ty)
        || (stated.rank().is_none() && ty.rank().is_some())
    {
        declared.ty = encode(ty);
    }
    let shape = declared
        .ty
        .as_mut()
        .and_then(|ty| ty.tensor.as_mut()?.shape.as_mut());
    for (stated, dim) in shape
        .into_iter()
        .flat_map(|shape| &mut shape.dims)
        .zip(ty.shape().unwrap_or_default())
    {
        let is_blank = stated.size.is_none() && stated.name.is_none();
        if is_blank || (fixes_sizes && dim.as_i64().is_some()) {
            *stated = proto::Dimension {
                denotation: stated.denotation.take(),
                ..dimension(dim)
            };
        }
    }
    declared
}

/// Declares the main graph's inputs and outputs. Once an input's size is pinned, the outputs' sizes follow.
pub fn declare(graph: &mut proto::Graph, inputs: &[(&str, &Type)], outputs: &[(&str, &Type)]) {
    let by_name = |values: &mut Vec<proto::Value>| -> HashMap<_, _> {
        values
            .drain(..)
            .map(|value| (value.name.clone(), value))
            .collect()
    };
    let old_inputs = by_name(&mut graph.inputs);
    let old_outputs = by_name(&mut graph.outputs);
    graph.inputs = inputs
        .iter()
        .map(|&(name, ty)| declaration(name, ty, old_inputs.get(name), true))
        .collect();
    let is_pinned = graph
        .inputs
        .iter()
        .any(|input| old_inputs.get(&input.name) != Some(input));
    graph.outputs = outputs
        .iter()
        .map(|&(name, ty)| declaration(name, ty, old_outputs.get(name), is_pinned))
        .collect();
}

/// Gives the nodes that are still there their documentation back.
pub fn document(nodes: &mut [proto::Node], documented: Vec<proto::Node>) {
    if documented.is_empty() {
        return;
    }
    let key = |node: &proto::Node| {
        (
            node.name.clone(),
            node.outputs
                .first()
                .filter(|_| node.name.is_empty())
                .cloned(),
        )
    };
    let mut sources: HashMap<_, _> = documented
        .into_iter()
        .map(|node| (key(&node), node))
        .collect();
    for node in nodes {
        if let Some(source) = sources.remove(&key(node)) {
            node.doc = source.doc;
            node.properties = source.properties;
        }
    }
}
