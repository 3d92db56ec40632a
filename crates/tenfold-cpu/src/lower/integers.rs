//! Products of bytes: the integer operators, and float ones whose input and weights are both quantized.

use tenfold_ir::Op;
use tenfold_kernels::{Affine, IntegerProduct};
use tenfold_lower::operators::windows::Windows;
use tenfold_lower::{Element, Expression, Node, Result, Task, View, row_major};
use tenfold_tensor::DType;

use super::stored::{Matrix, Scaling, Weights};
use super::sums::Input;
use super::target::{Builder, Role, Tail};
use super::typed::flip_signs;
use crate::functions::kernel_affine;
use crate::method::{Method, SumWeights};

/// Up to this many products of bytes, a sum cannot leave `i32`.
const MAX_DEPTH: usize = 1 << 15;
/// The kernel multiplies this many bytes at once.
const MIN_RUN_LEN: usize = 4;

const INPUT_ZERO_POINT: usize = 2;
const WEIGHT_ZERO_POINT: usize = 3;

pub fn role(node: Node<'_>) -> Option<Role> {
    let weights = node.optional(1).filter(|weights| weights.is_constant())?;
    let (channels, columns) = match (node.op(), weights.shape()) {
        (Op::MatMulInteger, &[depth, columns]) => (depth, columns),
        (Op::ConvInteger { .. }, &[filters, channels, ..]) if Windows::of(node).is_some() => {
            (channels, filters)
        }
        _ => return None,
    };
    let has_one_input_zero = node
        .optional(INPUT_ZERO_POINT)
        .is_none_or(|zero| zero.len() == 1);
    let has_column_zeros = node
        .optional(WEIGHT_ZERO_POINT)
        .is_none_or(|zero| zero.is_constant() && (zero.len() == 1 || zero.len() == columns));
    // Padding must hold the zero point before the run.
    let has_known_padding =
        matches!(node.op(), Op::MatMulInteger) || node.is_constant_from(INPUT_ZERO_POINT);
    (channels >= MIN_RUN_LEN && has_one_input_zero && has_column_zeros && has_known_padding)
        .then_some(Role::Anchor(lower))
}

/// The task for a product of a quantized input and quantized weights, if the integer kernel can do it.
pub fn on_bytes(
    builder: &mut Builder<'_>,
    name: &'static str,
    input: &Input,
    weights: &Weights<'_>,
    matrix: Matrix,
) -> Result<Option<Task<Method>>> {
    match kernel_affine(input.view.element) {
        Some(affine) if matrix.layout.depth <= MAX_DEPTH => {
            task(builder, name, input, affine, weights, matrix)
        }
        _ => Ok(None),
    }
}

fn task(
    builder: &mut Builder<'_>,
    name: &'static str,
    input: &Input,
    affine: Affine,
    weights: &Weights<'_>,
    matrix: Matrix,
) -> Result<Option<Task<Method>>> {
    let Some(run_len) = input.integer_run_len(matrix.layout) else {
        return Ok(None);
    };
    let Some(packed) = weights.integers(&builder.target.packer, matrix, run_len)? else {
        return Ok(None);
    };
    let input = Input {
        view: with_kernels_sign(builder, &input.view),
        windows: input.windows.clone(),
    };
    let affine = affine.with_sign(input.view.element.dtype == DType::I8);
    Ok(Some(input.task(
        name,
        matrix.layout,
        SumWeights::Integers {
            packed,
            input: affine,
        },
    )))
}

fn with_kernels_sign(builder: &mut Builder<'_>, bytes: &View) -> View {
    let is_signed = bytes.element.dtype == DType::I8;
    if is_signed == IntegerProduct::takes_signed_input(&builder.target.packer.cpu) {
        return bytes.clone();
    }
    flip_signs(builder, bytes)
}

/// Its result is `i32`, or `f32` if it was fused with a cast. Only then can anything follow it.
fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let bytes = builder.stored(node.input(0))?;
    let zero_points = node
        .optional(WEIGHT_ZERO_POINT)
        .map(|zero| builder.weight(zero))
        .transpose()?;
    let stored = builder.weight(node.input(1))?;
    let with_columns_along = |axis| Weights {
        scaling: Some(Scaling {
            scales: None,
            zero_points,
            axis,
            block: 0,
        }),
        ..Weights::plain(stored)
    };
    let zero_point = node.optional(INPUT_ZERO_POINT);
    let affine = Affine {
        scale: 1.0,
        zero_point: zero_point
            .and_then(|zero| zero.tensor())
            .map_or(0, |zero| zero.bytes()[0]),
        is_signed: bytes.element.dtype == DType::I8,
    };
    let (task, order) = if let Op::ConvInteger { groups, .. } = *node.op() {
        let Windows { axes, order } = Windows::of_taken(node);
        let input = Input::image(builder, &bytes.permuted(&order), &axes);
        let weights = with_columns_along(0);
        let matrix = weights
            .filters(groups)
            .expect("a row-major tensor takes any shape");
        (
            task(builder, "integer_conv", &input, affine, &weights, matrix)?,
            order,
        )
    } else {
        let input = Input::rows(builder, &bytes);
        let weights = with_columns_along(1);
        (
            task(
                builder,
                "integer_matmul",
                &input,
                affine,
                &weights,
                weights.matrix(),
            )?,
            row_major(node.output().rank()),
        )
    };
    let mut task = task.expect("the role checked the weights");
    if let Some(computed) = zero_point.filter(|zero| !zero.is_constant()) {
        let computed = builder.stored(computed)?;
        task = task.reading([&with_kernels_sign(builder, &computed)]);
    }
    let mut epilogue = Expression::new(node.shape());
    epilogue.output = Element::plain(node.output().dtype());
    epilogue.append(builder, tail)?;
    Ok(epilogue.emit_after(builder, task, &order))
}
