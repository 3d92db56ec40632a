//! Reading sizes, and making or reshaping tensors by them.

use super::Expr;
use crate::Op;
use crate::geometry::axis_index;

/// A shape that is computed: one list of sizes, or a slice of scalars and lists that give one together.
pub trait Sizes<'b> {
    /// The one list, in the graph of `beside`.
    fn to_list(self, beside: Expr<'b>) -> Expr<'b>;
}

impl<'b> Sizes<'b> for Expr<'b> {
    fn to_list(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

impl<'b, T: AsRef<[Expr<'b>]> + ?Sized> Sizes<'b> for &T {
    fn to_list(self, beside: Expr<'b>) -> Expr<'b> {
        let lists: Vec<_> = self.as_ref().iter().map(|part| part.flat()).collect();
        if lists.is_empty() {
            return beside.list(&[]);
        }
        beside.builder.concat(0, &lists)
    }
}

/// Sizes.
impl<'b> Expr<'b> {
    /// The sizes of all axes, as a list.
    pub fn shape(self) -> Expr<'b> {
        self.sizes(0, None)
    }

    /// The sizes of the axes from `start` up to `end`, or to the last, as a list.
    pub fn sizes(self, start: i64, end: impl Into<Option<i64>>) -> Expr<'b> {
        let end = end.into();
        self.apply(Op::Shape { start, end }, &[])
    }

    /// The size of an axis, as a scalar.
    pub fn size(self, axis: i64) -> Expr<'b> {
        self.shape().at(0, axis)
    }

    /// The size of an axis, as a list of one.
    pub fn size_list(self, axis: i64) -> Expr<'b> {
        let ty = self.ty();
        if ty
            .rank()
            .is_some_and(|rank| axis_index(axis, rank).is_none())
        {
            self.builder.fail(format!("{ty} has no axis {axis}"));
        }
        self.sizes(axis, (axis != -1).then(|| axis.saturating_add(1)))
    }

    /// The integers from 0 up to this value's one element.
    pub fn iota(self) -> Expr<'b> {
        let operands = [self.integer(0), self.scalar(), self.integer(1)];
        self.builder.apply(Op::Range, &operands)
    }

    /// A tensor of the shape that this list gives, full of one number.
    pub fn filled(self, value: Expr<'b>) -> Expr<'b> {
        let value = value.scalar();
        match value.tensor() {
            Some(value) => self.apply(Op::Fill { value }, &[]),
            None => value.expand(self),
        }
    }

    /// Zeros of this value's element type.
    pub fn zeros(self, sizes: impl Sizes<'b>) -> Expr<'b> {
        self.number(0.0).expand(sizes)
    }

    /// Broadcasts this value and a shape against each other.
    pub fn expand(self, sizes: impl Sizes<'b>) -> Expr<'b> {
        self.apply(Op::Expand, &[sizes.to_list(self)])
    }
}

/// The same elements in another shape.
impl<'b> Expr<'b> {
    /// To a constant shape, in which a 0 copies the size of that axis and a -1 takes what is left.
    pub fn reshape(self, shape: &[i64]) -> Expr<'b> {
        self.apply(Op::Reshape { allow_zero: false }, &[self.list(shape)])
    }

    /// To a computed shape, in which a 0 is a 0.
    pub fn reshape_to(self, sizes: impl Sizes<'b>) -> Expr<'b> {
        self.apply(Op::Reshape { allow_zero: true }, &[sizes.to_list(self)])
    }

    /// To the shape of another value.
    pub fn reshape_like(self, other: Expr<'b>) -> Expr<'b> {
        self.reshape_to(other.shape())
    }

    /// Its only element, without axes.
    pub fn scalar(self) -> Expr<'b> {
        match self.ty().rank() {
            Some(0) => self,
            _ => self.reshape(&[]),
        }
    }

    /// Its elements along one axis.
    pub fn flat(self) -> Expr<'b> {
        match self.ty().rank() {
            Some(1) => self,
            _ => self.reshape(&[-1]),
        }
    }

    /// A matrix whose rows are the axes before `axis`.
    pub fn flatten(self, axis: i64) -> Expr<'b> {
        self.apply(Op::Flatten { axis }, &[])
    }

    /// Inserts axes of size 1.
    pub fn unsqueeze(self, axes: impl IntoIterator<Item = i64>) -> Expr<'b> {
        self.with_axes(Op::Unsqueeze, axes)
    }

    /// Drops these axes, which have size 1.
    pub fn squeeze(self, axes: impl IntoIterator<Item = i64>) -> Expr<'b> {
        self.with_axes(Op::Squeeze, axes)
    }

    fn with_axes(self, op: Op, axes: impl IntoIterator<Item = i64>) -> Expr<'b> {
        let axes = Vec::from_iter(axes);
        if axes.is_empty() {
            return self;
        }
        self.apply(op, &[self.list(&axes)])
    }

    /// A vector as a tensor of this rank, whose other axes have size 1.
    pub fn along(self, axis: usize, rank: usize) -> Expr<'b> {
        self.unsqueeze((0..rank as i64).filter(|&other| other != axis as i64))
    }

    /// Makes two axes of the last, of which the first has the size `parts`.
    pub fn split_last_axis(self, parts: i64) -> Expr<'b> {
        let parts = self.integer(parts);
        self.reshape_to(&[self.sizes(0, -1), parts, self.size(-1) / parts])
    }

    /// Makes one axis of the last two.
    pub fn merge_last_axes(self) -> Expr<'b> {
        self.reshape_to(&[self.sizes(0, -2), self.size(-2) * self.size(-1)])
    }
}
