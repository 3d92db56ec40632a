//! Elementwise operators, as the functions of a chain.

use smallvec::SmallVec;
use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BinaryOp, Op, UnaryOp};
use tenfold_tensor::Tensor;

use crate::Operand::Constant;
use crate::{Builder, Expression, Function, Node, Operand, Result, Role, Target, Value};

/// The role of an operator on real numbers, if the target has its functions.
pub fn role<T: Target>(node: Node<'_>) -> Option<Role<T>> {
    if small_exponent(node).is_some() {
        return node
            .input(0)
            .is_real()
            .then(|| Role::in_chain(2, small_power));
    }
    let role = match *node.op() {
        Op::Unary {
            kind: UnaryOp::Neg | UnaryOp::Reciprocal | UnaryOp::Relu,
        } => Role::in_chain(1, activation),
        Op::LeakyRelu { .. } | Op::Elu { .. } => Role::in_chain(1, activation),
        Op::Unary {
            kind: UnaryOp::Rsqrt,
        }
        | Op::HardSigmoid { .. } => Role::in_chain(2, activation),
        Op::BatchNorm { .. } if node.is_constant_from(1) && node.output().rank() >= 2 => {
            Role::in_chain(1, batch_norm)
        }
        _ => role_on_any_numbers(node)?,
    };
    node.reads_reals().then_some(role)
}

/// The role of an operator that is one function, whatever its operands' types are.
pub fn role_on_any_numbers<T: Target>(node: Node<'_>) -> Option<Role<T>> {
    match node.op() {
        Op::Clip => bounds(node).map(|_| Role::in_chain(1, clip)),
        op => T::has(own_function(op)?).then(|| Role::in_chain(1, one_function)),
    }
}

fn own_function(op: &Op) -> Option<Function> {
    match *op {
        Op::Unary { kind } => Some(Function::Unary(kind)),
        Op::Binary { kind } => Some(Function::Binary(kind)),
        Op::Compare { kind } => Some(Function::Compare(kind)),
        Op::Where => Some(Function::Select),
        _ => None,
    }
}

fn one_function<T: Target>(
    builder: &mut Builder<'_, T>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let operands = node.inputs().map(|input| chain.operand(builder, input));
    let operands: SmallVec<[Operand; 3]> = operands.collect::<Result<_>>()?;
    Ok(chain.push(
        own_function(node.op()).expect("the role checked the operator"),
        &operands,
    ))
}

fn activation<T: Target>(
    builder: &mut Builder<'_, T>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let x = chain.operand(builder, node.input(0))?;
    Ok(match *node.op() {
        Op::Unary { kind: UnaryOp::Neg } => chain.push(Function::MUL, &[x, Constant(-1.0)]),
        Op::Unary {
            kind: UnaryOp::Reciprocal,
        } => chain.push(Function::DIV, &[Constant(1.0), x]),
        Op::Unary {
            kind: UnaryOp::Relu,
        } => chain.push(
            Function::Clamp,
            &[x, Constant(0.0), Constant(f32::INFINITY)],
        ),
        Op::Unary {
            kind: UnaryOp::Rsqrt,
        } => {
            let root = chain.push(Function::SQRT, &[x]);
            chain.push(Function::DIV, &[Constant(1.0), root])
        }
        Op::LeakyRelu { alpha } => {
            chain.push(Function::Binary(BinaryOp::PRelu), &[x, Constant(alpha)])
        }
        Op::Elu { alpha } => chain.push(Function::Elu, &[x, Constant(alpha)]),
        Op::HardSigmoid { alpha, beta } => {
            let line = chain.push(Function::MulAdd, &[x, Constant(alpha), Constant(beta)]);
            chain.push(Function::Clamp, &[line, Constant(0.0), Constant(1.0)])
        }
        _ => unreachable!("the role is for activations"),
    })
}

fn only_number(tensor: &Tensor) -> Option<f64> {
    (tensor.len() == 1).then_some(())?;
    Some(tensor.to_f64s().ok()?[0])
}

/// The exponent of a `pow`, if products or a root can raise to it.
fn small_exponent(node: Node<'_>) -> Option<f64> {
    (*node.op() == Op::binary(BinaryOp::Pow)).then_some(())?;
    only_number(node.input(1).tensor()?).filter(|exponent| [0.5, 2.0, 3.0].contains(exponent))
}

fn small_power<T: Target>(
    builder: &mut Builder<'_, T>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let x = chain.operand(builder, node.input(0))?;
    Ok(match small_exponent(node) {
        Some(0.5) => chain.push(Function::PowHalf, &[x]),
        Some(2.0) => chain.push(Function::MUL, &[x, x]),
        _ => {
            let square = chain.push(Function::MUL, &[x, x]);
            chain.push(Function::MUL, &[square, x])
        }
    })
}

/// The bounds of a `clip`, if they are known numbers.
pub fn bounds(node: Node<'_>) -> Option<[f32; 2]> {
    let number = |bound: Value<'_>| only_number(bound.pinned()?).filter(|bound| !bound.is_nan());
    let low = node.optional(1).map_or(Some(f64::NEG_INFINITY), number)?;
    let high = node.optional(2).map_or(Some(f64::INFINITY), number)?;
    Some([low as f32, high as f32])
}

fn clip<T: Target>(
    builder: &mut Builder<'_, T>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let x = chain.operand(builder, node.input(0))?;
    let [low, high] = bounds(node).expect("the role checked the bounds");
    Ok(chain.push(Function::Clamp, &[x, Constant(low), Constant(high)]))
}

/// A batch norm is a slope and a shift for each channel.
fn batch_norm<T: Target>(
    builder: &mut Builder<'_, T>,
    chain: &mut Expression,
    node: Node<'_>,
) -> Result<Operand> {
    let Op::BatchNorm { epsilon, layout } = *node.op() else {
        unreachable!("the role is for batch norms")
    };
    let parameter =
        |index| -> Result<Vec<f64>> { Ok(builder.weight(node.input(index))?.to_f64s()?) };
    let scales = parameter(1)?;
    let biases = parameter(2)?;
    let means = parameter(3)?;
    let variances = parameter(4)?;
    let line = |channel: usize| {
        let slope = scales[channel] / (variances[channel] + f64::from(epsilon)).sqrt();
        (
            slope as f32,
            (biases[channel] - means[channel] * slope) as f32,
        )
    };
    let (slopes, shifts): (Vec<f32>, Vec<f32>) = (0..scales.len()).map(line).unzip();

    let x = chain.operand(builder, node.input(0))?;
    let rank = node.output().rank();
    let [slope, shift] = [slopes, shifts].map(|numbers| {
        let vector = builder.constant(Tensor::vector(numbers));
        chain.read(builder, &vector.along(channel_axis(layout, rank), rank))
    });
    Ok(chain.push(Function::MulAdd, &[x, slope, shift]))
}
