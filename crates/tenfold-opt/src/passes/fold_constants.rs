//! Evaluates the nodes whose operands are all constants, within a budget for what that adds to the model.

use std::collections::BTreeSet;

use tenfold_ir::{Datum, Graph, Module, NodeId, Op, RunContext, Tensor, Use, ValueId};
use tenfold_ops::Evaluator;
use tenfold_tensor::element_count;

use super::{Builtin, EXACT};
use crate::Purpose;
use crate::copy::Copier;
use crate::driver::{Rewriter, WEIGHT_BYTES, apply};
use crate::queries::{require, stored_bytes};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Evaluates nodes whose operands are all constants",
    run: |module, context| apply(module, context, &mut rule),
};

/// What a node takes in a file, at the least.
const NODE_BYTES: usize = 64;
/// A constant with more readers is taken to stay, which keeps the search for those that die in constant time.
const MAX_READERS: usize = 16;
/// Kernels may widen their operands and results while they work.
const SCRATCH_FACTOR: usize = 32;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(is_foldable(rw, node))?;
    fold(rw, &[node]).or_else(|| fold(rw, &with_fellow_readers(rw, node)?))
}

fn is_foldable(rw: &Rewriter<'_>, node: NodeId) -> bool {
    // A loop may never end, and engines find their integer kernels by a `dequantize`.
    let is_excluded = |node| {
        matches!(
            rw.op(node),
            Op::Loop | Op::Dequantize { .. } | Op::DequantizeLevels { .. }
        )
    };
    let bodies = rw.node(node).bodies().iter();
    let mut inner = bodies.flat_map(|&body| rw.nodes_within(body));
    rw.operands(node)
        .all(|operand| rw.constant(operand).is_some())
        && !matches!(rw.op(node), Op::If | Op::Scan { .. })
        && !is_excluded(node)
        && !inner.any(is_excluded)
        && rw.is_deterministic(node)
        && !rw.is_quantized(node)
        && !(rw.purpose == Purpose::Run && transposes_matrix_for_products(rw, node))
}

/// A delegate packs such a weight straight from the file, in whichever order it lies there.
fn transposes_matrix_for_products(rw: &Rewriter<'_>, node: NodeId) -> bool {
    let is_product = |place| matches!(place, Use::Input(reader, 1) if *rw.op(reader) == Op::MatMul);
    let weight = rw.transposition(node).and_then(|(x, _)| rw.constant(x));
    weight.is_some_and(|weight| weight.rank() == 2 && weight.bytes().len() > WEIGHT_BYTES)
        && rw
            .output(node)
            .is_some_and(|output| rw.value(output).uses().all(is_product))
}

fn readers(rw: &Rewriter<'_>, constant: ValueId) -> Option<Vec<NodeId>> {
    let uses = rw.value(constant).uses();
    require(uses.len() <= MAX_READERS)?;
    let reader = |place| match place {
        Use::Input(reader, _) => Some(reader),
        Use::Output(..) => None,
    };
    uses.map(reader).collect()
}

/// The readers of the node's largest operand, if they can all be folded, as the slices of one weight can.
fn with_fellow_readers(rw: &Rewriter<'_>, node: NodeId) -> Option<Vec<NodeId>> {
    let largest = rw
        .operands(node)
        .max_by_key(|&operand| rw.constant(operand).map(stored_bytes))?;
    let mut group = readers(rw, largest)?;
    group.dedup();
    (group.len() > 1 && group.iter().all(|&reader| is_foldable(rw, reader))).then_some(group)
}

/// Folds all of the nodes or none.
pub(super) fn fold(rw: &mut Rewriter<'_>, nodes: &[NodeId]) -> Option<()> {
    let constants: BTreeSet<_> = nodes.iter().flat_map(|&node| rw.operands(node)).collect();
    let bytes = |&constant: &ValueId| rw.constant(constant).map_or(0, stored_bytes);
    let dies = |constant: &&ValueId| {
        readers(rw, **constant).is_some_and(|all| all.iter().all(|node| nodes.contains(node)))
    };
    let freed = constants.iter().filter(dies).map(bytes).sum::<usize>() + NODE_BYTES * nodes.len();
    let room = freed.saturating_add(rw.growth.left());
    let mut expected = 0usize;
    for &output in nodes.iter().flat_map(|&node| rw.node(node).outputs()) {
        expected = expected.checked_add(expected_bytes(rw, output)?)?;
    }
    require(expected <= room)?;

    let memory_limit = room
        .saturating_add(constants.iter().map(bytes).sum())
        .saturating_mul(SCRATCH_FACTOR);
    let memory_limit = memory_limit.min(rw.limits.memory_limit().unwrap_or(usize::MAX));
    let context = rw.limits.clone().with_memory_limit(memory_limit);
    let results = nodes
        .iter()
        .map(|&node| evaluate(rw, node, &context))
        .collect::<Option<Vec<_>>>()?;
    rw.growth
        .book(results.iter().flatten().map(stored_bytes).sum(), freed)?;
    nodes
        .iter()
        .zip(results)
        .try_for_each(|(&node, tensors)| rw.replace_by_constants(node, tensors))
}

/// As far as the type tells. Only tensors can be constants.
fn expected_bytes(rw: &Rewriter<'_>, value: ValueId) -> Option<usize> {
    let ty = rw.ty(value).as_tensor()?;
    ty.static_shape().map_or(Some(0), |shape| {
        ty.dtype.bytes_for(element_count(&shape).ok()?)
    })
}

fn evaluate(rw: &Rewriter<'_>, id: NodeId, context: &RunContext) -> Option<Vec<Tensor>> {
    let node = rw.node(id);
    let results = if let &[body] = node.bodies() {
        let mut graph = Graph::new();
        let arguments: Vec<_> = rw
            .operands(id)
            .filter_map(|x| Some(graph.add_constant(rw.constant(x)?.clone())))
            .collect();
        let root = graph.root();
        let outputs = Copier::new(rw, &mut graph).inline(body, &arguments, root, None);
        graph.set_outputs(root, &outputs);
        Evaluator::new(&Module::from_graph(graph)).run(Vec::new(), context)
    } else {
        let inputs: Vec<_> = node
            .inputs()
            .iter()
            .map(|&input| rw.constant(input?).cloned().map(Datum::from))
            .collect();
        tenfold_ops::evaluate(node.op(), &inputs, node.outputs().len(), context)
    };
    let results = results
        .ok()
        .filter(|results| results.len() == node.outputs().len())?;
    results
        .iter()
        .map(|result| result.as_tensor().cloned())
        .collect()
}
