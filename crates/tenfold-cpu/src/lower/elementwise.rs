//! Elementwise operators on `f32`, as the functions of a chain.

use smallvec::SmallVec;
use tenfold_ir::{BinaryOp, Layout, Op, UnaryOp};
use tenfold_kernels::Operand::Constant;
use tenfold_kernels::{Encoding, Function, Operand};
use tenfold_runtime::{StaticId, StaticNode, Trace};
use tenfold_tensor::{DType, Tensor};

use super::expression::Expression;
use super::{Builder, Result, Role, all_floats, constant_from, quantized};
use crate::view::{View, row_major};

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let is_taken = match node.op {
        Op::Unary { kind } => unary(kind).is_some(),
        Op::Binary { kind } => binary(kind).is_some() && all_floats(node, trace),
        Op::LeakyRelu { .. } | Op::Elu { .. } | Op::HardSigmoid { .. } => true,
        Op::Clip => {
            let is_number = |id: &StaticId| {
                trace[*id]
                    .tensor()
                    .is_some_and(|bound| bound.to_f64s().is_ok_and(|bound| !bound[0].is_nan()))
            };
            node.inputs.iter().skip(1).flatten().all(is_number)
        }
        Op::BatchNorm { .. } => {
            constant_from(1, node, trace) && trace[node.outputs[0]].shape.len() >= 2
        }
        Op::Quantize { to, .. } => quantized::affine(node, trace, to).is_some(),
        Op::Cast { to: DType::F16 } => trace[node.input(0)?].dtype == DType::F32,
        _ => false,
    };
    is_taken.then_some(Role::Elementwise)
}

/// Whether an operator only decides how a result is stored, so that nothing can follow it in a chain.
pub fn ends_chain(op: &Op) -> bool {
    matches!(op, Op::Quantize { .. } | Op::Cast { .. })
}

/// The most functions that an operator adds to a chain.
pub fn function_count(op: &Op) -> usize {
    match op {
        Op::HardSigmoid { .. }
        | Op::Unary {
            kind: UnaryOp::Rsqrt,
        }
        | Op::Binary {
            kind: BinaryOp::Pow,
        } => 2,
        _ => 1,
    }
}

type Append = fn(&mut Expression, Operand) -> Operand;

fn unary(kind: UnaryOp) -> Option<Append> {
    macro_rules! just {
        ($function:expr) => {
            |chain, x| chain.push($function, &[x])
        };
    }
    Some(match kind {
        UnaryOp::Abs => just!(Function::Abs),
        UnaryOp::Ceil => just!(Function::Ceil),
        UnaryOp::Floor => just!(Function::Floor),
        UnaryOp::Round => just!(Function::Round),
        UnaryOp::Sqrt => just!(Function::Sqrt),
        UnaryOp::Exp => just!(Function::Exp),
        UnaryOp::Erf => just!(Function::Erf),
        UnaryOp::Tanh => just!(Function::Tanh),
        UnaryOp::Sigmoid => just!(Function::Sigmoid),
        UnaryOp::Gelu => just!(Function::Gelu),
        UnaryOp::GeluTanh => just!(Function::GeluTanh),
        UnaryOp::Silu => just!(Function::Silu),
        UnaryOp::HardSwish => just!(Function::HardSwish),
        UnaryOp::Log => just!(Function::Scalar(f32::ln)),
        UnaryOp::Sin => just!(Function::Scalar(f32::sin)),
        UnaryOp::Cos => just!(Function::Scalar(f32::cos)),
        UnaryOp::Softplus => just!(Function::Scalar(|x| x.max(0.0) + (-x.abs()).exp().ln_1p())),
        UnaryOp::Neg => |chain, x| chain.push(Function::Mul, &[x, Constant(-1.0)]),
        UnaryOp::Reciprocal => |chain, x| chain.push(Function::Div, &[Constant(1.0), x]),
        UnaryOp::Relu => |chain, x| {
            chain.push(
                Function::Clamp,
                &[x, Constant(0.0), Constant(f32::INFINITY)],
            )
        },
        UnaryOp::Rsqrt => |chain, x| {
            let root = chain.push(Function::Sqrt, &[x]);
            chain.push(Function::Div, &[Constant(1.0), root])
        },
        _ => return None,
    })
}

fn binary(kind: BinaryOp) -> Option<Function> {
    Some(match kind {
        BinaryOp::Add => Function::Add,
        BinaryOp::Sub => Function::Sub,
        BinaryOp::Mul => Function::Mul,
        BinaryOp::Div => Function::Div,
        BinaryOp::Min => Function::Min,
        BinaryOp::Max => Function::Max,
        BinaryOp::PRelu => Function::PRelu,
        BinaryOp::Pow => Function::Scalar2(f32::powf),
        _ => return None,
    })
}

pub fn lower(builder: &mut Builder<'_>, chain: &[&StaticNode]) -> Result<View> {
    let result = chain[chain.len() - 1].outputs[0];
    let mut expression = Expression::new(&builder.value(result).shape);
    append(builder, &mut expression, None, chain)?;
    if chain.len() == 1 && ends_chain(&chain[0].op) {
        let input = builder.stored_input(chain[0], 0);
        return Ok(builder.encoded(&input, expression.output));
    }
    let order = if builder.is_output(result) {
        row_major(expression.shape().len())
    } else {
        expression.natural_order()
    };
    Ok(expression.emit_in(builder, &order))
}

/// Appends nodes to an expression that may already compute the value of an anchor.
pub fn append(
    builder: &mut Builder<'_>,
    expression: &mut Expression,
    anchor: Option<(StaticId, Operand)>,
    chain: &[&StaticNode],
) -> Result<()> {
    let mut results: Vec<_> = anchor.into_iter().collect();
    for node in chain {
        let arrays = if matches!(node.op, Op::Binary { .. }) {
            2
        } else {
            1
        };
        let operand = |&id: &StaticId| match results.iter().find(|(known, _)| *known == id) {
            Some(&(_, operand)) => operand,
            None => {
                let view = builder.view(id);
                expression.read(builder, &view)
            }
        };
        let operands: SmallVec<[Operand; 2]> = node
            .inputs
            .iter()
            .flatten()
            .take(arrays)
            .map(operand)
            .collect();
        results.push((
            node.outputs[0],
            append_node(builder, expression, node, &operands)?,
        ));
    }
    Ok(())
}

fn append_node(
    builder: &mut Builder<'_>,
    chain: &mut Expression,
    node: &StaticNode,
    operands: &[Operand],
) -> Result<Operand> {
    const TAKEN: &str = "the node's role is elementwise";
    let x = operands[0];
    Ok(match (&node.op, operands) {
        (
            Op::Binary {
                kind: BinaryOp::Pow,
            },
            [_, Constant(2.0)],
        ) => chain.push(Function::Mul, &[x, x]),
        (
            Op::Binary {
                kind: BinaryOp::Pow,
            },
            [_, Constant(0.5)],
        ) => chain.push(Function::PowHalf, &[x]),
        (
            Op::Binary {
                kind: BinaryOp::Pow,
            },
            [_, Constant(3.0)],
        ) => {
            let square = chain.push(Function::Mul, &[x, x]);
            chain.push(Function::Mul, &[square, x])
        }
        (&Op::Binary { kind }, _) => chain.push(binary(kind).expect(TAKEN), operands),
        (&Op::Unary { kind }, _) => unary(kind).expect(TAKEN)(chain, x),
        (&Op::LeakyRelu { alpha }, _) => chain.push(Function::PRelu, &[x, Constant(alpha)]),
        (&Op::Elu { alpha }, _) => chain.push(Function::Elu, &[x, Constant(alpha)]),
        (&Op::HardSigmoid { alpha, beta }, _) => {
            let line = chain.push(Function::MulAdd, &[x, Constant(alpha), Constant(beta)]);
            chain.push(Function::Clamp, &[line, Constant(0.0), Constant(1.0)])
        }
        (Op::Quantize { .. }, _) => {
            chain.output = quantized::encoding(builder, node, node.outputs[0]);
            x
        }
        (Op::Cast { .. }, _) => {
            chain.output = Some(Encoding::Half);
            x
        }
        (Op::Clip, _) => {
            let mut bound = |index, default| {
                node.input(index)
                    .map(|id| builder.view(id))
                    .and_then(|bound| builder.scalar(&bound))
                    .unwrap_or(default)
            };
            chain.push(
                Function::Clamp,
                &[
                    x,
                    Constant(bound(1, f32::NEG_INFINITY)),
                    Constant(bound(2, f32::INFINITY)),
                ],
            )
        }
        (&Op::BatchNorm { epsilon, layout }, _) => {
            let [scale, shift] = batch_norm_line(builder, node, epsilon, layout)?.map(|tensor| {
                let view = builder.constant(tensor);
                chain.read(builder, &view)
            });
            chain.push(Function::MulAdd, &[x, scale, shift])
        }
        _ => unreachable!("{TAKEN}"),
    })
}

/// A batch norm as a scale and a shift, shaped to broadcast along the channels.
fn batch_norm_line(
    builder: &Builder<'_>,
    node: &StaticNode,
    epsilon: f32,
    layout: Layout,
) -> Result<[Tensor; 2]> {
    let parameter = |index| builder.weight(node, index).to_f64s();
    let (scale, bias, mean, variance) =
        (parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?);
    let line = |channel: usize| {
        let slope = scale[channel] / (variance[channel] + f64::from(epsilon)).sqrt();
        (slope as f32, (bias[channel] - mean[channel] * slope) as f32)
    };
    let (slopes, shifts): (Vec<f32>, Vec<f32>) = (0..scale.len()).map(line).unzip();
    let mut shape = vec![
        1;
        if layout == Layout::ChannelsFirst {
            builder.output_shape(node).len() - 1
        } else {
            1
        }
    ];
    shape[0] = scale.len();
    Ok([Tensor::new(&shape, slopes)?, Tensor::new(&shape, shifts)?])
}
