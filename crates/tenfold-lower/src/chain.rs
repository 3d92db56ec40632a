//! Elementwise functions that run in one pass.

use smallvec::SmallVec;
use tenfold_ir::{BinaryOp, CompareOp, UnaryOp};

/// A function of one element of each operand, computed in `f32`. A target [says](crate::Target::has) which it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// `a`, for a chain that only changes how it is stored.
    Copy,
    /// As the operator.
    Unary(UnaryOp),
    /// As the operator.
    Binary(BinaryOp),
    /// 1 or 0, as the operator.
    Compare(CompareOp),
    /// `b` where `a` is not 0, else `c`.
    Select,
    /// `min(max(a, b), c)`, for bounds that are not NaN. A NaN in `a` stays.
    Clamp,
    /// `a * b + c`.
    MulAdd,
    /// `b * (exp(a) - 1)` where `a` is negative, else `a`.
    Elu,
    /// `pow(a, 0.5)`, which unlike the root is positive for -0 and for -∞.
    PowHalf,
    /// `log(1 + a)`.
    LogOnePlus,
    /// 1 unless `a` is 0.
    IsNonZero,
    /// The nearest `f16`.
    RoundToHalf,
    /// `round(a / b) + c`, clamped to `d` and `e`. NaN gives `d`.
    Quantize,
    /// The scale with which `c` steps span from `a` to `b`, or 1 if those are equal.
    ScaleOfRange,
}

#[allow(missing_docs, reason = "they are short names")]
impl Function {
    pub const ADD: Function = Function::Binary(BinaryOp::Add);
    pub const SUB: Function = Function::Binary(BinaryOp::Sub);
    pub const MUL: Function = Function::Binary(BinaryOp::Mul);
    pub const DIV: Function = Function::Binary(BinaryOp::Div);
    pub const SQRT: Function = Function::Unary(UnaryOp::Sqrt);
}

/// What a function reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// What the step's kernel computed.
    Source,
    /// One of the step's extra views.
    Extra(usize),
    /// The same number everywhere.
    Constant(f32),
    /// The result of an earlier link.
    Result(usize),
}

/// One function of a chain.
#[derive(Clone, Debug)]
pub struct Link {
    /// What it computes.
    pub function: Function,
    /// What it reads.
    pub operands: SmallVec<[Operand; 3]>,
}

/// Functions that are applied in order. The last one's result is stored, or without any the kernel's.
pub type Chain = Vec<Link>;
