//! Moving, joining, cutting and picking elements.

use super::{Expr, ExprBuilder, Operand, Sizes};
use crate::{Op, PadMode, ScatterOp};

const PAD_WITH_CONSTANT: Op = Op::Pad {
    mode: PadMode::Constant,
};

impl ExprBuilder {
    /// Joins tensors along an axis.
    pub fn concat(&self, axis: i64, parts: &[Expr<'_>]) -> Expr<'_> {
        match parts {
            [only] => self.value(only.id),
            _ => self.apply(Op::Concat { axis }, parts),
        }
    }

    /// Joins tensors along a new axis.
    pub fn stack(&self, axis: i64, parts: &[Expr<'_>]) -> Expr<'_> {
        let slices: Vec<_> = parts.iter().map(|part| part.unsqueeze([axis])).collect();
        self.concat(axis, &slices)
    }
}

impl<'b> Expr<'b> {
    /// This value and others, joined along an axis.
    pub fn concat(self, axis: i64, rest: &[Expr<'b>]) -> Expr<'b> {
        self.builder.concat(axis, &[&[self], rest].concat())
    }

    /// Cuts an axis into `count` parts, of these sizes or else of equal ones.
    pub fn split(self, axis: i64, sizes: Option<Expr<'b>>, count: usize) -> Vec<Expr<'b>> {
        self.node(Op::Split { axis }, &[sizes], count)
    }

    /// Output axis `i` is input axis `perm[i]`.
    pub fn transpose(self, perm: &[usize]) -> Expr<'b> {
        let perm = Some(perm.to_vec());
        self.apply(Op::Transpose { perm }, &[])
    }

    /// A range of an axis. An `end` of `i64::MAX` takes all the rest.
    pub fn slice(self, axis: i64, start: i64, end: i64) -> Expr<'b> {
        let operands = [start, end, axis].map(|value| self.list(&[value]));
        self.apply(Op::Slice, &operands)
    }

    /// Every `step`th index of such a range.
    pub fn strided_slice(self, axis: i64, start: i64, end: i64, step: i64) -> Expr<'b> {
        let operands = [start, end, axis, step].map(|value| self.list(&[value]));
        self.apply(Op::Slice, &operands)
    }

    /// A range of an axis, between bounds that are computed.
    pub fn slice_between(self, axis: i64, start: Expr<'b>, end: Expr<'b>) -> Expr<'b> {
        self.apply(Op::Slice, &[start.flat(), end.flat(), self.list(&[axis])])
    }

    /// Grows every axis by these counts of `value`, or crops it where they are negative.
    pub fn pad(self, before: Expr<'b>, after: Expr<'b>, value: impl Operand<'b>) -> Expr<'b> {
        let pads = before.concat(0, &[after]);
        self.apply(PAD_WITH_CONSTANT, &[pads, value.like(self).scalar()])
    }

    /// Grows some axes by `value`, or by zeros. `pads` has the count before each of them, and then that after each.
    pub fn pad_axes(self, axes: &[i64], pads: impl Sizes<'b>, value: Option<Expr<'b>>) -> Expr<'b> {
        let operands = [Some(pads.to_list(self)), value, Some(self.list(axes))];
        self.apply_optional(PAD_WITH_CONSTANT, &operands)
    }

    /// Crops the end of an axis to this size, or pads it with zeros.
    pub fn pad_or_crop(self, axis: i64, size: impl Operand<'b>) -> Expr<'b> {
        let own = self.size(axis);
        self.pad_axes(&[axis], &[self.integer(0), size.like(own) - own], None)
    }

    /// The slices at these indices of an axis.
    pub fn gather(self, axis: i64, indices: Expr<'b>) -> Expr<'b> {
        self.apply(Op::Gather { axis }, &[indices])
    }

    /// The slice at one index of an axis, which is dropped.
    pub fn at(self, axis: i64, index: i64) -> Expr<'b> {
        self.gather(axis, self.integer(index))
    }

    /// One element of a list, as a list of one.
    pub fn entry(self, index: i64) -> Expr<'b> {
        self.gather(0, self.list(&[index]))
    }

    /// Combines updates with the slices that tuples of indices name.
    pub fn scatter_nd(self, combine: ScatterOp, indices: Expr<'b>, updates: Expr<'b>) -> Expr<'b> {
        self.apply(Op::ScatterNd { combine }, &[indices, updates])
    }

    /// Combines updates with the elements that indices along an axis name.
    pub fn scatter_elements(
        self,
        axis: i64,
        combine: ScatterOp,
        indices: Expr<'b>,
        updates: Expr<'b>,
    ) -> Expr<'b> {
        self.apply(Op::ScatterElements { axis, combine }, &[indices, updates])
    }

    /// The indices at which this list of flags is true.
    pub fn true_indices(self) -> Expr<'b> {
        self.apply(Op::NonZero, &[]).squeeze([0])
    }
}
