//! Evaluates the dequantization of a small constant where no integer kernel could use it.

use tenfold_ir::{NodeId, Op, Use, ValueId};

use super::fold_constants::fold;
use super::{Builtin, EXACT};
use crate::driver::{Rewriter, for_each_graph};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Dequantizes the small constants of elementwise arithmetic",
    run: |module, context| for_each_graph(module, context, &mut fold_all),
};

/// The driver offers no rule a node on quantized types.
fn fold_all(rw: &mut Rewriter<'_>) {
    if rw.may_have_quantization() {
        let nodes: Vec<_> = rw
            .nodes(rw.root())
            .filter(|&node| dequantizes_for_arithmetic(rw, node).is_some())
            .collect();
        for node in nodes {
            fold(rw, &[node]);
        }
    }
    if rw.nodes(rw.root()).any(|node| unpacks_few(rw, node)) {
        rw.run(&mut fold_among_constants);
    }
}

fn is_few(rw: &Rewriter<'_>, value: ValueId) -> bool {
    const MAX_LEN: usize = 64;
    rw.constant(value).is_some_and(|own| own.len() <= MAX_LEN)
}

fn unpacks_few(rw: &Rewriter<'_>, node: NodeId) -> bool {
    matches!(rw.op(node), Op::Dequantize { .. }) && rw.operands(node).all(|own| is_few(rw, own))
}

/// Quantizers also put their pairs around arithmetic on sizes. Once those are fixed, it meets no computed value.
fn fold_among_constants(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let op = rw.op(node);
    require(op.is_elementwise() || op.moves_elements() || matches!(op, Op::Quantize { .. }))?;
    require(!matches!(op, Op::Dequantize { .. }))?;
    let unpacker =
        |rw: &Rewriter<'_>, value| rw.producer(value).filter(|&own| unpacks_few(rw, own));
    require(
        rw.operands(node)
            .all(|own| is_few(rw, own) || unpacker(rw, own).is_some()),
    )?;
    // The node gets copies, since an integer kernel may read the same constants.
    let mut inputs = rw.node(node).inputs().to_vec();
    let mut copies = Vec::new();
    for input in inputs.iter_mut().flatten() {
        if let Some(shared) = unpacker(rw, *input).map(|own| rw.node(own).clone()) {
            let copy = rw.insert_node(node, shared.op().clone(), shared.inputs(), 1);
            *input = rw.output(copy)?;
            copies.push(copy);
        }
    }
    if !copies.is_empty() {
        rw.edit().set_inputs(node, &inputs);
    }
    copies.into_iter().try_for_each(|copy| fold(rw, &[copy]))?;
    fold(rw, &[node])
}

fn dequantizes_for_arithmetic(rw: &Rewriter<'_>, node: NodeId) -> Option<()> {
    let (Op::Composite { .. }, &[Some(x)]) = (rw.op(node), rw.node(node).inputs()) else {
        return None;
    };
    let y = rw.output(node)?;
    require(rw.constant(x).is_some() && rw.is_quantized(node) && rw.is_deterministic(node))?;
    require(rw.ty(y).dtype()?.is_float())?;
    let is_arithmetic = |place| matches!(place, Use::Input(reader, _) if matches!(rw.op(reader), Op::Binary { .. }));
    require(rw.value(y).uses().all(is_arithmetic))
}
