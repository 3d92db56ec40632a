//! Evaluates the dequantization of a small constant where no integer kernel could use it.

use tenfold_ir::{NodeId, Op, Use};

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
