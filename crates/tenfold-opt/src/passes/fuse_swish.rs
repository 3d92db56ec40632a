//! Fuses SiLU and hard swish.

use tenfold_ir::{DType, NodeId, Op, UnaryOp};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::{Gated, are_close, is_close};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses SiLU and hard swish",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (x, kind) = Gated::at(rw, node).find_map(|gated| Some((gated.x, form(rw, &gated)?)))?;
    rw.rewrite(node, Op::unary(kind), &[x])
}

fn form(rw: &Rewriter<'_>, gated: &Gated) -> Option<UnaryOp> {
    let Gated {
        dtype, slope, gate, ..
    } = *gated;
    let (line, top) = match *rw.op(gate) {
        Op::Unary {
            kind: UnaryOp::Sigmoid,
        } => {
            return (gated.has_line(0.0, 1.0) && rw.input(gate, 0)? == gated.x)
                .then_some(UnaryOp::Silu);
        }
        // Its attributes have the precision of an `f32`.
        Op::HardSigmoid { alpha, beta } if dtype != DType::F64 => {
            let mut line = gated.argument(rw)?.map(|term| term * f64::from(alpha));
            line[0] += f64::from(beta);
            (line, 1.0)
        }
        Op::Clip => {
            require(rw.scalar(rw.input(gate, 1)?)? == 0.0 && slope > 0.0)?;
            (gated.argument(rw)?, rw.scalar(rw.input(gate, 2)?)?)
        }
        _ => return None,
    };
    let is_ramp = are_close(
        line.map(|term| term * slope),
        [0.5, 1.0 / 6.0, 0.0, 0.0],
        dtype,
    );
    (gated.offset == 0.0 && is_ramp && is_close(top * slope, 1.0, dtype))
        .then_some(UnaryOp::HardSwish)
}
