//! Nodes that give the same elements, in the same order, another shape.

use std::iter::successors;

use tenfold_ir::{Dim, NodeId, Op, ValueId};

use crate::driver::Rewriter;
use crate::queries::{is_one, require};

/// Exporters stack fewer views than this, and the bound keeps matching in constant time.
const MAX_CHAIN: usize = 6;

/// The operand of a node that only changes the shape.
pub fn viewed(rw: &Rewriter<'_>, node: NodeId) -> Option<ValueId> {
    let x = rw.input(node, 0)?;
    let is_view = match rw.op(node) {
        Op::Expand => {
            differ_only_in_ones(rw.shape(x)?, rw.shape(rw.output(node)?)?)
                && rw.fits_within(x, rw.output(node)?)
        }
        Op::Transpose { .. } => {
            let shape = rw.shape(x)?;
            let (_, perm) = rw.transposition(node)?;
            perm.iter()
                .filter(|&&axis| !is_one(&shape[axis]))
                .is_sorted()
        }
        op => op.is_reshape(),
    };
    is_view.then_some(x)
}

/// A value, then those that it is a view of, the nearest first.
pub fn view_chain<'a>(rw: &'a Rewriter<'_>, value: ValueId) -> impl Iterator<Item = ValueId> + 'a {
    let source = |&value: &ValueId| {
        let node = rw.producer(value).filter(|&node| !rw.is_quantized(node))?;
        viewed(rw, node)
    };
    successors(Some(value), source).take(MAX_CHAIN)
}

pub fn under_views(rw: &Rewriter<'_>, value: ValueId) -> ValueId {
    view_chain(rw, value).last().unwrap_or(value)
}

pub fn differ_only_in_ones(a: &[Dim], b: &[Dim]) -> bool {
    a.iter()
        .filter(|dim| !is_one(dim))
        .eq(b.iter().filter(|dim| !is_one(dim)))
}

/// The axis that a `reshape` is known to give as -1.
pub fn open_axis(rw: &Rewriter<'_>, node: NodeId) -> Option<usize> {
    require(matches!(rw.op(node), Op::Reshape { .. }))?;
    rw.ty(rw.input(node, 1)?)
        .elements()?
        .iter()
        .position(|size| size.as_i64() == Some(-1))
}

/// A constant target that reshapes `from` to `to` at every size. A -1 cannot be resolved beside a size of 0, so one is
/// used only beside sizes that are positive, or at the axis where the model had it already.
pub fn constant_target(from: &[Dim], to: &[Dim], open_axis: Option<usize>) -> Option<Vec<i64>> {
    let size = |(axis, dim): (usize, &Dim)| match dim.as_i64() {
        Some(size @ 1..) => size,
        _ if from.get(axis) == Some(dim) => 0,
        _ => -1,
    };
    let target: Vec<_> = to.iter().enumerate().map(size).collect();
    let Some(open) = target.iter().position(|&size| size == -1) else {
        return Some(target);
    };
    let is_positive =
        |axis: usize| open_axis.is_some_and(|old| old != axis) || to[axis].is_at_least(&1.into());
    (0..to.len())
        .all(|axis| axis == open || (target[axis] != -1 && is_positive(axis)))
        .then_some(target)
}

/// The axes of `long` that are 1 and that leave `short` when they are dropped.
fn extra_unit_axes(long: &[Dim], short: &[Dim]) -> Option<Vec<i64>> {
    let mut rest = short.iter().peekable();
    let extra: Vec<_> = (0..)
        .zip(long)
        .filter(|&(_, dim)| rest.next_if_eq(&dim).is_none())
        .collect();
    require(rest.next().is_none() && extra.iter().all(|(_, dim)| is_one(dim)))?;
    Some(extra.into_iter().map(|(axis, _)| axis).collect())
}

/// Makes a node one view of `source`, which has the elements of its result in their order.
pub fn view_directly(rw: &mut Rewriter<'_>, node: NodeId, source: ValueId) -> Option<()> {
    let from = rw.shape(source).unwrap_or_default();
    let to = rw.shape(rw.output(node)?)?;
    let unit_axes = |op, long, short| {
        require(rw.rank(source).is_some())?;
        Some((op, extra_unit_axes(long, short)?))
    };
    let reshape = || {
        let target = constant_target(from, to, open_axis(rw, node))?;
        Some((Op::Reshape { allow_zero: false }, target))
    };
    let Some((op, list)) = unit_axes(Op::Squeeze, from, to)
        .or_else(|| unit_axes(Op::Unsqueeze, to, from))
        .or_else(reshape)
    else {
        // A target that copies no size means the same for any operand.
        require(*rw.op(node) == Op::Reshape { allow_zero: true })?;
        return rw.rewrite(node, rw.op(node).clone(), &[source, rw.input(node, 1)?]);
    };
    let list = rw.add_integers(&list);
    rw.rewrite(node, op, &[source, list])
}
