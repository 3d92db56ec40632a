//! Gives a `reshape` a constant target, with 0 and -1 for the sizes that vary.

use tenfold_ir::{NodeId, Op};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::patterns::views::{constant_target, open_axis};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes the targets of reshapes constant, with 0 and -1 for the sizes that vary",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(
        matches!(rw.op(node), Op::Reshape { .. }) && rw.constant(rw.input(node, 1)?).is_none(),
    )?;
    let x = rw.input(node, 0)?;
    let target = constant_target(
        rw.shape(x).unwrap_or_default(),
        rw.shape(rw.output(node)?)?,
        open_axis(rw, node),
    )?;
    let target = rw.add_integers(&target);
    rw.rewrite(node, Op::Reshape { allow_zero: false }, &[x, target])
}
