//! Matrix products and attention.

use tenfold_ir::{Op, UnaryOp};
use tenfold_lower::operators::matrices::{as_matrix, scale_and_add};
use tenfold_lower::{Function, Node, Order, Result, StoredConstant, View, row_major};
use tenfold_runtime::{Constant, Size, Sizes};
use tenfold_tensor::DType;

use super::multiplication::{Operand, Output, Product};
use super::normalization::softmax_along;
use super::rules::{Rule, TOO_LONG, require, require_held, require_reals};
use super::target::{Builder, Role, Tail};
use super::tiling::Extents;
use super::unfinished::Unfinished;
use crate::shader::Shader;

/// Some drivers end a thread's loops in silence after 65,535 turns. A thread takes at most every 16th of these terms.
pub const MAX_DEPTH: usize = 1 << 19;

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let rule = match node.op() {
        Op::MatMul | Op::Gemm { .. } => require_reals(node).map(|()| Role::Anchor(matmul)),
        Op::MatMulInteger => require_held(node).map(|()| Role::Anchor(matmul)),
        Op::Attention { .. } => {
            let has_few_keys = node.input(1).shape()[2] <= MAX_DEPTH;
            require(has_few_keys, TOO_LONG)
                .and(require_reals(node))
                .map(|()| Role::Anchor(attention))
        }
        _ => return None,
    };
    Some(require(depth(node)? <= MAX_DEPTH, TOO_LONG).and(rule))
}

fn depth(node: Node<'_>) -> Option<Size> {
    let shape = node.input(0).shape();
    if matches!(
        node.op(),
        Op::Gemm {
            transpose_a: true,
            ..
        }
    ) {
        shape.first()
    } else {
        shape.last()
    }
    .copied()
}

/// The number of an attention's scores.
pub fn scores(node: Node<'_>) -> Option<Size> {
    matches!(node.op(), Op::Attention { .. })
        .then(|| node.shape()[..3].iter().product::<Size>() * node.input(1).shape()[2])
}

pub fn operations(node: Node<'_>) -> Option<Size> {
    let sums = match node.op() {
        Op::MatMul | Op::Gemm { .. } | Op::MatMulInteger => node.output().len(),
        _ => scores(node)? * 2,
    };
    Some(sums * depth(node)? * 2)
}

pub fn type_of_sums(node: Node<'_>) -> DType {
    if matches!(node.op(), Op::MatMulInteger | Op::ConvInteger { .. }) {
        DType::I32
    } else {
        DType::F32
    }
}

/// Weights with their axes in `order` in memory. They are uploaded from what the file holds, behind any transpose.
fn weights(
    builder: &mut Builder<'_>,
    constant: &Constant,
    order: &[usize],
    dtype: DType,
) -> Result<View> {
    if let Some((Op::Transpose { perm: Some(perm) }, [Some(stored)])) = constant.derivation() {
        let order = Order::from_iter(order.iter().map(|&axis| perm[axis]));
        return Ok(weights(builder, stored, &order, dtype)?.permuted(perm));
    }
    let tensor = constant.tensor(builder.cx)?.clone();
    Ok(builder.constant_as(
        StoredConstant {
            tensor,
            order: order.into(),
        },
        dtype,
    ))
}

/// One of the two operands of a product. Weights are uploaded in `order`, and integers lose their zero points, of which a
/// vector lies along the axis that has `axes_after` after it.
pub fn operand(
    builder: &mut Builder<'_>,
    node: Node<'_>,
    index: usize,
    order: &[usize],
    axes_after: usize,
) -> Result<View> {
    let is_real = type_of_sums(node) == DType::F32;
    // Products of bytes are exact only in `f32`.
    let dtype = if builder.target.device.uses_halves && is_real {
        DType::F16
    } else {
        DType::F32
    };
    let view = match node.input(index).constant() {
        Some(constant) => weights(builder, constant, order, dtype)?,
        None => builder.input(node, index)?,
    };
    let zero = if is_real {
        None
    } else {
        builder.optional_input(node, index + 2)?
    };
    let Some(zero) = zero else { return Ok(view) };
    let zero = match zero.rank() {
        _ if zero.len() == 1 => zero.with_axes([]),
        1 => zero.along(0, 1 + axes_after),
        _ => zero,
    };
    Ok(Unfinished::reading(builder, &view)
        .then_with(builder, Function::SUB, &zero)
        .emit(builder))
}

/// Multiplies stacks of matrices that broadcast against each other.
pub fn multiply(
    builder: &mut Builder<'_>,
    name: &'static str,
    operands: [&View; 2],
    output: Output<'_>,
) -> Unfinished {
    let rank = operands[0].rank().max(operands[1].rank());
    let [rows, columns] = [rank - 2, rank - 1];
    let size_along = |axis: usize| {
        let sizes = operands
            .iter()
            .filter_map(|view| Some(view.shape[(axis + view.rank()).checked_sub(rank)?]));
        sizes
            .into_iter()
            .find(|&size| size != 1)
            .unwrap_or(1.into())
    };
    let stack: Sizes = (0..rows).map(size_along).collect();
    let [left, right] =
        operands.map(|view| view.broadcast(&[&stack, &view.shape[view.rank() - 2..]].concat()));
    // The left matrices that share one right matrix are one tall matrix.
    let batch_axes = right.strides[..rows]
        .iter()
        .rposition(|&stride| stride > 0)
        .map_or(0, |axis| axis + 1);

    let mut shader = Shader::default();
    let offsets = [
        ("left_batch", &left, 0..batch_axes),
        ("right_batch", &right, 0..batch_axes),
        ("left_row", &left, batch_axes..columns),
    ];
    for (function, view, axes) in offsets {
        let offset = shader.offset(axes.map(|axis| view.axis(axis)), "index");
        shader.add(&format!(
            "fn {function}(index: i32) -> i32 {{ return {offset}; }}"
        ));
    }
    shader.set("depth", left.shape[columns]);
    shader.set("left_step", left.strides[columns]);
    shader.set("right_step", right.strides[rows]);
    shader.set("column_step", right.strides[columns]);
    shader.add(include_str!("../wgsl/matrices.wgsl"));
    let product = Product {
        name,
        left: Operand {
            view: &left,
            terms: columns,
            outputs: rows,
        },
        right: Operand {
            view: &right,
            terms: rows,
            outputs: columns,
        },
        extents: Extents {
            batches: left.shape[..batch_axes].iter().product(),
            rows: left.shape[batch_axes..columns].iter().product(),
            columns: right.shape[columns],
            depth: left.shape[columns],
        },
        has_groups: false,
    };
    product.start(builder, shader, output)
}

fn matmul(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    // The kernels read neighbouring columns together.
    let is_transposed = matches!(
        node.op(),
        Op::Gemm {
            transpose_b: true,
            ..
        }
    );
    let order = if is_transposed {
        Order::from_slice(&[1, 0])
    } else {
        row_major(node.input(1).rank())
    };
    let left = as_matrix(
        node.op(),
        0,
        operand(builder, node, 0, &row_major(node.input(0).rank()), 1)?,
    );
    let right = as_matrix(node.op(), 1, operand(builder, node, 1, &order, 0)?);
    let output = Output {
        sums: type_of_sums(node),
        shape: node.shape(),
        order: &row_major(node.output().rank()),
    };
    let mut product = multiply(builder, "matmul", [&left, &right], output);
    product.result = scale_and_add(builder, &mut product.chain, node, product.result)?;
    product.finish(builder, tail, node.output().dtype())
}

fn attention(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::Attention { scale, zero_nans } = *node.op() else {
        unreachable!("the rule is for attention")
    };
    let query = builder.input(node, 0)?;
    let key = builder.input(node, 1)?;
    let value = builder.input(node, 2)?;
    let mask = builder.optional_input(node, 3)?;
    let by_group = |view: &View| view.split_axis(1, key.shape[1]);

    let shape = [query.shape[0], query.shape[1], query.shape[2], key.shape[2]];
    let output = Output {
        sums: DType::F32,
        shape: &shape,
        order: &[0, 1, 2, 3],
    };
    let keys = by_group(&key.permuted(&[0, 1, 3, 2]));
    let scores = multiply(
        builder,
        "attention_scores",
        [&by_group(&query), &keys],
        output,
    )
    .then(Function::MUL, &[scale])
    .then_with(builder, Function::ADD, &mask)
    .emit(builder);

    let mut weights = softmax_along(builder, &scores, 3);
    if zero_nans {
        let is_nan = weights
            .chain
            .push(Function::Unary(UnaryOp::IsNan), &[weights.result]);
        weights.chain.push(
            Function::Select,
            &[
                is_nan,
                tenfold_lower::Operand::Constant(0.0),
                weights.result,
            ],
        );
    }
    let weights = by_group(&weights.emit(builder));
    let output = Output {
        shape: node.shape(),
        ..output
    };
    multiply(
        builder,
        "attention_values",
        [&weights, &by_group(&value)],
        output,
    )
    .finish(builder, tail, DType::F32)
}
