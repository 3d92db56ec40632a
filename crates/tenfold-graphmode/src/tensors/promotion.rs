//! The element type of an operation on two operands.

use tenfold_ir::DType;

use super::Kind;
use crate::fault::{Result, fail};
use crate::python::{Machine, Val};

fn rank_of_kind(dtype: DType) -> u8 {
    u8::from(dtype != DType::Bool) + u8::from(dtype.is_float())
}

/// The element type that MindSpore gives an operation on two tensors, if there is one.
///
/// A float beats an integer, which beats a `bool`, whatever their widths. Within a kind the wider wins.
pub fn promote(a: DType, b: DType) -> Option<DType> {
    let is_supported = |dtype: DType| {
        dtype.size().is_some() && (dtype.is_float() || dtype.is_integer() || dtype == DType::Bool)
    };
    if !is_supported(a) || !is_supported(b) {
        return None;
    }
    if a == b || rank_of_kind(a) != rank_of_kind(b) {
        return Some(if rank_of_kind(a) > rank_of_kind(b) {
            a
        } else {
            b
        });
    }
    if a.is_float() && a.bits() == b.bits() {
        return Some(DType::F32);
    }
    let needed = |dtype: DType| match a.is_signed_integer() != b.is_signed_integer()
        && !dtype.is_signed_integer()
    {
        true => dtype.bits() * 2,
        false => dtype.bits(),
    };
    let bits = needed(a).max(needed(b));
    let is_signed = a.is_signed_integer() || b.is_signed_integer();
    let fits = |dtype: &DType| {
        (
            dtype.bits(),
            rank_of_kind(*dtype),
            dtype.is_signed_integer(),
        ) == (bits, rank_of_kind(a), is_signed)
    };
    DType::ALL
        .iter()
        .copied()
        .filter(|&dtype| is_supported(dtype))
        .find(fits)
}

impl Machine {
    /// An operand's element type, and its kind unless it is only a number.
    fn operand_type(&self, operand: &Val) -> Option<(DType, Option<Kind>)> {
        Some(match *operand {
            Val::Bool(_) => (DType::Bool, None),
            Val::Int(_) => (DType::I64, None),
            Val::Float(_) => (DType::F32, None),
            Val::Tensor(id) if self.is_number(id) => (self.dtype(id), None),
            Val::Tensor(id) if self.tensors[id.0].kind == Kind::Array => {
                (self.dtype(id), Some(Kind::Array))
            }
            Val::Tensor(id) => (self.dtype(id), Some(Kind::Tensor)),
            _ => return None,
        })
    }

    /// Both operands as tensors of one element type.
    pub fn promoted(&mut self, left: &Val, right: &Val) -> Result<Vec<Val>> {
        let Some(((a, left_kind), (b, right_kind))) =
            self.operand_type(left).zip(self.operand_type(right))
        else {
            let left = self.type_name(left);
            let right = self.type_name(right);
            fail!(
                TypeError,
                "the operands must be tensors or numbers, but are '{left}' and '{right}'"
            )
        };
        let is_array = |operand: &&Val| matches!(operand, Val::Tensor(id) if self.tensors[id.0].kind == Kind::Array);
        let has_tensor = [left_kind, right_kind].contains(&Some(Kind::Tensor));
        let is_numpy = !has_tensor && [left, right].iter().any(is_array);
        let default_float = if is_numpy { DType::F64 } else { DType::F32 };
        let with_number =
            |tensor: DType, number: DType| match rank_of_kind(number) > rank_of_kind(tensor) {
                true if number.is_float() => default_float,
                true => DType::I64,
                false => tensor,
            };
        let dtype = match (left_kind, right_kind, promote(a, b)) {
            (Some(_), None, _) => with_number(a, b),
            (None, Some(_), _) => with_number(b, a),
            (None, None, Some(dtype))
                if dtype.is_float() && ![left, right].iter().all(is_array) =>
            {
                default_float
            }
            // NumPy widens a float until it holds the integers.
            (.., Some(dtype)) if is_numpy && a.is_float() != b.is_float() => {
                let integer = if a.is_float() { b } else { a };
                let holding = [DType::F16, DType::F32]
                    .into_iter()
                    .find(|float| float.bits() > integer.bits());
                promote(dtype, holding.unwrap_or(DType::F64)).unwrap_or(dtype)
            }
            (.., Some(dtype)) => dtype,
            (.., None) => fail!(TypeError, "{a} and {b} have no common type"),
        };
        let kind = if is_numpy { Kind::Array } else { Kind::Tensor };
        [left, right]
            .into_iter()
            .map(|operand| {
                self.scalar(operand, dtype)
                    .map(|value| self.new_tensor(value, kind))
            })
            .collect()
    }
}
