//! Removes a `concat` that puts the parts of a `split` back as they were.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{NodeId, Op};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Removes a concat that undoes a split",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let &Op::Concat { axis: joined } = rw.op(node) else {
        return None;
    };
    let split = rw
        .producer(rw.input(node, 0)?)
        .filter(|&split| !rw.is_quantized(split))?;
    let &Op::Split { axis: cut } = rw.op(split) else {
        return None;
    };
    let whole = rw.input(split, 0)?;
    let rank = rw.rank(whole)?;
    require(axis_index(joined, rank)? == axis_index(cut, rank)?)?;
    require(
        rw.node(node)
            .inputs()
            .iter()
            .flatten()
            .eq(rw.node(split).outputs()),
    )?;
    rw.replace(node, &[whole])
}
