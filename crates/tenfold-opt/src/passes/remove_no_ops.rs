//! Removes nodes that give back an operand, and operands that change nothing.

use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, ReduceOp, UnaryOp, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::patterns::views::viewed;
use crate::queries::{is_one, require};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Removes nodes that give back an operand, and operands that change nothing",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    match passed_through(rw, node) {
        Some(value) => rw.replace(node, &[value]),
        None => drop_idle_operands(rw, node),
    }
}

fn passed_through(rw: &Rewriter<'_>, node: NodeId) -> Option<ValueId> {
    let x = rw.input(node, 0)?;
    let y = rw.output(node)?;
    let lists_only = |index, wanted| {
        rw.integers(node, index)
            .is_some_and(|list| list.iter().all(|&item| item == wanted))
    };
    let is_no_op = match rw.op(node) {
        Op::Identity | Op::Split { .. } => true,
        Op::Concat { .. } => rw.node(node).inputs().len() == 1,
        Op::Cast { to } => rw.ty(x).dtype() == Some(*to),
        Op::Transpose { .. } => {
            rw.transposition(node)?.1.is_sorted()
                || (viewed(rw, node).is_some() && rw.have_same_shape(x, y))
        }
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze | Op::Expand => {
            rw.have_same_shape(x, y)
        }
        Op::Pad { .. } => lists_only(1, 0),
        Op::Tile => lists_only(1, 1),
        Op::Clip => rw.input(node, 1).is_none() && rw.input(node, 2).is_none(),
        Op::Gather { .. } => {
            let indices = rw
                .constant(rw.input(node, 1)?)
                .filter(|indices| indices.rank() == 1 && rw.have_same_shape(x, y))?;
            indices
                .to_i64s()
                .ok()?
                .into_iter()
                .eq(0..indices.len() as i64)
        }
        // A sum of one float may turn -0.0 into 0.0.
        Op::Reduce {
            kind: ReduceOp::Sum | ReduceOp::Mean,
            ..
        } => rw.ty(x).dtype()?.is_integer() && rw.have_same_shape(x, y),
        Op::Reduce {
            kind: ReduceOp::Min | ReduceOp::Max | ReduceOp::Prod,
            ..
        } => rw.have_same_shape(x, y),
        Op::Unary {
            kind: UnaryOp::Ceil | UnaryOp::Floor | UnaryOp::Round,
        } => rw.ty(x).dtype()?.is_integer(),
        Op::Binary { kind } => return beside_neutral(rw, *kind, [x, rw.input(node, 1)?], y),
        Op::Where => return selected(rw, x, rw.input(node, 1)?, rw.input(node, 2)?),
        _ => false,
    };
    is_no_op.then_some(x)
}

fn beside_neutral(
    rw: &Rewriter<'_>,
    kind: BinaryOp,
    [a, b]: [ValueId; 2],
    y: ValueId,
) -> Option<ValueId> {
    let commutes = !matches!(kind, BinaryOp::Sub | BinaryOp::Div | BinaryOp::Pow);
    let keeps = |x, other| {
        rw.fits_within(other, x)
            && rw
                .uniform(other)
                .is_some_and(|number| is_neutral(rw, kind, [x, y], number))
    };
    if keeps(a, b) {
        Some(a)
    } else {
        (commutes && keeps(b, a)).then_some(b)
    }
}

fn is_neutral(rw: &Rewriter<'_>, kind: BinaryOp, [x, y]: [ValueId; 2], number: f64) -> bool {
    // Adding 0.0 turns -0.0 into 0.0. That is no change only where the sign of a zero is open, as in a sum of products,
    // or where the only reader gives the same for both zeros.
    let is_sum = |node| {
        matches!(
            rw.op(node),
            Op::MatMul | Op::Gemm { .. } | Op::Conv { .. } | Op::ConvTranspose { .. }
        )
    };
    let is_blind = |node| {
        use UnaryOp::{Abs, Cos, Exp, Sigmoid, Softplus};
        matches!(
            rw.op(node),
            Op::Unary {
                kind: Abs | Cos | Exp | Sigmoid | Softplus
            } | Op::Compare { .. }
        )
    };
    let ignores_sign = || {
        rw.ty(x).dtype().is_some_and(DType::is_integer)
            || rw.producer(x).is_some_and(is_sum)
            || rw.sole_reader(y).is_some_and(is_blind)
    };
    match kind {
        BinaryOp::Add => number == 0.0 && (number.is_sign_negative() || ignores_sign()),
        BinaryOp::Sub => number == 0.0 && (number.is_sign_positive() || ignores_sign()),
        BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow | BinaryOp::And => number == 1.0,
        BinaryOp::Or | BinaryOp::Xor | BinaryOp::BitOr | BinaryOp::BitXor => number == 0.0,
        BinaryOp::Max => number == f64::NEG_INFINITY,
        BinaryOp::Min => number == f64::INFINITY,
        _ => false,
    }
}

fn selected(rw: &Rewriter<'_>, condition: ValueId, a: ValueId, b: ValueId) -> Option<ValueId> {
    let (taken, other) = if a == b || rw.uniform(condition)? != 0.0 {
        (a, b)
    } else {
        (b, a)
    };
    (rw.fits_within(condition, taken) && rw.fits_within(other, taken)).then_some(taken)
}

fn drop_idle_operands(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let inputs = rw.node(node).inputs();
    let kept: Vec<_> = match *rw.op(node) {
        Op::Conv { .. } | Op::ConvTranspose { .. } => {
            require(rw.uniform(rw.input(node, 2)?)? == 0.0)?;
            inputs[..2].to_vec()
        }
        Op::Concat { axis } => {
            let size = |part: ValueId| {
                rw.shape(part)?
                    .get(tenfold_ir::geometry::axis_index(axis, rw.rank(part)?)?)
            };
            let is_empty =
                |part: &Option<ValueId>| part.and_then(size).and_then(Dim::as_i64) == Some(0);
            require(inputs.iter().any(is_empty) && !inputs.iter().all(is_empty))?;
            inputs
                .iter()
                .copied()
                .filter(|part| !is_empty(part))
                .collect()
        }
        Op::Binary { .. } | Op::Compare { .. } | Op::Where => {
            let (index, source) = (0..inputs.len())
                .find_map(|index| Some((index, needless_expansion(rw, node, index)?)))?;
            inputs
                .iter()
                .enumerate()
                .map(|(own, &input)| if own == index { Some(source) } else { input })
                .collect()
        }
        _ => return None,
    };
    rw.rewrite_with_gaps(node, rw.op(node).clone(), &kept)
}

/// What an operand was expanded from, if the other operands broadcast that to the same shape anyway.
fn needless_expansion(rw: &Rewriter<'_>, node: NodeId, index: usize) -> Option<ValueId> {
    let expanded = rw.input(node, index)?;
    let source = rw.input(rw.producer_with(expanded, &Op::Expand)?, 0)?;
    let others = (0..rw.node(node).inputs().len())
        .filter(|&other| other != index)
        .filter_map(|other| rw.input(node, other));
    let shapes: Vec<_> = others
        .chain([source])
        .filter_map(|value| rw.shape(value))
        .collect();
    // A `prelu` keeps the shape of its first operand in the formats that have it.
    require(*rw.op(node) != Op::binary(BinaryOp::PRelu))?;
    let is_supplied = |(from_end, dim): (usize, &Dim)| {
        shapes.iter().any(|shape| {
            shape
                .iter()
                .rev()
                .nth(from_end)
                .is_some_and(|own| own.covers(dim) || is_one(dim))
        })
    };
    rw.shape(expanded)?
        .iter()
        .rev()
        .enumerate()
        .all(is_supplied)
        .then_some(source)
}
