//! Casts to `f16`, which is computed in `f32`.
//!
//! A cast that only leads into such arithmetic does not round, as in ONNX Runtime. Models that were converted as a whole
//! rely on that: a vocoder's running phase, say, is noise in 11 bits.

use std::collections::HashSet;

use tenfold_ir::DType;
use tenfold_lower::{Element, Expression, Node, Operand, Result, Value};
use tenfold_runtime::StaticId;

use super::target::Builder;

pub fn halve(builder: &mut Builder<'_>, chain: &mut Expression, node: Node<'_>) -> Result<Operand> {
    if builder.target.storage.rounded.contains(&node.output().id()) {
        chain.output = Element::plain(DType::F16);
    }
    chain.operand(builder, node.input(0))
}

/// Adds the `f16` values whose own bits can be seen: they leave a block or take another type, perhaps after some moves.
pub fn add_rounded(nodes: Vec<Node<'_>>, outputs: &[StaticId], rounded: &mut HashSet<StaticId>) {
    rounded.extend(outputs);
    for node in nodes.into_iter().rev() {
        if let Some(body) = node.body() {
            add_rounded(node.body_nodes().collect(), &body.outputs, rounded);
        }
        let shows = |result: Value<'_>| match node.op().moves_elements() {
            true => rounded.contains(&result.id()),
            false => result.dtype() != DType::F16,
        };
        if node.body().is_some() || node.outputs().any(shows) {
            let halves = node.inputs().filter(|input| input.dtype() == DType::F16);
            rounded.extend(halves.map(|input| input.id()));
        }
    }
}
