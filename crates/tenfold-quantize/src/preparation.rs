//! Brings an optimized float model to the few forms of layer that are quantized.

use tenfold::ir::expr::{BuildError, decompose};
use tenfold::ir::{Graph, Module, NodeId, Op, UnaryOp};

use crate::Result;
use crate::scheme::Scheme;

/// The first of ONNX's operator sets with a scale for each channel.
const PER_CHANNEL_OPSET: i64 = 13;

/// That of the default entry point, which the quantizer has checked for.
pub fn main_graph(module: &mut Module) -> &mut Graph {
    let main = module
        .functions
        .iter_mut()
        .find(|function| function.is_entry);
    &mut main.expect("the module has an entry point").graph
}

pub fn prepare(module: &mut Module, scheme: Scheme) -> Result<()> {
    let opset = module
        .metadata
        .opsets
        .get_mut("")
        .filter(|opset| **opset < PER_CHANNEL_OPSET);
    let is_raised = opset.map(|opset| *opset = PER_CHANNEL_OPSET).is_some();
    let graph = main_graph(module);
    for id in graph.nodes_outside_composites() {
        // A composite's attributes are those of its own operator set.
        let is_outdated = matches!(graph.node(id).op(), Op::Composite { domain, .. } if is_raised && domain.is_empty());
        if is_outdated || hides_a_layer(graph, id) {
            graph.inline_composite(id);
        }
    }
    for id in Vec::from_iter(graph.nodes(graph.root())) {
        spell_out(graph, id, scheme)?;
    }
    Ok(())
}

/// Whether it is a composite of floats, with weights and a product.
fn hides_a_layer(graph: &Graph, id: NodeId) -> bool {
    let node = graph.node(id);
    let (Op::Composite { .. }, &[body]) = (node.op(), node.bodies()) else {
        return false;
    };
    let is_float = |value| graph.ty(value).dtype().is_some_and(|own| own.is_float());
    let is_product = |inner| {
        matches!(
            graph.node(inner).op(),
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Gemm { .. } | Op::MatMul
        )
    };
    let is_quantized = |inner| matches!(graph.node(inner).op(), Op::Dequantize { .. });
    let is_weight =
        |&value: &_| is_float(value) && graph.constant(value).is_some_and(|own| own.rank() >= 2);
    node.inputs().iter().flatten().any(is_weight)
        && graph.nodes(body).any(is_product)
        && !graph.nodes(body).any(is_quantized)
}

/// A `gemm` becomes a `matmul`. In integers alone, each step of an activation needs a range of its own too.
fn spell_out(graph: &mut Graph, id: NodeId, scheme: Scheme) -> Result<()> {
    let node = graph.node(id).clone();
    let new = graph.decompose::<BuildError>(id, |operands| {
        Ok(match (node.op(), operands) {
            (
                &Op::Gemm {
                    alpha: 1.0,
                    beta: 1.0,
                    transpose_a: false,
                    transpose_b,
                },
                &[Some(x), Some(weights), ref bias @ ..],
            ) => {
                let product = x.matmul(if transpose_b {
                    weights.transpose(&[1, 0])
                } else {
                    weights
                });
                let mut graph = x.builder().graph();
                if let Some((own, name)) = graph.producer(product.id()).zip(node.name()) {
                    graph.set_node_name(own, name);
                }
                drop(graph);
                Some(product.plus(bias.first().copied().flatten()))
            }
            (
                Op::Unary {
                    kind: UnaryOp::Silu,
                },
                &[Some(x)],
            ) if scheme.is_integer_only => Some(decompose::silu(x)),
            (&Op::HardSigmoid { alpha, beta }, &[Some(x)]) if scheme.is_integer_only => Some(
                (x * f64::from(6.0 * alpha) + f64::from(6.0 * beta)).clip(0.0, 6.0) * (1.0 / 6.0),
            ),
            _ => None,
        })
    })?;
    if let Some(new) = new {
        let name = graph
            .value(node.outputs()[0])
            .name()
            .unwrap_or_default()
            .to_owned();
        graph.set_name(new, &name);
    }
    Ok(())
}
