//! Functions of each element.

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, CompareOp, DType, Op, Tensor, UnaryOp};

use super::{Expansion, Replacement};
use crate::write::require_opset;

pub fn unary<'b>(node: &Expansion<'_, 'b>, kind: UnaryOp) -> Replacement<'b> {
    let x = node.x;
    Ok(Some(match kind {
        UnaryOp::Gelu | UnaryOp::GeluTanh if node.opset >= 20 && node.runs("Gelu") => {
            return Ok(None);
        }
        UnaryOp::Gelu => decompose::gelu(node.typed()?),
        UnaryOp::GeluTanh => decompose::gelu_tanh(node.typed()?),
        UnaryOp::Trunc => x.abs().floor() * x.sign(),
        UnaryOp::Rsqrt => x.sqrt().unary(UnaryOp::Reciprocal),
        UnaryOp::Relu if x.dtype().is_integer() && !node.runs("Relu") => x.max(0),
        // `Swish` would do from operator set 24, but ONNX Runtime cannot always run it.
        UnaryOp::Silu => decompose::silu(x),
        UnaryOp::HardSwish if node.lacks_f64("HardSwish") => x * hard_sigmoid(node, 1.0 / 6.0, 0.5),
        UnaryOp::HardSwish if node.opset < 14 => {
            let gate = Op::HardSigmoid {
                alpha: 1.0 / 6.0,
                beta: 0.5,
            };
            x * x.apply(gate, &[])
        }
        _ => return Ok(None),
    }))
}

/// For `f64`, which `Clip` takes only from operator set 12.
pub fn hard_sigmoid<'b>(node: &Expansion<'_, 'b>, alpha: f64, beta: f64) -> Expr<'b> {
    if node.opset < 12 {
        return (node.x * alpha + beta).max(0.0).min(1.0);
    }
    decompose::hard_sigmoid(node.x, alpha, beta)
}

pub fn binary<'b>(node: &Expansion<'_, 'b>, kind: BinaryOp) -> Replacement<'b> {
    let a = node.x;
    let b = node.operand(1)?;
    let is_float = a.ty().dtype().is_some_and(DType::is_float);
    Ok(Some(match kind {
        BinaryOp::Atan2 => decompose::atan2(node.typed()?, b),
        BinaryOp::Mod if is_float && node.opset < 28 => decompose::modulo(a, b),
        BinaryOp::PRelu if !node.runs("PRelu") => decompose::leaky_relu(a, b),
        _ => return Ok(None),
    }))
}

/// Before operator set 12, only the strict comparisons exist.
pub fn compare<'b>(node: &Expansion<'_, 'b>, kind: CompareOp) -> Replacement<'b> {
    let (strict, opposite) = match kind {
        CompareOp::LessEqual if node.opset < 12 => (CompareOp::Less, CompareOp::Greater),
        CompareOp::GreaterEqual if node.opset < 12 => (CompareOp::Greater, CompareOp::Less),
        _ => return Ok(None),
    };
    let a = node.typed()?;
    let b = node.operand(1)?;
    // Negating the opposite is wrong for a NaN.
    if a.dtype().is_float() {
        require_opset(node.opset, 11, "Equal on floats")?;
        return Ok(Some(a.compare(strict, b).or(a.equal(b))));
    }
    Ok(Some(a.compare(opposite, b).logical_not()))
}

/// A choice between integers, before `Where` came.
pub fn integer_choice<'b>(node: &Expansion<'_, 'b>) -> Replacement<'b> {
    let a = node.operand(1)?;
    let b = node.operand(2)?;
    Ok((a.dtype() == DType::I64).then(|| b + node.x.to_i64() * (a - b)))
}

/// For the 64-bit bias of a layer with 16-bit activations, where broadcasting brings each scale to its elements.
pub fn dequantize_i64<'b>(node: &Expansion<'_, 'b>, to: DType, axis: i64) -> Replacement<'b> {
    let x = node.x;
    let scale = node.operand(1)?;
    let is_last = |rank| axis_index(axis, rank).is_some_and(|axis| axis + 1 == rank);
    let broadcasts = scale.ty().rank() == Some(0) || x.ty().rank().is_some_and(is_last);
    if x.dtype() != DType::I64 || !broadcasts {
        return Ok(None);
    }
    let centered = node.optional(2).map_or(x, |zero_point| x - zero_point);
    Ok(Some(centered.cast(to) * scale.cast(to)))
}

/// Weights of two bits as ones of four, for an operator set that has no narrower integers.
pub fn dequantize_two_bits<'b>(node: &Expansion<'_, 'b>, op: &Op) -> Replacement<'b> {
    let widened = |x: Expr<'b>| {
        let tensor = x.tensor()?;
        let codes = Vec::from_iter(tensor.to_i64s().ok()?.iter().map(|&code| code as u8));
        Some(x.constant(Tensor::from_codes(DType::I4, tensor.shape(), &codes).ok()?))
    };
    let Some(weights) = widened(node.x) else {
        return Ok(None);
    };
    let zero_point = node.optional(2).map(|own| widened(own).unwrap_or(own));
    Ok(Some(weights.apply_optional(
        op.clone(),
        &[node.optional(1), zero_point],
    )))
}
