//! Products of bytes: the integer operators, and float ones whose input and weights are both quantized.

use std::sync::Arc;

use tenfold_ir::Op;
use tenfold_kernels::{Affine, IntegerProduct};
use tenfold_lower::operators::windows::Windows;
use tenfold_lower::{Element, Expression, Node, Result, Task, Value, View, row_major};
use tenfold_tensor::{DType, Tensor};

use super::convolution::Convolution;
use super::exact_floats;
use super::stored::{Matrix, Scaling, Weights};
use super::sums::{Input, gains_from_padding};
use super::target::{Builder, Role, Tail};
use super::typed::flip_signs;
use crate::functions::kernel_affine;
use crate::method::{Method, SumWeights};

/// Up to this many products of bytes, a sum cannot leave `i32`.
pub const MAX_DEPTH: usize = 1 << 15;
/// The kernel multiplies this many bytes at once.
const MIN_RUN_LEN: usize = 4;

pub const INPUT_ZERO_POINT: usize = 2;
pub const WEIGHT_ZERO_POINT: usize = 3;

pub fn role(node: Node<'_>) -> Option<Role> {
    match node.op() {
        Op::MatMulInteger | Op::ConvInteger { .. } if suits_kernel(node) => {
            Some(Role::Anchor(lower))
        }
        _ => exact_floats::role(node),
    }
}

/// Whether a product can take over the bias that is added to its sums, and a factor.
pub fn rescales_sums(product: Node<'_>, bias: Option<Value<'_>>) -> bool {
    suits_kernel(product) || exact_floats::rescales_sums(product, bias)
}

fn suits_kernel(node: Node<'_>) -> bool {
    let weights = node.input(1);
    if !weights.is_constant() {
        return false;
    }
    let (has_long_runs, columns) = match (node.op(), weights.shape()) {
        (Op::MatMulInteger, &[depth, columns]) => (depth >= MIN_RUN_LEN, columns),
        (&Op::ConvInteger { groups, .. }, &[filters, channels, ..]) => {
            let has_long_runs =
                |windows| run_len(&windows, groups, channels.pinned()) >= MIN_RUN_LEN;
            (Windows::of(node).is_some_and(has_long_runs), filters)
        }
        _ => return false,
    };
    let has_one_input_zero = node
        .optional(INPUT_ZERO_POINT)
        .is_none_or(|zero| zero.len() == 1);
    let has_column_zeros = node
        .optional(WEIGHT_ZERO_POINT)
        .is_none_or(|zero| zero.is_constant() && (zero.len() == 1 || zero.len() == columns));
    has_long_runs && has_one_input_zero && has_column_zeros
}

/// The bytes of a window that are sure to lie next to each other.
fn run_len(windows: &Windows, groups: usize, channels: usize) -> usize {
    match windows.axes.last() {
        Some(last) if last.taps.dilation == 1 && gains_from_padding(windows, groups, channels) => {
            channels * last.taps.kernel
        }
        _ => channels,
    }
}

/// The task for a product of a quantized input and quantized weights, if the integer kernel can do it.
pub fn on_bytes(
    builder: &mut Builder<'_>,
    name: &'static str,
    input: &Input,
    weights: &Weights<'_>,
    matrix: Matrix,
) -> Result<Option<Task<Method>>> {
    let product = ByteProduct {
        name,
        input: input.clone(),
        weights: weights.clone(),
        matrix,
    };
    match kernel_affine(input.view.element) {
        Some(affine) if matrix.layout.depth <= MAX_DEPTH => product.task(builder, affine, None),
        _ => Ok(None),
    }
}

struct ByteProduct<'a> {
    name: &'static str,
    input: Input,
    weights: Weights<'a>,
    matrix: Matrix,
}

impl ByteProduct<'_> {
    fn task(
        self,
        builder: &mut Builder<'_>,
        affine: Affine,
        bias: Option<&Tensor>,
    ) -> Result<Option<Task<Method>>> {
        let layout = self.matrix.layout;
        let Some(run_len) = self.input.integer_run_len(layout) else {
            return Ok(None);
        };
        let Some(packed) = self
            .weights
            .integers(&builder.target.packer, self.matrix, run_len)?
        else {
            return Ok(None);
        };
        let input = Input {
            view: with_kernels_sign(builder, &self.input.view),
            ..self.input
        };
        let by_column = |biases: Vec<i64>| {
            let biases = biases.iter().map(|&bias| bias as i32);
            Arc::from_iter(biases.cycle().take(layout.groups * layout.columns))
        };
        let weights = SumWeights::Integers {
            packed,
            input: affine.with_sign(input.view.element.dtype == DType::I8),
            biases: bias.map(Tensor::to_i64s).transpose()?.map(by_column),
        };
        Ok(Some(input.task(self.name, layout, weights)))
    }
}

fn with_kernels_sign(builder: &mut Builder<'_>, bytes: &View) -> View {
    let is_signed = bytes.element.dtype == DType::I8;
    if is_signed == IntegerProduct::takes_signed_input(&builder.target.packer.cpu) {
        return bytes.clone();
    }
    flip_signs(builder, bytes)
}

/// The elements of a constant that may be absent.
pub fn optional_weight<'a>(
    builder: &Builder<'_>,
    value: Option<Value<'a>>,
) -> Result<Option<&'a Tensor>> {
    value.map(|value| builder.weight(value)).transpose()
}

/// An integer operator's weights, with their zero points.
pub fn stored_weights<'a>(
    builder: &Builder<'_>,
    node: Node<'a>,
    scales: Option<&'a Tensor>,
) -> Result<Weights<'a>> {
    let scaling = Scaling {
        scales,
        zero_points: optional_weight(builder, node.optional(WEIGHT_ZERO_POINT))?,
        levels: None,
        allows_rounding: false,
        axis: usize::from(!matches!(node.op(), Op::ConvInteger { .. })),
        block: 0,
    };
    Ok(Weights {
        scaling: Some(scaling),
        ..Weights::plain(builder.weight(node.input(1))?)
    })
}

/// Its result is `i32`, or `f32` if it was fused with a cast. Only then can anything follow it.
fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let bytes = builder.stored(node.input(0))?;
    let rescaling = builder.rescaling(node);
    let weights = stored_weights(builder, node, optional_weight(builder, rescaling.factor)?)?;
    let zero_point = node.optional(INPUT_ZERO_POINT);
    let affine = Affine {
        zero_point: zero_point
            .and_then(|zero| zero.tensor())
            .map_or(0, |zero| zero.bytes()[0]),
        ..Affine::plain(bytes.element.dtype == DType::I8)
    };
    let computed_zero = zero_point.filter(|zero| !zero.is_constant());
    let computed_zero = computed_zero.map(|zero| builder.stored(zero)).transpose()?;

    let (product, order) = if let Op::ConvInteger { groups, .. } = *node.op() {
        let conv = Convolution::new(node, &bytes, weights.clone());
        let zero = match &computed_zero {
            Some(zero) => zero.with_axes([]),
            None => builder.constant(Tensor::scalar(affine.zero_point)),
        };
        let product = ByteProduct {
            name: "integer_conv",
            input: conv.input(builder, Some(zero)),
            matrix: weights
                .filters(groups)
                .expect("a row-major tensor takes any shape"),
            weights,
        };
        (product, conv.windows.order)
    } else {
        let product = ByteProduct {
            name: "integer_matmul",
            input: Input::rows(builder, &bytes),
            matrix: weights.matrix(),
            weights,
        };
        (product, row_major(node.output().rank()))
    };
    let bias = optional_weight(builder, rescaling.bias)?;
    let task = product
        .task(builder, affine, bias)?
        .expect("the role checked the weights");
    let task = task.reading(&computed_zero.map(|zero| with_kernels_sign(builder, &zero)));
    let mut epilogue = Expression::new(node.shape());
    epilogue.output = Element::plain(node.output().dtype());
    epilogue.append(builder, tail)?;
    Ok(epilogue.emit_after(builder, task, &order))
}
