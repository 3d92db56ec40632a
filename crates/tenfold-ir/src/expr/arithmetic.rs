//! Elementwise functions, products and reductions.

use super::{Expr, Operand};
use crate::{ArgOp, BinaryOp, CompareOp, DType, Op, ReduceOp, UnaryOp};

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$operator<T> for Expr<'b> {
            type Output = Expr<'b>;

            fn $method(self, other: T) -> Expr<'b> {
                self.binary(BinaryOp::$operator, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

/// A method for each common member of a family of operators.
macro_rules! shorthands {
    (unary: $($method:ident $kind:ident),* $(,)?) => {
        impl<'b> Expr<'b> {$(
            #[doc = concat!("Applies [`UnaryOp::", stringify!($kind), "`].")]
            pub fn $method(self) -> Expr<'b> {
                self.unary(UnaryOp::$kind)
            }
        )*}
    };
    ($apply:ident $family:ident: $($method:ident $kind:ident),* $(,)?) => {
        impl<'b> Expr<'b> {$(
            #[doc = concat!("Applies [`", stringify!($family), "::", stringify!($kind), "`].")]
            pub fn $method(self, other: impl Operand<'b>) -> Expr<'b> {
                self.$apply($family::$kind, other)
            }
        )*}
    };
}

shorthands! {
    unary: abs Abs, negated Neg, sign Sign, floor Floor, ceil Ceil, round Round, sqrt Sqrt, rsqrt Rsqrt,
    exp Exp, log Log, tanh Tanh, sigmoid Sigmoid, is_nan IsNan, logical_not Not,
}
shorthands! {
    binary BinaryOp: min Min, max Max, pow Pow, modulo Mod, and And, or Or,
}
shorthands! {
    compare CompareOp: equal Equal, less Less, less_equal LessEqual, greater Greater, greater_equal GreaterEqual,
}

/// Functions of each element.
impl<'b> Expr<'b> {
    /// A function of each element.
    pub fn unary(self, kind: UnaryOp) -> Expr<'b> {
        self.apply(Op::unary(kind), &[])
    }

    /// A function of each pair of elements.
    pub fn binary(self, kind: BinaryOp, other: impl Operand<'b>) -> Expr<'b> {
        self.apply(Op::binary(kind), &[other.like(self)])
    }

    /// Compares each pair of elements.
    pub fn compare(self, kind: CompareOp, other: impl Operand<'b>) -> Expr<'b> {
        self.apply(Op::Compare { kind }, &[other.like(self)])
    }

    /// This value plus one that may be absent, such as a bias.
    pub fn plus(self, other: Option<Expr<'b>>) -> Expr<'b> {
        other.map_or(self, |other| self + other)
    }

    /// This value times a factor, with no node if that is 1.
    pub fn scaled(self, factor: f64) -> Expr<'b> {
        if factor == 1.0 { self } else { self * factor }
    }

    /// Each element, moved into the bounds.
    pub fn clip(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Expr<'b> {
        self.apply(Op::Clip, &[low.like(self), high.like(self)])
    }

    /// This value where the condition holds, and `other` elsewhere.
    pub fn only_where(self, condition: Expr<'b>, other: impl Operand<'b>) -> Expr<'b> {
        condition.apply(Op::Where, &[self, other.like(self)])
    }

    /// `other` where the condition holds, and this value elsewhere.
    pub fn unless(self, condition: Expr<'b>, other: impl Operand<'b>) -> Expr<'b> {
        other.like(self).only_where(condition, self)
    }

    /// Converts each element.
    pub fn cast(self, to: DType) -> Expr<'b> {
        if self.ty().dtype() == Some(to) {
            return self;
        }
        self.apply(Op::Cast { to }, &[])
    }

    /// The same bits as another type.
    pub fn bitcast(self, to: DType) -> Expr<'b> {
        self.apply(Op::Bitcast { to }, &[])
    }

    /// Converts each element to `i64`, the type of sizes and indices.
    pub fn to_i64(self) -> Expr<'b> {
        self.cast(DType::I64)
    }

    /// The same, but anything other than integers is an error.
    pub fn as_index(self) -> Expr<'b> {
        if !self.dtype().is_integer() {
            let cause = format!("{} stands where integers are expected", self.ty());
            self.builder.fail(cause);
        }
        self.to_i64()
    }

    /// This value in a float type of at least 32 bits.
    pub fn widened(self) -> Expr<'b> {
        match self.dtype() {
            DType::F64 => self,
            _ => self.cast(DType::F32),
        }
    }
}

/// Products and reductions.
impl<'b> Expr<'b> {
    /// NumPy's `matmul`.
    pub fn matmul(self, other: Expr<'b>) -> Expr<'b> {
        self.apply(Op::MatMul, &[other])
    }

    /// `self * weights' + bias`, for matrices.
    pub fn dense(self, weights: Expr<'b>, bias: Option<Expr<'b>>) -> Expr<'b> {
        let gemm = Op::Gemm {
            alpha: 1.0,
            beta: 1.0,
            transpose_a: false,
            transpose_b: true,
        };
        self.apply_optional(gemm, &[Some(weights), bias])
    }

    /// Softmax along an axis.
    pub fn softmax(self, axis: i64) -> Expr<'b> {
        self.apply(Op::Softmax { axis, log: false }, &[])
    }

    /// Reduces these axes, or all if there are none, and drops them.
    pub fn reduce(self, kind: ReduceOp, axes: &[i64]) -> Expr<'b> {
        self.reduction(kind, axes, false)
    }

    /// Reduces these axes, or all if there are none, and keeps them with size 1.
    pub fn reduce_keepdims(self, kind: ReduceOp, axes: &[i64]) -> Expr<'b> {
        self.reduction(kind, axes, true)
    }

    fn reduction(self, kind: ReduceOp, axes: &[i64], keep_dims: bool) -> Expr<'b> {
        let op = Op::Reduce {
            kind,
            keep_dims,
            empty_is_none: false,
        };
        self.apply_optional(op, &[(!axes.is_empty()).then(|| self.list(axes))])
    }

    /// The sums along an axis, which is dropped.
    pub fn sum(self, axis: i64) -> Expr<'b> {
        self.reduce(ReduceOp::Sum, &[axis])
    }

    /// The sum of all elements, as a scalar.
    pub fn total(self) -> Expr<'b> {
        self.reduce(ReduceOp::Sum, &[])
    }

    /// The product of all elements, as a scalar.
    pub fn product(self) -> Expr<'b> {
        self.reduce(ReduceOp::Prod, &[])
    }

    /// The running sums along an axis.
    pub fn cumsum(self, axis: i64) -> Expr<'b> {
        let op = Op::CumSum {
            exclusive: false,
            reverse: false,
        };
        self.apply(op, &[self.integer(axis)])
    }

    /// The index of the first extreme along an axis, which is dropped.
    pub fn arg_reduce(self, kind: ArgOp, axis: i64) -> Expr<'b> {
        let op = Op::ArgReduce {
            kind,
            axis,
            keep_dims: false,
            last: false,
        };
        self.apply(op, &[])
    }

    /// The `count` greatest or least elements along an axis, and their indices.
    pub fn top_k(self, count: Expr<'b>, axis: i64, largest: bool) -> [Expr<'b>; 2] {
        let results = self.node(Op::TopK { axis, largest }, &[Some(count.flat())], 2);
        [results[0], results[1]]
    }
}
