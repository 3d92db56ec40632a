//! Encoded values. Dequantizing only marks a view, which the kernel that reads it decodes, or multiplies as it is.

use std::collections::HashSet;

use tenfold_ir::{BinaryOp, Op, UnaryOp};
use tenfold_kernels::{Affine, IntegerProduct, ReductionKind};
use tenfold_lower::{Element, Expression, Function, Node, Operand, Result, Value, View, row_major};
use tenfold_runtime::{Partition, StaticId, StaticNode};
use tenfold_tensor::DType;

use super::reductions::reduce;
use super::target::{Builder, Role};
use crate::functions::quantized_element;

/// Bytes that stand for the numbers from 0 to 255.
const PLAIN_BYTES: Affine = Affine {
    scale: 1.0,
    zero_point: 0,
    is_signed: false,
};

pub fn role(node: Node<'_>) -> Option<Role> {
    let input = node.input(0);
    Some(match *node.op() {
        Op::Quantize { to, .. } if input.is_real() && affine(node, to).is_some() => {
            Role::ending_chain(quantize)
        }
        Op::Cast { to: DType::F16 } if input.dtype() == DType::F32 => Role::ending_chain(halve),
        Op::Dequantize { to: DType::F32, .. } if affine(node, input.dtype()).is_some() => {
            Role::Single(dequantize)
        }
        Op::DynamicQuantize if input.dtype() == DType::F32 => Role::Multiple(dynamic_quantize),
        _ => return None,
    })
}

/// A value for a kernel that reads floats or quantized bytes.
pub fn floats_or_bytes(builder: &mut Builder<'_>, value: Value<'_>) -> Result<View> {
    let stored = builder.stored(value)?;
    Ok(if stored.element.affine.is_some() {
        stored
    } else {
        builder.decoded(&stored)
    })
}

/// The one constant scale and zero point of a `quantize` or `dequantize`, if its integers are bytes.
fn affine(node: Node<'_>, dtype: DType) -> Option<Affine> {
    let only = |index| {
        node.optional(index)?
            .tensor()
            .filter(|tensor| tensor.len() == 1)
    };
    let scale = *only(1)?.as_slice::<f32>().ok()?.first()?;
    let zero_point = if node.optional(2).is_some() {
        only(2)?.bytes()[0]
    } else {
        0
    };
    let is_usual = scale.is_normal() && scale > 0.0 && (1.0 / scale).is_normal();
    (matches!(dtype, DType::U8 | DType::I8) && is_usual).then_some(Affine {
        scale,
        zero_point,
        is_signed: dtype == DType::I8,
    })
}

/// The results of `quantize` that only `dequantize` reads.
pub fn signless(partition: &Partition<'_>) -> HashSet<StaticId> {
    let mut signless = HashSet::new();
    add_signless(
        partition.nodes.iter().copied(),
        &partition.outputs,
        &mut signless,
    );
    signless
}

fn add_signless<'a>(
    nodes: impl Iterator<Item = &'a StaticNode>,
    outputs: &[StaticId],
    signless: &mut HashSet<StaticId>,
) {
    for node in nodes {
        let unseen = usize::from(matches!(node.op, Op::Dequantize { .. }));
        node.inputs
            .iter()
            .flatten()
            .skip(unseen)
            .for_each(|id| _ = signless.remove(id));
        if matches!(node.op, Op::Quantize { .. }) {
            signless.insert(node.outputs[0]);
        }
        if let Some(body) = &node.body {
            add_signless(body.nodes.iter(), &body.outputs, signless);
        }
    }
    outputs.iter().for_each(|id| _ = signless.remove(id));
}

/// How the `integers` of a `quantize` or a `dequantize` are stored: if possible, as the integer kernel takes them.
fn element(builder: &Builder<'_>, node: Node<'_>, integers: Value<'_>) -> Element {
    let affine = affine(node, integers.dtype()).expect("the role checked the parameters");
    quantized_element(match builder.target.signless.contains(&integers.id()) {
        true => affine.with_sign(IntegerProduct::takes_signed_input(
            &builder.target.packer.cpu,
        )),
        false => affine,
    })
}

fn quantize(builder: &mut Builder<'_>, chain: &mut Expression, node: Node<'_>) -> Result<Operand> {
    chain.output = element(builder, node, node.output());
    chain.operand(builder, node.input(0))
}

fn halve(builder: &mut Builder<'_>, chain: &mut Expression, node: Node<'_>) -> Result<Operand> {
    chain.output = Element::plain(DType::F16);
    chain.operand(builder, node.input(0))
}

fn dequantize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let bytes = builder.stored(node.input(0))?;
    Ok(View {
        element: element(builder, node, node.input(0)),
        ..bytes
    })
}

fn dynamic_quantize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let axes = row_major(x.rank());
    let min = reduce(builder, &x, ReductionKind::Min, &axes).with_axes([]);
    let max = reduce(builder, &x, ReductionKind::Max, &axes).with_axes([]);
    let zero = Operand::Constant(0.0);

    let mut scale = Expression::new(&[]);
    let lowest = scale.apply(builder, Function::Binary(BinaryOp::Min), zero, &min);
    let highest = scale.apply(builder, Function::Binary(BinaryOp::Max), zero, &max);
    scale.push(
        Function::ScaleOfRange,
        &[lowest, highest, Operand::Constant(u8::MAX.into())],
    );
    let scale = scale.emit(builder);

    let mut zero_point = Expression::new(&[]);
    let lowest = zero_point.apply(builder, Function::Binary(BinaryOp::Min), zero, &min);
    let steps = zero_point.apply(builder, Function::DIV, lowest, &scale);
    zero_point.push(Function::Unary(UnaryOp::Abs), &[steps]);
    zero_point.output = quantized_element(PLAIN_BYTES);
    let zero_point = zero_point.emit(builder);

    let offset = builder.decoded(&zero_point);
    let mut y = Expression::new(&x.shape);
    let number = y.read(builder, &x);
    let steps = y.apply(builder, Function::DIV, number, &scale);
    let steps = y.push(Function::Unary(UnaryOp::Round), &[steps]);
    y.apply(builder, Function::ADD, steps, &offset);
    y.output = quantized_element(PLAIN_BYTES);
    Ok(vec![y.emit(builder), scale, zero_point])
}
