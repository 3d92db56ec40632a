//! Fuses layer normalization. Its scale and bias follow in `fold_norm_affine`.

use tenfold_ir::{BinaryOp, NodeId, Op, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::square_root_of;
use crate::patterns::statistics::{Reduction, Standardized, mean_square};
use crate::patterns::views::under_views;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses layer normalization",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    Standardized::at(rw, node).into_iter().find_map(|found| {
        let mean = centered(rw, found.numerator)?;
        require(mean.lines_up_with(rw, found.variance))?;
        require(
            variance_of_deviations(rw, found.variance)
                .or_else(|| variance_of_moments(rw, found.variance))?
                == mean,
        )?;
        found.fuse(rw, node, &mean, |axis| Op::LayerNorm {
            axis,
            epsilon: found.epsilon,
        })
    })
}

/// `x - mean(x)`.
fn centered(rw: &Rewriter<'_>, value: ValueId) -> Option<Reduction> {
    Reduction::subtracted(rw, value, |mean| Reduction::mean(rw, mean))
}

/// `mean((x - mean(x))²)`.
fn variance_of_deviations(rw: &Rewriter<'_>, value: ValueId) -> Option<Reduction> {
    let squares = mean_square(rw, value)?;
    centered(rw, squares.x).filter(|mean| mean.axes == squares.axes)
}

/// `mean(x²) - mean(x)²`, perhaps kept from going negative.
fn variance_of_moments(rw: &Rewriter<'_>, value: ValueId) -> Option<Reduction> {
    let node = rw.producer(under_views(rw, value))?;
    let unclamped = rw
        .either_way(node, BinaryOp::Max)
        .find(|&(_, floor)| rw.scalar(floor) == Some(0.0));
    let difference = unclamped.map_or(Some(node), |(difference, _)| rw.producer(difference))?;
    let [second, first] = rw
        .binary(difference, BinaryOp::Sub)
        .filter(|&[a, b]| rw.have_same_shape(a, b))?;
    let mean = Reduction::mean(rw, square_root_of(rw, first)?)?;
    (mean_square(rw, second)? == mean).then_some(mean)
}
