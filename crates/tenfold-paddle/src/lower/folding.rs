//! Arithmetic on small constants, which is done while reading, since PIR passes attributes that way.

use tenfold_ir::{Datum, Graph, NodeId, Op, RunContext, Tensor, TensorType};

/// The most elements that a folded operand or result has.
const SMALL: usize = TensorType::MAX_TRACKED_ELEMENTS;

/// The results of a node that reads fixed sizes or small constants, and gives small ones.
pub fn fold_small_constants(graph: &Graph, node: NodeId) -> Option<Vec<Tensor>> {
    let node = graph.node(node);
    match node.op() {
        Op::Shape { .. } => {
            let sizes = graph.ty(node.outputs()[0]).integers()?;
            return Some(vec![Tensor::vector(sizes)]);
        }
        // A window's work does not follow from the sizes of its operands and results.
        Op::Pool { .. } | Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Einsum { .. } => {
            return None;
        }
        _ => {}
    }
    for &output in node.outputs() {
        let shape = graph.ty(output).as_tensor()?.static_shape()?;
        if tenfold_tensor::element_count(&shape).ok()? > SMALL {
            return None;
        }
    }
    let mut operands = Vec::new();
    for &input in node.inputs() {
        let tensor = match input {
            Some(value) => Some(
                graph
                    .constant(value)
                    .filter(|tensor| tensor.len() <= SMALL)?,
            ),
            None => None,
        };
        operands.push(tensor.cloned().map(Datum::from));
    }
    let outputs = node.outputs().len();
    let results =
        tenfold_ops::evaluate(node.op(), &operands, outputs, &RunContext::default()).ok()?;
    results
        .iter()
        .map(|result| result.as_tensor().cloned())
        .collect()
}
