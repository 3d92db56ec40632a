//! Matrix products and attention.

use std::sync::Arc;

use tenfold_ir::Op;
use tenfold_kernels::{
    Attention, Axis, BatchedProduct, Function, MatrixLayout, Operand, PackedMatrix, Product,
};
use tenfold_runtime::{StaticNode, StaticValue, Trace};
use tenfold_tensor::Shape;

use super::expression::Expression;
use super::quantized::Candidate;
use super::weights::Weights;
use super::{Builder, Result, Role, elementwise};
use crate::kernel::Kernel;
use crate::view::{View, row_major};

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let is_one_matrix = |value: &StaticValue| {
        value.constant.is_some() && value.shape.iter().rev().skip(2).all(|&size| size == 1)
    };
    let has_weights = node.input(1).is_some_and(|id| is_one_matrix(&trace[id]));
    match node.op {
        Op::MatMul | Op::Gemm { .. } if has_weights => Some(Role::Anchor(with_weights)),
        Op::MatMul | Op::Gemm { .. } => Some(Role::Single(without_weights)),
        Op::Attention { .. } => Some(Role::Single(attention)),
        _ => None,
    }
}

/// One operand as a matrix or a stack of them.
fn as_matrix(op: &Op, index: usize, view: View) -> View {
    match *op {
        Op::Gemm {
            transpose_a,
            transpose_b,
            ..
        } if [transpose_a, transpose_b][index] => view.permuted(&[1, 0]),
        _ if view.rank() == 1 => view
            .broadcast(&[1, view.len()])
            .permuted(&[index, 1 - index]),
        _ => view,
    }
}

/// Appends what a `gemm` does to its product.
fn scale_and_add(
    builder: &mut Builder<'_>,
    expression: &mut Expression,
    node: &StaticNode,
    product: Operand,
) -> Operand {
    let Op::Gemm { alpha, beta, .. } = node.op else {
        return product;
    };
    let scaled = |expression: &mut Expression, operand, factor: f32| {
        if factor == 1.0 {
            operand
        } else {
            expression.push(Function::Mul, &[operand, Operand::Constant(factor)])
        }
    };
    let product = scaled(expression, product, alpha);
    let Some(addend) = builder.optional_input(node, 2).filter(|_| beta != 0.0) else {
        return product;
    };
    let addend = expression.read(builder, &addend);
    let addend = scaled(expression, addend, beta);
    expression.push(Function::Add, &[product, addend])
}

/// The last two axes of a view.
pub fn layout_of(matrix: &View) -> MatrixLayout {
    let [rows, columns] = [2, 1].map(|from_end| matrix.rank() - from_end);
    let strides = [matrix.strides[rows], matrix.strides[columns]];
    MatrixLayout {
        depth: matrix.shape[rows],
        columns: matrix.shape[columns],
        strides,
        taps: 1,
        groups: 1,
    }
}

/// The view with contiguous rows, and the axes along which they lie.
pub fn rows(builder: &mut Builder<'_>, left: &View) -> (View, Vec<Axis>) {
    let left = builder.contiguous_along(left, left.rank() - 1);
    let axes = left
        .axes()
        .take(left.rank() - 1)
        .map(|(size, stride)| Axis::plain(size, stride))
        .collect();
    (left, axes)
}

/// Multiplies the rows of `left` by a matrix of floats, and applies `epilogue`, whose shape the result has.
pub fn dense_layer(
    builder: &mut Builder<'_>,
    left: &View,
    weights: &Weights<'_>,
    epilogue: Expression,
) -> Result<View> {
    let layout = layout_of(&weights.view);
    let packed = weights.floats(builder, layout)?;
    Ok(packed_layer(builder, left, (packed, layout), epilogue))
}

fn packed_layer(
    builder: &mut Builder<'_>,
    left: &View,
    (packed, layout): (Arc<PackedMatrix>, MatrixLayout),
    epilogue: Expression,
) -> View {
    let left = builder.encoded(left, None);
    let ((left, axes), order) = (rows(builder, &left), row_major(epilogue.shape().len()));
    let kernel = |epilogue| Kernel::Product(Product::new(&axes, packed, epilogue));
    epilogue.emit_after(
        builder,
        ("matmul", &left, &axes),
        (&order, layout.columns),
        layout.depth,
        kernel,
    )
}

fn with_weights(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    chain: &[&StaticNode],
) -> Result<View> {
    let (left, constant) = (
        as_matrix(&node.op, 0, builder.stored_input(node, 0)),
        builder.own_weights(node),
    );
    let oriented = |weights: Weights<'_>| as_matrix(&node.op, 1, weights.view);
    let stored = Weights::behind(constant, builder.cx)?;
    let weights = Weights {
        view: oriented(stored.clone()),
        ..stored
    };
    let mut epilogue = Expression::new(builder.output_shape(node));
    let result = scale_and_add(builder, &mut epilogue, node, Operand::Source);
    elementwise::append(
        builder,
        &mut epilogue,
        Some((node.outputs[0], result)),
        chain,
    )?;
    if weights.scaling.is_none() {
        return dense_layer(builder, &left, &weights, epilogue);
    }

    let ((input, axes), layout, order) = (
        rows(builder, &left),
        layout_of(&weights.view),
        row_major(epilogue.shape().len()),
    );
    let candidate = Candidate {
        name: "integer_matmul",
        input: &input,
        axes: &axes,
        weights: &weights,
        layout,
        tap_stride: 0,
    };
    let epilogue = match candidate.emit(builder, epilogue, &order)? {
        Ok(result) => return Ok(result),
        Err(epilogue) => epilogue,
    };
    if let Some(packed) = weights.nibbles(builder, layout)? {
        return Ok(packed_layer(builder, &input, (packed, layout), epilogue));
    }
    let floats = Weights::plain(constant.tensor(builder.cx)?);
    dense_layer(
        builder,
        &input,
        &Weights {
            view: oriented(floats.clone()),
            ..floats
        },
        epilogue,
    )
}

fn without_weights(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let [left, right] = [0, 1].map(|index| as_matrix(&node.op, index, builder.input(node, index)));
    let left = builder.contiguous_along(&left, left.rank() - 1);
    let rank = left.rank().max(right.rank());
    let [left, right] = [left, right].map(|view| {
        let ones = std::iter::repeat_n(1, rank - view.rank());
        view.broadcast(&ones.chain(view.shape.iter().copied()).collect::<Shape>())
    });
    let batch_axis = |axis: usize| {
        (
            left.shape[axis].max(right.shape[axis]),
            [left.strides[axis], right.strides[axis]],
        )
    };
    let depth = left.shape[rank - 1];
    let product = BatchedProduct {
        batch: (0..rank - 2).map(batch_axis).collect(),
        sizes: [left.shape[rank - 2], depth, right.shape[rank - 1]],
        left_stride: left.strides[rank - 2],
        right_strides: [right.strides[rank - 2], right.strides[rank - 1]],
    };
    let shape = builder.output_shape(node);
    let output = builder.floats(shape, &row_major(shape.len()));
    builder
        .emit(
            "batched_matmul",
            Kernel::BatchedProduct(product),
            &[&left, &right],
            &output,
        )
        .sums(depth, 0);

    let mut expression = Expression::new(shape);
    let product = expression.read(builder, &output);
    Ok(
        if scale_and_add(builder, &mut expression, node, product) == product {
            output
        } else {
            expression.emit(builder)
        },
    )
}

fn attention(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Attention { scale, zero_nans } = node.op else {
        unreachable!("the role is for attention")
    };
    let [query, key, value] = [0, 1, 2].map(|index| builder.input(node, index));
    let query = builder.contiguous_along(&query, 3);
    let [batch, heads, queries, depth] = [0, 1, 2, 3].map(|axis| query.shape[axis]);
    let (groups, keys, value_depth) = (key.shape[1], key.shape[2], value.shape[3]);
    let mask = builder.optional_input(node, 3).map(|mask| {
        let own: Shape = mask
            .shape
            .iter()
            .copied()
            .take(mask.rank().saturating_sub(1))
            .chain([keys])
            .collect();
        builder
            .contiguous_along(&mask.broadcast(&own), own.len() - 1)
            .broadcast(&[batch, heads, queries, keys])
    });
    let strides_of = |view: &View| [0, 1, 2, 3].map(|axis| view.strides[axis]);
    let (strides, mask_strides) = (
        [&query, &key, &value].map(strides_of),
        mask.as_ref().map(strides_of),
    );
    let kernel = Attention {
        batch,
        heads,
        groups,
        queries,
        keys,
        depth,
        value_depth,
        scale,
        zero_nans,
        strides,
        mask_strides,
    };
    let output = builder.floats(&[batch, heads, queries, value_depth], &[0, 2, 1, 3]);
    let inputs: Vec<&View> = [&query, &key, &value].into_iter().chain(&mask).collect();
    let label = builder.emit("attention", Kernel::Attention(kernel), &inputs, &output);
    label.work.flops = [batch, heads, queries, keys, depth + value_depth]
        .iter()
        .fold(2u64, |flops, &size| flops.saturating_mul(size as u64));
    Ok(output)
}
