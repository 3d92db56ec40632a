//! Formulas for the bodies of composites, written with Rust's operators.

use std::cell::{Cell, RefCell};
use std::ops;

use tenfold_ir::{
    BinaryOp, BlockId, CompareOp, DType, Dim, Graph, Op, ReduceOp, Tensor, Type, UnaryOp, ValueId,
};

use super::call::add_node;
use crate::tensors;

mod nested;
mod shapes;

/// A block that is being filled. It holds the graph meanwhile.
pub struct Body {
    graph: RefCell<Graph>,
    block: Cell<BlockId>,
}

/// A value of a [`Body`]. Using one adds nodes there.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    body: &'b Body,
    value: ValueId,
}

/// A second operand: another value, or a number that takes the first one's element type.
pub trait Partner<'b> {
    fn beside(self, first: Expr<'b>) -> Expr<'b>;
}

impl<'b> Partner<'b> for Expr<'b> {
    fn beside(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

impl<'b> Partner<'b> for f64 {
    fn beside(self, first: Expr<'b>) -> Expr<'b> {
        first.constant(tensors::scalar(self, first.dtype()).unwrap_or_else(|| Tensor::scalar(self)))
    }
}

impl Body {
    pub fn new(graph: Graph, block: BlockId) -> Body {
        Body {
            graph: graph.into(),
            block: block.into(),
        }
    }

    pub fn wrap(&self, value: ValueId) -> Expr<'_> {
        Expr { body: self, value }
    }

    pub fn into_graph(self) -> Graph {
        self.graph.into_inner()
    }
}

impl<'b> Expr<'b> {
    pub fn id(self) -> ValueId {
        self.value
    }

    pub fn ty(self) -> Type {
        self.body.graph.borrow().ty(self.value).clone()
    }

    /// A value only lacks an element type after a fault, which the validator reports.
    pub fn dtype(self) -> DType {
        self.ty().dtype().unwrap_or(DType::F32)
    }

    /// The size of an axis, if it is a constant.
    pub fn known_size(self, axis: usize) -> Option<i64> {
        self.ty().shape()?.get(axis).and_then(Dim::as_i64)
    }

    /// Applies an operator to this value and more operands.
    pub fn node(self, op: Op, rest: &[Option<Expr<'b>>], outputs: usize) -> Vec<Expr<'b>> {
        let inputs: Vec<_> = [Some(self)]
            .iter()
            .chain(rest)
            .map(|operand| operand.map(Expr::id))
            .collect();
        let graph = &mut self.body.graph.borrow_mut();
        let node = add_node(graph, self.body.block.get(), op, &inputs, &[], outputs);
        graph
            .node(node)
            .outputs()
            .iter()
            .map(|&value| self.body.wrap(value))
            .collect()
    }

    pub fn apply(self, op: Op, rest: &[Expr<'b>]) -> Expr<'b> {
        self.node(op, &rest.iter().copied().map(Some).collect::<Vec<_>>(), 1)[0]
    }

    /// Adds an operator that has no operands.
    pub fn source(self, op: Op) -> Expr<'b> {
        let graph = &mut self.body.graph.borrow_mut();
        let node = add_node(graph, self.body.block.get(), op, &[], &[], 1);
        self.body.wrap(graph.node(node).outputs()[0])
    }

    pub fn constant(self, tensor: Tensor) -> Expr<'b> {
        self.body
            .wrap(self.body.graph.borrow_mut().add_constant(tensor))
    }

    pub fn number(self, value: f64) -> Expr<'b> {
        value.beside(self)
    }

    pub fn integer(self, value: i64) -> Expr<'b> {
        self.constant(Tensor::scalar(value))
    }

    pub fn list(self, values: &[i64]) -> Expr<'b> {
        self.constant(Tensor::vector(values.to_vec()))
    }

    pub fn unary(self, kind: UnaryOp) -> Expr<'b> {
        self.apply(Op::unary(kind), &[])
    }

    pub fn binary(self, kind: BinaryOp, other: impl Partner<'b>) -> Expr<'b> {
        self.apply(Op::binary(kind), &[other.beside(self)])
    }

    pub fn is(self, kind: CompareOp, other: impl Partner<'b>) -> Expr<'b> {
        self.apply(Op::Compare { kind }, &[other.beside(self)])
    }

    /// This value, with `other` in its place where the condition holds.
    pub fn unless(self, condition: Expr<'b>, other: impl Partner<'b>) -> Expr<'b> {
        condition.apply(Op::Where, &[other.beside(self), self])
    }

    pub fn cast(self, to: DType) -> Expr<'b> {
        if self.dtype() == to {
            self
        } else {
            self.apply(Op::Cast { to }, &[])
        }
    }

    pub fn matmul(self, other: Expr<'b>) -> Expr<'b> {
        self.apply(Op::MatMul, &[other])
    }

    /// This value plus an operand that may be absent.
    pub fn plus(self, other: Option<Expr<'b>>) -> Expr<'b> {
        other.map_or(self, |other| self + other)
    }

    pub fn softmax(self) -> Expr<'b> {
        self.apply(
            Op::Softmax {
                axis: -1,
                log: false,
            },
            &[],
        )
    }

    /// Sums along an axis, and drops it.
    pub fn sum(self, axis: i64) -> Expr<'b> {
        self.apply(
            Op::Reduce {
                kind: ReduceOp::Sum,
                keep_dims: false,
                empty_is_none: false,
            },
            &[self.list(&[axis])],
        )
    }

    /// This value in a float type of at least 32 bits.
    pub fn widened(self) -> Expr<'b> {
        if self.dtype() == DType::F64 {
            self
        } else {
            self.cast(DType::F32)
        }
    }

    /// Reduces these axes and keeps them, or all axes if there are none.
    pub fn reduce(self, kind: ReduceOp, axes: &[i64]) -> Expr<'b> {
        self.apply(
            Op::Reduce {
                kind,
                keep_dims: true,
                empty_is_none: false,
            },
            &[self.list(axes)],
        )
    }

    /// Reduces all elements to a scalar.
    pub fn total(self, kind: ReduceOp) -> Expr<'b> {
        self.apply(
            Op::Reduce {
                kind,
                keep_dims: false,
                empty_is_none: false,
            },
            &[],
        )
    }

    pub fn shape(self) -> Expr<'b> {
        self.apply(
            Op::Shape {
                start: 0,
                end: None,
            },
            &[],
        )
    }

    /// The size of an axis, as a scalar.
    pub fn size(self, axis: i64) -> Expr<'b> {
        self.shape().gather(0, self.integer(axis))
    }

    /// The integers from 0 up to this scalar.
    pub fn count(self) -> Expr<'b> {
        self.integer(0).apply(Op::Range, &[self, self.integer(1)])
    }

    pub fn gather(self, axis: i64, indices: Expr<'b>) -> Expr<'b> {
        self.apply(Op::Gather { axis }, &[indices])
    }

    /// A 0 keeps a size, and a -1 takes what is left.
    pub fn reshape(self, shape: &[i64]) -> Expr<'b> {
        self.apply(Op::Reshape { allow_zero: false }, &[self.list(shape)])
    }

    pub fn reshape_like(self, other: Expr<'b>) -> Expr<'b> {
        self.apply(Op::Reshape { allow_zero: true }, &[other.shape()])
    }

    pub fn unsqueeze(self, axes: &[i64]) -> Expr<'b> {
        self.apply(Op::Unsqueeze, &[self.list(axes)])
    }

    pub fn transpose(self, perm: &[usize]) -> Expr<'b> {
        self.apply(
            Op::Transpose {
                perm: Some(perm.into()),
            },
            &[],
        )
    }

    pub fn concat(self, axis: i64, rest: &[Expr<'b>]) -> Expr<'b> {
        self.apply(Op::Concat { axis }, rest)
    }

    pub fn slice(self, axis: i64, start: i64, end: i64, step: i64) -> Expr<'b> {
        self.apply(
            Op::Slice,
            &[start, end, axis, step].map(|value| self.list(&[value])),
        )
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<'b, P: Partner<'b>> ops::$operator<P> for Expr<'b> {
            type Output = Expr<'b>;

            fn $method(self, other: P) -> Expr<'b> {
                self.binary(BinaryOp::$operator, other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
