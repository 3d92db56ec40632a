//! The elementwise operators on what is not a real number. The device holds all of it as `f32`.

use tenfold_ir::{BinaryOp, Op, UnaryOp};
use tenfold_lower::operators::elementwise;
use tenfold_lower::{Expression, Function, Node, Operand, Result, View};
use tenfold_tensor::DType;

use super::rules::{NO_KERNEL, Rule, WRONG_TYPE, holds, is_held, require, require_held};
use super::target::{Builder, Role};

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let on_numbers = || elementwise::role_on_any_numbers(node).ok_or(NO_KERNEL);
    let are_bools = || node.inputs().all(|input| input.dtype() == DType::Bool);
    Some(match *node.op() {
        Op::Unary { kind: UnaryOp::Not }
        | Op::Binary {
            kind: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor,
        } => require(are_bools(), WRONG_TYPE).and_then(|()| on_numbers()),
        Op::Binary {
            kind: BinaryOp::Min | BinaryOp::Max,
        }
        | Op::Compare { .. }
        | Op::Where
        | Op::Clip => require_held(node).and_then(|()| on_numbers()),
        Op::Cast { to } => {
            let input = node.input(0);
            let is_taken = matches!(to, DType::F32 | DType::F16 | DType::Bool)
                && (is_held(input) || input.dtype() == DType::I32);
            let changes_nothing = to == DType::F32 && is_held(input);
            let role = if changes_nothing {
                Role::Single(|builder, node| builder.input(node, 0))
            } else {
                Role::in_chain(1, cast)
            };
            require(is_taken, WRONG_TYPE).map(|()| role)
        }
        Op::Quantize { to, block_size, .. } | Op::Dequantize { to, block_size, .. } => {
            let is_single = node.input(1).dtype() == DType::F32 && to != DType::F16;
            require(holds(to) && is_single, WRONG_TYPE)
                .and(require(block_size == 0, "it has a scale for each block"))
                .and(require_held(node))
                .map(|()| Role::in_chain(2, quantization))
        }
        ref op if op.is_elementwise() || matches!(op, Op::BatchNorm { .. }) => {
            elementwise::role(node).ok_or(if node.reads_reals() {
                NO_KERNEL
            } else {
                WRONG_TYPE
            })
        }
        _ => return None,
    })
}

fn cast(builder: &mut Builder<'_>, chain: &mut Expression, node: Node<'_>) -> Result<Operand> {
    let function = match node.output().dtype() {
        DType::Bool => Function::IsNonZero,
        DType::F16 => Function::RoundToHalf,
        _ => Function::Copy,
    };
    let x = chain.operand(builder, node.input(0))?;
    Ok(chain.push(function, &[x]))
}

/// The least and the greatest value of a type that the device holds.
pub fn limits(dtype: DType) -> [f32; 2] {
    let count = 2f32.powi(dtype.bits() as i32);
    match dtype {
        _ if dtype.is_float() => [f32::NEG_INFINITY, f32::INFINITY],
        _ if dtype.is_signed_integer() => [-count / 2.0, count / 2.0 - 1.0],
        _ => [0.0, count - 1.0],
    }
}

fn quantization(
    builder: &mut Builder<'_>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let (Op::Quantize { to, axis, .. } | Op::Dequantize { to, axis, .. }) = *node.op() else {
        unreachable!("the rule is for quantization")
    };
    let x = chain.operand(builder, node.input(0))?;
    let mut parameter = |index| -> Result<Operand> {
        let Some(value) = node.optional(index) else {
            return Ok(Operand::Constant(0.0));
        };
        if value.rank() <= node.output().rank() && value.len() == 1 {
            return chain.operand(builder, value);
        }
        let spread = |view: View| match view.len() == 1 {
            true => view.with_axes([]),
            false => view.along(node.axis(axis), node.output().rank()),
        };
        let view = spread(builder.stored(value)?);
        Ok(chain.read(builder, &view))
    };
    let scale = parameter(1)?;
    let zero = parameter(2)?;
    if matches!(node.op(), Op::Dequantize { .. }) {
        let steps = chain.push(Function::SUB, &[x, zero]);
        return Ok(chain.push(Function::MUL, &[steps, scale]));
    }
    let [low, high] = limits(to).map(Operand::Constant);
    Ok(chain.push(Function::Quantize, &[x, scale, zero, low, high]))
}
