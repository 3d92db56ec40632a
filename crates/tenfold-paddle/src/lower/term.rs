//! Values of the graph that is being built, and the formulas that operators are written in.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, CompareOp, DType, Dim, Op, ReduceOp, Tensor, Type, UnaryOp, ValueId};

use super::{Canvas, Ranks};
use crate::Result;
use crate::error::refuse;

/// The bound of a slice that runs to the end of its axis.
pub const END: i64 = i64::MAX;

/// A value of a [`Canvas`]. Arithmetic on it adds nodes there.
#[derive(Clone, Copy)]
pub struct Term<'c> {
    pub canvas: &'c Canvas,
    pub id: ValueId,
}

/// Another value, or a number, which takes the element type of the value that it is used with.
pub trait Operand<'c> {
    fn like(self, other: Term<'c>) -> Term<'c>;
}

impl<'c> Operand<'c> for Term<'c> {
    fn like(self, _: Term<'c>) -> Term<'c> {
        self
    }
}

impl<'c> Operand<'c> for f64 {
    fn like(self, other: Term<'c>) -> Term<'c> {
        other
            .canvas
            .constant(Tensor::scalar(self))
            .cast(other.dtype())
    }
}

impl<'c> Operand<'c> for i64 {
    fn like(self, other: Term<'c>) -> Term<'c> {
        other.canvas.integer(self).cast(other.dtype())
    }
}

macro_rules! pairwise {
    ($($method:ident $family:ident $kinds:ident $kind:ident),*) => {
        impl<'c> Term<'c> {$(
            pub fn $method(self, other: impl Operand<'c>) -> Term<'c> {
                self.then(Op::$family { kind: $kinds::$kind }, &[other.like(self)])
            }
        )*}
    };
    (operators: $($method:ident $kind:ident),*) => {$(
        impl<'c, T: Operand<'c>> std::ops::$kind<T> for Term<'c> {
            type Output = Term<'c>;

            fn $method(self, other: T) -> Term<'c> {
                self.then(Op::binary(BinaryOp::$kind), &[other.like(self)])
            }
        }
    )*};
}

pairwise!(operators: add Add, sub Sub, mul Mul, div Div);
pairwise! {
    min Binary BinaryOp Min, max Binary BinaryOp Max, pow Binary BinaryOp Pow, modulo Binary BinaryOp Mod,
    and Binary BinaryOp And, equals Compare CompareOp Equal, below Compare CompareOp Less,
    at_most Compare CompareOp LessEqual, above Compare CompareOp Greater, at_least Compare CompareOp GreaterEqual
}

/// What is known of it.
impl<'c> Term<'c> {
    pub fn ty(self) -> Type {
        self.canvas.graph().ty(self.id).clone()
    }

    /// Only an array, or a value after a fault, has none.
    pub fn dtype(self) -> DType {
        self.canvas
            .graph()
            .ty(self.id)
            .dtype()
            .unwrap_or(DType::F32)
    }

    pub fn rank(self) -> Result<i64> {
        let Some(rank) = self.ty().rank() else {
            refuse!("the rank of an operand must be known")
        };
        Ok(rank as i64)
    }

    /// An axis, counted from the start.
    pub fn axis(self, axis: i64) -> Result<i64> {
        let Some(index) = axis_index(axis, self.rank()? as usize) else {
            refuse!("{} has no axis {axis}", self.ty())
        };
        Ok(index as i64)
    }

    pub fn known_size(self, axis: i64) -> Option<i64> {
        self.ty().shape()?[self.axis(axis).ok()? as usize].as_i64()
    }

    pub fn fixed_size(self, axis: i64) -> Result<i64> {
        let Some(size) = self.known_size(axis) else {
            refuse!("axis {axis} of {} must have a fixed size", self.ty())
        };
        Ok(size)
    }

    pub fn tensor(self) -> Option<Tensor> {
        self.canvas.graph().constant(self.id).cloned()
    }

    /// Names it, unless it has a name.
    pub fn christen(self, name: &str) {
        let mut graph = self.canvas.graph();
        if graph.value(self.id).name().is_none() {
            graph.set_name(self.id, name);
        }
    }

    /// One constant number, given the element type and at least the rank of `ty`. Any other value stays as it is.
    pub fn standing_in_for(self, ty: &Type) -> Term<'c> {
        match (
            self.tensor().filter(|tensor| tensor.len() == 1),
            ty.dtype(),
            ty.rank(),
        ) {
            (Some(tensor), Some(dtype), Some(rank)) => self
                .cast(dtype)
                .unsqueeze(tensor.rank() as i64..rank as i64),
            _ => self,
        }
    }

    /// Whether a condition is known not to hold.
    pub fn is_false(self) -> bool {
        self.tensor().is_some_and(|flag| flag.bytes() == [0])
    }

    /// This value, but a run fails if the condition holds. The graph has no assertion, so this takes an index that is
    /// out of range, at a node that is named after the cause.
    pub fn refused_if(self, condition: Term<'c>, cause: &str) -> Term<'c> {
        if condition.is_false() {
            return self;
        }
        // The index is not into the value itself, since nothing checks one into an empty tensor.
        let zero = self
            .canvas
            .integers(&[0])
            .take(0, condition.scalar().long());
        let check = self.canvas.graph().producer(zero.id);
        check
            .into_iter()
            .for_each(|node| self.canvas.graph().set_node_name(node, cause));
        self.unsqueeze([0]).take(0, zero)
    }

    /// Takes the file's word for a rank that the type rules cannot tell. Its sizes are often only those of a first turn.
    pub fn assume_rank(self, declared: &Type) {
        if let (Some(dtype), None, Some(rank)) =
            (self.ty().dtype(), self.ty().rank(), declared.rank())
            && self.canvas.ranks.get() != Ranks::Open
        {
            let ty = self
                .canvas
                .named(Type::tensor(dtype, vec![Dim::UNKNOWN; rank]));
            self.canvas.graph().set_type(self.id, ty);
        }
    }
}

/// Arithmetic.
impl<'c> Term<'c> {
    /// Applies an operator to this value and further operands.
    pub fn then(self, op: Op, others: &[Term<'c>]) -> Term<'c> {
        self.canvas.op(op, &[&[self], others].concat())
    }

    pub fn map(self, kind: UnaryOp) -> Term<'c> {
        self.then(Op::unary(kind), &[])
    }

    /// A scalar of this value's element type.
    pub fn number(self, value: f64) -> Term<'c> {
        value.like(self)
    }

    pub fn cast(self, to: DType) -> Term<'c> {
        if self.ty().dtype() == Some(to) {
            self
        } else {
            self.then(Op::Cast { to }, &[])
        }
    }

    pub fn long(self) -> Term<'c> {
        self.cast(DType::I64)
    }

    pub fn clip(self, low: impl Operand<'c>, high: impl Operand<'c>) -> Term<'c> {
        self.then(Op::Clip, &[low.like(self), high.like(self)])
    }

    /// This value where the condition holds, and `other` elsewhere.
    pub fn only_where(self, condition: Term<'c>, other: impl Operand<'c>) -> Term<'c> {
        condition.then(Op::Where, &[self, other.like(self)])
    }

    /// Reduces these axes, or with none all.
    pub fn reduce(self, kind: ReduceOp, axes: &[i64], keep_dims: bool) -> Term<'c> {
        let axes = (!axes.is_empty()).then(|| self.canvas.integers(axes));
        self.then(
            Op::Reduce {
                kind,
                keep_dims,
                empty_is_none: false,
            },
            axes.as_slice(),
        )
    }

    /// The `count` greatest or least elements along an axis, and their indices.
    pub fn top(self, count: Term<'c>, axis: i64, largest: bool) -> [Term<'c>; 2] {
        let results = self.canvas.node(
            Op::TopK { axis, largest },
            &[Some(self), Some(count.flat())],
            2,
        );
        [results[0], results[1]]
    }

    /// The integers from 0 up to this one.
    pub fn iota(self) -> Term<'c> {
        self.canvas.op(
            Op::Range,
            &[
                self.canvas.integer(0),
                self.scalar(),
                self.canvas.integer(1),
            ],
        )
    }

    /// A tensor of this shape, full of one number.
    pub fn filled(self, value: Term<'c>) -> Term<'c> {
        let value = value.scalar();
        match value.tensor() {
            Some(value) => self.then(Op::Fill { value }, &[]),
            None => value.expand(self),
        }
    }
}

/// Shapes and movement.
impl<'c> Term<'c> {
    /// The sizes of a range of axes, as a list.
    pub fn sizes(self, start: i64, end: i64) -> Term<'c> {
        let (ty, end) = (self.ty(), (end != END).then_some(end));
        let fixed = ty.shape().and_then(|shape| {
            let (first, count) =
                tenfold_ir::geometry::slice_range(shape.len(), start, end.unwrap_or(END), 1);
            shape[first..first + count]
                .iter()
                .map(Dim::as_i64)
                .collect::<Option<Vec<_>>>()
        });
        fixed.map_or_else(
            || self.then(Op::Shape { start, end }, &[]),
            |sizes| self.canvas.integers(&sizes),
        )
    }

    pub fn shape(self) -> Term<'c> {
        self.sizes(0, END)
    }

    /// The size of one axis, as a list of one.
    pub fn size(self, axis: i64) -> Term<'c> {
        self.sizes(
            axis,
            if axis == -1 {
                END
            } else {
                axis.saturating_add(1)
            },
        )
    }

    /// A 0 copies the size of that axis, and a -1 takes what is left.
    pub fn view(self, shape: &[i64]) -> Term<'c> {
        self.then(
            Op::Reshape { allow_zero: false },
            &[self.canvas.integers(shape)],
        )
    }

    /// To the shape that these lists give together, in which a 0 is a 0.
    pub fn reshape(self, parts: &[Term<'c>]) -> Term<'c> {
        self.then(
            Op::Reshape { allow_zero: true },
            &[self.canvas.concat(0, parts)],
        )
    }

    pub fn scalar(self) -> Term<'c> {
        if self.ty().rank() == Some(0) {
            self
        } else {
            self.view(&[])
        }
    }

    pub fn flat(self) -> Term<'c> {
        if self.ty().rank() == Some(1) {
            self
        } else {
            self.view(&[-1])
        }
    }

    fn along(self, op: Op, axes: impl IntoIterator<Item = i64>) -> Term<'c> {
        let axes = Vec::from_iter(axes);
        if axes.is_empty() {
            self
        } else {
            self.then(op, &[self.canvas.integers(&axes)])
        }
    }

    pub fn unsqueeze(self, axes: impl IntoIterator<Item = i64>) -> Term<'c> {
        self.along(Op::Unsqueeze, axes)
    }

    pub fn squeeze(self, axes: impl IntoIterator<Item = i64>) -> Term<'c> {
        self.along(Op::Squeeze, axes)
    }

    pub fn expand(self, shape: Term<'c>) -> Term<'c> {
        self.then(Op::Expand, &[shape])
    }

    pub fn permute(self, perm: &[usize]) -> Term<'c> {
        self.then(
            Op::Transpose {
                perm: Some(perm.to_vec()),
            },
            &[],
        )
    }

    pub fn take(self, axis: i64, indices: impl Operand<'c>) -> Term<'c> {
        self.then(Op::Gather { axis }, &[indices.like(self.canvas.integer(0))])
    }

    pub fn slice(self, axis: i64, start: i64, end: i64) -> Term<'c> {
        self.then(
            Op::Slice,
            &[start, end, axis].map(|bound| self.canvas.integers(&[bound])),
        )
    }

    /// The positions at which this list of flags is true.
    pub fn positions(self) -> Term<'c> {
        self.then(Op::NonZero, &[]).squeeze([0])
    }
}
