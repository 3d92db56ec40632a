//! Matrix products and attention.

use tenfold_ir::Op;
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Shape};

use super::elementwise::compute;
use super::multiplication::{Operand, Output, Product};
use super::normalization::softmax_along;
use super::{Builder, Lower, Rule, TOO_LONG, is_held, is_real, require, with_operands};
use crate::Result;
use crate::shader::Shader;
use crate::view::{Element, View, row_major};

/// Some drivers end a thread's loops in silence after 65,535 turns. A thread takes at most every 16th of these terms.
pub const MAX_DEPTH: usize = 1 << 19;

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let (suits, lower): (fn(DType) -> bool, Lower) = match node.op {
        Op::MatMul | Op::Gemm { .. } => (is_real, matmul),
        Op::MatMulInteger => (is_held, matmul),
        Op::Attention { .. } => (is_real, attention),
        _ => return None,
    };
    let keys = if matches!(node.op, Op::Attention { .. }) {
        trace[node.input(1)?].shape[2]
    } else {
        0
    };
    Some(
        require(depth(node, trace)?.max(keys) <= MAX_DEPTH, TOO_LONG)
            .and_then(|()| with_operands(node, trace, usize::MAX, suits, lower)),
    )
}

fn depth(node: &StaticNode, trace: &Trace) -> Option<usize> {
    let shape = &trace[node.input(0)?].shape;
    if matches!(
        node.op,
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

/// The number of an attention's scores, or 0 for any other node.
pub fn scores(node: &StaticNode, trace: &Trace) -> usize {
    let (Op::Attention { .. }, Some(query), Some(key)) = (&node.op, node.input(0), node.input(1))
    else {
        return 0;
    };
    trace[query].shape[..3]
        .iter()
        .fold(trace[key].shape[2], |count, &size| {
            count.saturating_mul(size)
        })
}

pub fn operations(node: &StaticNode, trace: &Trace) -> Option<f64> {
    let sums = match node.op {
        Op::MatMul | Op::Gemm { .. } | Op::MatMulInteger => {
            trace[node.outputs[0]].shape.iter().product()
        }
        Op::Attention { .. } => 2 * scores(node, trace),
        _ => return None,
    };
    Some(2.0 * sums as f64 * depth(node, trace)? as f64)
}

/// One of the two operands of a product. Weights are uploaded in `order`, and integers lose their zero points, of which a
/// vector lies along the axis that has `axes_after` after it.
pub fn operand(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    index: usize,
    order: Option<&[usize]>,
    axes_after: usize,
) -> Result<View> {
    let sums = Element::of(builder.trace[node.outputs[0]].dtype);
    // Products of bytes are exact only in `f32`.
    let stored = if builder.device.uses_halves && sums == Element::Float {
        Element::Half
    } else {
        Element::Float
    };
    let view = match &builder.value(node, index).constant {
        Some(constant) => builder.constant(constant, order, stored)?,
        None => builder.input(node, index)?,
    };
    if sums != Element::Integer {
        return Ok(view);
    }
    let Some(zero) = builder.optional_input(node, index + 2)? else {
        return Ok(view);
    };
    let zero = match zero.rank() {
        _ if zero.len() == 1 => zero.with_axes([]),
        1 => zero.along(0, 1 + axes_after),
        _ => zero,
    };
    Ok(compute(builder, &view.shape, "$0 - $1", [&view, &zero]))
}

/// Multiplies stacks of matrices that broadcast against each other.
pub fn multiply(
    builder: &mut Builder<'_>,
    name: &'static str,
    [left, right]: [&View; 2],
    output: Output<'_>,
) -> View {
    let rank = left.rank().max(right.rank());
    let size = |view: &View, axis: usize| {
        (axis + view.rank())
            .checked_sub(rank)
            .map_or(1, |axis| view.shape[axis])
    };
    let stack: Shape = (0..rank - 2)
        .map(|axis| size(left, axis).max(size(right, axis)))
        .collect();
    let [left, right] = [left, right]
        .map(|view| view.broadcast(&[&stack, &view.shape[view.rank() - 2..]].concat()));
    // The left matrices that share one right matrix are one tall matrix.
    let batch_axes = right.strides[..rank - 2]
        .iter()
        .rposition(|&stride| stride > 0)
        .map_or(0, |axis| axis + 1);
    let count = |axes: std::ops::Range<usize>| left.shape[axes].iter().product();

    let mut shader = Shader::default();
    let offsets = [
        ("left_batch", &left, 0..batch_axes),
        ("right_batch", &right, 0..batch_axes),
        ("left_row", &left, batch_axes..rank - 1),
    ];
    for (function, view, axes) in offsets {
        let offset = shader.offset(&view.axes(axes), "index");
        shader.add(&format!(
            "fn {function}(index: i32) -> i32 {{ return {offset}; }}"
        ));
    }
    let (depth, columns) = (left.shape[rank - 1], right.shape[rank - 1]);
    shader.set([("depth", depth), ("left_step", left.strides[rank - 1])]);
    shader.set([
        ("right_step", right.strides[rank - 2]),
        ("column_step", right.strides[rank - 1]),
    ]);
    shader.add(include_str!("../wgsl/matrices.wgsl"));
    let (batches, rows) = (count(0..batch_axes), count(batch_axes..rank - 1));
    let left = Operand {
        view: &left,
        terms: rank - 1,
        outputs: rank - 2,
    };
    let right = Operand {
        view: &right,
        terms: rank - 2,
        outputs: rank - 1,
    };
    Product {
        name,
        left,
        right,
        batches,
        rows,
        columns,
        depth,
        groups: None,
    }
    .emit(builder, shader, output)
}

fn matmul(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    // The kernels read neighbouring columns together.
    let is_transposed = matches!(
        node.op,
        Op::Gemm {
            transpose_b: true,
            ..
        }
    );
    let order = if is_transposed {
        Shape::from_slice(&[1, 0])
    } else {
        row_major(builder.value(node, 1).shape.len())
    };
    let (left, right) = (
        operand(builder, node, 0, None, 1)?,
        operand(builder, node, 1, Some(&order), 0)?,
    );
    let matrix = |view: View, index: usize| match node.op {
        Op::Gemm {
            transpose_a,
            transpose_b,
            ..
        } if [transpose_a, transpose_b][index] => view.permuted(&[1, 0]),
        _ if view.rank() == 1 => view.along(1 - index, 2),
        _ => view,
    };
    let (shape, sums) = (
        builder.output_shape(node),
        Element::of(builder.trace[node.outputs[0]].dtype),
    );
    let output = Output {
        sums,
        shape,
        order: &row_major(shape.len()),
    };
    let product = multiply(
        builder,
        "matmul",
        [&matrix(left, 0), &matrix(right, 1)],
        output,
    );
    let Op::Gemm { alpha, beta, .. } = node.op else {
        return Ok(vec![product]);
    };
    let addend = builder
        .optional_input(node, 2)?
        .filter(|_| beta != 0.0)
        .unwrap_or(View::number(0.0));
    Ok(vec![compute(
        builder,
        shape,
        "$0 * $1 + $2 * $3",
        [&product, &View::number(alpha), &addend, &View::number(beta)],
    )])
}

fn attention(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Attention { scale, zero_nans } = node.op else {
        unreachable!("the rule is for attention")
    };
    let (query, key, value) = (
        builder.input(node, 0)?,
        builder.input(node, 1)?,
        builder.input(node, 2)?,
    );
    let mask = builder
        .optional_input(node, 3)?
        .unwrap_or(View::number(0.0));
    let groups = key.shape[1];
    let by_group = |view: &View| {
        let ([heads, stride], all) = ([view.shape[1], view.strides[1]], view.axes(0..4));
        view.with_axes([
            all[0],
            [groups, stride * (heads / groups)],
            [heads / groups, stride],
            all[2],
            all[3],
        ])
    };
    let shape = [query.shape[0], query.shape[1], query.shape[2], key.shape[2]];
    let keys = by_group(&key.permuted(&[0, 1, 3, 2]));
    let output = Output {
        sums: Element::Float,
        shape: &shape,
        order: &[0, 1, 2, 3],
    };
    let products = multiply(
        builder,
        "attention_scores",
        [&by_group(&query), &keys],
        output,
    );
    let scores = compute(
        builder,
        &shape,
        "$0 * $1 + $2",
        [&products, &View::number(scale), &mask],
    );
    let mut weights = softmax_along(builder, &scores, 3);
    if zero_nans {
        weights = compute(builder, &shape, "select($0, 0.0, is_nan($0))", [&weights]);
    }
    let operands = [&by_group(&weights), &by_group(&value)];
    Ok(vec![multiply(
        builder,
        "attention_values",
        operands,
        Output {
            shape: builder.output_shape(node),
            ..output
        },
    )])
}
