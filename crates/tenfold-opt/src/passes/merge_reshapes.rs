//! Makes one node, or none, of a chain that only changes the shape.

use tenfold_ir::NodeId;

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::patterns::views::{view_chain, view_directly, viewed};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes one node, or none, of a chain of reshapes",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let x = viewed(rw, node)?;
    let y = rw.output(node)?;
    let sources: Vec<_> = view_chain(rw, x).skip(1).collect();
    if let Some(&same) = sources
        .iter()
        .rfind(|&&source| rw.have_same_shape(source, y))
    {
        return rw.replace(node, &[same]);
    }
    sources
        .into_iter()
        .rev()
        .find_map(|source| view_directly(rw, node, source))
}
