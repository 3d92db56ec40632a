//! NumPy's operations on whole arrays.

use crate::Op;
use crate::expr::{Expr, Sizes};

/// The `count` slices along an axis, each without that axis.
pub fn unstack(x: Expr<'_>, axis: i64, count: usize) -> Vec<Expr<'_>> {
    let parts = x.split(axis, Some(x.list(&vec![1; count])), count);
    parts.into_iter().map(|part| part.squeeze([axis])).collect()
}

/// Broadcasts each part to these sizes, and stacks them along a new last axis, as tuples of indices are given.
pub fn broadcast_stack<'b>(first: Expr<'b>, rest: &[Expr<'b>], sizes: impl Sizes<'b>) -> Expr<'b> {
    let shape = sizes.to_list(first);
    let parts = [&[first], rest].concat();
    let parts: Vec<_> = parts.iter().map(|part| part.expand(shape)).collect();
    first.builder().stack(-1, &parts)
}

/// A row of indices for each element that is not zero.
pub fn argwhere(x: Expr<'_>) -> Expr<'_> {
    x.apply(Op::NonZero, &[]).transpose(&[1, 0])
}

/// A matrix of flags that are true on its diagonal.
pub fn eye<'b>(rows: Expr<'b>, columns: Expr<'b>) -> Expr<'b> {
    rows.iota().unsqueeze([1]).equal(columns.iota())
}

/// Swaps the last two of `rank` axes. A vector stays as it is.
pub fn transpose_matrices(x: Expr<'_>, rank: usize) -> Expr<'_> {
    if rank < 2 {
        return x;
    }
    let mut perm: Vec<_> = (0..rank).collect();
    perm.swap(rank - 2, rank - 1);
    x.transpose(&perm)
}

/// Applies a function to the rows of `x`, taking all axes from `axis` on as one.
pub fn as_rows<'b>(x: Expr<'b>, axis: i64, apply: impl FnOnce(Expr<'b>) -> Expr<'b>) -> Expr<'b> {
    apply(x.flatten(axis)).reshape_like(x)
}

/// The sizes of the parts of an axis of `x`, with what is left in the place of a -1.
pub fn split_sizes<'b>(x: Expr<'b>, axis: i64, sizes: Expr<'b>) -> Expr<'b> {
    let total = match sizes.integers() {
        Some(known) => x.integer(known.into_iter().fold(0, i64::saturating_add)),
        None => sizes.total(),
    };
    sizes.unless(sizes.equal(-1), x.size_list(axis) - total - 1)
}
