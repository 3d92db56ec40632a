//! Products of integers that do not suit the integer kernel: depthwise ones, and those of two computed operands. The float
//! kernels do them, and never round, because each sum stays below 2^24.

use tenfold_ir::Op;
use tenfold_kernels::Affine;
use tenfold_lower::operators::windows::Windows;
use tenfold_lower::{Expression, Function, Node, Operand, Result, Value, View};
use tenfold_tensor::{DType, Tensor};

use super::convolution::Convolution;
use super::integers::{
    INPUT_ZERO_POINT, MAX_DEPTH, WEIGHT_ZERO_POINT, optional_weight, stored_weights,
};
use super::products::batched;
use super::quantized::as_numbers;
use super::stored::Weights;
use super::target::{Builder, Role, Tail};
use super::typed::{add_whole_numbers, integers_to_floats};
use crate::functions::quantized_element;
use crate::method::FEW_CHANNELS;

/// This many products of bytes less their zero points, and a bias below [`BIAS_STEP`], stay below 2^24.
const MAX_TERMS: usize = 256;
/// A bias is added as a remainder and then a multiple of this. Both are exact as floats, so only the total is rounded.
const BIAS_STEP: i64 = 1 << 16;
/// With a larger bias, a sum could wrap around.
const MAX_BIAS: i64 = i32::MAX as i64 - (1 << 24);

pub fn role(node: Node<'_>) -> Option<Role> {
    match node.op() {
        Op::ConvInteger { .. } if is_short_convolution(node) => Some(Role::Anchor(convolution)),
        Op::MatMulInteger => {
            let (&[.., _, depth], [.., _, _]) = (node.input(0).shape(), node.input(1).shape())
            else {
                return None;
            };
            (depth <= MAX_DEPTH).then_some(Role::Anchor(product))
        }
        _ => None,
    }
}

fn is_short_convolution(node: Node<'_>) -> bool {
    let weights = node.input(1);
    weights.is_constant()
        && node.is_constant_from(WEIGHT_ZERO_POINT)
        && Windows::of(node).is_some()
        && weights.shape()[1] < FEW_CHANNELS
        && weights.len() / weights.shape()[0] <= MAX_TERMS
}

pub fn rescales_sums(product: Node<'_>, bias: Option<Value<'_>>) -> bool {
    let cannot_wrap = |bias: Value<'_>| {
        let biases = bias.tensor().and_then(|bias| bias.to_i64s().ok());
        biases.is_some_and(|biases| biases.iter().all(|bias| bias.abs() <= MAX_BIAS))
    };
    matches!(product.op(), Op::ConvInteger { .. }) && bias.is_none_or(cannot_wrap)
}

/// The first or the second operand less its zero point, as floats or as bytes that stand for them.
fn centred(builder: &mut Builder<'_>, node: Node<'_>, index: usize) -> Result<View> {
    let bytes = as_numbers(builder.stored(node.input(index))?);
    let Some(zero) = node.optional(INPUT_ZERO_POINT + index) else {
        return Ok(bytes);
    };
    if let Some(zero) = zero.tensor().filter(|zero| zero.len() == 1) {
        let element = quantized_element(Affine {
            zero_point: zero.bytes()[0],
            ..Affine::plain(bytes.element.dtype == DType::I8)
        });
        return Ok(View { element, ..bytes });
    }
    let zeros = as_numbers(builder.stored(zero)?);
    let zeros = match builder.decoded(&zeros) {
        zeros if zeros.len() == 1 => zeros.with_axes([]),
        // A list has one for each row of the first operand.
        zeros if zeros.rank() == 1 && index == 0 => zeros.along(0, 2),
        zeros => zeros,
    };
    let mut difference = Expression::new(&bytes.shape);
    let number = difference.read(builder, &bytes);
    difference.apply(builder, Function::SUB, number, &zeros);
    Ok(difference.emit(builder))
}

/// The filters less their zero points.
fn centred_filters(builder: &Builder<'_>, node: Node<'_>) -> Result<Tensor> {
    let filters = builder.weight(node.input(1))?;
    let zeros = optional_weight(builder, node.optional(WEIGHT_ZERO_POINT))?;
    let zeros = zeros.map_or(Ok(vec![0]), Tensor::to_i64s)?;
    let weights = filters.to_i64s()?;
    let each = weights
        .chunks(filters.len() / filters.shape()[0])
        .zip(zeros.iter().cycle());
    let floats =
        each.flat_map(|(filter, zero)| filter.iter().map(move |weight| (weight - zero) as f32));
    Ok(Tensor::new(filters.shape(), floats.collect())?)
}

/// Floats whose sum is each bias: one list, or two if the biases are too large to be added to `terms` products exactly.
fn bias_parts(biases: &[i64], terms: usize) -> Vec<Vec<f32>> {
    let part = |of: fn(i64) -> i64| Vec::from_iter(biases.iter().map(|&bias| of(bias) as f32));
    let room = (1 << f32::MANTISSA_DIGITS) - terms as i64 * i64::from(u8::MAX).pow(2);
    if biases.iter().all(|bias| bias.abs() <= room) {
        return vec![part(|bias| bias)];
    }
    vec![
        part(|bias| bias % BIAS_STEP),
        part(|bias| bias - bias % BIAS_STEP),
    ]
}

fn convolution(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let image = centred(builder, node, 0)?;
    let filters = centred_filters(builder, node)?;
    let mut conv = Convolution::new(node, &image, Weights::plain(&filters));
    conv.stored = stored_weights(builder, node, None)?;
    let rescaling = builder.rescaling(node);
    let mut epilogue = Expression::new(node.shape());
    let mut sums = Operand::Source;
    if let Some(bias) = optional_weight(builder, rescaling.bias)? {
        for part in bias_parts(&bias.to_i64s()?, filters.len() / filters.shape()[0]) {
            let part = builder.constant(Tensor::new(bias.shape(), part)?);
            sums = epilogue.apply(builder, Function::ADD, sums, &part);
        }
    }
    if let Some(factor) = rescaling.factor {
        let factor = builder.stored(factor)?;
        epilogue.apply(builder, Function::MUL, sums, &factor);
    }
    epilogue.append(builder, tail)?;
    let task = conv.task(builder)?;
    let result = epilogue.emit_after(builder, task, &conv.windows.order);
    Ok(match node.output().dtype() {
        DType::I32 => add_whole_numbers(builder, None, &result),
        _ => result,
    })
}

/// A long sum is cut into parts that floats hold exactly, and those are added as integers.
fn product(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let left = centred(builder, node, 0)?;
    let left = builder.decoded(&left);
    let right = centred(builder, node, 1)?;
    let right = builder.decoded(&right);
    let depth = left.shape[left.rank() - 1];
    let parts = depth.div_ceil(MAX_TERMS).pinned();
    let gives_floats = node.output().dtype() == DType::F32;
    let mut total = None;
    for first in (0..parts).map(|part| part * MAX_TERMS) {
        let terms = (depth - first).at_most(MAX_TERMS);
        let left = left.sliced(left.rank() - 1, first, terms);
        let right = right.sliced(right.rank() - 2, first, terms);
        let sums = batched(builder, left, right, node.shape());
        if parts == 1 && gives_floats {
            return tail.emit_on(builder, sums);
        }
        total = Some(add_whole_numbers(builder, total.as_ref(), &sums));
    }
    let total = total.expect("no operand is empty");
    if !gives_floats {
        return Ok(total);
    }
    let floats = integers_to_floats(builder, &total);
    tail.emit_on(builder, floats)
}
