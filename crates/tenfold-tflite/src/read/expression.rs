//! Formulas over a graph's values, written with Rust's operators.

use std::ops;

use tenfold_ir::{
    BinaryOp, CompareOp, DType, Op, PadMode, Quantization, ReduceOp, Tensor, Type, UnaryOp, ValueId,
};

use super::canvas::Canvas;
use super::{Result, tensors};
use crate::error::refuse;

/// A bound of a slice that lies past the end of any axis.
pub const FAR: i64 = i32::MAX as i64;

/// A value of a [`Canvas`]. Using one adds nodes there.
#[derive(Clone, Copy)]
pub struct Expr<'c> {
    canvas: &'c Canvas,
    value: ValueId,
}

/// A second operand: another value, or a number that takes the first one's element type.
pub trait Partner<'c> {
    fn beside(self, first: Expr<'c>) -> Expr<'c>;
}

impl<'c> Partner<'c> for Expr<'c> {
    fn beside(self, _: Expr<'c>) -> Expr<'c> {
        self
    }
}

impl<'c> Partner<'c> for f64 {
    fn beside(self, first: Expr<'c>) -> Expr<'c> {
        first
            .canvas
            .constant(tensors::scalar(self, first.dtype()).unwrap_or_else(|| Tensor::scalar(self)))
    }
}

impl<'c> Partner<'c> for i64 {
    fn beside(self, first: Expr<'c>) -> Expr<'c> {
        (self as f64).beside(first)
    }
}

impl<'c> Expr<'c> {
    pub fn new(canvas: &'c Canvas, value: ValueId) -> Self {
        Expr { canvas, value }
    }

    pub fn id(self) -> ValueId {
        self.value
    }

    pub fn ty(self) -> Type {
        self.canvas.graph().ty(self.value).clone()
    }

    /// A value only lacks an element type after a fault, which the canvas reports.
    pub fn dtype(self) -> DType {
        self.ty().dtype().unwrap_or(DType::F32)
    }

    pub fn rank(self) -> Result<usize> {
        self.canvas.check()?;
        let Some(rank) = self.ty().rank() else {
            refuse!("the rank of an operand is not known")
        };
        Ok(rank)
    }

    /// The size of an axis, if it is a constant.
    pub fn known_size(self, axis: usize) -> Option<usize> {
        self.ty().shape()?.get(axis)?.as_usize()
    }

    pub fn fixed_size(self, axis: usize) -> Result<usize> {
        self.canvas.check()?;
        let Some(size) = self.known_size(axis) else {
            refuse!("axis {axis} of {} must have a fixed size", self.ty())
        };
        Ok(size)
    }

    /// Its tensor, if it is a constant.
    pub fn tensor(self) -> Option<Tensor> {
        self.canvas.graph().constant(self.value).cloned()
    }

    /// Its elements, if it is a constant of integers.
    pub fn integers(self) -> Option<Vec<i64>> {
        self.tensor()?.to_i64s().ok()
    }

    pub fn set_quantization(self, quantization: Option<Quantization>) {
        if let Type::Tensor(mut ty) = self.ty() {
            ty.quantization = quantization.map(Into::into);
            self.canvas.graph().set_type(self.value, ty.into());
        }
    }

    /// Applies an operator to this value and more operands.
    pub fn apply(self, op: Op, rest: &[Expr<'c>]) -> Expr<'c> {
        self.canvas.op(
            op,
            &[self]
                .iter()
                .chain(rest)
                .copied()
                .map(Some)
                .collect::<Vec<_>>(),
        )
    }

    /// A scalar of this value's element type.
    pub fn number(self, value: f64) -> Expr<'c> {
        value.beside(self)
    }

    pub fn unary(self, kind: UnaryOp) -> Expr<'c> {
        self.apply(Op::unary(kind), &[])
    }

    pub fn binary(self, kind: BinaryOp, other: impl Partner<'c>) -> Expr<'c> {
        self.apply(Op::binary(kind), &[other.beside(self)])
    }

    pub fn is(self, kind: CompareOp, other: impl Partner<'c>) -> Expr<'c> {
        self.apply(Op::Compare { kind }, &[other.beside(self)])
    }

    pub fn min(self, other: impl Partner<'c>) -> Expr<'c> {
        self.binary(BinaryOp::Min, other)
    }

    pub fn max(self, other: impl Partner<'c>) -> Expr<'c> {
        self.binary(BinaryOp::Max, other)
    }

    pub fn clip(self, low: f64, high: f64) -> Expr<'c> {
        self.apply(Op::Clip, &[self.number(low), self.number(high)])
    }

    /// This value, with `other` in its place where the condition holds.
    pub fn unless(self, condition: Expr<'c>, other: impl Partner<'c>) -> Expr<'c> {
        condition.apply(Op::Where, &[other.beside(self), self])
    }

    pub fn cast(self, to: DType) -> Expr<'c> {
        if self.dtype() == to {
            self
        } else {
            self.apply(Op::Cast { to }, &[])
        }
    }

    /// This value as `i64`, the graph's type for sizes and axes.
    pub fn index(self) -> Expr<'c> {
        if !self.dtype().is_integer() {
            self.canvas
                .fail(format!("{} stands where integers are expected", self.ty()));
        }
        self.cast(DType::I64)
    }

    /// Reduces these axes, or all if there are none.
    pub fn reduce(self, kind: ReduceOp, axes: &[i64], keep_dims: bool) -> Expr<'c> {
        self.apply(
            Op::Reduce {
                kind,
                keep_dims,
                empty_is_none: false,
            },
            &[self.canvas.list(axes)],
        )
    }

    pub fn shape(self) -> Expr<'c> {
        self.sizes(0, None)
    }

    pub fn sizes(self, start: i64, end: Option<i64>) -> Expr<'c> {
        self.apply(Op::Shape { start, end }, &[])
    }

    /// The size of an axis, as a list of one.
    pub fn size(self, axis: i64) -> Expr<'c> {
        self.shape().entry(axis)
    }

    /// One element of a list, as a list.
    pub fn entry(self, position: i64) -> Expr<'c> {
        self.gather(0, self.canvas.list(&[position]))
    }

    /// One slice along an axis, without that axis.
    pub fn at(self, axis: i64, position: i64) -> Expr<'c> {
        self.gather(axis, self.canvas.integer(position))
    }

    /// The integers from 0 up to this one.
    pub fn count(self) -> Expr<'c> {
        self.canvas
            .integer(0)
            .apply(Op::Range, &[self.scalar(), self.canvas.integer(1)])
    }

    pub fn gather(self, axis: i64, indices: Expr<'c>) -> Expr<'c> {
        self.apply(Op::Gather { axis }, &[indices])
    }

    pub fn reshape(self, shape: Expr<'c>) -> Expr<'c> {
        self.apply(Op::Reshape { allow_zero: true }, &[shape])
    }

    /// Its only element, without axes.
    pub fn scalar(self) -> Expr<'c> {
        if self.ty().rank() == Some(0) {
            self
        } else {
            self.reshape(self.canvas.list(&[]))
        }
    }

    /// Its elements along one axis.
    pub fn flat(self) -> Expr<'c> {
        if self.ty().rank() == Some(1) {
            self
        } else {
            self.reshape(self.canvas.list(&[-1]))
        }
    }

    pub fn unsqueeze(self, axes: &[i64]) -> Expr<'c> {
        if axes.is_empty() {
            self
        } else {
            self.apply(Op::Unsqueeze, &[self.canvas.list(axes)])
        }
    }

    pub fn squeeze(self, axes: &[i64]) -> Expr<'c> {
        if axes.is_empty() {
            self
        } else {
            self.apply(Op::Squeeze, &[self.canvas.list(axes)])
        }
    }

    pub fn expand(self, shape: Expr<'c>) -> Expr<'c> {
        self.apply(Op::Expand, &[shape])
    }

    pub fn transpose(self, perm: &[usize]) -> Expr<'c> {
        self.apply(
            Op::Transpose {
                perm: Some(perm.into()),
            },
            &[],
        )
    }

    pub fn concat(self, axis: i64, rest: &[Expr<'c>]) -> Expr<'c> {
        self.apply(Op::Concat { axis }, rest)
    }

    pub fn slice(self, axis: i64, start: i64, end: i64) -> Expr<'c> {
        self.apply(
            Op::Slice,
            &[start, end, axis].map(|value| self.canvas.list(&[value])),
        )
    }

    /// Grows every axis by these counts, or crops it where they are negative.
    pub fn pad(self, before: Expr<'c>, after: Expr<'c>, value: Expr<'c>) -> Expr<'c> {
        self.apply(
            Op::Pad {
                mode: PadMode::Constant,
            },
            &[before.concat(0, &[after]), value.scalar()],
        )
    }

    /// `self * weights' + bias`, for matrices.
    pub fn dense(self, weights: Expr<'c>, bias: Option<Expr<'c>>) -> Expr<'c> {
        let gemm = Op::Gemm {
            alpha: 1.0,
            beta: 1.0,
            transpose_a: false,
            transpose_b: true,
        };
        self.canvas.op(gemm, &[Some(self), Some(weights), bias])
    }

    fn parameters(self, quantization: &Quantization, dtype: DType) -> [Expr<'c>; 2] {
        let count = [quantization.scales.len()];
        let shape: &[usize] = if count == [1] { &[] } else { &count };
        let scales = Tensor::new(shape, quantization.scales.clone()).ok();
        [
            scales,
            tensors::integers(&quantization.zero_points, shape, dtype),
        ]
        .map(|tensor| {
            self.canvas.constant(tensor.unwrap_or_else(|| {
                self.canvas
                    .fail(format!("a zero point does not fit {dtype}"));
                Tensor::scalar(0i64)
            }))
        })
    }

    pub fn dequantize(self, quantization: &Quantization) -> Expr<'c> {
        let op = Op::Dequantize {
            to: DType::F32,
            axis: quantization.axis as i64,
            block_size: 0,
        };
        self.apply(op, &self.parameters(quantization, self.dtype()))
    }

    pub fn quantize(self, quantization: &Quantization, to: DType) -> Expr<'c> {
        let op = Op::Quantize {
            to,
            axis: quantization.axis as i64,
            block_size: 0,
        };
        self.apply(op, &self.parameters(quantization, to))
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<'c, P: Partner<'c>> ops::$operator<P> for Expr<'c> {
            type Output = Expr<'c>;

            fn $method(self, other: P) -> Expr<'c> {
                self.binary(BinaryOp::$operator, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);
