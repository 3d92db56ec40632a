//! Removes nodes that give back an operand, and operands that change nothing.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, Property, ReduceOp, ValueId};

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
            let (_, perm) = rw.transposition(node)?;
            perm.is_sorted() || (viewed(rw, node).is_some() && rw.have_same_shape(x, y))
        }
        Op::Expand => rw.have_same_shape(x, y),
        Op::Pad { .. } => lists_only(1, 0),
        Op::Tile => lists_only(1, 1),
        Op::Clip => rw.input(node, 1).is_none() && rw.input(node, 2).is_none(),
        Op::Gather { .. } => {
            let indices = rw.constant(rw.input(node, 1)?)?;
            require(indices.rank() == 1 && rw.have_same_shape(x, y))?;
            (0..indices.len() as i64).eq(indices.to_i64s().ok()?)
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
        Op::Binary { .. } => return beside_identity(rw, node),
        Op::Where => return selected(rw, x, rw.input(node, 1)?, rw.input(node, 2)?),
        op => op.is_reshape() && rw.have_same_shape(x, y),
    };
    is_no_op.then_some(x)
}

/// The operand that a binary node gives back, because the other is the operator's identity element.
fn beside_identity(rw: &Rewriter<'_>, node: NodeId) -> Option<ValueId> {
    let a = rw.input(node, 0)?;
    let b = rw.input(node, 1)?;
    let keeps = |x, other, identity: f64| {
        require(rw.fits_within(other, x))?;
        let number = rw.uniform(other)?;
        // Adding the other zero turns -0.0 into 0.0.
        let is_exact = number.is_sign_negative() == identity.is_sign_negative();
        (number == identity && (is_exact || sign_of_zero_is_open(rw, node, x))).then_some(x)
    };
    rw.op(node)
        .properties()
        .find_map(|property| match property {
            Property::Identity(identity) => keeps(a, b, identity).or_else(|| keeps(b, a, identity)),
            Property::RightIdentity(identity) => keeps(a, b, identity),
            _ => None,
        })
}

/// Whether a node may give either zero where its operand `x` is one.
fn sign_of_zero_is_open(rw: &Rewriter<'_>, node: NodeId, x: ValueId) -> bool {
    let has = |node: Option<NodeId>, property| node.is_some_and(|node| rw.op(node).has(property));
    let reader = rw.output(node).and_then(|y| rw.sole_reader(y));
    rw.ty(x).dtype().is_some_and(DType::is_integer)
        || has(rw.producer(x), Property::SumsProducts)
        || has(reader, Property::IgnoresSignOfZero)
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
            let size = |part: ValueId| rw.shape(part)?.get(axis_index(axis, rw.rank(part)?)?);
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
            let mut inputs = inputs.to_vec();
            inputs[index] = Some(source);
            inputs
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
        let mut sizes = shapes
            .iter()
            .filter_map(|shape| shape.iter().nth_back(from_end));
        sizes.any(|own| own.covers(dim) || is_one(dim))
    };
    rw.shape(expanded)?
        .iter()
        .rev()
        .enumerate()
        .all(is_supplied)
        .then_some(source)
}
