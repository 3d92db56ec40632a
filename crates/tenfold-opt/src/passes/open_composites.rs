//! Replaces a composite that has an `if` by its body, in a module that is to be run.
//!
//! A computed condition ends a stage of the plan. In the open, the layers of a decoder come to share one condition.

use tenfold_ir::{NodeId, Op};

use super::{Builtin, EXACT};
use crate::Purpose;
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Replaces a composite that has an `if` by its body, for running",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (Op::Composite { .. }, &[body]) = (rw.op(node), rw.node(node).bodies()) else {
        return None;
    };
    require(rw.purpose == Purpose::Run && rw.nodes(body).any(|inner| *rw.op(inner) == Op::If))?;
    rw.edit().inline_composite(node);
    Some(())
}
