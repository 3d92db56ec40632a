//! Makes one `transpose` of two, and of one that is wrapped in reshapes of the leading axes.

use tenfold_ir::{Dim, NodeId, Op};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::patterns::views::{differ_only_in_ones, view_chain, view_directly, viewed};
use crate::queries::{is_one, require};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes one node, or none, of a chain of transposes",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    match rw.op(node) {
        Op::Transpose { .. } => compose(rw, node).or_else(|| cancel_across_unit_axes(rw, node)),
        Op::Gemm { .. } => absorb_in_gemm(rw, node),
        _ => unwrap(rw, node),
    }
}

fn compose(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (middle, second) = rw.transposition(node)?;
    let (x, first) = rw.transposition(rw.producer(middle)?)?;
    let perm = second
        .iter()
        .map(|&axis| first.get(axis).copied())
        .collect::<Option<Vec<_>>>()?;
    require(perm.len() == first.len())?;
    if perm.is_sorted() {
        rw.replace(node, &[x])
    } else {
        rw.rewrite(node, Op::Transpose { perm: Some(perm) }, &[x])
    }
}

/// Two transposes that undo each other on the axes that are not 1, with a view between that adds or drops only others.
fn cancel_across_unit_axes(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (view, second) = rw.transposition(node)?;
    let middle = viewed(rw, rw.producer(view)?)?;
    let (x, first) = rw.transposition(rw.producer(middle)?)?;
    require(differ_only_in_ones(rw.shape(middle)?, rw.shape(view)?))?;
    let first = without_unit_axes(rw.shape(x)?, &first);
    let second = without_unit_axes(rw.shape(view)?, &second);
    require(
        second
            .iter()
            .map(|&axis| first.get(axis).copied())
            .eq((0..first.len()).map(Some)),
    )?;
    if rw.have_same_shape(x, rw.output(node)?) {
        rw.replace(node, &[x])
    } else {
        view_directly(rw, node, x)
    }
}

/// What a permutation does to the axes of `shape` that are not 1.
fn without_unit_axes(shape: &[Dim], perm: &[usize]) -> Vec<usize> {
    let renumber = |axis: usize| shape[..axis].iter().filter(|dim| !is_one(dim)).count();
    perm.iter()
        .copied()
        .filter(|&axis| !is_one(&shape[axis]))
        .map(renumber)
        .collect()
}

/// A view of a transpose of a view, where the axes that move are last and the views leave them alone.
fn unwrap(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let (flat, perm) = rw.transposition(rw.producer(viewed(rw, node)?)?)?;
    let fixed = perm
        .iter()
        .enumerate()
        .take_while(|&(index, &axis)| index == axis)
        .count();
    let moved = &rw.shape(flat)?[fixed..];
    let result = rw.shape(rw.output(node)?)?;
    let leading = result.len().checked_sub(moved.len())?;
    let mut wanted = result.to_vec();
    for (&axis, size) in perm[fixed..].iter().zip(&result[leading..]) {
        // Where a size is 0 there are no elements, so it does not matter what the view made of it.
        let viewed = &moved[axis - fixed];
        require(viewed == size || viewed.as_or().is_some_and(|(first, _)| first == *size))?;
        wanted[leading + axis - fixed] = size.clone();
    }
    let x = view_chain(rw, flat)
        .skip(1)
        .find(|&x| rw.shape(x) == Some(&wanted))?;
    let perm = (0..leading)
        .chain(perm[fixed..].iter().map(|&axis| axis - fixed + leading))
        .collect();
    rw.rewrite(node, Op::Transpose { perm: Some(perm) }, &[x])
}

fn absorb_in_gemm(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let transposed = |index| {
        rw.transposition(rw.producer(rw.input(node, index)?)?)
            .filter(|(_, perm)| perm == &[1, 0])
    };
    let (index, (x, _)) = (0..2).find_map(|index| Some((index, transposed(index)?)))?;
    let mut op = rw.op(node).clone();
    let mut inputs = rw.node(node).inputs().to_vec();
    let Op::Gemm {
        transpose_a,
        transpose_b,
        ..
    } = &mut op
    else {
        return None;
    };
    *[transpose_a, transpose_b][index] ^= true;
    inputs[index] = Some(x);
    rw.rewrite_with_gaps(node, op, &inputs)
}
