//! Elementwise operators, as expressions over the functions of `common.wgsl`.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BinaryOp, CompareOp, Op, UnaryOp};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::DType;

use super::{
    Builder, Lower, NO_KERNEL, Rule, WRONG_TYPE, axis_of, is_held, is_real, require, with_operands,
};
use crate::Result;
use crate::view::View;

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let all = |suits, lower: Lower| with_operands(node, trace, usize::MAX, suits, lower);
    let is_bool = |dtype| dtype == DType::Bool;
    Some(match node.op {
        Op::Unary { kind: UnaryOp::Not }
        | Op::Binary {
            kind: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor,
        } => all(is_bool, formula),
        Op::Binary {
            kind: BinaryOp::Pow,
        } => require(
            power(node, trace).is_some(),
            "its exponent is not 0.5, 2 or 3",
        )
        .and_then(|()| with_operands(node, trace, 1, is_real, raise)),
        Op::Binary {
            kind: BinaryOp::Min | BinaryOp::Max,
        }
        | Op::Compare { .. }
        | Op::Where => all(is_held, formula),
        Op::Unary { .. } | Op::Binary { .. } => {
            require(code(&node.op).is_some(), NO_KERNEL).and_then(|()| all(is_real, formula))
        }
        Op::LeakyRelu { .. } | Op::Elu { .. } | Op::HardSigmoid { .. } => all(is_real, activation),
        Op::Clip => all(is_held, clip),
        Op::Cast { to } => require(is_real(to) || to == DType::Bool, WRONG_TYPE)
            .and_then(|()| all(|dtype| is_held(dtype) || dtype == DType::I32, cast)),
        Op::BatchNorm { .. } => require(trace[node.outputs[0]].shape.len() >= 2, NO_KERNEL)
            .and_then(|()| all(is_real, batch_norm)),
        Op::Quantize { to, block_size, .. } | Op::Dequantize { to, block_size, .. } => {
            let is_single = node
                .input(1)
                .is_some_and(|scale| trace[scale].dtype == DType::F32)
                && to != DType::F16;
            require(is_held(to) && is_single, WRONG_TYPE)
                .and(require(block_size == 0, "it has a scale for each block"))
                .and_then(|()| all(is_held, quantization))
        }
        _ => return None,
    })
}

/// An operator's expression, with `$0`, `$1` and `$2` for its operands. Devices compute sines too roughly to be here.
fn code(op: &Op) -> Option<&'static str> {
    Some(match *op {
        Op::Unary { kind } => match kind {
            UnaryOp::Abs => "abs($0)",
            UnaryOp::Neg => "-$0",
            UnaryOp::Sign => "select(sign($0), $0, is_nan($0))",
            UnaryOp::Ceil => "ceil($0)",
            UnaryOp::Floor => "floor($0)",
            UnaryOp::Round => "round($0)",
            UnaryOp::Reciprocal => "divide(1.0, $0)",
            UnaryOp::Sqrt => "sqrt($0)",
            UnaryOp::Rsqrt => "divide(1.0, sqrt($0))",
            UnaryOp::Exp => "exponential($0)",
            UnaryOp::Log => "logarithm($0)",
            UnaryOp::Erf => "erf($0)",
            UnaryOp::Tanh => "hyperbolic_tangent($0)",
            UnaryOp::Relu => "larger($0, 0.0)",
            UnaryOp::Sigmoid => "sigmoid($0)",
            UnaryOp::Softplus => "softplus($0)",
            UnaryOp::Gelu => "gelu($0)",
            UnaryOp::GeluTanh => "gelu_tanh($0)",
            UnaryOp::Silu => "$0 * sigmoid($0)",
            UnaryOp::HardSwish => "$0 * clip($0 / 6.0 + 0.5, 0.0, 1.0)",
            UnaryOp::Not => "1.0 - $0",
            UnaryOp::IsNan => "f32(is_nan($0))",
            _ => return None,
        },
        Op::Binary { kind } => match kind {
            BinaryOp::Add => "$0 + $1",
            BinaryOp::Sub => "$0 - $1",
            BinaryOp::Mul | BinaryOp::And => "$0 * $1",
            BinaryOp::Div => "divide($0, $1)",
            BinaryOp::Min => "smaller($0, $1)",
            BinaryOp::Max | BinaryOp::Or => "larger($0, $1)",
            BinaryOp::Xor => "abs($0 - $1)",
            BinaryOp::PRelu => "leaky($0, $1)",
            _ => return None,
        },
        Op::Compare { kind } => match kind {
            CompareOp::Equal => "holds($0, $1, $0 == $1)",
            CompareOp::Less => "holds($0, $1, $0 < $1)",
            CompareOp::LessEqual => "holds($0, $1, $0 <= $1)",
            CompareOp::Greater => "holds($0, $1, $0 > $1)",
            CompareOp::GreaterEqual => "holds($0, $1, $0 >= $1)",
            _ => return None,
        },
        Op::Where => "select($2, $1, $0 != 0.0)",
        _ => return None,
    })
}

/// Computes an expression, in which `$0`, `$1` and so on stand for the operands.
pub fn compute<const N: usize>(
    builder: &mut Builder<'_>,
    shape: &[usize],
    code: &str,
    operands: [&View; N],
) -> View {
    builder.map(shape, &operands, |names| substitute(code, names))
}

pub fn substitute(code: &str, names: &[String]) -> String {
    names
        .iter()
        .enumerate()
        .fold(code.into(), |code, (index, name)| {
            code.replace(&format!("${index}"), name)
        })
}

fn formula(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (code, shape) = (
        code(&node.op).expect("the rule checked the operator"),
        builder.output_shape(node),
    );
    let operands = (0..node.inputs.len())
        .map(|index| builder.input(node, index))
        .collect::<Result<Vec<_>>>()?;
    Ok(vec![match &operands[..] {
        [x] => compute(builder, shape, code, [x]),
        [a, b] => compute(builder, shape, code, [a, b]),
        all => compute(builder, shape, code, [&all[0], &all[1], &all[2]]),
    }])
}

fn power(node: &StaticNode, trace: &Trace) -> Option<&'static str> {
    match trace[node.input(1)?]
        .tensor()
        .filter(|exponent| exponent.len() == 1)?
        .to_f64s()
        .ok()?[0]
    {
        0.5 => Some("pow_half($0)"),
        2.0 => Some("$0 * $0"),
        3.0 => Some("$0 * $0 * $0"),
        _ => None,
    }
}

fn raise(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (code, x) = (
        power(node, builder.trace).expect("the rule checked the exponent"),
        builder.input(node, 0)?,
    );
    Ok(vec![compute(
        builder,
        builder.output_shape(node),
        code,
        [&x],
    )])
}

fn activation(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (code, alpha, beta) = match node.op {
        Op::LeakyRelu { alpha } => ("leaky($0, $1)", alpha, 0.0),
        Op::Elu { alpha } => ("select($0, $1 * exp_minus_one($0), $0 < 0.0)", alpha, 0.0),
        Op::HardSigmoid { alpha, beta } => ("clip($1 * $0 + $2, 0.0, 1.0)", alpha, beta),
        _ => unreachable!("the rule is for activations"),
    };
    let x = builder.input(node, 0)?;
    Ok(vec![compute(
        builder,
        &x.shape,
        code,
        [&x, &View::number(alpha), &View::number(beta)],
    )])
}

fn clip(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let mut bound = |index, default| -> Result<View> {
        Ok(builder
            .optional_input(node, index)?
            .map_or(View::number(default), |bound| bound.with_axes([])))
    };
    let (low, high, x) = (
        bound(1, f32::NEG_INFINITY)?,
        bound(2, f32::INFINITY)?,
        builder.input(node, 0)?,
    );
    // A bound that is NaN holds nothing back.
    Ok(vec![compute(
        builder,
        &x.shape,
        "clip($0, select($1, $0, is_nan($1)), select($2, max($0, $1), is_nan($2)))",
        [&x, &low, &high],
    )])
}

fn cast(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (from, x) = (builder.value(node, 0).dtype, builder.input(node, 0)?);
    let code = match node.op {
        Op::Cast { to: DType::Bool } => "f32(magnitude_bits($0) != 0u)",
        Op::Cast { to: DType::F16 } => "round_to_half($0)",
        _ if from == DType::I32 => "$0",
        _ => return Ok(vec![x]),
    };
    Ok(vec![compute(builder, &x.shape, code, [&x])])
}

fn batch_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::BatchNorm { epsilon, layout } = node.op else {
        unreachable!("the rule is for batch norms")
    };
    let x = builder.input(node, 0)?;
    let mut parameter = |index| {
        builder
            .input(node, index)
            .map(|view| view.along(channel_axis(layout, x.rank()), x.rank()))
    };
    let (scale, bias, mean, variance) =
        (parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?);
    let operands = [&x, &scale, &bias, &mean, &variance, &View::number(epsilon)];
    Ok(vec![compute(
        builder,
        &x.shape,
        "($0 - $3) * ($1 / sqrt($4 + $5)) + $2",
        operands,
    )])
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

fn quantization(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (Op::Quantize { to, axis, .. } | Op::Dequantize { to, axis, .. }) = node.op else {
        unreachable!("the rule is for quantization")
    };
    let x = builder.input(node, 0)?;
    let spread = |view: View| {
        if view.len() == 1 {
            view.with_axes([])
        } else {
            view.along(axis_of(axis, x.rank()), x.rank())
        }
    };
    let (scale, zero) = (
        spread(builder.input(node, 1)?),
        builder
            .optional_input(node, 2)?
            .map_or(View::number(0.0), spread),
    );
    let [low, high] = limits(to).map(View::number);
    Ok(vec![match node.op {
        Op::Quantize { .. } => compute(
            builder,
            &x.shape,
            "quantize($0, $1, $2, $3, $4)",
            [&x, &scale, &zero, &low, &high],
        ),
        _ => compute(builder, &x.shape, "($0 - $2) * $1", [&x, &scale, &zero]),
    }])
}
