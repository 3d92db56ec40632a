//! Rust's numbers as constants of any element type.

use tenfold_tensor::{bf16, f16};

use super::Expr;
use crate::{DType, Tensor};

/// A second operand: another value, or a number that takes the first one's element type as in [`scalar`].
pub trait Operand<'b> {
    /// Itself as a value that can be used with `first`.
    fn like(self, first: Expr<'b>) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn like(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn like(self, first: Expr<'b>) -> Expr<'b> {
        let dtype = first.dtype();
        if let Some(tensor) = scalar(self, dtype) {
            return first.constant(tensor);
        }
        let number = first.constant(Tensor::scalar(self));
        if dtype == DType::String {
            let cause = "strings stand where numbers are expected";
            first.builder.fail(cause.into());
            return number;
        }
        number.cast(dtype)
    }
}

impl<'b> Operand<'b> for i64 {
    fn like(self, first: Expr<'b>) -> Expr<'b> {
        match nearest_integer(self, first.dtype()) {
            Some(tensor) => first.constant(tensor),
            None => (self as f64).like(first),
        }
    }
}

/// A number as a scalar of a float, an integer or the `bool` type. An integer type drops the fraction, and stops at
/// its bounds.
pub fn scalar(value: f64, dtype: DType) -> Option<Tensor> {
    match dtype {
        DType::F16 => Some(Tensor::scalar(f16::from_f64(value))),
        DType::BF16 => Some(Tensor::scalar(bf16::from_f64(value))),
        DType::F32 => Some(Tensor::scalar(value as f32)),
        DType::F64 => Some(Tensor::scalar(value)),
        DType::Bool => Some(Tensor::scalar(value != 0.0)),
        _ => nearest_integer(value as i64, dtype),
    }
}

/// The least and the greatest number of an integer type, as far as `i64` holds them.
pub fn integer_range(dtype: DType) -> Option<(i64, i64)> {
    if !dtype.is_integer() {
        return None;
    }
    let is_signed = dtype.is_signed_integer();
    let magnitude_bits = (dtype.bits() - usize::from(is_signed)).min(63);
    let high = i64::MAX >> (63 - magnitude_bits);
    let low = if is_signed { -high - 1 } else { 0 };
    Some((low, high))
}

fn nearest_integer(value: i64, dtype: DType) -> Option<Tensor> {
    let (low, high) = integer_range(dtype)?;
    integers(&[value.clamp(low, high)], &[], dtype)
}

/// A tensor of an integer type, if that holds all the values.
pub(super) fn integers(values: &[i64], shape: &[usize], dtype: DType) -> Option<Tensor> {
    let (low, high) = integer_range(dtype)?;
    if !values.iter().all(|value| (low..=high).contains(value)) {
        return None;
    }
    let Some(size) = dtype.size() else {
        let codes: Vec<u8> = values.iter().map(|&value| value as u8).collect();
        return Tensor::from_codes(dtype, shape, &codes).ok();
    };
    let low_bytes = |value: &i64| value.to_le_bytes().into_iter().take(size);
    let bytes: Vec<u8> = values.iter().flat_map(low_bytes).collect();
    Tensor::from_bytes(dtype, shape, bytes).ok()
}
