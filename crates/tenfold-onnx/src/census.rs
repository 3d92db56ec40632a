//! Counts a file's messages before they are decoded, since two bytes of it can stand for a struct of hundreds.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tenfold_ir::limits::MAX_NODES;

use crate::ReadError;
use crate::error::refuse;

/// Attributes, tensors, declarations, their dimensions and all other messages.
const MAX_MESSAGES: usize = 8 * MAX_NODES;
/// The decoder refuses more.
const MAX_DEPTH: usize = 100;

/// The messages of `proto` that hold others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    Value,
    Type,
    TensorType,
    ItemType,
    MapType,
    Shape,
    Container,
    Map,
    Plain,
}

impl Kind {
    fn of_field(self, tag: u32) -> Option<Kind> {
        use Kind::*;
        Some(match (self, tag) {
            (Model, 7) | (Attribute, 6 | 11) => Graph,
            (Model, 25) => Function,
            (Graph, 1) | (Function, 7) => Node,
            (Node, 5) | (Function, 11) => Attribute,
            (Graph, 5) | (Attribute, 5 | 10) | (SparseTensor, 1 | 2) | (Container, 3) => Tensor,
            (Graph, 15) | (Attribute, 22 | 23) => SparseTensor,
            (Graph, 11..=13) | (Function, 12) => Value,
            (Value | MapType, 2) | (ItemType, 1) => Type,
            (Type, 1) => TensorType,
            (Type, 4 | 9) => ItemType,
            (Type, 5) => MapType,
            (TensorType, 2) => Shape,
            (Container, 5 | 7) | (Map, 5) => Container,
            (Container, 6) => Map,
            (Model, 8 | 14)
            | (Function | Node, 9)
            | (Graph, 16)
            | (Tensor, 13)
            | (Value, 4)
            | (Shape, 1) => Plain,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Census {
    nodes: usize,
    messages: usize,
}

/// Refuses a message that holds too many others. Any other fault is left to the decoder.
pub fn check(kind: Kind, bytes: &[u8]) -> Result<(), ReadError> {
    let mut census = Census::default();
    if bytes.len() > 2 * MAX_NODES {
        census.count(kind, bytes, 0);
    }
    if census.nodes > MAX_NODES {
        refuse!("the model has more than {MAX_NODES} nodes, which is the limit");
    }
    if census.messages > MAX_MESSAGES {
        refuse!(
            "the file has more than {MAX_MESSAGES} attributes, tensors and declarations, which is the limit"
        );
    }
    Ok(())
}

impl Census {
    /// Gives `None` where there is no need to go on.
    fn count(&mut self, kind: Kind, mut bytes: &[u8], depth: usize) -> Option<()> {
        self.messages += 1;
        self.nodes += usize::from(kind == Kind::Node);
        (self.nodes <= MAX_NODES && self.messages <= MAX_MESSAGES && depth <= MAX_DEPTH)
            .then_some(())?;
        while !bytes.is_empty() {
            let (tag, wire_type) = decode_key(&mut bytes).ok()?;
            match kind.of_field(tag) {
                Some(inner) if wire_type == WireType::LengthDelimited => {
                    let len = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                    self.count(inner, bytes.split_off(..len)?, depth + 1)?;
                }
                _ => skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).ok()?,
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use prost::encoding::bytes::encode;

    use super::*;

    fn field(tag: u32, content: Vec<u8>) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(tag, &content, &mut bytes);
        bytes
    }

    #[test]
    fn nodes_are_counted_in_bodies_too() {
        let nodes = |count| field(1, Vec::new()).repeat(count);
        let model = |inner| {
            field(
                7,
                [
                    nodes(MAX_NODES / 2),
                    field(1, field(5, field(6, nodes(inner)))),
                ]
                .concat(),
            )
        };
        assert!(check(Kind::Model, &model(MAX_NODES / 2 - 1)).is_ok());
        let error = crate::read_bytes(model(MAX_NODES / 2)).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the model has more than 2000000 nodes, which is the limit"
        );
    }
}
