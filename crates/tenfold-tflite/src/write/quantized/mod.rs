//! Quantized models of other formats, as the format's own quantized operators. That takes four steps:
//!
//! 1. [`pairs`] brings every form to a float operator between `dequantize` and `quantize`.
//! 2. [`arithmetic`] writes out what the format's two operators cannot say.
//! 3. [`borders`] writes those two.
//! 4. [`fusion`] takes them away around each operator that has an integer kernel.

pub mod arithmetic;
pub mod borders;
pub mod fusion;
pub mod pairs;

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{DType, Graph, Node, NodeId, Op, Quantization, Use, ValueId};

/// What a `quantize` or a `dequantize` applies, if a tensor's type could state it.
fn parameters(graph: &Graph, node: &Node) -> Option<Quantization> {
    let (Op::Quantize {
        axis,
        block_size: 0,
        ..
    }
    | Op::Dequantize {
        axis,
        block_size: 0,
        to: DType::F32,
        ..
    }) = *node.op()
    else {
        return None;
    };
    let scales = graph
        .constant(node.input(1)?)?
        .as_slice::<f32>()
        .ok()?
        .to_vec();
    let zero_points = match node.input(2) {
        Some(given) => graph.constant(given)?.to_i64s().ok()?,
        None => vec![0; scales.len()],
    };
    let axis = match scales.len() {
        1 => 0,
        _ => axis_index(axis, graph.ty(node.input(0)?).rank()?)?,
    };
    let are_usual = scales.iter().all(|scale| scale.is_normal() && *scale > 0.0);
    (are_usual && !scales.is_empty() && scales.len() == zero_points.len()).then_some(Quantization {
        scales,
        zero_points,
        axis,
    })
}

/// The same where one scale serves the whole tensor.
fn single_parameters(graph: &Graph, node: &Node) -> Option<Quantization> {
    parameters(graph, node).filter(|own| own.scales.len() == 1)
}

/// The node that reads a value at this place, if it dequantizes it with these parameters.
fn undoing_reader(graph: &Graph, place: Use, own: &Quantization) -> Option<NodeId> {
    let Use::Input(reader, 0) = place else {
        return None;
    };
    let node = graph.node(reader);
    (matches!(node.op(), Op::Dequantize { .. }) && parameters(graph, node).as_ref() == Some(own))
        .then_some(reader)
}

fn producer(graph: &Graph, value: ValueId) -> Option<&Node> {
    Some(graph.node(graph.producer(value)?))
}
