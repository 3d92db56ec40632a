//! Makes the scale and the bias that follow a norm its operands.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, Dim, NodeId, Op, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::queries::{is_one, require};

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Makes the scale and the bias that follow a norm its operands",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (kind, slot) = match rw.op(node) {
        Op::Binary {
            kind: BinaryOp::Mul,
        } => (BinaryOp::Mul, 1),
        Op::Binary {
            kind: BinaryOp::Add,
        } => (BinaryOp::Add, 2),
        _ => return None,
    };
    rw.either_way(node, kind)
        .find_map(|(normalized, parameter)| {
            let norm = rw.private_producer(normalized)?;
            let axis = match *rw.op(norm) {
                Op::LayerNorm { axis, .. } => axis,
                Op::RmsNorm { axis, .. } if kind == BinaryOp::Mul => axis,
                _ => return None,
            };
            require(rw.input(norm, slot).is_none() && rw.input(norm, 2).is_none())?;
            let parameter = as_parameter(rw, parameter, normalized, axis)?;
            let mut operands = rw.node(norm).inputs().to_vec();
            operands.resize(slot + 1, None);
            operands[slot] = Some(parameter);
            rw.rewrite_with_gaps(node, rw.op(norm).clone(), &operands)
        })
}

/// The value with just the normalized axes, which is what every format's norm takes.
fn as_parameter(
    rw: &mut Rewriter<'_>,
    value: ValueId,
    normalized: ValueId,
    axis: i64,
) -> Option<ValueId> {
    let shape = rw.shape(normalized)?;
    let own = rw.shape(value)?;
    let wanted = &shape[axis_index(axis, shape.len())?..];
    let extra = own
        .strip_suffix(wanted)
        .filter(|extra| extra.iter().all(is_one) && own.len() <= shape.len())?;
    if extra.is_empty() {
        return Some(value);
    }
    let tensor = rw
        .constant(value)?
        .reshape(
            &wanted
                .iter()
                .map(Dim::as_usize)
                .collect::<Option<Vec<_>>>()?,
        )
        .ok()?;
    require(rw.sole_reader(value).is_some() || rw.growth.book(tensor.bytes().len(), 0).is_some())?;
    Some(rw.add_constant(tensor))
}
