//! Fuses normalization by the root mean square. Its scale follows in `fold_norm_affine`.

use tenfold_ir::{NodeId, Op};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::statistics::{Standardized, mean_square};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses normalization by the root mean square",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    Standardized::at(rw, node).into_iter().find_map(|found| {
        let squares = mean_square(rw, found.variance)?;
        require(squares.x == found.numerator && squares.lines_up_with(rw, found.variance))?;
        // Two transposes would cost what the fusion saves.
        require(squares.axes[0] + squares.axes.len() == rw.rank(squares.x)?)?;
        found.fuse(rw, node, &squares, |axis| Op::RmsNorm {
            axis,
            epsilon: found.epsilon,
        })
    })
}
