//! Replaces an `if` whose condition is known by the branch that runs.

use tenfold_ir::{NodeId, Op, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::queries::require;
use crate::scoped::visible_blocks;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Replaces an `if` on a known condition by the branch that runs",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(*rw.op(node) == Op::If)?;
    let &[then, otherwise] = rw.node(node).bodies() else {
        return None;
    };
    let Some(condition) = known_condition(rw, node) else {
        return forward_agreed_results(
            rw,
            node,
            rw.block(then).outputs().to_vec(),
            rw.block(otherwise).outputs().to_vec(),
        );
    };
    let taken = if condition { then } else { otherwise };
    let results = rw.block(taken).outputs().to_vec();
    require(results.len() == rw.node(node).outputs().len())?;
    for inner in rw.nodes(taken).collect::<Vec<_>>() {
        rw.edit().move_before(inner, node);
    }
    rw.replace(node, &results)
}

/// Known from its type, or because the node lies in a branch of an `if` on the same value.
fn known_condition(rw: &Rewriter<'_>, node: NodeId) -> Option<bool> {
    if let Some(&[condition]) = rw.integers(node, 0).as_deref() {
        return Some(condition != 0);
    }
    visible_blocks(rw, rw.node(node).block()).find_map(|block| {
        let outer = rw.node(rw.block(block).owner()?);
        (*outer.op() == Op::If && outer.input(0) == rw.input(node, 0))
            .then(|| outer.bodies()[0] == block)
    })
}

/// A value that both branches return is defined outside them.
fn forward_agreed_results(
    rw: &mut Rewriter<'_>,
    node: NodeId,
    then: Vec<ValueId>,
    otherwise: Vec<ValueId>,
) -> Option<()> {
    let outputs = rw.node(node).outputs().to_vec();
    for ((output, a), b) in outputs.into_iter().zip(then).zip(otherwise) {
        if a == b && rw.value(output).uses().len() > 0 {
            rw.substitute(output, a);
        }
    }
    rw.is_dead(node).then(|| rw.remove(node))
}
