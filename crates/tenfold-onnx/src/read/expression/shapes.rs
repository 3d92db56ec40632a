//! Movements by sizes that are computed. A size is an `i64` scalar, or a list of them.

use tenfold_ir::{Op, PadMode, ReduceOp};

use super::{Expr, Partner};

impl<'b> Expr<'b> {
    /// One list of all these sizes.
    fn joined(self, sizes: &[Expr<'b>]) -> Expr<'b> {
        let lists: Vec<_> = sizes.iter().map(|size| size.reshape(&[-1])).collect();
        lists
            .split_first()
            .map_or_else(|| self.list(&[]), |(first, rest)| first.concat(0, rest))
    }

    /// The sizes of the axes from `start` up to `end`, or to the last.
    pub fn sizes(self, start: i64, end: impl Into<Option<i64>>) -> Expr<'b> {
        self.apply(
            Op::Shape {
                start,
                end: end.into(),
            },
            &[],
        )
    }

    pub fn product(self) -> Expr<'b> {
        self.total(ReduceOp::Prod)
    }

    /// The same elements with these sizes. Unlike a -1, they also serve an empty tensor.
    pub fn arranged(self, sizes: &[Expr<'b>]) -> Expr<'b> {
        self.apply(Op::Reshape { allow_zero: true }, &[self.joined(sizes)])
    }

    pub fn expanded(self, sizes: &[Expr<'b>]) -> Expr<'b> {
        self.apply(Op::Expand, &[self.joined(sizes)])
    }

    /// Zeros of this value's element type.
    pub fn zeros(self, sizes: &[Expr<'b>]) -> Expr<'b> {
        self.number(0.0).expanded(sizes)
    }

    pub fn between(self, axis: i64, start: Expr<'b>, end: Expr<'b>) -> Expr<'b> {
        self.apply(
            Op::Slice,
            &[
                self.joined(&[start]),
                self.joined(&[end]),
                self.list(&[axis]),
            ],
        )
    }

    /// Crops the end of an axis, or pads it with zeros.
    pub fn fitted(self, axis: i64, size: impl Partner<'b>) -> Expr<'b> {
        let own = self.size(axis);
        let pads = self.joined(&[self.integer(0), size.beside(own) - own]);
        self.node(
            Op::Pad {
                mode: PadMode::Constant,
            },
            &[Some(pads), None, Some(self.list(&[axis]))],
            1,
        )[0]
    }

    /// Divides the last axis in two, of which the first has this size.
    pub fn divided(self, parts: i64) -> Expr<'b> {
        let parts = self.integer(parts);
        self.arranged(&[self.sizes(0, -1), parts, self.size(-1) / parts])
    }

    /// Takes the last two axes as one.
    pub fn merged(self) -> Expr<'b> {
        self.arranged(&[self.sizes(0, -2), self.size(-2) * self.size(-1)])
    }

    /// A vector that lies along one axis of a tensor of this rank.
    pub fn along(self, axis: usize, rank: usize) -> Expr<'b> {
        let others: Vec<i64> = (0..rank as i64)
            .filter(|&other| other != axis as i64)
            .collect();
        if others.is_empty() {
            self
        } else {
            self.unsqueeze(&others)
        }
    }

    /// The slice at one index of an axis, which is dropped.
    pub fn at(self, axis: i64, index: i64) -> Expr<'b> {
        self.gather(axis, self.integer(index))
    }

    /// Broadcasts this value and others to these sizes, and stacks them along a new last axis.
    pub fn stacked(self, others: &[Expr<'b>], sizes: &[Expr<'b>]) -> Expr<'b> {
        let column = |part: &Expr<'b>| part.expanded(sizes).unsqueeze(&[-1]);
        column(&self).concat(-1, &others.iter().map(column).collect::<Vec<_>>())
    }
}
