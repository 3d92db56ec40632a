//! Attribute messages.

use prost::Message;
use tenfold_ir::{Attribute, DType, Tensor};

use super::Result;
use crate::error::inexpressible;
use crate::proto::{self, kind};
use crate::{tensors, types};

/// A Rust value that an attribute can hold.
pub trait IntoAttribute {
    fn into_attribute(self) -> proto::Attribute;
}

macro_rules! conversions {
    ($($rust:ty, $kind:ident, $field:ident, |$value:ident| $convert:expr;)*) => {$(
        impl IntoAttribute for $rust {
            fn into_attribute(self) -> proto::Attribute {
                let $value = self;
                proto::Attribute { kind: kind::$kind, $field: $convert, ..Default::default() }
            }
        }
    )*};
}

conversions! {
    i64, INT, int, |value| Some(value);
    bool, INT, int, |value| Some(value.into());
    usize, INT, int, |value| Some(value as i64);
    DType, INT, int, |value| Some(types::code(value).into());
    f32, FLOAT, float, |value| Some(value);
    &str, TEXT, text, |value| Some(value.to_owned().into());
    &[i64], INTS, ints, |value| value.into();
    &[bool], INTS, ints, |value| value.iter().map(|&flag| flag.into()).collect();
    &[usize], INTS, ints, |value| value.iter().map(|&size| size as i64).collect();
    &[f32], FLOATS, floats, |value| value.into();
    &Tensor, TENSOR, tensor, |value| Some(Box::new(tensors::encode("", value)));
    proto::Graph, GRAPH, graph, |value| Some(Box::new(value));
    proto::Type, TYPE, ty, |value| Some(value.encode_to_vec().into());
}

/// The attributes of one node.
#[derive(Default)]
pub struct Attributes {
    pub list: Vec<proto::Attribute>,
    /// The newest attribute, and the operator set that brought it.
    pub newest: (i64, &'static str),
}

pub fn none() -> Attributes {
    Attributes::default()
}

pub fn with(name: &str, value: impl IntoAttribute) -> Attributes {
    none().with(name, value)
}

impl Attributes {
    pub fn with(mut self, name: &str, value: impl IntoAttribute) -> Self {
        self.list.push(proto::Attribute {
            name: name.into(),
            ..value.into_attribute()
        });
        self
    }

    pub fn maybe(self, name: &str, value: Option<impl IntoAttribute>) -> Self {
        value
            .into_iter()
            .fold(self, |all, value| all.with(name, value))
    }

    /// Sets an attribute that does not have its default.
    pub fn unless<T: IntoAttribute + PartialEq>(self, name: &str, value: T, default: T) -> Self {
        self.maybe(name, (value != default).then_some(value))
    }

    /// The same for one that came with an operator set.
    pub fn since<T: IntoAttribute + PartialEq>(
        mut self,
        opset: i64,
        name: &'static str,
        value: T,
        default: T,
    ) -> Self {
        if value != default {
            self.newest = self.newest.max((opset, name));
        }
        self.unless(name, value, default)
    }
}

impl IntoAttribute for proto::Attribute {
    fn into_attribute(self) -> proto::Attribute {
        self
    }
}

/// An attribute of a composite or an opaque node, as the reader kept it.
pub fn restore(kept: &Attribute, bodies: &mut [Option<proto::Graph>]) -> Result<proto::Attribute> {
    Ok(match kept {
        Attribute::Bool(flag) => flag.into_attribute(),
        Attribute::Int(integer) => integer.into_attribute(),
        Attribute::Float(float) => float.into_attribute(),
        Attribute::Text(text) | Attribute::Word(text) => text.as_str().into_attribute(),
        Attribute::Bytes(bytes) => proto::Attribute {
            text: Some(bytes.clone().into()),
            ..("".into_attribute())
        },
        Attribute::Tensor(tensor) => tensor.into_attribute(),
        Attribute::List(items) => list(
            items
                .iter()
                .map(|item| restore(item, bodies))
                .collect::<Result<_>>()?,
        )?,
        Attribute::Record(fields) => {
            let restored = match (fields.get("body"), fields.get("onnx")) {
                (Some(&Attribute::Int(index)), _) => bodies
                    .get_mut(index as usize)
                    .and_then(Option::take)
                    .map(IntoAttribute::into_attribute),
                (_, Some(Attribute::Bytes(bytes))) => proto::Attribute::decode(&bytes[..]).ok(),
                _ => None,
            };
            let Some(restored) = restored else {
                inexpressible!("ONNX has no attribute that is a record")
            };
            restored
        }
        other => inexpressible!("ONNX has no attribute like {other:?}"),
    })
}

fn list(items: Vec<proto::Attribute>) -> Result<proto::Attribute> {
    let item_kind = items.first().map_or(kind::INT, |item| item.kind);
    if item_kind > kind::GRAPH || items.iter().any(|item| item.kind != item_kind) {
        inexpressible!("the items of a list attribute must be plain values of one kind");
    }
    let mut all = proto::Attribute {
        kind: item_kind + kind::FLOATS - kind::FLOAT,
        ..Default::default()
    };
    for item in items {
        all.floats.extend(item.float);
        all.ints.extend(item.int);
        all.texts.extend(item.text);
        all.tensors.extend(item.tensor.map(|tensor| *tensor));
        all.graphs.extend(item.graph.map(|graph| *graph));
    }
    Ok(all)
}
