//! What the families of operators share when they decide whether a device can run a node.

use tenfold_lower::{Node, Value};
use tenfold_tensor::DType;

use super::target::Role;

/// How a node is lowered, or why it cannot be.
pub type Rule = Result<Role, &'static str>;

pub const NO_KERNEL: &str = "it has no kernel for this operator";
pub const WRONG_TYPE: &str = "it has no kernel for this element type";
pub const NOT_KNOWN: &str = "its parameters are not constants";
pub const TOO_LARGE: &str = "a tensor is larger than the device can bind";
pub const TOO_LONG: &str = "a sum is too long for one thread";

/// A table holds positions as `f32`, which is exact up to here.
pub const MAX_POSITION: usize = 1 << 24;

pub fn require(condition: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Whether an `f32` holds each value of this type, so that the device can move and compare them.
pub fn holds(dtype: DType) -> bool {
    matches!(
        dtype,
        DType::F32 | DType::F16 | DType::Bool | DType::U8 | DType::I8 | DType::U16 | DType::I16
    )
}

pub fn is_held(value: Value<'_>) -> bool {
    holds(value.dtype())
}

pub fn require_reals(node: Node<'_>) -> Result<(), &'static str> {
    require(node.reads_reals(), WRONG_TYPE)
}

pub fn require_held(node: Node<'_>) -> Result<(), &'static str> {
    require(node.inputs().all(is_held), WRONG_TYPE)
}
