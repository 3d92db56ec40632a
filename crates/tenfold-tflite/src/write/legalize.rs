//! Takes a graph to such nodes as the dialect has an operator for.

use tenfold_ir::expr::Place;
use tenfold_ir::{DType, Graph, NodeId, Op, RunContext, ValueId, layout};

use super::quantized::{arithmetic, pairs};
use super::{Result, expansions, recurrent};
use crate::Dialect;

/// `is_foreign` says that the graph was not read from this format, and so may have its channels first.
pub fn legalized(source: &Graph, dialect: Dialect, is_foreign: bool) -> Result<Graph> {
    let mut graph = source.clone();
    let mut is_own = vec![false; graph.node_bound()];
    for id in graph.nodes_outside_composites() {
        is_own[id.index()] = true;
    }
    pairs::unify(&mut graph)?;
    // The nodes that replace one may need replacing in turn.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for id in graph.nodes_outside_composites() {
            // A transposed weight may meet its inverse when it is written.
            let may_fold = is_own.get(id.index()) != Some(&true)
                && !matches!(graph.node(id).op(), Op::Transpose { .. });
            if !(may_fold && fold(&mut graph, id).is_some()) {
                changed |= expand(&mut graph, id, dialect).map_err(|error| error.at(&graph, id))?;
            }
        }
    }
    if is_foreign {
        let first_new = graph.node_bound();
        layout::cancel_transposes(&mut graph);
        for id in graph.nodes_outside_composites() {
            if id.index() >= first_new {
                fold(&mut graph, id);
            }
        }
    }
    Ok(graph)
}

/// Replaces a node if it must be, and says whether it was.
fn expand(graph: &mut Graph, id: NodeId, dialect: Dialect) -> Result<bool> {
    let node = graph.node(id).clone();
    if !matches!(node.op(), Op::Recurrent { .. } | Op::DynamicQuantize) {
        return expansions::expand(graph, id, dialect);
    }
    let results: Vec<ValueId> = graph.build(Place::Before(id), |builder| -> Result<_> {
        let operands = Vec::from_iter(
            node.inputs()
                .iter()
                .map(|own| own.map(|own| builder.value(own))),
        );
        let results = match (node.op(), operands[0]) {
            (Op::DynamicQuantize, Some(x)) => arithmetic::dynamic_quantize(x),
            (op, _) => recurrent::expand(op, &operands)?,
        };
        builder.check()?;
        Ok(results.iter().map(|result| result.id()).collect())
    })?;
    for (&old, new) in node.outputs().iter().zip(results) {
        graph.set_type(new, graph.ty(old).clone());
        graph.replace_uses(old, new);
    }
    graph.remove_node(id);
    Ok(true)
}

/// Evaluates arithmetic on weights that an expansion has added. Weights that are stored small stay so.
fn fold(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id);
    let unpacks = match node.op() {
        Op::Dequantize { .. } | Op::Fill { .. } => true,
        Op::Cast { .. } => graph.ty(node.input(0)?).dtype() == Some(DType::F16),
        _ => false,
    };
    let (&[result], false) = (
        node.outputs(),
        unpacks || !node.bodies().is_empty() || !graph.is_deterministic(id),
    ) else {
        return None;
    };
    let operand = |input: &Option<ValueId>| match *input {
        Some(value) => Some(Some(graph.constant(value)?.clone().into())),
        None => Some(None),
    };
    let operands: Vec<_> = node.inputs().iter().map(operand).collect::<Option<_>>()?;
    let results = tenfold_ops::evaluate(node.op(), &operands, 1, &RunContext::default()).ok()?;
    let constant = graph.add_constant(results.first()?.as_tensor()?.clone());
    graph.replace_uses(result, constant);
    graph.remove_node(id);
    Some(())
}
