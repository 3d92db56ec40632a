//! Fuses GELU, in its `erf` and its `tanh` form.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tenfold_ir::{NodeId, Op, UnaryOp};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::{Gated, are_close};

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses GELU, in its erf and its tanh form",
    run: |module, context| apply(module, context, &mut rule),
};

const TANH_SLOPE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (x, kind) = Gated::at(rw, node).find_map(|gated| Some((gated.x, form(rw, &gated)?)))?;
    rw.rewrite(node, Op::unary(kind), &[x])
}

fn form(rw: &Rewriter<'_>, gated: &Gated) -> Option<UnaryOp> {
    let (kind, wanted) = match rw.op(gated.gate) {
        Op::Unary { kind: UnaryOp::Erf } => (UnaryOp::Gelu, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]),
        Op::Unary {
            kind: UnaryOp::Tanh,
        } => (
            UnaryOp::GeluTanh,
            [0.0, TANH_SLOPE, 0.0, 0.044715 * TANH_SLOPE],
        ),
        _ => return None,
    };
    // Both gates are odd, and the form with `erfc` negates on both sides.
    let sign = gated.slope.signum();
    let argument = gated.argument(rw)?.map(|term| sign * term);
    (gated.has_line(0.5, 0.5 * sign) && are_close(argument, wanted, gated.dtype)).then_some(kind)
}
