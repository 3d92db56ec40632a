//! Matrix products and attention.

use tenfold_ir::Op;
use tenfold_kernels::RoundedProduct;
use tenfold_lower::operators::matrices::{as_matrix, scale_and_add};
use tenfold_lower::{Expression, Node, Operand, Result, Task, Value, View, row_major};
use tenfold_runtime::{Size, Sizes};

use super::indexing::indices;
use super::integers::on_bytes;
use super::stored::Weights;
use super::sums::Input;
use super::target::{Builder, Role, Tail};
use crate::Precision;
use crate::method::{Method, SumWeights};

/// With its heads inside its queries, the reshape that usually follows an attention copies nothing.
const ATTENTION_ORDER: [usize; 4] = [0, 2, 1, 3];

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_one_matrix = |value: Value<'_>| {
        value.is_constant() && value.shape().iter().rev().skip(2).all(|&size| size == 1)
    };
    match node.op() {
        Op::MatMul | Op::Gemm { .. } if is_one_matrix(node.input(1)) => {
            Some(Role::Anchor(with_weights))
        }
        Op::MatMul | Op::Gemm { .. } => Some(Role::Single(without_weights)),
        Op::RoutedMatMul if node.input(1).is_constant() => Some(Role::Single(routed)),
        Op::Attention { .. } => Some(Role::Single(attention)),
        _ => None,
    }
}

/// Multiplies the rows of `left` by a matrix of floats, and applies `epilogue`, whose shape the result has.
pub fn dense_layer(
    builder: &mut Builder<'_>,
    left: &View,
    weights: &Weights<'_>,
    epilogue: Expression,
) -> Result<View> {
    let packed = weights.floats(&builder.target.packer)?;
    let task = float_rows(builder, left).task(
        "matmul",
        weights.matrix().layout,
        SumWeights::Packed(packed),
    );
    let order = row_major(epilogue.shape().len());
    Ok(epilogue.emit_after(builder, task, &order))
}

fn float_rows(builder: &mut Builder<'_>, left: &View) -> Input {
    let floats = builder.decoded(left);
    Input::rows(builder, &floats)
}

fn with_weights(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let left = as_matrix(node.op(), 0, builder.stored(node.input(0))?);
    let constant = node
        .input(1)
        .constant()
        .expect("the role checked the weights");
    let oriented = |view| as_matrix(node.op(), 1, view);
    let weights = Weights::behind(constant, builder.cx)?.seen_as(oriented);
    let mut epilogue = Expression::new(node.shape());
    scale_and_add(builder, &mut epilogue, node, Operand::Source)?;
    epilogue.append(builder, tail)?;
    if weights.scaling.is_none() {
        return dense_layer(builder, &left, &weights, epilogue);
    }

    let rows = Input::rows(builder, &left);
    let order = row_major(node.output().rank());
    if let Some(task) = on_bytes(builder, "integer_matmul", &rows, &weights, weights.matrix())? {
        return Ok(epilogue.emit_after(builder, task, &order));
    }
    if let Some(stack) = weights.coded_stack(&builder.target.packer)? {
        let packed = stack[0].clone();
        let layout = weights.matrix().layout;
        let mut rows = rows.into_floats(builder);
        let is_allowed = match builder.target.precision {
            Precision::Full => false,
            Precision::AsStated => weights.scaling.is_some_and(|own| own.allows_rounding),
            Precision::Reduced => true,
        };
        let task = if is_allowed && RoundedProduct::takes(&packed) {
            rows.view = builder.row_major(&rows.view);
            rows.task("rounded_matmul", layout, SumWeights::Rounded(packed))
        } else {
            rows.task("matmul", layout, SumWeights::Packed(packed))
        };
        return Ok(epilogue.emit_after(builder, task, &order));
    }
    let floats = Weights::plain(constant.tensor(builder.cx)?).seen_as(oriented);
    dense_layer(builder, &rows.view, &floats, epilogue)
}

fn routed(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let constant = node
        .input(1)
        .constant()
        .expect("the role checked the weights");
    let oriented = |view: View| view.permuted(&[0, 2, 1]);
    let weights = Weights::behind(constant, builder.cx)?.seen_as(oriented);
    let packer = &builder.target.packer;
    let stack = match weights.coded_stack(packer)? {
        Some(stack) => stack,
        None if weights.scaling.is_none() => weights.float_stack(packer)?,
        None => Weights::plain(constant.tensor(builder.cx)?)
            .seen_as(oriented)
            .float_stack(packer)?,
    };
    let rows = builder.input(node, 0)?;
    let rows = builder.row_major(&rows);
    let routes = indices(builder, node, 2)?;
    let output = builder.floats(node.shape(), &row_major(2));
    builder.emit(
        Task::new(Method::RoutedProduct(stack)).reading([&rows, &routes]),
        &output,
    );
    Ok(output)
}

/// Multiplies two stacks of matrices of floats. The result has this shape.
pub fn batched(builder: &mut Builder<'_>, left: View, right: View, shape: &[Size]) -> View {
    let left = builder.contiguous_along(&left, left.rank() - 1);
    let rank = left.rank().max(right.rank());
    let operands = [left, right].map(|view| {
        let ones = std::iter::repeat_n(Size::new(1), rank - view.rank());
        view.broadcast(&ones.chain(view.shape.iter().copied()).collect::<Sizes>())
    });
    let output = builder.floats(shape, &row_major(shape.len()));
    builder.emit(
        Task::new(Method::BatchedProduct).reading(&operands),
        &output,
    );
    output
}

fn without_weights(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let left = as_matrix(node.op(), 0, builder.input(node, 0)?);
    let right = as_matrix(node.op(), 1, builder.input(node, 1)?);
    let output = batched(builder, left, right, node.shape());

    let mut expression = Expression::new(node.shape());
    let product = expression.read(builder, &output);
    let result = scale_and_add(builder, &mut expression, node, product)?;
    Ok(if result == product {
        output
    } else {
        expression.emit(builder)
    })
}

fn attention(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Attention { scale, zero_nans } = *node.op() else {
        unreachable!("the role is for attention")
    };
    let query = builder.input(node, 0)?;
    let query = builder.contiguous_along(&query, 3);
    let key = builder.input(node, 1)?;
    let value = builder.input(node, 2)?;
    let keys = key.shape[2];
    let mask = builder.optional_input(node, 3)?.map(|mask| {
        let outer = &mask.shape[..mask.rank().saturating_sub(1)];
        let rows = mask.broadcast(&[outer, &[keys]].concat());
        builder
            .contiguous_along(&rows, outer.len())
            .broadcast(&[&query.shape[..3], &[keys]].concat())
    });
    let output = builder.floats(node.shape(), &ATTENTION_ORDER);
    let task = Task::new(Method::Attention { scale, zero_nans })
        .reading([&query, &key, &value])
        .reading(&mask);
    builder.emit(task, &output);
    Ok(output)
}
