//! Arithmetic on constants that is done while reading: on small ones, since PIR passes attributes that way, and on
//! weights that a model quantizes in each run.

use std::collections::HashMap;

use tenfold_ir::expr::Expr;
use tenfold_ir::{Datum, Graph, NodeId, Op, Property, RunContext, Tensor, TensorType, ValueId};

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

/// The constant that a short formula on constants gives, whatever its size. Any other value stays as it is.
pub fn computed_now(value: Expr<'_>) -> Expr<'_> {
    /// How many nodes may lie between the value and a constant.
    const MAX_DEPTH: usize = 16;
    let builder = value.builder();
    let tensor = computed(&builder.graph(), value.id(), MAX_DEPTH, &mut HashMap::new());
    tensor.map_or(value, |tensor| builder.constant(tensor))
}

fn computed(
    graph: &Graph,
    value: ValueId,
    depth: usize,
    done: &mut HashMap<ValueId, Tensor>,
) -> Option<Tensor> {
    if let Some(tensor) = graph.constant(value).or(done.get(&value)) {
        return Some(tensor.clone());
    }
    let node = graph.node(graph.producer(value)?);
    let is_cheap = node.op().has(Property::Elementwise)
        || node.op().has(Property::Reshapes)
        || matches!(node.op(), Op::Reduce { .. });
    if !is_cheap {
        return None;
    }
    let mut operands = Vec::new();
    for &input in node.inputs() {
        operands.push(match input {
            Some(input) => Some(computed(graph, input, depth.checked_sub(1)?, done)?.into()),
            None => None,
        });
    }
    let lengths = operands.iter().flatten().filter_map(Datum::as_tensor);
    let longest = lengths.map(Tensor::len).max()?;
    let shape = graph.ty(value).as_tensor()?.static_shape()?;
    if tenfold_tensor::element_count(&shape).ok()? > longest {
        return None;
    }
    let results = tenfold_ops::evaluate(node.op(), &operands, 1, &RunContext::default()).ok()?;
    let tensor = results.first()?.as_tensor()?;
    done.insert(value, tensor.clone());
    Some(tensor.clone())
}

/// Removes the nodes that only led to such a constant, and any others whose results have neither a reader nor a name.
pub fn remove_unread(graph: &mut Graph) {
    let nodes: Vec<_> = graph.nodes(graph.root()).collect();
    for node in nodes.into_iter().rev() {
        let is_unread = |&output: &ValueId| graph.value(output).uses().len() == 0;
        let is_unnamed = |&output: &ValueId| graph.value(output).name().is_none();
        let outputs = graph.node(node).outputs();
        if outputs.iter().all(|own| is_unread(own) && is_unnamed(own)) && !graph.has_effect(node) {
            graph.remove_node(node);
        }
    }
}
