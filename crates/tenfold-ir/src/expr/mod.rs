//! Building graphs from formulas. Readers, composites and writers all use this one builder.
//!
//! An [`Expr`] is a value of the graph that an [`ExprBuilder`] holds. Its methods and Rust's arithmetic add nodes.
//!
//! ```
//! use tenfold_ir::expr::{ExprBuilder, decompose};
//! use tenfold_ir::{DType, Dim, ReduceOp, Type};
//!
//! let builder = ExprBuilder::new();
//! let x = builder.input(Type::tensor(DType::F32, [Dim::named("batch"), 8.into()]));
//! let norm = (x * x).reduce_keepdims(ReduceOp::Sum, &[-1]).sqrt();
//! let y = decompose::softsign(x / norm.max(1e-6));
//! builder.set_outputs(&[y.reshape(&[0, 2, 4])]);
//! builder.check()?;
//!
//! let graph = builder.into_graph();
//! assert_eq!(graph.ty(graph.outputs()[0]).to_string(), "f32[batch, 2, 4]");
//! # Ok::<(), tenfold_ir::expr::BuildError>(())
//! ```
//!
//! - **Formulas need no `?`.** A node whose operands do not suit it is added with results of unknown type, and
//!   [`ExprBuilder::check`] then reports the first such node.
//! - **A number** takes the element type of the value that it is used with. See [`Operand`].
//! - **Axes, sizes and ranks** are `i64`, and a negative axis counts from the end.
//! - **A step that would change nothing adds no node**: a cast to the same type, a concatenation of one part, or
//!   squeezing no axes.
//!
//! [`decompose`] has the formulas that several formats need.

mod arithmetic;
mod borders;
mod builder;
mod control;
pub mod decompose;
mod movement;
mod numbers;
mod quantization;
mod rewrite;
mod sizes;
#[cfg(test)]
mod tests;

pub use builder::{BuildError, ExprBuilder, Folder, Place};
pub use numbers::{Operand, integer_range, scalar};
pub use sizes::Sizes;

use crate::geometry::axis_index;
use crate::{DType, Op, Tensor, Type, ValueId};

/// A value of the graph that an [`ExprBuilder`] holds.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    builder: &'b ExprBuilder,
    id: ValueId,
}

/// What is known of a value.
impl<'b> Expr<'b> {
    /// The builder that its nodes go to.
    pub fn builder(self) -> &'b ExprBuilder {
        self.builder
    }

    /// Its id in the graph.
    pub fn id(self) -> ValueId {
        self.id
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.builder.graph().ty(self.id).clone()
    }

    /// Its element type. `f32` stands in where it has none, which is so for a sequence and after an error.
    pub fn dtype(self) -> DType {
        let dtype = self.builder.graph().ty(self.id).dtype();
        dtype.unwrap_or(DType::F32)
    }

    /// Its rank, for a formula that cannot go on without it. An earlier error of the builder comes first.
    pub fn rank(self) -> Result<i64, BuildError> {
        let rank = self.ty().rank().map(|rank| rank as i64);
        self.builder
            .require(rank, || "the rank of an operand must be known".into())
    }

    /// An axis, counted from the start.
    pub fn axis(self, axis: i64) -> Result<i64, BuildError> {
        let index = axis_index(axis, self.rank()? as usize).map(|index| index as i64);
        self.builder
            .require(index, || format!("{} has no axis {axis}", self.ty()))
    }

    /// The size of an axis, if it is a constant.
    pub fn known_size(self, axis: i64) -> Option<i64> {
        let graph = self.builder.graph();
        let shape = graph.ty(self.id).shape()?;
        shape[axis_index(axis, shape.len())?].as_i64()
    }

    /// The size of an axis, for a formula that needs it to be a constant.
    pub fn fixed_size(self, axis: i64) -> Result<i64, BuildError> {
        self.builder.require(self.known_size(axis), || {
            format!("axis {axis} of {} must have a fixed size", self.ty())
        })
    }

    /// Its tensor, if it is a constant.
    pub fn tensor(self) -> Option<Tensor> {
        self.builder.graph().constant(self.id).cloned()
    }

    /// Its elements, if it is a constant of integers.
    pub fn integers(self) -> Option<Vec<i64>> {
        self.tensor()?.to_i64s().ok()
    }
}

/// Any operator, and constants beside a value.
impl<'b> Expr<'b> {
    /// Applies an operator to this value and more operands, and gives its first `outputs` results.
    pub fn node(self, op: Op, rest: &[Option<Expr<'b>>], outputs: usize) -> Vec<Expr<'b>> {
        let operands = [&[Some(self)], rest].concat();
        self.builder.node(op, &operands, outputs)
    }

    /// Applies an operator with one result to this value and more operands.
    pub fn apply(self, op: Op, rest: &[Expr<'b>]) -> Expr<'b> {
        self.builder.apply(op, &[&[self], rest].concat())
    }

    /// The same, where operands may be absent.
    pub fn apply_optional(self, op: Op, rest: &[Option<Expr<'b>>]) -> Expr<'b> {
        self.node(op, rest, 1)[0]
    }

    /// A scalar of this value's element type.
    pub fn number(self, value: f64) -> Expr<'b> {
        value.like(self)
    }

    /// Short for [`ExprBuilder::constant`].
    pub fn constant(self, tensor: Tensor) -> Expr<'b> {
        self.builder.constant(tensor)
    }

    /// Short for [`ExprBuilder::integer`].
    pub fn integer(self, value: i64) -> Expr<'b> {
        self.builder.integer(value)
    }

    /// Short for [`ExprBuilder::list`].
    pub fn list(self, values: &[i64]) -> Expr<'b> {
        self.builder.list(values)
    }
}
